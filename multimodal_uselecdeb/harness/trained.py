"""A loaded model, which takes sentences in the forms that users have them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multimodal_uselecdeb.audio.columns import frames_of, statistics_of
from multimodal_uselecdeb.audio.memory import memory_advice
from multimodal_uselecdeb.audio.sources import get_source, without_source
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.schema import SCHEMA
from multimodal_uselecdeb.corpus.store import corpus_of
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.context_form import ContextForm
from multimodal_uselecdeb.harness.data import Split, check_readable
from multimodal_uselecdeb.harness.protocol import (
    ANNOTATIONS,
    MODALITIES,
    Inputs,
    Model,
    Probabilities,
    Transcript,
    kind_of,
    listens,
)
from multimodal_uselecdeb.harness.results import Experiment
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.trial import modalities_of

ON_CPU = 'Or use the CPU: --device cpu, or device="cpu" in `load_model`.'


@dataclass(frozen=True)
class TrainedModel:
    model: Model = field(repr=False)
    classes: tuple[str, ...]
    experiment: Experiment = field(repr=False)
    seed: int
    context: ContextForm = field(repr=False)

    @property
    def modalities(self) -> tuple[str, ...]:
        """Those of a prediction."""
        return tuple(each for each in modalities_of(self.model) if each != ANNOTATIONS)

    def predict_proba(self, sentences: Any) -> Probabilities:
        """A row for each sentence and a column for each of `classes`.

        `sentences` is a split from `mu.load` or some rows of one, a list of texts, or `Inputs`.
        A model that reads the context takes a list as one speaker's passage, in order.
        """
        is_frame = getattr(sentences, "ndim", 1) != 1
        if isinstance(sentences, str | bytes | dict | set) or is_frame or not hasattr(sentences, "__len__"):
            raise UselecdebError(
                f"Give a list of sentences or one split of a dataset, not a {type(sentences).__name__}."
            )
        if not len(sentences):
            return np.empty((0, len(self.classes)))
        with memory_advice("Predict fewer sentences at once.", ON_CPU):
            inputs = self.context.imposed_on(self._inputs(sentences))
            return np.asarray(self.model.predict_proba(inputs), dtype=np.float64)

    def predict(self, sentences: Any) -> list[str]:
        """The name of each sentence's class."""
        return [self.classes[index] for index in self.predict_proba(sentences).argmax(axis=1)]

    def _inputs(self, sentences: Any) -> Inputs:
        if isinstance(sentences, Inputs):
            return sentences
        if not hasattr(sentences, "column_names"):
            return self._from_texts(list(sentences))
        if "id" in sentences.column_names and set(self.modalities) - {"text"} and sentences.config_name:
            return self._from_split(sentences)
        if "text" not in sentences.column_names:
            raise UselecdebError("The dataset has no column 'text'.")
        return self._from_texts(list(sentences.with_format(None)["text"]))

    def _from_texts(self, texts: Sequence[Any]) -> Inputs:
        if needed := [each for each in self.modalities if each not in ("text", "context")]:
            raise UselecdebError(
                f"{self.experiment.model!r} reads {needed[0]}, which texts lack. Give it a `mu.load` split."
            )
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise UselecdebError(f"Sentence {row} is {text!r:.40}, not text.")
        size = len(texts)
        untimed = (math.nan,) * size
        passage = Transcript(
            tuple(texts), (None,) * size, ("candidate",) * size, (0,) * size, untimed, untimed
        )
        return Inputs({"text": texts, "transcript": [passage] * size, "position": np.arange(size)}, size)

    def _from_split(self, dataset: Any) -> Inputs:
        """As a run would hand it over. Without features of its own, it is heard in the model's source."""
        (name,), source = without_source([dataset.config_name], None)
        config, table = get_config(name), dataset.with_format("arrow")[:]
        for name in sorted(_needed_columns(self.modalities) - set(table.column_names)):
            raise UselecdebError(f"The dataset has no column {name!r}, which this model needs.")
        check_readable(self.experiment.model, self.modalities, config)
        hears = listens(self.modalities)
        sound = Sound(config, get_source(source or str(self.experiment.audio))) if hears else None
        if sound and not (has_audio := sound.has(table["id"])).all():
            raise UselecdebError(
                f"{table['id'][int(has_audio.argmin())]} has no audio. Filter by `audio_status` first."
            )
        split = Split(table, np.empty(0, np.int64), self.classes, corpus_of(config), sound)
        columns = dict(split.inputs(self.modalities).columns)
        if "transcript" in columns:
            for whole, at, text in zip(
                columns["transcript"], columns["position"], table["text"], strict=True
            ):
                if whole.text[at] != text.as_py():
                    raise UselecdebError(
                        f"The text {text.as_py()!r:.60} is not the corpus's, which this model reads. "
                        "Give edited texts as a list."
                    )
        if "audio_features" in columns and "audio_features" in table.column_names:
            columns |= {"audio_features": frames_of(table), "mfcc_statistics": statistics_of(table)}
        return Inputs(columns, len(table))


def _needed_columns(modalities: Sequence[str]) -> set[str]:
    stored = {name for each in modalities for name in MODALITIES[kind_of(each)] if name in SCHEMA.names}
    return stored | {"text", "debate"}
