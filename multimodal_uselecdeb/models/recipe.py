"""How a network is trained."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    part_rates: Mapping[str, float] = field(default_factory=dict)  # of other parts, by their weights' prefix
    warmup_share: float | None = 0.1  # None: a constant rate
    weight_decay: float = 0.01
    max_grad_norm: float | None = 1.0
    epsilon: float = 1e-8
    # f1: the epoch and threshold with the best validation macro-F1. loss: early stopping, and no threshold.
    selection: Literal["f1", "loss"] = "f1"
    patience: int = 0  # of early stopping; 0 never stops

    def rate_share(self, step: int, steps: int) -> float:
        """Of the peak rate: a linear rise, then a linear fall."""
        if self.warmup_share is None:
            return 1.0
        warmup = math.ceil(self.warmup_share * steps)
        return min((step + 1) / (warmup + 1), (steps - step) / max(steps - warmup, 1))

    def peak_rate(self, weight_name: str) -> float:
        own = (rate for prefix, rate in self.part_rates.items() if weight_name.startswith(prefix))
        return next(own, self.learning_rate)


def keras_recipe(epochs: int, batch_size: int, learning_rate: float, patience: int) -> Recipe:
    """Plain Adam with early stopping, as Mestre et al. fit all their models."""
    return Recipe(epochs, batch_size, learning_rate, {}, None, 0.0, None, 1e-7, "loss", patience)


class Budget(NamedTuple):
    """Batch size and epochs that suit the size of the training set, each within its bounds."""

    batch_sizes: tuple[int, int]
    epochs: tuple[int, int]
    steps: int  # wanted in all

    def batch_size_for(self, size: int) -> int:
        """A power of two that makes about 64 steps an epoch."""
        return _within(1 << max(round(math.log2(size / 64)), 0), self.batch_sizes)

    def epochs_for(self, size: int, batch_size: int) -> int:
        return _within(math.ceil(self.steps / math.ceil(size / batch_size)), self.epochs)


def _within(value: int, bounds: tuple[int, int]) -> int:
    return min(max(value, bounds[0]), bounds[1])
