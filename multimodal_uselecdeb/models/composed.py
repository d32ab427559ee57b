"""What the models of Mestre et al. share: two recipes, a text side, an audio side or both, and a head."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.batches import Feed, Questions, Sentences
from multimodal_uselecdeb.models.decision import Decision
from multimodal_uselecdeb.models.device import DeviceChoice, PrecisionChoice, choose_placement
from multimodal_uselecdeb.models.engine import Engine
from multimodal_uselecdeb.models.fusion import FUSIONS, Classifier, Concatenation
from multimodal_uselecdeb.models.keras_layers import Activation, dense_head
from multimodal_uselecdeb.models.recipe import Budget, Recipe, keras_recipe
from multimodal_uselecdeb.models.state import State, read_state, write_state

Share = Annotated[float, Field(ge=0, lt=1)]

_UNITS, _FILTERS = [16, 32, 64, 128, 256], [4, 8, 16, 32, 64]
# Table A1.
_SEARCH_SPACE: dict[str, Any] = {
    "learning_rate": (1e-6, 1e-2),
    "batch_size": [16, 32, 64],
    "activation": ["relu", "sigmoid", "tanh"],
    "trainable": [True, False],
    **{f"{place}_dropout": [tenths / 10 for tenths in range(10)] for place in ("text", "audio", "final")},
    **{f"{place}_units": _UNITS for place in ("dense", "text", "audio")},
    **{f"filters{layer}": _FILTERS for layer in (1, 2)},
    **{f"kernel{layer}": [1, 3, 5, 7] for layer in (1, 2)},
    **{f"pool{layer}": [2, 4] for layer in (1, 2)},
}
_MOST_PREDICTED = {"cpu": 64, "cuda": 512}  # sentences at once
_PREDICTED_PER_TRAINED = 16  # so that `batch_size` bounds the memory of both


class Side(NamedTuple):
    part: nn.Module
    feed: Callable[[Inputs], Feed]
    save_to: Callable[[Path], dict[str, Any]]  # what it has that is pretrained; gives the settings to load by
    train_feed: Callable[[Inputs], Feed] | None = None  # if the part takes its scale from that split


@dataclass(kw_only=True, eq=False)
class Composed:
    """A setting left at None takes the recipe's value. A recipe refuses a setting that it does not have."""

    recipes: ClassVar[dict[str, dict[str, Any]]]
    budget: ClassVar[Budget]  # of the tuned recipe

    seed: int = 0
    recipe: Literal["tuned", "paper"] = "tuned"
    epochs: PositiveInt | None = None
    patience: NonNegativeInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    activation: Activation | None = None
    dense_units: PositiveInt | None = None
    device: DeviceChoice = "auto"
    precision: PrecisionChoice = "auto"
    # In bf16, the other sentences of a batch can move a probability in its second decimal.
    prediction_precision: Literal["fp32", "bf16"] = "fp32"

    def __post_init__(self) -> None:
        self.is_paper = self.recipe == "paper"
        values = {"epochs": None, "batch_size": None} | self.recipes[self.recipe]
        for name in (field.name for field in fields(self) if field.default is None):
            if (given := getattr(self, name)) is not None:
                if name not in values:
                    raise UselecdebError(f"The {self.recipe} recipe of this model has no setting {name!r}.")
                values[name] = given
        self.chosen = SimpleNamespace(**values)
        self.search_space = {name: space for name, space in _SEARCH_SPACE.items() if name in values}
        self.placement = choose_placement(self.device, self.precision)
        self.resolved: dict[str, Any] = values | asdict(self.placement)
        self.modalities: tuple[str, ...] = ()

    def outline(self, train: Examples) -> State:
        """All that the network's shape takes from the training split. Each side's class adds its own."""
        return {"batch_size": self.training_recipe(len(train)).batch_size}

    def sides(self, outline: State) -> dict[str, Side]:
        """Each side's class adds its own, the text first."""
        return {}

    def fit(self, train: Examples, validation: Examples) -> None:
        sentences, recipe = self.prepare(train), self.training_recipe(len(train))
        course = (sentences.shuffled_course if self.is_paper else sentences.even_course)(train.labels)
        history = self.engine.fit(course, (self.questions(validation), validation.labels), recipe, self.seed)
        self.engine.predict_in(self.prediction_precision)
        self.details = {
            "recipe": asdict(recipe),
            "packed": self.engine.network.capturable,
            "threads": torch.get_num_threads(),
            "kept_epoch": self.engine.kept_epoch + 1,
            "epochs": [epoch._asdict() for epoch in history],
        }

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        if not len(inputs):
            return np.empty((0, 2))
        return self.engine.predict_proba(self.questions(inputs), len(inputs))

    def prepare(self, train: Examples) -> Sentences:
        """Make the untrained network and its engine. Gives the training split as they take it."""
        torch.manual_seed(self.seed)
        self._build(self.outline(train))
        return Sentences([(side.train_feed or side.feed)(train) for side in self._sides])

    def save_to(self, folder: Path) -> dict[str, Any]:
        state = {"outline": self._outline, "weights": self.engine.state(), "decision": self.engine.decision}
        write_state(folder, state)
        return {name: value for side in self._sides for name, value in side.save_to(folder).items()}

    def load_from(self, folder: Path) -> None:
        state = read_state(folder)
        with torch.random.fork_rng(devices=[]):
            self._build(state["outline"])
        self.engine.restore(state["weights"])
        self.engine.decision = Decision(*state["decision"])
        self.engine.predict_in(self.prediction_precision)

    def _build(self, outline: State) -> None:
        sides = self.sides(outline)
        parts = {name: side.part for name, side in sides.items()}
        self._outline, self._sides = outline, list(sides.values())
        self.engine = Engine(Classifier(parts, self._head(parts)), self.placement)

    def questions(self, inputs: Inputs) -> Questions:
        at_once = min(
            _MOST_PREDICTED[self.placement.device], _PREDICTED_PER_TRAINED * self._outline["batch_size"]
        )
        return Sentences([side.feed(inputs) for side in self._sides]).questions(at_once)

    def training_recipe(self, size: int) -> Recipe:
        chosen = self.chosen
        if self.is_paper:
            return keras_recipe(chosen.epochs, chosen.batch_size, chosen.learning_rate, chosen.patience)
        batch_size = chosen.batch_size or self.budget.batch_size_for(size)
        epochs = chosen.epochs or self.budget.epochs_for(size, batch_size)
        has_own_rate = hasattr(chosen, "audio_learning_rate")
        rates = {"parts.audio.": chosen.audio_learning_rate} if has_own_rate else {}
        return Recipe(epochs, batch_size, chosen.learning_rate, rates)

    def _head(self, parts: dict[str, nn.Module]) -> nn.Module:
        chosen = self.chosen
        if not self.is_paper:
            return FUSIONS[getattr(chosen, "fusion", "concatenation")](list(parts.values()))
        dropout = getattr(chosen, "final_dropout", getattr(chosen, "audio_dropout", None))
        layers = partial(dense_head, units=chosen.dense_units, activation=chosen.activation, dropout=dropout)
        return Concatenation(list(parts.values()), layers)
