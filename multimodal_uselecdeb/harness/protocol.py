"""What a model receives and what it must offer. No base class is needed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multimodal_uselecdeb.errors import UselecdebError

Labels = NDArray[np.int64]
Probabilities = NDArray[np.float64]

# The only columns that reach a model. None is derived from a label, but for the annotations.
MODALITIES = {
    "text": ("text",),
    "timing": ("start", "end", "duration", "words", "pause_before", "pause_after", "timing_quality"),
    "audio": ("audio_features", "mfcc_statistics", "audio_status"),
    "metadata": ("id", "debate", "date", "position", "turn", "speaker", "party"),
    "context": ("transcript", "position"),
    "annotations": ("component", "spans"),
    "speech": ("speech_embeddings",),
    "recognised": ("recognised_text",),
}
DEFAULT_MODALITIES = ("text",)
ANNOTATIONS = "annotations"  # in `Examples` only, never in the inputs of a prediction
# These are declared with the model that makes them from the sound, as in "speech:openai/whisper-tiny".
MADE_BY_A_MODEL = ("speech", "recognised")
HEARD = ("audio", *MADE_BY_A_MODEL)


def kind_of(modality: str) -> str:
    return modality.partition(":")[0]


def listens(modalities: Iterable[str]) -> bool:
    """Whether a model needs an audio source."""
    return any(kind_of(modality) in HEARD for modality in modalities)


@dataclass(frozen=True)
class Transcript:
    """Every sentence of a debate in order, whoever speaks it and whatever its split. It has no labels."""

    text: tuple[str, ...]
    # These three are unknown for a sentence that the annotated transcript lacks.
    speaker: tuple[str | None, ...]
    role: tuple[str | None, ...]
    turn: tuple[int | None, ...]
    start: tuple[float, ...]
    end: tuple[float, ...]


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
        if column in MODALITIES[ANNOTATIONS] and not isinstance(self, Examples):
            raise UselecdebError(f"{column!r} is not an input of a prediction: it gives the label away.")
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
    """Four attributes are optional.

    `modalities`: the keys of `MODALITIES` that the model reads; text by default.
    `resolved`: what open settings came to before training, such as `device` and `revision`.
    `details`: what `fit` chose or measured, as JSON values to keep with the result.
    `search_space`: for each setting that `tune` varies, a list of choices or a (low, high) log-uniform range.

    So is a pair of methods for `run --save`, without which the whole object is stored: `save_to(folder)`
    writes what was learned and may return settings to load it with; `load_from(folder)` fills a new model.
    """

    def fit(self, train: Examples, validation: Examples) -> object: ...

    def predict_proba(self, inputs: Inputs) -> ArrayLike:
        """One row per sentence, one column per class."""


# Its keyword parameters are the model's settings; one named `seed` receives the run's seed.
Factory = Callable[..., Model]
