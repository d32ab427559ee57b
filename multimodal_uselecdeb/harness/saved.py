"""The folder of `run --save`: a model for each seed, in `<task>/<config>/<model>-<key>/seed-N`."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.audio.memory import memory_advice
from multimodal_uselecdeb.corpus.configs import ConfigName, stored_name
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.context_form import ContextForm
from multimodal_uselecdeb.harness.entrant import UNREAD
from multimodal_uselecdeb.harness.fingerprint import code_of
from multimodal_uselecdeb.harness.protocol import Model
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.results import (
    RESULTS,
    DamagedResultError,
    Experiment,
    Result,
    damaged,
    result_path,
)
from multimodal_uselecdeb.harness.saving import Blueprint, ModelFiles, UntrustedModelError, restore
from multimodal_uselecdeb.harness.trained import ON_CPU, TrainedModel
from multimodal_uselecdeb.storage import (
    encode_record,
    file_sha256,
    home,
    read_record,
    sha256,
    write_atomically,
)

RECORD = "saved_model.json"
_DEEPEST = 4
_REMEDY = "Copy it again, or repeat the run with --save."


class SavedModel(BaseModel):
    format_version: Literal[1] = 1
    experiment: Experiment
    seed: int
    classes: tuple[str, ...]
    blueprint: Blueprint
    context: ContextForm
    last_run: datetime  # that trained it, or found it done
    files: dict[str, str]  # the SHA-256 of each
    predictions_sha256: str  # ties it to its result


def save_model(root: Path, result: Result, classes: tuple[str, ...], model: ModelFiles) -> None:
    folder = _folder_of(root, result)
    record = SavedModel(
        experiment=result.experiment,
        seed=result.seed,
        classes=classes,
        blueprint=model.blueprint,
        context=model.context,
        last_run=datetime.now(UTC),
        files={name: sha256(content) for name, content in model.contents.items()},
        predictions_sha256=result.predictions_sha256,
    )
    for name, content in model.contents.items():
        write_atomically(folder / name, content)
    _write(folder, record, is_ours=True)  # last: a model counts only once its record is there


def reuse_saved(root: Path, result: Result) -> bool:
    """Whether the very model that made this result is there, and whole. If so, it becomes the current one."""
    folder = _folder_of(root, result)
    try:
        record = _read(folder)
        _check_files(folder, record)
    except (FileNotFoundError, DamagedResultError):
        return False
    is_same = record.predictions_sha256 == result.predictions_sha256
    with suppress(DamagedResultError):  # of another seed, which is trained again in its turn
        if is_same and folder not in current_models(folder.parent.parent):
            _write(
                folder, record.model_copy(update={"last_run": datetime.now(UTC)}), is_ours=_is_ours(folder)
            )
    return is_same


def saved_models(root: str | Path) -> dict[Path, SavedModel]:
    """By their folders."""
    root = Path(root).expanduser()
    paths = [path for depth in range(_DEEPEST + 1) for path in root.glob("*/" * depth + RECORD)]
    return {path.parent: _read(path.parent) for path in sorted(paths)}


def current_models(root: str | Path) -> dict[Path, SavedModel]:
    """Where a model was run again after an edit, only the seeds of its last run."""
    if not (found := saved_models(root)):
        raise UselecdebError(f"{root} holds no saved model. Name a folder that `run --save` wrote.")
    in_order = sorted(found.values(), key=lambda record: record.last_run)
    keys = {(e.model, e.task, e.config, e.audio): e.key for e in (each.experiment for each in in_order)}
    return {path: record for path, record in found.items() if record.experiment.key in keys.values()}


def load_model(
    folder: str | Path,
    *,
    task: str | None = None,
    model: str | None = None,
    config: ConfigName | None = None,
    seed: int | None = None,
    device: str | None = None,
    trust: bool = False,
) -> TrainedModel:
    """Load a model that `run --save` stored in or under `folder`.

    `task`, `model` and `config` choose among several. Without `seed`, it is the first, never the best.
    A model with code of its own needs `trust` unless it was saved from this cache, and the code is unchanged.
    """
    found = current_models(folder)
    if model and all(record.experiment.model != model for record in found.values()):
        found = _only(found, "model", model, lambda record: _base_name(record.experiment))
        model = None
    config = None if config is None else stored_name(config)
    for kind, wanted in (("task", task), ("model", model), ("config", config)):
        found = _only(found, kind, wanted, lambda record, kind=kind: getattr(record.experiment, kind))
    found = _only(found, "seed", seed, lambda record: record.seed)
    entries = {record.experiment.key: path.parent for path, record in found.items()}
    if len(entries) > 1:
        lines = [f"{folder} holds several models. Choose by task, model or config, or name a folder:"]
        raise UselecdebError("\n  ".join([*lines, *map(str, entries.values())]))
    path, record = min(found.items(), key=lambda item: item[1].seed)
    _check_files(path, record)
    try:
        with memory_advice(f"The model in {path} does not fit.", ON_CPU):
            restored = _restored(path, record, trust, device)
    except (ImportError, AttributeError) as error:
        raise UselecdebError(
            f"Cannot find the code of the model in {path}: {error}. Define or install it first."
        ) from error
    return TrainedModel(restored, record.classes, record.experiment, record.seed, record.context)


def _restored(folder: Path, record: SavedModel, trust: bool, device: str | None) -> Model:
    load = partial(restore, record.blueprint, folder.resolve(), record.seed, device=device)
    try:
        return load(trust=trust)
    except UntrustedModelError:
        if not _is_ours(folder):
            raise
    name, saved_hash = _base_name(record.experiment), record.experiment.code_hash
    if not saved_hash.startswith(UNREAD):
        code = code_of(find_model(name).factory, ())
        if code and code.hash != saved_hash:
            raise UselecdebError(
                f"The code of {name!r} has changed since {folder} was saved, so it may predict otherwise. "
                "Train it again, or load it with `trust=True` to run the code as it is now."
            )
    return load(trust=True)


def _base_name(experiment: Experiment) -> str:
    return experiment.model.partition("[")[0]


def _only(found: dict[Path, SavedModel], kind: str, wanted: object, value_of: Any) -> dict[Path, SavedModel]:
    kept = {path: record for path, record in found.items() if wanted in (None, value_of(record))}
    if not kept:
        raise UnknownNameError(
            f"saved {kind}", str(wanted), sorted({str(value_of(r)) for r in found.values()})
        )
    return kept


def _folder_of(root: Path, result: Result) -> Path:
    return root / result_path(Path(), result.experiment, result.seed).relative_to(RESULTS).with_suffix("")


def _write(folder: Path, record: SavedModel, *, is_ours: bool) -> None:
    encoded = encode_record(record)
    if is_ours:
        with suppress(OSError):  # the model then loads with `trust=True`
            write_atomically(_mark_of(sha256(encoded)), b"")
    write_atomically(folder / RECORD, encoded)


def _is_ours(folder: Path) -> bool:
    return _mark_of(file_sha256(folder / RECORD)).is_file()


def _mark_of(record_hash: str) -> Path:
    return home() / "saved-here" / record_hash


def _read(folder: Path) -> SavedModel:
    try:
        return read_record(folder / RECORD, SavedModel, "format_version")
    except ValidationError as error:
        raise damaged(folder / RECORD, error, _REMEDY) from None


def _check_files(folder: Path, record: SavedModel) -> None:
    for name, checksum in record.files.items():
        if not (folder / name).is_file():
            raise DamagedResultError(f"The saved model lacks {folder / name}. {_REMEDY}")
        if file_sha256(folder / name) != checksum:
            raise DamagedResultError(f"{folder / name} is not the file that was saved. {_REMEDY}")
