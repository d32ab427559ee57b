"""Try a new model on the sample corpus, before it costs hours on the real one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.protocol import Factory
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.harness.runner import run
from multimodal_uselecdeb.harness.statistics import graded_runs
from multimodal_uselecdeb.storage import scratch_folder

# Guessing on the sample's 79 test sentences seldom recalls less; a sound model with its classes swapped does.
_SUSPECT_RECALL = 0.35


class Finding(NamedTuple):
    is_fine: bool
    text: str


def check(
    model: str | Factory,
    *,
    task: str | None = None,
    audio: str = "tts_female",
    settings: Mapping[str, Any] | None = None,
) -> list[Finding]:
    """Runs one seed twice and keeps no files. A model that breaks the protocol raises, as in `run`."""
    with scratch_folder() as scratch:
        results = []
        for out in (scratch / "first", scratch / "second"):
            run(
                model,
                task=task,
                config="sample",
                audio=audio,
                seeds=1,
                out=out,
                settings=settings,
                progress=False,
            )
            results += read_results(out)
        first, second = results
        predicted = graded_runs([second], out, Grader())[0].predicted
    experiment, scores = first.experiment, first.scores
    notices = [experiment.dataset.notice, experiment.audio_notice, experiment.settings.get("notice")]
    findings = [
        Finding(
            True,
            f"It trains and predicts in {first.fit_seconds + first.predict_seconds:.1f} s. Its macro-F1 is "
            f"{scores.macro.f1:.3f} ({'; '.join(str(notice) for notice in notices if notice)}).",
        )
    ]
    for is_fine, fine, otherwise in (
        (
            first.predictions_sha256 == second.predictions_sha256,
            "The same seed gives the same predictions.",
            "The same seed gave other predictions. Take a `seed` parameter, and draw from nothing else.",
        ),
        (
            not experiment.code_hash.startswith("unread")
            and experiment.settings == second.experiment.settings,
            "Finished runs will be reused.",
            "Finished runs will not be reused. Define it at a module's top level, with plain settings.",
        ),
        (predicted.min() < predicted.max(), "It predicts both classes.", "It predicts one class only."),
        (
            scores.macro.recall >= _SUSPECT_RECALL,
            "Its classes do not look swapped.",
            "It does far worse than chance. Are its columns in the order of `train.classes`?",
        ),
    ):
        findings.append(Finding(bool(is_fine), fine if is_fine else otherwise))
    return findings
