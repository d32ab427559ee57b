"""Baselines that read no input."""

import numpy as np

from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities


class Majority:
    modalities = ()

    def fit(self, train: Examples, validation: Examples) -> None:
        self._shares: Probabilities = np.bincount(train.labels, minlength=len(train.classes)) / len(train)

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return np.tile(self._shares, (len(inputs), 1))


class Random(Majority):
    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return np.random.default_rng(self._seed).multinomial(1, self._shares, len(inputs)).astype(np.float64)
