"""A trained model as files, and back, with no pickle."""

import copy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.context_form import ContextForm
from multimodal_uselecdeb.harness.estimators import EstimatorModel
from multimodal_uselecdeb.harness.own_modules import look_in_working_directory
from multimodal_uselecdeb.harness.protocol import Model
from multimodal_uselecdeb.harness.registry import REGISTRY, ModelSpec, find_model
from multimodal_uselecdeb.storage import scratch_folder, writing

_OBJECT_FILE = "model.skops"


class Blueprint(BaseModel):
    """How to make the model again from its files."""

    factory: str | None  # as `run` takes it; None where the whole object is stored
    settings: dict[str, JsonValue] = {}
    paths: dict[str, str] = {}  # settings that name a file or folder among the model's own


class ModelFiles(NamedTuple):
    """In memory, so that a worker needs no disk in common with the run."""

    blueprint: Blueprint
    contents: dict[str, bytes]
    context: ContextForm


class UntrustedModelError(UselecdebError):
    def __init__(self, folder: Path, names: list[str]) -> None:
        super().__init__(
            f"The model in {folder} was saved elsewhere, and loading it runs {', '.join(names)}. "
            "If you trust it, load it with `trust=True`."
        )


def files_of(model: Any, spec: ModelSpec, seed: int, context: ContextForm) -> tuple[ModelFiles, Model | None]:
    """With a model that is no baseline come its files read back, to be compared with it."""
    with scratch_folder() as folder, writing(folder):
        if hasattr(model, "save_to"):
            blueprint = _blueprint(model, spec, model.save_to(folder) or {}, folder)
        else:
            blueprint = Blueprint(factory=None)
            import_module("skops.io").dump(_without_tensors(model), folder / _OBJECT_FILE)
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        twin = None if blueprint.factory in REGISTRY else restore(blueprint, folder, seed, trust=True)
        return ModelFiles(blueprint, contents, context), twin


def restore(
    blueprint: Blueprint, folder: Path, seed: int, *, trust: bool, device: str | None = None
) -> Model:
    """Without `trust`, the files can choose no code to run but the baselines' and scikit-learn's."""
    if blueprint.factory is None:
        return _read_object(folder, trust, device)
    if not trust and blueprint.factory not in REGISTRY:
        raise UntrustedModelError(folder, [blueprint.factory])
    settings = blueprint.settings | {name: str(folder / path) for name, path in blueprint.paths.items()}
    spec = find_model(blueprint.factory).with_settings(settings | ({"device": device} if device else {}))
    model: Any = spec.create(seed)
    model.load_from(folder)
    restored: Model = model
    return restored


def _blueprint(model: Any, spec: ModelSpec, replaced: dict[str, Any], folder: Path) -> Blueprint:
    """Defaults are stored too, since a later release may have others. The loader chooses the device."""
    paths = {name: value for name, value in replaced.items() if isinstance(value, Path)}
    resolved = {name: value for name, value in getattr(model, "resolved", {}).items() if value is not None}
    settings = {}
    for name, given in spec.settings.items():
        if name != "device" and name not in paths:
            value = replaced.get(name, resolved.get(name, given))
            if _is_json(value):
                settings[name] = value
            elif name in spec.changes:
                raise UselecdebError(f"Its setting {name}={value!r} is no JSON value.")
    inside = {name: path.relative_to(folder).as_posix() for name, path in paths.items()}
    return Blueprint(factory=spec.base_name, settings=settings, paths=inside)


def _is_json(value: object) -> bool:
    try:
        TypeAdapter(JsonValue).validate_python(value)
    except ValidationError:
        return False
    return True


class StoredTensor:
    """Stands for a torch tensor in a stored object, since skops knows only arrays."""

    def __init__(self, tensor: Any) -> None:
        self.content = import_module("safetensors.torch").save({"tensor": tensor.detach().cpu().contiguous()})
        self.is_parameter = isinstance(tensor, sys.modules["torch"].nn.Parameter)
        self.requires_grad, self.device = tensor.requires_grad, tensor.device.type

    def tensor(self, device: str | None) -> Any:
        tensor = import_module("safetensors.torch").load(self.content)["tensor"].to(device or self.device)
        return sys.modules["torch"].nn.Parameter(tensor, self.requires_grad) if self.is_parameter else tensor


def _without_tensors(model: Any) -> Any:
    torch = sys.modules.get("torch")
    return _replacing(model, torch.Tensor, StoredTensor) if torch else model


def _replacing(whole: Any, kind: type, replacement: Any) -> Any:
    """A deep copy's memo lists everything that it met, and a second takes what its memo has as done."""
    met: dict[int, Any] = {}
    copy.deepcopy(whole, met)
    replaced = {id(each): replacement(each) for each in met.get(id(met), ()) if isinstance(each, kind)}
    return copy.deepcopy(whole, replaced) if replaced else whole


def _read_object(folder: Path, trust: bool, device: str | None) -> Model:
    skops = import_module("skops.io")
    types = skops.get_untrusted_types(file=folder / _OBJECT_FILE)
    foreign = [name for name in types if name != f"{EstimatorModel.__module__}.{EstimatorModel.__name__}"]
    if foreign and not trust:
        raise UntrustedModelError(folder, foreign)
    look_in_working_directory(foreign)
    model = skops.load(folder / _OBJECT_FILE, trusted=types)
    restored: Model = _replacing(model, StoredTensor, lambda stored: stored.tensor(device))
    return restored
