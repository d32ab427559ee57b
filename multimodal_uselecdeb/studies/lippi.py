"""Table 1 of Lippi & Torroni, by cross-validation of each speaker, and the five folds of Mancini et al."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from multimodal_uselecdeb.audio.makers import DEFAULT_RECOGNISER
from multimodal_uselecdeb.corpus.configs import (
    SPEAKER_CONFIGS,
    SPEAKER_FOLDS,
    SPEAKER_SHUFFLES,
    Config,
    get_config,
)
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.metrics import Scores
from multimodal_uselecdeb.harness.published import LIPPI
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.runner import Cell
from multimodal_uselecdeb.harness.statistics import compare
from multimodal_uselecdeb.studies.findings import Findings, Runs, model_name
from multimodal_uselecdeb.studies.grid import Found, Slot, published_row
from multimodal_uselecdeb.studies.plots import difference_plot, run_plots
from multimodal_uselecdeb.studies.report import Difference, Report, Score, Table, Value, published
from multimodal_uselecdeb.studies.suite import Request, Suite, audio_note

Measure = Callable[[Scores], float]


class System(NamedTuple):
    name: str
    model: str
    settings: Mapping[str, Any] = {}

    @property
    def listens(self) -> bool:
        return self.model == "svm-audio" or bool(self.settings)


_RANDOM, _TRANSCRIPT, _TRANSCRIPT_AUDIO, _RECOGNISED, _RECOGNISED_AUDIO = SYSTEMS = (
    System("random", "random"),
    System("transcript", "svm"),
    System("transcript + audio", "svm-audio"),
    System("recognised text", "svm", {"text": "recognised"}),
    System("recognised text + audio", "svm-audio", {"text": "recognised"}),
)
_CONTRASTS = {
    "audio added to the transcript": (_TRANSCRIPT_AUDIO, _TRANSCRIPT),
    "audio added to recognised text": (_RECOGNISED_AUDIO, _RECOGNISED),
    "recognised text for the transcript": (_RECOGNISED, _TRANSCRIPT),
}
_FIVE_FOLDS = get_config("uk2015")
_CONFIGS = (*SPEAKER_CONFIGS, _FIVE_FOLDS)
_ALWAYS_CLAIM = "always claim"
_TASK = "claim"

Column = dict[str, Found]  # by system


class Lippi(Suite):
    models = ("svm", "svm-audio")

    def cells(self, request: Request) -> list[Cell]:
        return [_cell(system, config, request) for config in _CONFIGS for system in SYSTEMS]

    def report(self, request: Request) -> Report:
        findings = Findings(request.out)
        columns = {
            config: {system.name: _found(system, config, request, findings) for system in SYSTEMS}
            for config in _CONFIGS
        }
        found = [each for column in columns.values() for each in column.values()]
        five_folds = columns.pop(_FIVE_FOLDS)
        differences = [
            (str(config.speaker), name, _difference(column[first.name], column[second.name]))
            for config, column in columns.items()
            for name, (first, second) in _CONTRASTS.items()
        ]
        tables = [
            _speaker_table("table-1", "Table 1: claim F1", columns, _claim_f1),
            _speaker_table("macro-f1", "The same runs: macro-F1", columns, _macro_f1),
            Table(
                "differences",
                "Paired differences in macro-F1",
                ["Speaker", "Change", "Difference"],
                differences,
            ),
            _five_folds_table(five_folds),
        ]
        is_whole = all(
            each.runs and each.runs.has_seeds(get_config(each.cell.config).replicates) for each in found
        )
        return Report(
            LIPPI,
            tables,
            _notes(request, found),
            {"Paired differences": difference_plot(differences)} | run_plots(found),
            [] if is_whole else [request.command()],
        )


def _cell(system: System, config: Config, request: Request) -> Cell:
    """For a speaker, the request's seeds count whole cross-validations."""
    if "text" in request.settings:
        raise UselecdebError(f"Suite {request.suite!r} fixes the setting 'text' itself.")
    given = {
        name: value for name, value in request.settings.items() if system.settings or name != "recogniser"
    }
    settings = dict(system.settings)
    if given:
        settings = find_model(system.model).with_settings(settings | given).changes
    seeds = SPEAKER_FOLDS * min(request.seeds, SPEAKER_SHUFFLES) if config.speaker else config.replicates
    return Cell(system.model, settings, _TASK, config.name, request.audio if system.listens else None, seeds)


def _found(system: System, config: Config, request: Request, findings: Findings) -> Found:
    cell = _cell(system, config, request)
    slot = Slot(system.model, config.name, system.settings, task=_TASK, name=system.name)
    if config.speaker:
        name = model_name(system.model, system.settings)
        slot = replace(slot, beside=published_row(paper=LIPPI, model=name, speaker=config.speaker))
    return Found(slot, cell, findings.runs(cell), request)


def _claim_f1(scores: Scores) -> float:
    return scores.per_class["claim"].f1


def _macro_f1(scores: Scores) -> float:
    return scores.macro.f1


def _always_claim_f1(scores: Scores) -> float:
    """It follows from the labels alone, which any run on the fold has counted."""
    others, claims = map(sum, scores.confusion)
    return 2 * claims / (2 * claims + others)


def cross_validated(runs: Runs | None, measure: Measure) -> Score | None:
    """The mean over the ten folds of a shuffle, and then over the shuffles. Only whole ones count."""
    if runs is None:
        return None
    by_seed = {result.seed: measure(result.scores) for result in runs.results}
    shuffles = [range(each * SPEAKER_FOLDS, (each + 1) * SPEAKER_FOLDS) for each in range(SPEAKER_SHUFFLES)]
    means = [
        statistics.mean(map(by_seed.__getitem__, seeds)) for seeds in shuffles if by_seed.keys() >= set(seeds)
    ]
    if not means:
        return None
    score = Score.of(means, runs.experiment.partial)
    return replace(score, seeds=None) if len(means) == SPEAKER_SHUFFLES else score


def _speaker_table(name: str, title: str, columns: Mapping[Config, Column], measure: Measure) -> Table:
    is_published = measure is _claim_f1

    def row(label: str, system: System, own: Measure, is_beside: bool) -> list[Value]:
        values: list[Value] = [label]
        for column in columns.values():
            found = column[system.name]
            values.append(cross_validated(found.runs, own))
            if is_published:
                theirs = found.slot.beside if is_beside else None
                values.append(published(theirs.per_class["claim"].f1 if theirs else None))
        return values

    labels = next(iter(columns.values()))
    rows = [row(labels[system.name].label, system, measure, True) for system in SYSTEMS]
    if is_published:
        rows.append(row(_ALWAYS_CLAIM, _RANDOM, _always_claim_f1, False))
    prefixes = ("", "Published ") if is_published else ("",)
    return Table(
        name, title, ["System", *(f"{p}{config.speaker}" for config in columns for p in prefixes)], rows
    )


def _five_folds_table(column: Column) -> Table:
    def score(found: Found, measure: Measure) -> Score | None:
        return found.runs.score(measure) if found.runs else None

    best = published_row(config=_FIVE_FOLDS.name, model="best")
    rows: list[list[Value]] = [
        [each.label, score(each, _claim_f1), score(each, _macro_f1)] for each in column.values()
    ]
    rows += [
        [_ALWAYS_CLAIM, score(column[_RANDOM.name], _always_claim_f1), ""],
        [f"published: the best of {best.source}", published(best.per_class["claim"].f1), ""],
    ]
    return Table(
        "five-folds",
        "The five folds of Mancini et al., all speakers",
        ["System", "Claim F1", "Macro-F1"],
        rows,
    )


def _difference(first: Found, second: Found) -> Difference | None:
    if (
        not first.runs
        or not second.runs
        or not all(each.has_seeds(SPEAKER_FOLDS) for each in (first.runs, second.runs))
    ):
        return None
    found = compare(first.runs.results, second.runs.results, first.request.out)
    return Difference(
        found.difference, found.interval.low, found.interval.high, found.p_value, len(found.seeds)
    )


def _notes(request: Request, found: Sequence[Found]) -> list[str]:
    notes = [
        "A speaker's figure is the mean of the test scores of ten stratified folds, as in the paper. "
        f"Shown is its mean ± sample standard deviation over {SPEAKER_SHUFFLES} shuffles of the folds. "
        "The paper does not give its folds. For the five folds, ± is over those folds.",
        f"Our text is recognised by {request.settings.get('recogniser', DEFAULT_RECOGNISER)} from "
        f"{request.audio}. The paper's is by Google Speech, and its audio is the real sound.",
        audio_note(request.audio),
        f'"{_ALWAYS_CLAIM.capitalize()}" is no model: it shows what claim F1 gives for nothing.',
        "A difference has a 95% interval from resampling the sentences. Each fold counts as a seed there.",
    ]
    if any(each.runs and each.runs.experiment.partial for each in found):
        notes.append("A partial cell left out the sentences that have no audio.")
    return notes


TABLE_1 = Lippi()
