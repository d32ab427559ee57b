"""Sequences of different lengths that lie end to end on the device."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from multimodal_uselecdeb.models.batches import Integers
from multimodal_uselecdeb.models.device import Placement

# Few and fixed: a CPU compiles its kernels anew for each shape, which costs more than some padding.
_BAND_WIDTHS = np.ceil(16 * 1.5 ** np.arange(40)).astype(np.int64)


class Ragged(NamedTuple):
    values: torch.Tensor  # (steps of all sequences, ...)
    starts: Any
    lengths: Any
    width: int

    def padded(self) -> tuple[torch.Tensor, torch.Tensor]:
        """(sequences, width, ...) with zeros after each one's end, and the mask of the real steps."""
        steps = torch.arange(self.width, device=self.values.device)
        mask = steps < self.lengths[:, None]
        places = (self.starts[:, None] + steps).clamp(max=len(self.values) - 1)
        if self.values.ndim == 1:
            return self.values[places] * mask, mask
        # Unlike indexing, its gradient sums in a fixed order and may be captured in a graph.
        return functional.embedding(places, self.values) * mask[..., None], mask


class RaggedFeed:
    def __init__(
        self, sequences: Sequence[np.ndarray], longest: int, placement: Placement, *, fixed: bool = False
    ) -> None:
        """Sequences are cut to `longest`. With `fixed`, every batch is that wide."""
        cut = [sequence[:longest] for sequence in sequences]
        self.lengths: Integers = np.array([len(sequence) for sequence in cut], dtype=np.int64)
        self._starts = self.lengths.cumsum() - self.lengths
        self.values = torch.from_numpy(np.concatenate(cut)).to(placement.device)
        # On a GPU one width serves all batches, so that one graph does.
        self._width = longest if fixed else int(self.lengths.max()) if placement.is_cuda else None

    def layout(self, examples: Integers) -> Ragged:
        lengths = self.lengths[examples]
        return Ragged(self.values, self._starts[examples], lengths, self._width or int(lengths.max()))


class Encoding(NamedTuple):
    """What a text or audio part makes of a batch."""

    vector: torch.Tensor
    states: torch.Tensor | None = None  # (sentences, steps, size)
    mask: torch.Tensor | None = None


def in_bands(
    encode: Callable[[Ragged], tuple[torch.Tensor, torch.Tensor]], batch: Ragged
) -> tuple[torch.Tensor, torch.Tensor]:
    """States and mask from a function that padding has no effect on. A CPU is spared most of the padding."""
    if batch.values.is_cuda:
        return encode(batch)
    widths = _BAND_WIDTHS[np.searchsorted(_BAND_WIDTHS, batch.lengths.numpy())]
    members = [np.flatnonzero(widths == width) for width in np.unique(widths)[::-1]]
    encoded = [
        encode(Ragged(batch.values, batch.starts[rows], batch.lengths[rows], int(widths[rows[0]])))
        for rows in members
    ]
    width, order = encoded[0][1].shape[1], np.argsort(np.concatenate(members))
    states = torch.cat([functional.pad(each, (0, 0, 0, width - each.shape[1])) for each, _ in encoded])
    masks = torch.cat([functional.pad(mask, (0, width - mask.shape[1])) for _, mask in encoded])
    return states[order], masks[order]


def masked_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def pooled(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Mean and maximum over the real steps, and the log of their number, which a mean hides."""
    highest = states.masked_fill(~mask[..., None], -torch.inf).max(dim=1).values
    steps = mask.sum(dim=1, keepdim=True).float().log() - 3
    return torch.cat([masked_mean(states, mask), highest, steps.to(states.dtype)], dim=1)
