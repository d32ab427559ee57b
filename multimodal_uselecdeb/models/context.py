"""An encoder that reads windows of the debate and labels every sentence of a window in one pass."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from multimodal_uselecdeb.audio.hub import resolve_revision
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities, Transcript
from multimodal_uselecdeb.models.batches import Question
from multimodal_uselecdeb.models.context_networks import (
    WindowClassifier,
    WordGuesser,
    guessing_lesson,
    labelling_lesson,
    window_course,
)
from multimodal_uselecdeb.models.decision import Decision, LogOdds, choose_decision
from multimodal_uselecdeb.models.device import DeviceChoice, PrecisionChoice, choose_placement
from multimodal_uselecdeb.models.engine import Engine
from multimodal_uselecdeb.models.pretrained import load_encoder
from multimodal_uselecdeb.models.recipe import Recipe
from multimodal_uselecdeb.models.state import State, read_state, write_state
from multimodal_uselecdeb.models.transcripts import by_transcript
from multimodal_uselecdeb.models.windows import Annotation, Debate, Window, lay_out

_SHIFTS = (1.0, 1 / 3, 2 / 3)  # a sentence is read in three windows, so that it is in the middle of one
_PREDICTION_TOKENS = {"cpu": 320, "cuda": 8192}  # for each window of `batch_size`
_PRETRAINING_RATE = 5e-5


@dataclass(kw_only=True, eq=False)
class Context:
    modalities: ClassVar = ("context", "annotations")
    search_space: ClassVar = {
        "learning_rate": (1e-5, 1e-4),
        "epochs": [2, 3, 4, 6],
        "batch_size": [4, 8, 16],
        "max_length": [128, 320, 512],
        "span_weight": [0.0, 0.5, 1.0, 2.0],
    }

    seed: int = 0
    encoder: str = "FacebookAI/roberta-base"
    second_encoder: str | None = None
    members: PositiveInt = 1  # of each encoder
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 4e-5
    max_length: Annotated[int, Field(ge=32)] = 320
    span_weight: NonNegativeFloat = 1.0
    pretraining_epochs: NonNegativeInt = 0
    device: DeviceChoice = "auto"
    precision: PrecisionChoice = "auto"

    def __post_init__(self) -> None:
        self.placement = choose_placement(self.device, self.precision)
        self.revisions = {
            name: resolve_revision(name, "main") for name in (self.encoder, self.second_encoder) if name
        }
        self.resolved = asdict(self.placement) | {"revision": self.revisions[self.encoder]}
        if self.second_encoder:
            self.resolved["second_revision"] = self.revisions[self.second_encoder]

    def fit(self, train: Examples, validation: Examples) -> None:
        names = [name for name in self.revisions for _ in range(self.members)]
        self._classes = dict(zip(train["component"], train.labels.tolist(), strict=True))
        self._members, losses = [], []
        for index, name in enumerate(names):
            member = _Member(self, name, guesses_words=self.pretraining_epochs > 0)
            losses.append(member.train(train, self._classes, seed=self.seed * len(names) + index))
            self._members.append(member)
        self._decision = choose_decision(self.log_odds(validation), validation.labels)
        self.details = {"train_losses": losses, "validation": self._decision._asdict()}

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return self._decision.probabilities(self.log_odds(inputs))

    def log_odds(self, inputs: Inputs) -> LogOdds:
        log_odds = np.empty(len(inputs))
        for transcript, rows, positions in by_transcript(inputs):
            log_odds[rows] = np.mean([member.read(transcript)[positions] for member in self._members], axis=0)
        return log_odds

    def save_to(self, folder: Path) -> dict[str, Path | None]:
        for index, member in enumerate(self._members):
            member.pretrained.save_to(folder / f"encoder-{index}")
        members = [member.engine.state() for member in self._members]
        write_state(folder, {"members": members, "classes": self._classes, "decision": self._decision})
        return {"encoder": folder / "encoder-0", "second_encoder": None}

    def load_from(self, folder: Path) -> None:
        state, self._members = read_state(folder), []
        for index, weights in enumerate(state["members"]):
            member = _Member(self, str(folder / f"encoder-{index}"))
            member.restore(state["classes"], weights)
            self._members.append(member)
        self._decision = Decision(*state["decision"])


class _Member:
    """One trained network of the ensemble."""

    def __init__(self, settings: Context, name: str, *, guesses_words: bool = False) -> None:
        # A copy, so that the model and its members form no cycle and are freed at once.
        self._settings, self._width = SimpleNamespace(**asdict(settings)), settings.max_length
        self._placement = settings.placement
        self.pretrained = load_encoder(
            name,
            settings.revisions.get(name),
            self._width,
            self._placement.device,
            guesses_words=guesses_words,
        )
        self._tokenizer = self.pretrained.tokenizer
        if self._tokenizer.cls_token_id is None or self._tokenizer.sep_token_id is None:
            raise UselecdebError(
                f"{name!r} has no start and separator tokens to mark windows and turns with."
            )
        self._pad_token = self.pretrained.encoder.pad_token
        self._read: dict[Transcript, LogOdds] = {}
        self._debates: dict[Transcript, Debate] = {}

    def train(self, train: Examples, classes: dict[str, int], seed: int) -> list[float]:
        settings, placement, encoder = self._settings, self._placement, self.pretrained.encoder
        wanted = []
        for transcript, rows, positions in by_transcript(train):
            annotations = {
                int(position): Annotation(train["component"][row], train["spans"][row])
                for row, position in zip(rows, positions, strict=True)
            }
            self._debates[transcript] = Debate(transcript, self._tokenizer, self._width, annotations)
            wanted.append((self._debates[transcript], annotations))

        torch.manual_seed(seed)
        if settings.pretraining_epochs:
            teach = partial(guessing_lesson, self._pad_token, self._tokenizer.mask_token_id)
            recipe = Recipe(settings.pretraining_epochs, settings.batch_size, _PRETRAINING_RATE)
            course = window_course([(debate, None) for debate, _ in wanted], teach)
            Engine(WordGuesser(encoder), placement).train(course, recipe, seed)
            encoder.model = encoder.model.base_model
        self._build(classes)
        course = window_course(wanted, partial(labelling_lesson, self._pad_token))
        recipe = Recipe(settings.epochs, settings.batch_size, settings.learning_rate)
        losses = self.engine.train(course, recipe, seed)
        self.engine.predict_in(placement.precision)
        return losses

    def restore(self, classes: dict[str, int], weights: State) -> None:
        with torch.random.fork_rng(devices=[]):
            self._build(classes)
        self.engine.restore(weights)
        self.engine.predict_in(self._placement.precision)

    def _build(self, classes: dict[str, int]) -> None:
        network = WindowClassifier(self.pretrained.encoder, classes, self._settings.span_weight)
        self.engine = Engine(network, self._placement)

    def read(self, transcript: Transcript) -> LogOdds:
        """A whole debate at once, so that a sentence's score never depends on which others are asked for."""
        if transcript not in self._read:
            debate = self._debates.get(transcript) or Debate(transcript, self._tokenizer, self._width, {})
            windows = [window for shift in _SHIFTS for window in debate.windows(shift)]
            tokens = _PREDICTION_TOKENS[self._placement.device] * self._settings.batch_size
            size = max(tokens // self._width, 1)
            questions = [
                partial(self._question, windows[first : first + size])
                for first in range(0, len(windows), size)
            ]
            self._read[transcript] = self.engine.log_odds(questions, len(debate))
        return self._read[transcript]

    def _question(self, windows: Sequence[Window]) -> Question:
        inputs, positions, _ = lay_out(windows, self._pad_token)
        return Question(inputs, positions)
