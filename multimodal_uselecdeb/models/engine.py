"""The one training loop of every neural model."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import nn

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Labels, Probabilities
from multimodal_uselecdeb.models.cpu_dropout import FastDropout
from multimodal_uselecdeb.models.decision import Decision, LogOdds, choose_decision
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.graphs import GraphedStep
from multimodal_uselecdeb.models.packing import Integers
from multimodal_uselecdeb.progress import track

_NO_TARGET = -100
_PREDICTION_BATCH = {"cpu": 64, "cuda": 512}


class Source(Protocol):
    """The examples of one split, as a network takes them."""

    lengths: Integers

    def layout(self, examples: Integers) -> Integers:
        """One batch. The network is called with it and a number of slots, and gives logits for each slot."""


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    warmup_share: float = 0.1
    weight_decay: float = 0.01
    max_grad_norm: float = 1.0

    def learning_rate_at(self, step: int, steps: int) -> float:
        warmup = math.ceil(self.warmup_share * steps)
        return self.learning_rate * min((step + 1) / (warmup + 1), (steps - step) / max(steps - warmup, 1))


class Epoch(NamedTuple):
    train_loss: float
    validation: Decision


class Engine:
    def __init__(self, network: nn.Module, placement: Placement, *, capturable: bool = True) -> None:
        """`capturable` says that the network never waits for the device, as a CUDA graph requires."""
        self.network = network.to(placement.device)
        self.placement = placement
        self._use_graphs = capturable and placement.is_cuda

    def fit(
        self, train: tuple[Source, Labels], validation: tuple[Source, Labels], recipe: Recipe, seed: int
    ) -> list[Epoch]:
        """Train, then keep the epoch and the threshold with the best validation macro-F1."""
        history: list[Epoch] = []
        best_weights = None
        for loss in self.train(*train, recipe, seed):
            decision = choose_decision(self.log_odds(validation[0], self.placement), validation[1])
            if all(decision.macro_f1 > epoch.validation.macro_f1 for epoch in history):
                self._decision = decision
                best_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
            history.append(Epoch(loss, decision))
        assert best_weights is not None
        self.network.load_state_dict(best_weights)
        return history

    def train(self, source: Source, labels: Labels, recipe: Recipe, seed: int) -> Iterator[float]:
        """Yield the mean loss after each epoch. Within one, the host never waits for the device."""
        update = Update(self.network, self.placement, recipe)
        step = GraphedStep(update) if self._use_graphs else update
        generator = np.random.default_rng(seed)
        for epoch in range(recipe.epochs):
            batches = even_batches(source.lengths, recipe.batch_size, generator)
            layouts = self._to_device([source.layout(batch) for batch in batches])
            targets = self._to_device([_targets(labels[batch], recipe.batch_size) for batch in batches])
            self.network.train()
            update.loss_sum.zero_()
            for index in track(range(len(batches)), f"epoch {epoch + 1} of {recipe.epochs}"):
                done, steps = epoch * len(batches) + index, recipe.epochs * len(batches)
                update.learning_rate.fill_(recipe.learning_rate_at(done, steps))
                step(layouts[index], targets[index])
            loss = update.loss_sum.item() / len(batches)
            if not math.isfinite(loss):
                raise UselecdebError(f"Training diverged in epoch {epoch + 1}. Lower `learning_rate`.")
            yield loss

    def predict_proba(self, source: Source) -> Probabilities:
        """In fp32: bf16 rounding would let a sentence's batch move its probability in the second decimal."""
        return self._decision.probabilities(self.log_odds(source, replace(self.placement, precision="fp32")))

    def logits(self, source: Source, placement: Placement) -> torch.Tensor:
        order = np.argsort(source.lengths, kind="stable")
        batches = np.array_split(order, math.ceil(len(order) / _PREDICTION_BATCH[placement.device]))
        layouts = self._to_device([source.layout(batch) for batch in batches])
        self.network.eval()
        with torch.no_grad(), placement.computing():
            parts = [
                self.network(layouts[i], len(batches[i])) for i in track(range(len(batches)), "predicting")
            ]
        return torch.cat(parts).cpu()[np.argsort(order)]

    def log_odds(self, source: Source, placement: Placement) -> LogOdds:
        if not len(source.lengths):
            return np.empty(0)
        logits = self.logits(source, placement).double()
        return (logits[:, 1] - logits[:, 0]).numpy()

    def _to_device(self, arrays: Sequence[Integers]) -> list[torch.Tensor]:
        """In one copy."""
        flat = torch.from_numpy(np.concatenate([array.ravel() for array in arrays])).to(self.placement.device)
        parts = flat.split([array.size for array in arrays])
        return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


class Update:
    """One step, from the forward pass to the new weights, with all its state on the device."""

    def __init__(self, network: nn.Module, placement: Placement, recipe: Recipe) -> None:
        self._network, self._placement, self._recipe = network, placement, recipe
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._dropout = FastDropout() if placement.device == "cpu" else nullcontext()
        self.learning_rate = torch.zeros((), device=placement.device)
        self.loss_sum = torch.zeros((), device=placement.device)
        groups = [
            {
                "params": [weight for weight in self._weights if weight.ndim > 1],
                "weight_decay": recipe.weight_decay,
            },
            {"params": [weight for weight in self._weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(
            groups, self.learning_rate, fused=True, capturable=placement.is_cuda
        )

    def __call__(self, layout: torch.Tensor, targets: torch.Tensor) -> None:
        with self._placement.computing(), self._dropout:
            logits = self._network(layout, len(targets))
        loss = nn.functional.cross_entropy(logits.float(), targets, ignore_index=_NO_TARGET)
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, self._recipe.max_grad_norm, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.loss_sum += loss.detach()


def even_batches(lengths: Integers, batch_size: int, generator: np.random.Generator) -> list[Integers]:
    """Random batches that each take one example from every band of lengths.

    All then hold about as many tokens, so one or two shapes fit them all. And unlike batches grouped
    by length, each is a fair sample, which matters here because length predicts the label.
    """
    count = math.ceil(len(lengths) / batch_size)
    shuffled = generator.permutation(len(lengths))
    longest_first = shuffled[np.argsort(-lengths[shuffled], kind="stable")]
    bands = np.pad(longest_first, (0, -len(lengths) % count), constant_values=-1).reshape(-1, count)
    return [batch[batch >= 0] for batch in generator.permuted(bands, axis=1).T]


def _targets(labels: Labels, slots: int) -> Integers:
    return np.pad(labels, (0, slots - len(labels)), constant_values=_NO_TARGET)
