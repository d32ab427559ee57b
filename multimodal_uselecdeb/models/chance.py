"""Baselines that read no input."""

from pathlib import Path

import numpy as np

from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.state import read_state, write_state


class Majority:
    modalities = ()

    def fit(self, train: Examples, validation: Examples) -> None:
        self._shares: Probabilities = np.bincount(train.labels, minlength=len(train.classes)) / len(train)

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return np.tile(self._shares, (len(inputs), 1))

    def save_to(self, folder: Path) -> None:
        write_state(folder, {"shares": self._shares})

    def load_from(self, folder: Path) -> None:
        self._shares = read_state(folder)["shares"]


class Random(Majority):
    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return np.random.default_rng(self._seed).multinomial(1, self._shares, len(inputs)).astype(np.float64)
