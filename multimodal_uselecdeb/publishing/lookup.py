"""Find the entries that a user names: by model, by key, or by folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from multimodal_uselecdeb.audio.sources import without_source
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, OWN_NAME, is_table, stored_name
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.answers import Graded, Grader
from multimodal_uselecdeb.harness.leaderboard import Entry, summarise
from multimodal_uselecdeb.harness.results import (
    Experiment,
    read_entry_folder,
    read_result,
    require_results,
    result_files,
)
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK

_SHORTEST_KEY = 6
_CHOICES_SHOWN = 8

Experiments = Mapping[Path, Experiment]  # by folder


class Found(NamedTuple):
    entry: Entry
    runs: dict[int, Graded]  # by seed


def find_entries(
    names: Sequence[str], out: Path, task: str | None = None, config: str | None = None
) -> list[Found]:
    """Where a name has several entries, takes the task and config that all the names share."""
    audio = None
    if config:
        (config,), audio = without_source([config], None)
        config = stored_name(config) if is_table(config) else config
    stored: Experiments = {}
    if not all(map(_first_seed, names)):
        require_results(out)
        one_each = {path.parent: path for path in result_files(out)}
        stored = {folder: read_result(path).experiment for folder, path in one_each.items()}
    choices = []
    for name in names:
        fitting = {
            folder: each
            for folder, each in _named(name, stored).items()
            if task in (None, each.task) and config in (None, each.config)
            if audio is None or each.audio in (None, audio)
        }
        if not fitting:
            others = other_states(config or "", (each.config for each in _named(name, stored).values()))
            contest = f"{task or 'any task'} on {config or 'any config'}"
            raise UselecdebError(f"{name!r} has no entry for {contest}. {others}".strip())
        choices.append(fitting)

    shared = set.intersection(
        *({(each.task, each.config) for each in fitting.values()} for fitting in choices)
    )
    for place, default in enumerate((DEFAULT_TASK, DEFAULT_CONFIG)):
        shared = {contest for contest in shared if contest[place] == default} or shared
    grader, found = Grader(), []
    for name, fitting in zip(names, choices, strict=True):
        preferred = {folder: each for folder, each in fitting.items() if (each.task, each.config) in shared}
        results = read_entry_folder(_only(name, preferred or fitting))
        runs = {result.seed: grader.grade(path, result) for path, result in results.items()}
        rescored = [each.model_copy(update={"scores": runs[each.seed].scores}) for each in results.values()]
        found.append(Found(summarise(rescored)[0], runs))
    return found


def other_states(config: str, stored: Iterable[str]) -> str:
    """A sentence on the results of a user's table as it was at other times, if there are any."""
    table = config.rpartition("_")[0] if OWN_NAME.fullmatch(config) else None
    others = sorted({name for name in stored if name != config and name.rpartition("_")[0] == table})
    return f"Other states of that table have results: {', '.join(others)}." if others else ""


def _first_seed(name: str) -> Path | None:
    return next(Path(name).glob("seed-*.json"), None)


def _named(name: str, stored: Experiments) -> Experiments:
    if path := _first_seed(name):
        return {path.parent: read_result(path).experiment}
    found = {
        folder: each
        for folder, each in stored.items()
        if name in (each.model, f"{each.model}+{each.audio}", f"{each.model} + {each.audio}")
    } or {
        folder: each
        for folder, each in stored.items()
        if len(name) >= _SHORTEST_KEY and each.key.startswith(name)
    }
    if not found:
        raise UnknownNameError("entry", name, sorted({each.model for each in stored.values()}))
    return found


def _only(name: str, candidates: Experiments) -> Path:
    if len(candidates) > 1:
        listed = "; ".join(
            f"{each.key} ({each.task} on {each.config}{f' with {each.audio}' if each.audio else ''})"
            for each in list(candidates.values())[:_CHOICES_SHOWN]
        )
        raise UselecdebError(
            f"{name!r} has {len(candidates)} entries. Narrow it with --task, --config or NAME+AUDIO, "
            f"or give a key: {listed}{' ...' if len(candidates) > _CHOICES_SHOWN else '.'}"
        )
    return next(iter(candidates))
