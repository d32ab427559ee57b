"""What the engine trains on, and the batches of a split of sentences.

A batch's inputs are nested tuples. Its NumPy arrays go to the device for each step; anything else in it,
such as a number or a tensor that is there already, must be the same for all batches of the same shapes.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from multimodal_uselecdeb.harness.protocol import Labels

Integers = NDArray[np.int64]
NO_TARGET = -100


class Lesson(NamedTuple):
    inputs: Any
    targets: Any


class Question(NamedTuple):
    inputs: Any
    sentences: Integers  # which one each row of the logits is about; negative for none


# Batches are laid out only when due, so that the host does that while the device is busy.
Lessons = Sequence[Callable[[], Lesson]]
Questions = Sequence[Callable[[], Question]]
Course = Callable[[int, np.random.Generator], Lessons]  # one epoch, at a batch size


class Feed(Protocol):
    """One modality of a split, as its part of a network takes it."""

    lengths: Integers

    def layout(self, examples: Integers) -> Any: ...


class Sentences:
    """A split whose examples are single sentences. The first feed's lengths decide the batches."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds, self._lengths = feeds, feeds[0].lengths

    def even_course(self, labels: Labels) -> Course:
        def epoch(batch_size: int, generator: np.random.Generator) -> Lessons:
            batches = even_batches(self._lengths, batch_size, generator)
            slots = max(map(len, batches))
            return [partial(self._lesson, batch, labels, slots) for batch in batches]

        return epoch

    def shuffled_course(self, labels: Labels) -> Course:
        def epoch(batch_size: int, generator: np.random.Generator) -> Lessons:
            # A last example is not left alone, because batch normalisation needs two.
            batches = np.split(
                generator.permutation(len(labels)), range(batch_size, len(labels) - 1, batch_size)
            )
            return [partial(self._lesson, batch, labels, len(batch)) for batch in batches]

        return epoch

    def questions(self, batch_size: int) -> Questions:
        order = np.argsort(-self._lengths, kind="stable")
        return [
            partial(self._question, order[first : first + batch_size])
            for first in range(0, len(order), batch_size)
        ]

    def _lesson(self, examples: Integers, labels: Labels, slots: int) -> Lesson:
        """Spare slots repeat the last example with no target, which keeps the shapes the same."""
        spare = (0, slots - len(examples))
        inputs = self._question(np.pad(examples, spare, "edge")).inputs
        return Lesson(inputs, np.pad(labels[examples], spare, constant_values=NO_TARGET))

    def _question(self, examples: Integers) -> Question:
        return Question(tuple(feed.layout(examples) for feed in self._feeds), examples)


def even_batches(lengths: Integers, batch_size: int, generator: np.random.Generator) -> list[Integers]:
    """Random batches that each take one example from every band of lengths, the longest first.

    All then hold about as many tokens, so one or two shapes fit them all. And unlike batches grouped
    by length, each is a fair sample, which matters here because length predicts the label.
    """
    count = math.ceil(len(lengths) / batch_size)
    shuffled = generator.permutation(len(lengths))
    longest_first = shuffled[np.argsort(-lengths[shuffled], kind="stable")]
    bands = np.pad(longest_first, (0, -len(lengths) % count), constant_values=-1).reshape(-1, count)
    return [batch[batch >= 0] for batch in generator.permuted(bands, axis=1).T]
