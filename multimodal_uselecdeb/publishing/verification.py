"""Work out every score again from its predictions. Files are only read: no model is imported or run."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.errors import SourceCorruptError, SourceUnavailableError, UselecdebError
from multimodal_uselecdeb.harness.answers import Graded, Grader
from multimodal_uselecdeb.harness.leaderboard import LEADERBOARD, Leaderboard, assemble
from multimodal_uselecdeb.harness.results import (
    RESULTS,
    SUBMISSIONS,
    Experiment,
    Result,
    predictions_path,
    read_result_in,
    require_results,
    result_files,
    result_path,
)
from multimodal_uselecdeb.harness.statistics import interval_of
from multimodal_uselecdeb.publishing.submission import check_name
from multimodal_uselecdeb.storage import SEAL

_MAX_RESULT_BYTES = 1 << 20
_ABSENT = object()


@dataclass(frozen=True)
class Verification:
    runs: int
    predictions_bytes: int
    problems: list[str]
    leaderboard: Leaderboard | None  # as worked out here; None if a run has a problem


def verify(folder: str | Path = "runs") -> Verification:
    """Check every result file and `leaderboard.json` against the predictions and the corpus."""
    out = Path(folder).expanduser()
    require_results(out)
    grader = Grader(keys_only=True)
    paths = result_files(out)
    problems = list(_stray_files(out, paths)) + ([] if paths else [f"{out} has no result files."])
    results, graded = [], {}
    experiments: dict[Path, Experiment] = {}
    for path in paths:
        try:
            result, run = _rescored(out, path, grader)
        except (SourceUnavailableError, SourceCorruptError):
            raise
        except UselecdebError as error:
            problems.append(str(error) if str(path.parent) in str(error) else f"{path}: {error}")
            continue
        results.append(result)
        graded[id(result)] = run
        if experiments.setdefault(path.parent, result.experiment) != result.experiment:
            problems.append(f"{path} describes another experiment than the other seeds in its folder.")
    board = None
    if len(results) == len(paths):
        board = assemble(results, lambda runs: interval_of([graded[id(run)] for run in runs]))
        problems += _leaderboard_problems(out / LEADERBOARD, board)
    size = sum(file.stat().st_size for file in map(predictions_path, paths) if file.is_file())
    return Verification(len(paths), size, problems, board)


def _stray_files(out: Path, paths: list[Path]) -> Iterator[str]:
    """Anything that would be left unchecked. A file manager's hidden files are let be."""
    expected = {*paths, *map(predictions_path, paths)}
    for kind in (RESULTS, SUBMISSIONS):
        for path in sorted((out / kind).rglob("*")):
            if path.is_symlink():
                yield f"{path} is a link. Put the file itself there."
            elif path not in expected and not path.name.startswith(".") and not path.is_dir():
                yield f"{path} is neither a result file nor the predictions of one."


def _rescored(out: Path, path: Path, grader: Grader) -> tuple[Result, Graded]:
    if not path.is_file() or path.stat().st_size > _MAX_RESULT_BYTES:
        raise UselecdebError(f"{path} is not a file of at most {_MAX_RESULT_BYTES >> 20} MB.")
    result = read_result_in(out, path, check_seal=False)  # that comes last, as it cannot say what changed
    experiment = result.experiment
    run = grader.grade(path, result)
    answers = run.answers

    expected = result.model_dump(mode="json", exclude_unset=True)
    expected |= {"scores": run.scores.model_dump(), "replicate": answers.config.replicate}
    splits = answers.splits | {"test": run.split}
    if experiment.partial:  # then only the test sentences can be told, from the predictions
        splits |= {
            name: own
            for name in ("train", "validation")
            if (own := result.splits.get(name)) and 0 < own.size <= splits[name].size
        }
    else:
        expected["experiment"]["splits_hash"] = grader.splits_hash(experiment.task, experiment.config)
    expected["splits"] = {name: split.model_dump() for name, split in splits.items()}
    expected["experiment"]["dataset"] = answers.dataset.model_dump()
    stated = {name: value for name, value in _read_json(path).items() if name != SEAL}
    if difference := next(differences(stated, expected), None):
        raise UselecdebError(f"{path}: {difference}.")

    if experiment.audio is not None and get_source(experiment.audio).notice and not experiment.audio_notice:
        raise UselecdebError(f"{path}: {experiment.audio} is an artificial voice, and has no `audio_notice`.")
    times = (result.fit_seconds, result.predict_seconds)
    if result.seed < 0 or result.runs_at_once < 1 or not all(0 <= each < math.inf for each in times):
        raise UselecdebError(f"{path}: its seed, times or `runs_at_once` cannot be those of a run.")
    if experiment.submission:
        check_name(experiment.model)
    if path != (proper := result_path(out, experiment, result.seed)):
        raise UselecdebError(f"{path} has been moved or edited: by its content it belongs at {proper}.")
    read_result_in(out, path)
    return result, run


def _leaderboard_problems(file: Path, board: Leaderboard) -> list[str]:
    try:
        found = [f"{file}: {each}." for each in differences(_read_json(file), board.model_dump(mode="json"))]
    except FileNotFoundError:
        found = [f"{file} is missing."]
    except UselecdebError as error:
        found = [str(error)]
    if found:
        found[0] += " To derive it again, delete it and run `uselecdeb leaderboard` on its folder."
    return found


def _read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):  # readers disagree on which of the two counts
            raise ValueError("a key is repeated")
        return record

    try:
        return json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise UselecdebError(f"{path} is damaged ({error}).") from None


def differences(found: Any, expected: Any, where: str = "") -> Iterator[str]:
    """Where two JSON values differ, by however little."""
    if found == expected:
        return
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in found | expected:
            inner = f"{where}.{key}" if where else key
            yield from differences(found.get(key, _ABSENT), expected.get(key, _ABSENT), inner)
    elif isinstance(found, list) and isinstance(expected, list):
        if len(found) != len(expected):
            yield f"`{where}` has {len(found)} items, and should have {len(expected)}"
            return
        for index, (one, other) in enumerate(zip(found, expected, strict=True)):
            is_entry = isinstance(other, dict) and other.keys() >= {"model", "task", "config"}
            name = "{model}, {task} on {config}".format_map(other) if is_entry else index
            yield from differences(one, other, f"{where}[{name}]")
    elif expected is _ABSENT:
        yield f"`{where}` is not a field of this format"
    else:
        stated = "missing" if found is _ABSENT else json.dumps(found)[:80]
        yield f"`{where}` is {stated}, and should be {json.dumps(expected)[:80]}"
