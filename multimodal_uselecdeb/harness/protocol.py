"""What a model receives and what it must offer. No base class is needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multimodal_uselecdeb.errors import UselecdebError

Labels = NDArray[np.int64]
Probabilities = NDArray[np.float64]

# The only columns that reach a model. Nothing here is derived from a label.
MODALITIES = {
    "text": ("text",),
    "timing": ("start", "end", "duration", "words", "pause_before", "pause_after", "timing_quality"),
    "audio": ("audio_features", "mfcc_statistics", "audio_status"),
    "metadata": ("id", "debate", "date", "position", "turn", "speaker", "party"),
}
DEFAULT_MODALITIES = ("text",)


@dataclass(frozen=True)
class Inputs:
    """Sentences by column: `inputs["text"]` is a list, a numeric column is an array with NaN for unknown."""

    columns: Mapping[str, Any]
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, column: str) -> Any:
        if column in self.columns:
            return self.columns[column]
        for modality, columns in MODALITIES.items():
            if column in columns:
                raise UselecdebError(f"To read {column!r}, add {modality!r} to the model's `modalities`.")
        raise UselecdebError(
            f"{column!r} is not an input. This model has: {', '.join(self.columns) or 'none'}."
        )


@dataclass(frozen=True)
class Examples(Inputs):
    """Inputs with their answers: each label is an index into `classes`."""

    labels: Labels
    classes: tuple[str, ...]


class Model(Protocol):
    """Three attributes are optional.

    `modalities`: the keys of `MODALITIES` that the model reads; text by default.
    `resolved`: what open settings came to before training, such as `device` and `revision`.
    `details`: what `fit` chose or measured, as JSON values to keep with the result.
    """

    def fit(self, train: Examples, validation: Examples) -> object: ...

    def predict_proba(self, inputs: Inputs) -> ArrayLike:
        """One row per sentence, one column per class."""


# Its keyword parameters are the model's settings; one named `seed` receives the run's seed.
Factory = Callable[..., Model]
