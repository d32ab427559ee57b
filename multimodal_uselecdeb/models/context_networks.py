"""The networks over windows of a debate, and their lessons."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.models.batches import NO_TARGET, Course, Lesson, Lessons
from multimodal_uselecdeb.models.encoder import TokenEncoder, mean_by_slot
from multimodal_uselecdeb.models.network import Network, cross_entropy
from multimodal_uselecdeb.models.windows import Debate, Window, Windows, lay_out, output_of, slots_in

Teacher = Callable[[Sequence[Window], int], Lesson]  # from a batch and a seed

_DROPOUT = 0.1
_MASKED_SHARE = 0.15


class WindowClassifier(Network):
    """Trained on the three components, of sentences and of tokens. It predicts the task's two classes."""

    membership: torch.Tensor

    def __init__(
        self, encoder: TokenEncoder, class_of_component: Mapping[str, int], span_weight: float
    ) -> None:
        super().__init__()
        self.encoder, self._span_weight = encoder, span_weight
        self.head = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(encoder.size, 2 * len(COMPONENTS)))
        class_of = {output_of(name): label for name, label in class_of_component.items()}
        belongs = [[class_of.get(output) == label for output in range(len(COMPONENTS))] for label in range(2)]
        self.register_buffer("membership", torch.where(torch.tensor(belongs), 0.0, -1e4))

    def forward(self, windows: Windows) -> torch.Tensor:
        return (self._logits(windows)[0][..., None, :] + self.membership).logsumexp(dim=-1)

    def loss(self, inputs: Windows, targets: Any) -> torch.Tensor:
        of_sentences, of_tokens = map(cross_entropy, self._logits(inputs), targets)
        return of_sentences + self._span_weight * of_tokens

    def _logits(self, windows: Windows) -> tuple[torch.Tensor, torch.Tensor]:
        states = self.encoder(windows.cells)
        with torch.autocast(states.device.type, enabled=False):
            votes, of_tokens = self.head(states.float()).chunk(2, dim=-1)
            return mean_by_slot(votes, windows.owners, slots_in(states.shape[1])), of_tokens


class WordGuesser(Network):
    """For continued pretraining."""

    def __init__(self, encoder: TokenEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, windows: Windows) -> torch.Tensor:
        logits: torch.Tensor = self.encoder(windows.cells)
        return logits


def window_course(debates: Sequence[tuple[Debate, Collection[int] | None]], teach: Teacher) -> Course:
    """Every epoch cuts each debate at other places, and takes the windows that hold a wanted sentence."""

    def epoch(batch_size: int, generator: np.random.Generator) -> Lessons:
        windows = [each for debate, wanted in debates for each in debate.windows(generator.random(), wanted)]
        # The last batch is filled from the first, so that all have one shape.
        order = np.resize(
            generator.permutation(len(windows)), (math.ceil(len(windows) / batch_size), batch_size)
        )
        return [
            partial(teach, [windows[index] for index in batch], int(generator.integers(2**32)))
            for batch in order
        ]

    return epoch


def labelling_lesson(pad_token: int, windows: Sequence[Window], seed: int) -> Lesson:
    inputs, positions, token_targets = lay_out(windows, pad_token)
    targets = np.stack([window.debate.targets(row) for window, row in zip(windows, positions, strict=True)])
    return Lesson(inputs, (targets, token_targets))


def guessing_lesson(pad_token: int, mask_token: int, windows: Sequence[Window], seed: int) -> Lesson:
    """As in BERT: of the words to guess, eight in ten are masked, one is replaced and one is left."""
    inputs, generator = lay_out(windows, pad_token).inputs, np.random.default_rng(seed)
    tokens, is_word = inputs.cells[0], inputs.owners >= 0
    draws = np.where(is_word, generator.random(tokens.shape) / _MASKED_SHARE, np.inf)
    targets = np.where(draws < 1, tokens, NO_TARGET)
    others = generator.choice(tokens[is_word], tokens.shape)
    tokens[:] = np.select([draws < 0.8, draws < 0.9], [mask_token, others], tokens)
    return Lesson(inputs, targets)
