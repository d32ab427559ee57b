"""Enter predictions that were made elsewhere. Nothing is written until all of them have passed."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from multimodal_uselecdeb import __version__
from multimodal_uselecdeb.audio.sources import get_source, without_source
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, ConfigName, get_config, stored_name
from multimodal_uselecdeb.corpus.own.answer_key import keep_key
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.leaderboard import Entry, entries_of, write_leaderboard
from multimodal_uselecdeb.harness.results import (
    NO_EXTRA_DATA,
    DamagedResultError,
    Experiment,
    Line,
    Result,
    Submission,
    encode_labels,
    finished_result,
    predictions_path,
    read_entry_folder,
    read_result,
    read_result_in,
    result_files,
    result_path,
    save_result,
)
from multimodal_uselecdeb.harness.usage import PeakMemory
from multimodal_uselecdeb.publishing.prediction_files import read_predictions
from multimodal_uselecdeb.storage import (
    check_writable,
    digest,
    locked,
    remove,
    scratch_folder,
    sha256,
    writing,
)

MAX_NAME_LENGTH = 80
MAX_SEEDS = 30  # the folds of one UK speaker

Runs = list[tuple[Result, bytes]]


def submit(
    files: str | Path | Sequence[str | Path],
    *,
    name: str,
    task: str | None = None,
    config: ConfigName | None = None,
    audio: str | None = None,
    out: str | Path = "runs",
    extra_data: str | None = None,
    description: str | None = None,
    url: str | None = None,
    partial: bool = False,
    replace: bool = False,
) -> Entry:
    """Score one file for each seed, counted from 0, and add them to `out/leaderboard.json` as `rescored`.

    `files` may instead be the folder of an entry that `run` wrote, which brings its own task, config, audio
    source and times. `extra_data` declares any training data besides the config's, or is "none".
    """
    paths = [Path(each).expanduser() for each in ([files] if isinstance(files, str | Path) else files)]
    if not 1 <= len(paths) <= MAX_SEEDS:
        raise UselecdebError(f"Give 1 to {MAX_SEEDS} files, one for each seed, not {len(paths)}.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise UselecdebError("A file is given twice. Give one file for each seed.")
    identity = {"model": check_name(name.strip()), "submission": _declared(extra_data, description, url)}
    folder, grader = Path(out).expanduser(), Grader()
    check_writable(folder)
    if len(paths) == 1 and paths[0].is_dir():
        asked = {"task": task, "config": stored_name(config) if config else None, "audio": audio}
        runs = _from_harness(paths[0], identity, asked, grader)
    else:
        runs = _from_files(paths, identity, task, config or DEFAULT_CONFIG, audio, partial, grader)
    experiment = runs[0][0].experiment
    for path in result_files(folder):  # a damaged neighbour would stop the leaderboard afterwards
        if path.parent != result_path(folder, experiment, 0).parent:
            read_result_in(folder, path)
    keep_key(grader.answers(experiment.task, experiment.config, 0).corpus, folder)
    _save(runs, folder, replace)
    (entry,) = entries_of([result for result, _ in runs], folder)
    return next((each for each in write_leaderboard(folder).scored if each.key == entry.key), entry)


def check_name(name: str) -> str:
    try:
        if len(TypeAdapter(Line).validate_python(name)) <= MAX_NAME_LENGTH:
            return name
    except ValidationError:
        pass
    raise UselecdebError(f"A name is 1 to {MAX_NAME_LENGTH} printable characters, not {name[:90]!r}.")


def _declared(extra_data: str | None, description: str | None, url: str | None) -> Submission:
    given = {"extra_data": extra_data, "description": description, "url": url}
    values = {name: " ".join(value.split()) or None for name, value in given.items() if value}
    if (values.get("extra_data") or "").casefold() == NO_EXTRA_DATA:
        values["extra_data"] = NO_EXTRA_DATA
    try:
        return Submission.model_validate(values)
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        form = "an http or https address" if field == "url" else "printable text"
        raise UselecdebError(f"--{field.replace('_', '-')} takes {form} of up to 300 characters.") from None


def _from_files(
    paths: list[Path],
    identity: dict[str, Any],
    task: str | None,
    given: ConfigName,
    audio: str | None,
    partial: bool,
    grader: Grader,
) -> Runs:
    (config,), audio = without_source([given], audio)
    source = get_source(audio) if audio else None
    selection = get_config(config)
    config, task = selection.name, task or selection.tasks[0]
    read = [
        read_predictions(path, grader.answers(task, config, seed), partial) for seed, path in enumerate(paths)
    ]
    experiment = Experiment(
        **identity,
        task=task,
        config=config,
        audio=source.name if source else None,
        audio_notice=source.notice if source else None,
        partial=any(len(graded.rows) < len(graded.answers.ids) for graded, _ in read),
        dataset=grader.answers(task, config, 0).dataset,
        splits_hash=grader.splits_hash(task, config),
        settings={},
        revision=None,
        device="",
        code_hash=digest([graded.predicted.tolist() for graded, _ in read]),  # there is no code to hash
        libraries={},
        files={},
    )
    runs = []
    for seed, (graded, chances) in enumerate(read):
        answers = graded.answers
        content = encode_labels(
            answers.ids.take(graded.rows), graded.predicted, chances, answers.task.classes
        )
        result = Result(
            experiment=experiment,
            seed=seed,
            replicate=answers.config.replicate,
            splits=answers.splits | {"test": graded.split},
            scores=graded.scores,
            predictions_sha256=sha256(content),
            details={},
            fit_seconds=0,
            predict_seconds=0,
            peak_memory=PeakMemory(),
            hardware="",
            package_version=__version__,
            created=datetime.datetime.now(datetime.UTC).replace(microsecond=0),
        )
        runs.append((result, content))
    return runs


def _from_harness(
    folder: Path, identity: dict[str, Any], asked: dict[str, str | None], grader: Grader
) -> Runs:
    runs = []
    for path, result in read_entry_folder(folder).items():
        for option, value in asked.items():
            if value not in (None, own := getattr(result.experiment, option)):
                raise UselecdebError(f"{folder} has the {option} {own!r}, not {value!r}.")
        # Settings and details may hold paths of the submitter's machine, so only the notice is kept.
        settings = {name: value for name, value in result.experiment.settings.items() if name == "notice"}
        experiment = result.experiment.model_copy(update=identity | {"settings": settings, "files": {}})
        changes = {"experiment": experiment, "scores": grader.grade(path, result).scores, "details": {}}
        runs.append((result.model_copy(update=changes), predictions_path(path).read_bytes()))
    return runs


def _save(runs: Runs, out: Path, replace: bool) -> None:
    """The folder appears whole or not at all, and the one that it replaces goes only then."""
    folder = result_path(out, runs[0][0].experiment, 0).parent
    locks = out / ".locks"
    earlier = locks / f"replaced-{digest(folder.relative_to(out).parts)[:16]}"

    def settle() -> None:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        remove([earlier])

    with locked(locks / "submit"), writing(folder), scratch_folder(locks) as scratch:
        settle()  # after a command that was killed between its two renames
        if folder.exists() and not replace and _is_stored(runs, folder):
            return
        for result, content in runs:
            save_result(scratch / "new" / f"seed-{result.seed}.json", result, content)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            if folder.exists():
                folder.rename(earlier)
            (scratch / "new").rename(folder)
        finally:
            settle()


def _is_stored(runs: Runs, folder: Path) -> bool:
    """False if the folder has this very submission, but damaged. Any other is refused."""
    paths, stored = list(folder.glob("seed-*.json")), set()
    for path in paths:
        with suppress(DamagedResultError):
            stored.add(_identity(read_result(path)))
    if not stored or len(paths) > len(runs) or not stored <= {_identity(result) for result, _ in runs}:
        what = "another" if stored else "a damaged"
        raise UselecdebError(f"{folder} holds {what} submission. Choose another name, or add --replace.")
    return len(paths) == len(runs) and all(map(finished_result, paths))


def _identity(result: Result) -> tuple[str, int, str]:
    return result.experiment.key, result.seed, result.predictions_sha256
