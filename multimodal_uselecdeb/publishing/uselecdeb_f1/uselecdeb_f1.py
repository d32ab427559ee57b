"""The leaderboard's scores for `evaluate.load(multimodal_uselecdeb.METRIC)`.

`evaluate` copies this file into its cache and scans it for imports, which must be absolute and one to a line.
"""

from typing import Any

import datasets
import evaluate
import numpy as np

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK, get_task


class UselecdebF1(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Macro-F1 and its companions, over both classes of a task.",
            citation="",
            inputs_description="`predictions` and `references` index the classes of `task` (asd by default).",
            # As floats, or a probability given by mistake would be cut down to class 0.
            features=datasets.Features(
                dict.fromkeys(("predictions", "references"), datasets.Value("float64"))
            ),
        )

    def _compute(self, predictions: Any, references: Any, task: str = DEFAULT_TASK) -> dict[str, float]:
        classes = get_task(task).classes
        values = np.array([list(references), list(predictions)])
        if not values.size or not np.isin(values, (0, 1)).all():
            raise UselecdebError(f"Give labels that are 0 ({classes[0]}) or 1 ({classes[1]}), at least one.")
        truth, predicted = values.astype(np.int64)
        scores = score(truth, predicted, classes)
        return {
            "macro_f1": scores.macro.f1,
            "weighted_f1": scores.weighted.f1,
            "accuracy": scores.accuracy,
            **{f"f1_{name}": measures.f1 for name, measures in scores.per_class.items()},
        }
