"""A scikit-learn classifier of texts, such as a pipeline, as a model."""

import inspect
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.storage import digest


def is_estimator(candidate: Any) -> bool:
    """Told from a model of ours by its `fit(X, y)`."""
    if inspect.isclass(candidate) or not all(hasattr(candidate, name) for name in ("get_params", "fit")):
        return False
    return "y" in inspect.signature(candidate.fit).parameters


class EstimatorModel:
    """Fits a fresh copy on the training texts. Every `random_state` that is unset gets the run's seed."""

    modalities = ("text",)

    def __init__(self, estimator: Any, seed: int) -> None:
        from sklearn.base import clone

        self._estimator = clone(estimator)
        parameters = self._estimator.get_params()
        self.resolved = {
            "estimator": _described(estimator),
            # The description is cut short where it is long.
            "parameters_hash": digest({name: _described(value) for name, value in parameters.items()})[:16],
        }
        unset = [
            name for name, value in parameters.items() if name.endswith("random_state") and value is None
        ]
        self._estimator.set_params(**dict.fromkeys(unset, seed))

    def fit(self, train: Examples, validation: Examples) -> None:
        self._classes = len(train.classes)
        self._estimator.fit(train["text"], train.labels)

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        if not hasattr(self._estimator, "predict_proba"):  # such as a linear SVM
            certain: Probabilities = np.eye(self._classes)[self._estimator.predict(inputs["text"])]
            return certain
        probabilities = np.zeros((len(inputs), self._classes))
        probabilities[:, self._estimator.classes_] = self._estimator.predict_proba(inputs["text"])
        return probabilities


@dataclass(frozen=True)
class EstimatorFactory:
    """Stands in for a factory where the user gives the estimator itself."""

    estimator: Any
    path: str | None  # the `module:name` that it was imported as

    def __call__(self) -> Any:
        return self.estimator


def _described(value: Any) -> str:
    """The same in every process: without addresses, and with sets in order."""
    text = repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())
