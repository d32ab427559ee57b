"""One seed of one experiment. `attempt` runs wherever the model does; `result_of` has the test labels."""

import datetime
import json
import random
import sys
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from multimodal_uselecdeb.audio.memory import OutOfMemoryError, memory_advice
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.context_form import ContextForm
from multimodal_uselecdeb.harness.data import Split
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.protocol import DEFAULT_MODALITIES, Examples, Inputs, Model, Probabilities
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.results import Experiment, Result, SplitRecord, encode_predictions
from multimodal_uselecdeb.harness.saving import ModelFiles, files_of
from multimodal_uselecdeb.harness.usage import PeakMemory, hardware, peak_memory
from multimodal_uselecdeb.storage import sha256

# Wide enough for a softmax in bf16.
_SUM_TOLERANCE = 0.01
_MEMORY_SETTINGS = {
    "batch_size": "a lower `batch_size`",
    "max_length": "a lower `max_length`",
    "members": "fewer `members`",
    "encoder": "a smaller `encoder`",
}


class TrialData(NamedTuple):
    """All that a model is given, and all that is sent to another machine."""

    train: Examples
    validation: Examples
    questions: Inputs  # to predict, without their labels


class Outcome(NamedTuple):
    probabilities: Probabilities
    details: dict[str, Any]
    fit_seconds: float
    predict_seconds: float
    peak_memory: PeakMemory
    hardware: str
    saved: ModelFiles | str | None  # the model, or why it cannot be saved


def trial_data(splits: Mapping[str, Split], modalities: Sequence[str], asked: str = "test") -> TrialData:
    train, validation = (splits[name].examples(modalities) for name in ("train", "validation"))
    return TrialData(train, validation, splits[asked].inputs(modalities))


def attempt(spec: ModelSpec, seed: int, data: TrialData, saves: bool = False) -> Outcome:
    """The model meets the questions only after `fit`."""
    _seed_global_generators(seed)
    with naming_settings(spec.parameters), peak_memory() as memory:
        model = spec.create(seed)
        started = time.perf_counter()
        model.fit(data.train, data.validation)
        fitted = time.perf_counter()
        output = model.predict_proba(data.questions)
        finished = time.perf_counter()
    probabilities = _as_array(output, spec.name)
    return Outcome(
        probabilities=probabilities,
        details=as_json(getattr(model, "details", {})),
        fit_seconds=round(fitted - started, 3),
        predict_seconds=round(finished - fitted, 3),
        peak_memory=memory,
        hardware=hardware(device_of(settings_of(spec, model))),
        saved=_saved(model, spec, seed, data, probabilities) if saves else None,
    )


def naming_settings(settings: Container[str]) -> AbstractContextManager[None]:
    """If memory runs out, name those of a model's settings that bear on it."""
    changes = [change for name, change in _MEMORY_SETTINGS.items() if name in settings]
    advice = f"Try {', '.join(changes or ['a smaller model or smaller batches'])}, or fewer --jobs at once."
    return memory_advice(advice, "Or use --set device=cpu." if "device" in settings else "")


def _saved(
    model: Model, spec: ModelSpec, seed: int, data: TrialData, probabilities: Probabilities
) -> ModelFiles | str:
    """Never raises: the run's result is kept whatever happens here."""
    try:
        with naming_settings(spec.parameters):
            files, twin = files_of(model, spec, seed, ContextForm.of(*data))
            again = (
                probabilities if twin is None else _as_array(twin.predict_proba(data.questions), spec.name)
            )
        if twin is None or np.array_equal(again, probabilities):
            return files
        cause = "Read back, it predicts otherwise."
    except (OSError, OutOfMemoryError) as error:
        return str(error)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    return f"{cause}\nIts methods `save_to(folder)` and `load_from(folder)` can say how; see docs/saving.md."


def result_of(
    outcome: Outcome,
    experiment: Experiment,
    splits: Mapping[str, Split],
    *,
    seed: int,
    replicate: int,
    runs_at_once: int,
) -> tuple[Result, bytes]:
    """The result and its encoded predictions."""
    test, probabilities = splits["test"], outcome.probabilities
    check_probabilities(probabilities, test.table["id"], test.classes, experiment.model)
    predictions = encode_predictions(test.table["id"], probabilities, test.classes)
    result = Result(
        experiment=experiment,
        seed=seed,
        replicate=replicate,
        splits={name: SplitRecord(size=len(split.table), hash=split.hash) for name, split in splits.items()},
        scores=score(test.labels, probabilities.argmax(axis=1), test.classes),
        predictions_sha256=sha256(predictions),
        details=outcome.details,
        fit_seconds=outcome.fit_seconds,
        predict_seconds=outcome.predict_seconds,
        peak_memory=outcome.peak_memory,
        hardware=outcome.hardware,
        runs_at_once=runs_at_once,
        package_version=metadata.version("multimodal_uselecdeb"),
        created=datetime.datetime.now(datetime.UTC).replace(microsecond=0),
    )
    return result, predictions


def settings_of(spec: ModelSpec, model: Model) -> dict[str, Any]:
    return as_json(spec.settings | getattr(model, "resolved", {}))


def device_of(settings: Mapping[str, Any]) -> str:
    return str(settings.get("device", "cpu"))


def modalities_of(model: Model) -> Sequence[str]:
    declared = getattr(model, "modalities", DEFAULT_MODALITIES)
    return (declared,) if isinstance(declared, str) else tuple(declared)


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they will read back from a file."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return dict(json.loads(to_json(values, fallback=plain, inf_nan_mode="strings")))


def _seed_global_generators(seed: int) -> None:
    """For models that take no `seed` of their own."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _as_array(output: ArrayLike, model: str) -> Probabilities:
    try:
        return np.asarray(output, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UselecdebError(
            f"`predict_proba` of {model!r} did not return an array of numbers: {error}"
        ) from error


def check_probabilities(
    probabilities: Probabilities, ids: Sequence[object], classes: Sequence[str], model: str
) -> None:
    where = f"`predict_proba` of {model!r}"
    shape = (len(ids), len(classes))
    if probabilities.shape != shape:
        raise UselecdebError(
            f"{where} returned shape {probabilities.shape}, not {shape}: sentences by classes."
        )
    is_valid = (probabilities >= 0).all(axis=1) & (abs(probabilities.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise UselecdebError(
            f"{where} returned {probabilities[row].tolist()} for {ids[row]}: "
            "a row must hold probabilities that sum to 1."
        )
