"""Claim, premise or other, from models of the two binary tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from multimodal_uselecdeb.analysis.passage import Passage
from multimodal_uselecdeb.harness.protocol import Inputs, Probabilities
from multimodal_uselecdeb.harness.trained import TrainedModel
from multimodal_uselecdeb.harness.trial import check_probabilities

TASKS = ("asd", "acc")


@dataclass(frozen=True)
class Labeller:
    models: Mapping[str, Sequence[TrainedModel]]  # by task; several are averaged

    def __call__(self, passage: Passage) -> Probabilities:
        """A row for each sentence and a column for each of `COMPONENTS`; NaN where it cannot be labelled."""
        modalities = [each for task in TASKS for model in self.models[task] for each in model.modalities]
        probabilities = np.full((len(passage.sentences), 3), np.nan)
        if rows := passage.rows_for(modalities):
            asd, acc = (
                np.mean([_predict(m, passage.inputs(m.modalities, rows)) for m in self.models[task]], axis=0)
                for task in TASKS
            )
            probabilities[rows] = three_classes(asd, acc)
        return probabilities


def three_classes(asd: Probabilities, acc: Probabilities) -> Probabilities:
    """The likeliest class is the one that the two tasks choose in turn, each at its own threshold.

    In the plain product, claim and premise split an argument's probability, so `other` could win where
    `asd` says argument. Scaling the likelier of the two to 1 prevents that.
    """
    weights = np.column_stack([asd[:, 0], asd[:, 1:] * acc / acc.max(axis=1, keepdims=True)])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _predict(model: TrainedModel, inputs: Inputs) -> Probabilities:
    probabilities = model.predict_proba(inputs)
    names = [f"sentence {number}" for number in range(1, len(inputs) + 1)]
    check_probabilities(probabilities, names, model.classes, model.experiment.model)
    return probabilities
