"""What the timestamps alone give away: the floor that an audio model has to beat."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.decision import Decision, choose_decision
from multimodal_uselecdeb.models.state import read_state, write_state
from multimodal_uselecdeb.models.trees import Trees, learnable


class Duration:
    modalities = ("timing",)

    def __init__(self, seed: int = 0) -> None:
        self._trees = HistGradientBoostingClassifier(
            max_depth=3, max_iter=300, early_stopping=True, random_state=seed
        )

    def fit(self, train: Examples, validation: Examples) -> None:
        held_out = self._features(validation)
        self._trees.fit(
            learnable(self._features(train)), train.labels, X_val=held_out, y_val=validation.labels
        )
        self._decision = choose_decision(self._trees.decision_function(held_out), validation.labels)
        self.details = {"trees": self._trees.n_iter_, "validation": self._decision._asdict()}

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return self._decision.probabilities(self._trees.decision_function(self._features(inputs)))

    def save_to(self, folder: Path) -> None:
        write_state(folder, {"trees": Trees.of(self._trees), "decision": self._decision})

    def load_from(self, folder: Path) -> None:
        state = read_state(folder)
        self._trees, self._decision = Trees(*state["trees"]), Decision(*state["decision"])

    def _features(self, inputs: Inputs) -> NDArray[np.float64]:
        return np.column_stack([inputs["duration"]])


class Timing(Duration):
    def _features(self, inputs: Inputs) -> NDArray[np.float64]:
        rate = inputs["words"] / np.maximum(inputs["duration"], 0.001)
        return np.column_stack(
            [rate, *(inputs[name] for name in ("duration", "words", "pause_before", "pause_after"))]
        )
