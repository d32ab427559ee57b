"""What a baseline has learned, as named arrays and JSON values, which no library's release can outdate.

The names are a stored format: tests/data/stored holds models that every release must open.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

State = dict[str, Any]  # of arrays, JSON values and further states

_VALUES, _ARRAYS = "state.json", "state.safetensors"
_REFERENCE = "$array"


def write_state(folder: Path, state: State) -> None:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return {_REFERENCE: name}

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _VALUES).write_text(json.dumps(state, default=set_aside), encoding="utf-8")
    save_file(arrays, folder / _ARRAYS)


def read_state(folder: Path) -> State:
    arrays = load_file(folder / _ARRAYS)
    state: State = json.loads(
        (folder / _VALUES).read_bytes(),
        object_hook=lambda value: arrays[value[_REFERENCE]] if _REFERENCE in value else value,
    )
    return state


def has_state(folder: Path) -> bool:
    return (folder / _VALUES).is_file()


def fitted_state(estimator: Any) -> State:
    """The public attributes that a scikit-learn linear model, scaler or TF-IDF vectorizer predicts by."""
    if hasattr(estimator, "vocabulary_"):
        return {"terms": estimator.get_feature_names_out().tolist(), "idf_": estimator.idf_}
    names = ("coef_", "intercept_", "mean_", "scale_")
    return {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}


def as_fitted(estimator: Any, state: Mapping[str, Any]) -> Any:
    for name, value in state.items():
        if name == "terms":
            estimator.vocabulary_ = {term: column for column, term in enumerate(value)}
        else:
            setattr(estimator, name, value)
    return estimator
