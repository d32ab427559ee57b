"""Find the entries that a user names: by model, by key, or by folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from multimodal_uselecdeb.audio.sources import without_source
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.answers import Graded, Grader
from multimodal_uselecdeb.harness.leaderboard import Entry, by_experiment, summarise
from multimodal_uselecdeb.harness.results import (
    Result,
    read_result,
    read_results,
    require_results,
    result_path,
)
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK

_SHORTEST_KEY = 6
_CHOICES_SHOWN = 8


class Found(NamedTuple):
    entry: Entry
    runs: dict[int, Graded]  # by seed


class _Candidate(NamedTuple):
    folder: Path
    results: list[Result]

    @property
    def contest(self) -> tuple[str, str]:
        return self.results[0].experiment.task, self.results[0].experiment.config


def find_entries(
    names: Sequence[str], out: Path, task: str | None = None, config: str | None = None
) -> list[Found]:
    """Where a name has several entries, takes the task and config that all the names share."""
    audio = None
    if config:
        (config,), audio = without_source([config], None)
    stored: dict[str, list[Result]] = {}
    if not all(map(_is_entry_folder, names)):
        require_results(out)
        stored = by_experiment(read_results(out))
    choices = []
    for name in names:
        fitting = [
            each
            for each in _candidates(name, out, stored)
            if task in (None, each.contest[0]) and config in (None, each.contest[1])
            if audio is None or each.results[0].experiment.audio in (None, audio)
        ]
        if not fitting:
            raise UselecdebError(
                f"{name!r} has no entry for {task or 'any task'} on {config or 'any config'}."
            )
        choices.append(fitting)

    shared = set.intersection(*({each.contest for each in fitting} for fitting in choices))
    for place, default in enumerate((DEFAULT_TASK, DEFAULT_CONFIG)):
        shared = {contest for contest in shared if contest[place] == default} or shared
    grader, found = Grader(), []
    for name, fitting in zip(names, choices, strict=True):
        folder, results = _only(name, [each for each in fitting if each.contest in shared] or fitting)
        runs = {run.seed: grader.grade(folder / f"seed-{run.seed}.json", run) for run in results}
        rescored = [run.model_copy(update={"scores": runs[run.seed].scores}) for run in results]
        found.append(Found(summarise(rescored)[0], runs))
    return found


def _is_entry_folder(name: str) -> bool:
    return any(Path(name).glob("seed-*.json"))


def _candidates(name: str, out: Path, stored: dict[str, list[Result]]) -> list[_Candidate]:
    if _is_entry_folder(name):
        own = by_experiment(map(read_result, Path(name).glob("seed-*.json")))
        return [_Candidate(Path(name), results) for results in own.values()]
    candidates = []
    for key, results in stored.items():
        experiment = results[0].experiment
        spellings = [
            experiment.model,
            *(f"{experiment.model}{plus}{experiment.audio}" for plus in ("+", " + ")),
        ]
        if name in spellings or (len(name) >= _SHORTEST_KEY and key.startswith(name)):
            candidates.append(_Candidate(result_path(out, experiment, 0).parent, results))
    if not candidates:
        raise UnknownNameError("entry", name, sorted({runs[0].experiment.model for runs in stored.values()}))
    return candidates


def _only(name: str, candidates: list[_Candidate]) -> _Candidate:
    if len(candidates) > 1:
        experiments = [each.results[0].experiment for each in candidates[:_CHOICES_SHOWN]]
        listed = "; ".join(
            f"{each.key} ({each.task} on {each.config}{f' with {each.audio}' if each.audio else ''})"
            for each in experiments
        )
        raise UselecdebError(
            f"{name!r} has {len(candidates)} entries. Narrow it with --task, --config or NAME+AUDIO, "
            f"or give a key: {listed}{' ...' if len(candidates) > _CHOICES_SHOWN else '.'}"
        )
    return candidates[0]
