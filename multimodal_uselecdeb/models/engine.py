"""The one training loop of every neural model."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Labels, Probabilities
from multimodal_uselecdeb.models.batches import Course, Lesson, Questions
from multimodal_uselecdeb.models.decision import Decision, LogOdds, choose_decision, plain_decision
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.graphs import GraphedStep
from multimodal_uselecdeb.models.network import Network
from multimodal_uselecdeb.models.recipe import Recipe
from multimodal_uselecdeb.models.state import State
from multimodal_uselecdeb.models.update import Update
from multimodal_uselecdeb.progress import track

Step = Callable[[Lesson], None]

_LEAST_GAIN = 1e-4  # in validation loss, for early stopping


class Epoch(NamedTuple):
    train_loss: float
    validation_loss: float  # both with the network's penalty
    validation_f1: float
    threshold: float


class Engine:
    def __init__(self, network: Network, placement: Placement) -> None:
        self.network = network.to(placement.device)
        self.placement = placement

    def fit(
        self, course: Course, validation: tuple[Questions, Labels], recipe: Recipe, seed: int
    ) -> list[Epoch]:
        """Train, and keep the epoch and the threshold that the recipe selects."""
        history: list[Epoch] = []
        best, best_weights = -1, {}
        with self._training(recipe) as (update, step):
            for index, loss in enumerate(self._epochs(update, step, course, recipe, seed)):
                history.append(self._validated(loss, *validation, recipe))
                if best < 0 or _is_better(history[index], history[best], recipe):
                    best, best_weights = index, update.snapshot()
                elif index - best == recipe.patience:
                    break
            else:
                if recipe.selection == "loss":  # as in Keras, which goes back only when it stops early
                    best, best_weights = len(history) - 1, update.snapshot()
        self.network.load_state_dict(best_weights)
        self.kept_epoch = best
        self.decision = Decision(history[best].threshold, history[best].validation_f1)
        return history

    def train(self, course: Course, recipe: Recipe, seed: int) -> list[float]:
        """Train with no validation. Gives each epoch's mean loss."""
        with self._training(recipe) as (update, step):
            return list(self._epochs(update, step, course, recipe, seed))

    def predict_in(self, precision: str) -> None:
        """Once training is over. In bf16 the halved weights stay so for good."""
        self.placement = replace(self.placement, precision=precision)
        if precision == "bf16":
            for weight in self.network.halved_weights():
                weight.data = weight.data.bfloat16()

    def state(self) -> State:
        """The weights, but for a pretrained encoder's, which are saved as a Hugging Face folder."""
        return {
            name: (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()
            for name, tensor in self.network.own_weights().items()
        }

    def restore(self, state: State) -> None:
        for name, tensor in self.network.own_weights().items():
            tensor.copy_(torch.from_numpy(state[name]))

    def predict_proba(self, questions: Questions, size: int) -> Probabilities:
        return self.decision.probabilities(self.log_odds(questions, size))

    def log_odds(self, questions: Questions, size: int) -> LogOdds:
        """For each of `size` sentences, the mean over the questions that ask about it."""
        self.network.eval()
        placement, answers, asked = self.placement, [], []
        with torch.no_grad(), placement.kernels(), placement.autocast():
            for make in track(questions, "predicting"):
                inputs, sentences = make()
                answers.append(self.network(placement.moved(inputs)).flatten(0, -2).float())
                asked.append(sentences.ravel())
        logits, sentences = torch.cat(answers).cpu().double().numpy(), np.concatenate(asked)
        logits, sentences = logits[sentences >= 0], sentences[sentences >= 0]
        totals = np.bincount(sentences, logits[:, 1] - logits[:, 0], size)
        return totals / np.bincount(sentences, minlength=size)

    @contextmanager
    def _training(self, recipe: Recipe) -> Iterator[tuple[Update, Step]]:
        placement = self.placement
        with Update(self.network, placement, recipe) as update:
            if placement.is_cuda and self.network.capturable:
                with closing(GraphedStep(update, placement)) as graphed:
                    yield update, graphed
            else:
                yield update, lambda lesson: update(placement.moved(lesson))

    def _epochs(
        self, update: Update, step: Step, course: Course, recipe: Recipe, seed: int
    ) -> Iterator[float]:
        """Within an epoch, the host never waits for the device."""
        generator = np.random.default_rng(seed)
        for epoch in range(recipe.epochs):
            lessons = course(recipe.batch_size, generator)
            self.network.train()
            update.loss_sum.zero_()
            for index, make in enumerate(track(lessons, f"epoch {epoch + 1} of {recipe.epochs}")):
                update.set_rate_share(
                    recipe.rate_share(epoch * len(lessons) + index, recipe.epochs * len(lessons))
                )
                step(make())
            loss = update.loss_sum.item() / len(lessons)
            if not math.isfinite(loss):
                raise UselecdebError(f"Training diverged in epoch {epoch + 1}. Lower `learning_rate`.")
            yield loss

    def _validated(self, train_loss: float, questions: Questions, labels: Labels, recipe: Recipe) -> Epoch:
        log_odds = self.log_odds(questions, len(labels))
        decision = (choose_decision if recipe.selection == "f1" else plain_decision)(log_odds, labels)
        with torch.no_grad():
            loss = np.logaddexp(0, (1 - 2 * labels) * log_odds).mean() + float(self.network.penalty())
        return Epoch(train_loss, float(loss), decision.macro_f1, decision.threshold)


def _is_better(epoch: Epoch, best: Epoch, recipe: Recipe) -> bool:
    if recipe.selection == "loss":
        return epoch.validation_loss < best.validation_loss - _LEAST_GAIN
    return epoch.validation_f1 > best.validation_f1
