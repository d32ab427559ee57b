"""`leaderboard.json`, derived from the result files and from nothing else."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.results import Dataset, Result, damaged, read_results, result_path
from multimodal_uselecdeb.storage import read_record, write_atomically

SEEDS_TO_RANK = 5


class Spread(BaseModel):
    mean: float
    std: float | None  # the sample standard deviation, which one seed does not have


class Entry(BaseModel):
    model: str
    task: str
    config: str
    audio: str | None
    audio_notice: str | None
    partial: bool
    seeds: int
    status: Literal["published", "rescored", "reproduced"]
    rank: int | None = None
    macro_f1: Spread
    weighted_f1: Spread
    accuracy: Spread
    class_f1: dict[str, Spread]
    train_size: int
    fit_seconds: float
    hardware: list[str]
    dataset: Dataset
    key: str
    results: str  # the folder of the result files, from the leaderboard's own

    @property
    def contest(self) -> tuple[str, str, str]:
        """Only entries that agree on this are ranked together."""
        return self.task, self.config, self.dataset.hash


class Leaderboard(BaseModel):
    schema_version: Literal[1] = 1
    entries: list[Entry]


def derive_leaderboard(out: Path) -> Leaderboard:
    """Runs on the sample corpus are listed only in a folder that has no real ones."""
    results = read_results(out)
    real = [result for result in results if result.experiment.dataset.corpus != "sample"]
    return Leaderboard(entries=summarise(real or results))


def read_leaderboard(file: Path) -> Leaderboard:
    try:
        return read_record(file, Leaderboard, "schema_version")
    except ValidationError as error:
        raise damaged(file, error, "`uselecdeb leaderboard` writes it again.") from None


def read_entries(path: Path) -> list[Entry]:
    """From a leaderboard.json, or from the result files of a folder."""
    if path.is_file():
        return read_leaderboard(path).entries
    if not (path / "results").is_dir():
        raise UselecdebError(
            f"{path} has no results. Name a folder that `uselecdeb run --out` wrote, or its leaderboard.json."
        )
    return summarise(read_results(path))


def write_leaderboard(out: Path) -> Leaderboard:
    with FileLock(out / ".locks" / "leaderboard"):
        board = derive_leaderboard(out)
        write_atomically(out / "leaderboard.json", board.model_dump_json(indent=1).encode() + b"\n")
    return board


def summarise(results: Iterable[Result]) -> list[Entry]:
    """One entry for each experiment, the best of each contest first."""
    runs: dict[str, dict[int, Result]] = defaultdict(dict)
    for result in results:
        runs[result.experiment.key][result.seed] = result  # a copied folder adds no seeds
    entries = [_entry(list(by_seed.values())) for by_seed in runs.values()]
    entries.sort(key=lambda entry: (entry.contest, -entry.macro_f1.mean, entry.model, entry.key))
    for _, contest in groupby(entries, key=lambda entry: entry.contest):
        ranked = [entry for entry in contest if entry.seeds >= SEEDS_TO_RANK and not entry.partial]
        means = [entry.macro_f1.mean for entry in ranked]
        for entry in ranked:
            entry.rank = means.index(entry.macro_f1.mean) + 1
    return entries


def _entry(runs: list[Result]) -> Entry:
    experiment = runs[0].experiment
    scores = [run.scores for run in runs]
    return Entry(
        model=experiment.model,
        task=experiment.task,
        config=experiment.config,
        audio=experiment.audio,
        audio_notice=experiment.audio_notice,
        partial=experiment.partial,
        seeds=len(runs),
        status="reproduced",
        macro_f1=_spread([each.macro.f1 for each in scores]),
        weighted_f1=_spread([each.weighted.f1 for each in scores]),
        accuracy=_spread([each.accuracy for each in scores]),
        class_f1={
            name: _spread([each.per_class[name].f1 for each in scores]) for name in scores[0].per_class
        },
        train_size=round(statistics.mean(run.splits["train"].size for run in runs)),
        fit_seconds=round(statistics.mean(run.fit_seconds for run in runs), 3),
        hardware=sorted({run.hardware for run in runs}),
        dataset=experiment.dataset,
        key=experiment.key,
        results=result_path(Path(), experiment, 0).parent.as_posix(),
    )


def _spread(values: list[float]) -> Spread:
    return Spread(mean=statistics.mean(values), std=statistics.stdev(values) if len(values) > 1 else None)
