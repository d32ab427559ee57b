"""One seed of one experiment: fit, predict, check and score."""

import datetime
import json
import random
import sys
import time
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.data import Split
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.protocol import DEFAULT_MODALITIES, Model, Probabilities
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.results import Experiment, Result, SplitRecord, encode_predictions
from multimodal_uselecdeb.harness.usage import hardware, peak_memory
from multimodal_uselecdeb.storage import sha256

# Wide enough for a softmax in bf16.
_SUM_TOLERANCE = 0.01


def run_trial(
    spec: ModelSpec, experiment: Experiment, splits: Mapping[str, Split], seed: int, replicate: int
) -> tuple[Result, bytes]:
    """The result and its encoded predictions. The model meets the test inputs only after `fit`."""
    test = splits["test"]
    _seed_global_generators(seed)
    with peak_memory() as memory:
        model = spec.create(seed)
        modalities = modalities_of(model)
        train, validation = (splits[name].examples(modalities) for name in ("train", "validation"))
        started = time.perf_counter()
        model.fit(train, validation)
        fitted = time.perf_counter()
        output = model.predict_proba(test.inputs(modalities))
        finished = time.perf_counter()
    probabilities = _checked(output, test, spec.name)
    predictions = encode_predictions(test.table["id"], probabilities, test.classes)
    result = Result(
        experiment=experiment,
        seed=seed,
        replicate=replicate,
        splits={name: SplitRecord(size=len(split.table), hash=split.hash) for name, split in splits.items()},
        scores=score(test.labels, probabilities.argmax(axis=1), test.classes),
        predictions_sha256=sha256(predictions),
        details=as_json(getattr(model, "details", {})),
        fit_seconds=round(fitted - started, 3),
        predict_seconds=round(finished - fitted, 3),
        peak_memory=memory,
        hardware=hardware(experiment.device),
        package_version=metadata.version("multimodal_uselecdeb"),
        created=datetime.datetime.now(datetime.UTC).replace(microsecond=0),
    )
    return result, predictions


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


def _checked(output: ArrayLike, test: Split, model: str) -> Probabilities:
    where = f"`predict_proba` of {model!r}"
    try:
        probabilities = np.asarray(output, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UselecdebError(f"{where} did not return an array of numbers: {error}") from error
    shape = (len(test.table), len(test.classes))
    if probabilities.shape != shape:
        raise UselecdebError(
            f"{where} returned shape {probabilities.shape}, not {shape}: sentences by classes."
        )
    is_valid = (probabilities >= 0).all(axis=1) & (abs(probabilities.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise UselecdebError(
            f"{where} returned {probabilities[row].tolist()} for {test.table['id'][row]}: "
            "a row must hold probabilities that sum to 1."
        )
    return probabilities
