"""`leaderboard.json`, derived from the result files, their predictions and the published figures."""

import logging
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from multimodal_uselecdeb.corpus.configs import CONFIGS
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.published import PublishedRow, published_rows
from multimodal_uselecdeb.harness.results import (
    DamagedResultError,
    Dataset,
    Result,
    Submission,
    damaged,
    read_results,
    require_results,
    result_path,
)
from multimodal_uselecdeb.harness.statistics import METHOD_VERSION, Interval, graded_runs, interval_of
from multimodal_uselecdeb.storage import digest, locked, read_record, write_atomically

SEEDS_TO_RANK = 5
LEADERBOARD = "leaderboard.json"


class Spread(BaseModel):
    mean: float
    std: float | None  # the sample standard deviation, which one seed does not have


class Entry(BaseModel):
    """The runs of one experiment, scored from their predictions."""

    model: str
    task: str
    config: str
    audio: str | None
    audio_notice: str | None
    notice: str | None  # the model's own, such as that its word vectors are a substitute
    partial: bool
    seeds: int
    status: Literal["rescored", "reproduced"]
    rank: int | None = None
    macro_f1: Spread
    interval: Interval | None = None  # 95%, of the mean macro-F1
    macro_f1_by_seed: dict[int, float]
    weighted_f1: Spread
    accuracy: Spread
    class_f1: dict[str, Spread]
    train_size: int
    fit_seconds: float | None
    runs_at_once: int  # above 1, `fit_seconds` was taken on shared hardware
    hardware: list[str]
    submission: Submission | None
    dataset: Dataset
    key: str
    results: str  # the folder of the result files, from the leaderboard's own
    checksum: str = ""  # of the interval and what it follows from, so that it need not be worked out again

    @property
    def contest(self) -> tuple[str, str, str]:
        """Only entries that agree on this are ranked together."""
        return self.task, self.config, f"{self.dataset.version}, {self.dataset.hash}"

    @property
    def data_title(self) -> str:
        return f"{self.dataset.version}, {self.dataset.hash[:8]}"

    @property
    def unranked_because(self) -> str | None:
        if self.partial:
            return "partial"
        # These very seeds, which cover all the replicates or folds that a config has.
        replicates = CONFIGS[self.config].replicates if self.config in CONFIGS else 1
        has_enough = self.macro_f1_by_seed.keys() >= set(range(max(SEEDS_TO_RANK, replicates)))
        return None if has_enough else "too few seeds"


class PublishedEntry(BaseModel):
    """A macro-F1 from a paper. It has no predictions, so it is never ranked."""

    model: str
    task: str
    config: str
    audio: str | None
    seeds: int | None
    status: Literal["published"]
    rank: None
    macro_f1: Spread
    weighted_f1: Spread | None
    source: str
    note: str | None


class PublishedFigure(BaseModel):
    """A paper's score in another measure than macro-F1."""

    model: str
    task: str
    config: str
    audio: str | None
    measure: str
    value: float
    source: str
    note: str | None


class Leaderboard(BaseModel):
    schema_version: Literal[1] = 1
    entries: list[Annotated[Entry | PublishedEntry, Field(discriminator="status")]]
    other_published: list[PublishedFigure] = []

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if isinstance(entry, Entry)]

    @property
    def published(self) -> list[PublishedEntry]:
        return [entry for entry in self.entries if isinstance(entry, PublishedEntry)]

    def only(self, wanted: Callable[[str, str], bool]) -> "Leaderboard":
        """What is of the wanted tasks and configs."""
        return Leaderboard(
            entries=[entry for entry in self.entries if wanted(entry.task, entry.config)],
            other_published=[each for each in self.other_published if wanted(each.task, each.config)],
        )


def derive_leaderboard(out: Path, earlier: Iterable[Entry] = ()) -> Leaderboard:
    """The predictions are read only of entries whose interval is not among the `earlier` ones."""
    known, grader = {entry.key: entry for entry in earlier}, Grader()
    problems: list[UselecdebError] = []

    def interval_for(runs: list[Result]) -> Interval | None:
        entry = known.get(runs[0].experiment.key)
        if entry and entry.interval and entry.checksum == _checksum(runs, entry.interval):
            return entry.interval
        try:
            return interval_of(list(graded_runs(runs, out, grader).values()))
        except UselecdebError as error:  # such as an entry on older data, which must not stop a new run
            problems.append(error)
            return None

    board = assemble(read_results(out), interval_for)
    if problems:
        logging.getLogger(__name__).warning("Entries with no interval: %d. %s", len(problems), problems[0])
    return board


def assemble(results: list[Result], interval_for: Callable[[list[Result]], Interval | None]) -> Leaderboard:
    """Runs on the sample corpus are listed only where there are no real ones."""
    real = [result for result in results if result.experiment.dataset.corpus != "sample"]
    runs = by_experiment(real or results)
    entries = summarise(real or results)
    for entry in entries:
        entry.interval = interval_for(runs[entry.key])
        entry.checksum = _checksum(runs[entry.key], entry.interval)
    contests = {(entry.task, entry.config) for entry in entries}
    rows = [row for row in published_rows() if (row.task, row.config) in contests]
    published = sorted(
        filter(None, map(_published_entry, rows)),
        key=lambda entry: (entry.task, entry.config, -entry.macro_f1.mean),
    )
    figures = [figure for row in rows if not row.macro for figure in _published_figures(row)]
    return Leaderboard(entries=[*entries, *published], other_published=figures)


def read_leaderboard(file: Path) -> Leaderboard:
    try:
        return read_record(file, Leaderboard, "schema_version")
    except ValidationError as error:
        raise damaged(file, error, "`uselecdeb leaderboard` writes it again.") from None


def read_entries(path: Path) -> list[Entry]:
    """From a leaderboard.json, or from the result files of a folder."""
    if path.is_file():
        return read_leaderboard(path).scored
    require_results(path)
    return summarise(read_results(path))


def write_leaderboard(out: Path) -> Leaderboard:
    with locked(out / ".locks" / "leaderboard"):
        earlier = []
        with suppress(FileNotFoundError, DamagedResultError):
            earlier = read_leaderboard(out / LEADERBOARD).scored
        board = derive_leaderboard(out, earlier)
        file, content = out / LEADERBOARD, encode_leaderboard(board)
        if not file.is_file() or file.read_bytes() != content:  # so that a read-only folder can be shown
            write_atomically(file, content)
    return board


def entries_of(results: list[Result], out: Path) -> list[Entry]:
    """The entries of these runs alone, with their intervals."""
    runs, grader = by_experiment(results), Grader()
    entries = summarise(results)
    for entry in entries:
        entry.interval = interval_of(list(graded_runs(runs[entry.key], out, grader).values()))
    return entries


def encode_leaderboard(board: Leaderboard) -> bytes:
    return board.model_dump_json(indent=1).encode() + b"\n"


def by_experiment(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Each experiment's runs in the order of their seeds, by its key."""
    runs: dict[str, dict[int, Result]] = defaultdict(dict)
    for result in results:
        runs[result.experiment.key][result.seed] = result  # a copied folder adds no seeds
    return {key: [by_seed[seed] for seed in sorted(by_seed)] for key, by_seed in runs.items()}


def summarise(results: Iterable[Result]) -> list[Entry]:
    """One entry for each experiment, the best of each contest first. It leaves out the intervals."""
    entries = [_entry(runs) for runs in by_experiment(results).values()]
    entries.sort(key=lambda entry: (entry.contest, -entry.macro_f1.mean, entry.model, entry.key))
    for _, contest in groupby(entries, key=lambda entry: entry.contest):
        ranked = [entry for entry in contest if not entry.unranked_because]
        means = [entry.macro_f1.mean for entry in ranked]
        for entry in ranked:
            entry.rank = means.index(entry.macro_f1.mean) + 1
    return entries


def spread(values: list[float]) -> Spread:
    # `statistics` sums exactly, so neither the order nor the machine has a say.
    return Spread(mean=statistics.mean(values), std=statistics.stdev(values) if len(values) > 1 else None)


def _entry(runs: list[Result]) -> Entry:
    experiment = runs[0].experiment
    scores = [run.scores for run in runs]
    notice = experiment.settings.get("notice")
    is_timed = all(run.hardware for run in runs)
    return Entry(
        model=experiment.model,
        task=experiment.task,
        config=experiment.config,
        audio=experiment.audio,
        audio_notice=experiment.audio_notice,
        notice=str(notice) if notice else None,
        partial=experiment.partial,
        seeds=len(runs),
        status="rescored" if experiment.submission else "reproduced",
        macro_f1=spread([each.macro.f1 for each in scores]),
        macro_f1_by_seed={run.seed: run.scores.macro.f1 for run in runs},
        weighted_f1=spread([each.weighted.f1 for each in scores]),
        accuracy=spread([each.accuracy for each in scores]),
        class_f1={name: spread([each.per_class[name].f1 for each in scores]) for name in scores[0].per_class},
        train_size=round(statistics.mean(run.splits["train"].size for run in runs)),
        fit_seconds=round(statistics.mean(run.fit_seconds for run in runs), 3) if is_timed else None,
        runs_at_once=max(run.runs_at_once for run in runs),
        hardware=sorted({run.hardware for run in runs if run.hardware}),
        submission=experiment.submission,
        dataset=experiment.dataset,
        key=experiment.key,
        results=result_path(Path(), experiment, 0).parent.as_posix(),
    )


def _checksum(runs: list[Result], interval: Interval | None) -> str:
    predictions = [(run.seed, run.predictions_sha256) for run in runs]
    return digest([METHOD_VERSION, predictions, interval and interval.model_dump()])[:16]


def _published_entry(row: PublishedRow) -> PublishedEntry | None:
    if not row.macro:
        return None
    return PublishedEntry(
        **row.model_dump(include={"model", "task", "config", "audio", "seeds", "note"}),
        status="published",
        rank=None,
        macro_f1=Spread(**row.macro.f1.model_dump()),
        weighted_f1=Spread(**row.weighted.f1.model_dump()) if row.weighted else None,
        source=row.source,
    )


def _published_figures(row: PublishedRow) -> list[PublishedFigure]:
    figures = {f"{name} F1": measures.f1 for name, measures in row.per_class.items()}
    if row.accuracy:
        figures["accuracy"] = row.accuracy
    return [
        PublishedFigure(
            **row.model_dump(include={"model", "task", "config", "audio", "note"}),
            measure=measure + (f", {row.speaker}" if row.speaker else ""),
            value=figure.mean,
            source=row.source,
        )
        for measure, figure in figures.items()
    ]
