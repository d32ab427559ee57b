"""A fine-tuned text encoder."""

import math
from dataclasses import asdict
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt

from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.device import DeviceChoice, PrecisionChoice, choose_placement
from multimodal_uselecdeb.models.encoder import SentenceClassifier, SentenceEncoder
from multimodal_uselecdeb.models.engine import Engine, Recipe
from multimodal_uselecdeb.models.packing import PackedText, Style
from multimodal_uselecdeb.models.pretrained import load_encoder, resolve_revision

DEFAULT_ENCODER = "google-bert/bert-base-uncased"
_HEAD_DROPOUT = 0.1
# Even on 1,400 sentences two epochs validate as well as four. Smaller sets get more, for this many steps.
_WANTED_STEPS = 80


class Bert:
    modalities = ("text",)

    def __init__(
        self,
        seed: int = 0,
        encoder: str = DEFAULT_ENCODER,
        revision: str = "main",
        epochs: PositiveInt | None = None,
        batch_size: PositiveInt = 32,
        learning_rate: PositiveFloat = 4e-5,
        max_length: Annotated[int, Field(ge=8)] = 128,
        device: DeviceChoice = "auto",
        precision: PrecisionChoice = "auto",
    ) -> None:
        self._seed, self._name, self._max_length = seed, encoder, max_length
        self._epochs, self._batch_size, self._learning_rate = epochs, batch_size, learning_rate
        self._revision = resolve_revision(encoder, revision)
        self._placement = choose_placement(device, precision)
        self.resolved = {"revision": self._revision} | asdict(self._placement)

    def fit(self, train: Examples, validation: Examples) -> None:
        engine, recipe = self.prepare(len(train.classes)), self.recipe(len(train))
        history = engine.fit(
            (self.source(train), train.labels),
            (self.source(validation), validation.labels),
            recipe,
            self._seed,
        )
        self.details = {
            "recipe": asdict(recipe),
            "packed": self._encoder.packs,
            "threads": torch.get_num_threads(),
            "epochs": [{"train_loss": loss, "validation": decision._asdict()} for loss, decision in history],
        }

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return self._engine.predict_proba(self.source(inputs))

    def prepare(self, classes: int) -> Engine:
        """Load the pretrained weights under a new head."""
        self._tokenizer, model = load_encoder(self._name, self._revision)
        limit = min(
            self._tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", math.inf)
        )
        if self._max_length > limit:
            raise UselecdebError(f"{self._name!r} reads at most {limit} tokens. Lower `max_length` to that.")
        torch.manual_seed(self._seed)
        self._encoder = SentenceEncoder(model, self._max_length)
        network = SentenceClassifier(self._encoder, classes, _HEAD_DROPOUT)
        self._engine = Engine(network, self._placement, capturable=self._encoder.packs)
        return self._engine

    def recipe(self, train_size: int) -> Recipe:
        wanted = math.ceil(_WANTED_STEPS / math.ceil(train_size / self._batch_size))
        return Recipe(self._epochs or min(max(wanted, 2), 4), self._batch_size, self._learning_rate)

    def source(self, inputs: Inputs) -> PackedText:
        texts = [spoken_text(text) for text in inputs["text"]]
        tokens = (
            self._tokenizer(texts, truncation=True, max_length=self._max_length)["input_ids"] if texts else []
        )
        style: Style = (
            "padded" if not self._encoder.packs else "steady" if self._placement.is_cuda else "tight"
        )
        return PackedText(tokens, self._encoder.pad_token, style)
