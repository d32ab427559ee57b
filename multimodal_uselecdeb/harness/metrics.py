"""Scores from a confusion matrix. They equal scikit-learn's with `zero_division=0`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from multimodal_uselecdeb.harness.protocol import Labels


class Measures(BaseModel):
    precision: float
    recall: float
    f1: float


class Scores(BaseModel):
    macro: Measures
    weighted: Measures
    accuracy: float
    per_class: dict[str, Measures]
    confusion: list[list[int]]  # a row for each true class


def score(truth: Labels, predicted: Labels, classes: Sequence[str]) -> Scores:
    size = len(classes)
    confusion = np.bincount(truth * size + predicted, minlength=size**2).reshape(size, size)
    table = class_measures(confusion)

    def measures(values: NDArray[np.float64]) -> Measures:
        return Measures(precision=values[0], recall=values[1], f1=values[2])

    return Scores(
        macro=measures(table.mean(axis=1)),
        weighted=measures(np.average(table, axis=1, weights=confusion.sum(axis=1))),
        accuracy=confusion.trace() / confusion.sum(),
        per_class=dict(zip(classes, map(measures, table.T), strict=True)),
        confusion=confusion.tolist(),
    )


def class_measures(confusion: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.float64]:
    """Precision, recall and F1 of each class, as (3, ..., class) from matrices of (..., true, predicted)."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    predicted, true = confusion.sum(axis=-2), confusion.sum(axis=-1)
    totals = np.stack([predicted, true, (predicted + true) / 2])
    shares: NDArray[np.float64] = np.divide(hits, totals, out=np.zeros(totals.shape), where=totals > 0)
    return shares
