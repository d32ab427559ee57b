"""The tuned text and audio parts: Bi-LSTMs that padding cannot reach."""

from typing import Any

import torch
from torch import nn

from multimodal_uselecdeb.models.ragged import Encoding, Ragged, in_bands, pooled

_KERNEL = 5


def run_lstm(lstm: nn.LSTM, inputs: torch.Tensor) -> torch.Tensor:
    """In fp32, in which cuDNN has its one-kernel LSTM."""
    with torch.autocast(inputs.device.type, enabled=False):
        states: torch.Tensor = lstm(inputs.float())[0]
    return states


class MaskedBiLstm(nn.Module):
    """The second LSTM reads each sequence reversed in place. Packed sequences would need the host."""

    def __init__(self, input_size: int, units: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(input_size, units, batch_first=True) for _ in range(2))

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - steps, steps)[..., None]

        def mirrored(values: torch.Tensor) -> torch.Tensor:
            return values.gather(1, mirror.expand_as(values))

        backwards = mirrored(run_lstm(self.backwards, mirrored(inputs)))
        return torch.cat([run_lstm(self.forwards, inputs), backwards], dim=2)


class WordPart(nn.Module):
    def __init__(self, table: nn.Module, input_size: int, units: int, dropout: float) -> None:
        super().__init__()
        self.table, self.lstm, self.dropout = table, MaskedBiLstm(input_size, units), nn.Dropout(dropout)
        self.state_size = 2 * units
        self.size = 2 * self.state_size + 1

    def forward(self, words: Any) -> Encoding:
        def encode(batch: Ragged) -> tuple[torch.Tensor, torch.Tensor]:
            vectors, mask = batch.padded()
            return self.lstm(self.dropout(vectors), mask), mask

        states, mask = in_bands(encode, self.table(words))
        return Encoding(self.dropout(pooled(states, mask)), states, mask)


class FramePart(nn.Module):
    """Standardised frames, convolutions that each halve their rate, then a Bi-LSTM beside its own input."""

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, size: int, strides: tuple[int, ...], filters: int, units: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(filters if layer else size, filters, _KERNEL, stride, _KERNEL // 2)
            for layer, stride in enumerate(strides)
        )
        self._strides = strides
        self.norm, self.dropout = nn.LayerNorm(filters), nn.Dropout(dropout)
        self.lstm = MaskedBiLstm(filters, units)
        self.state_size = filters + 2 * units
        self.size = 2 * self.state_size + 1

    def standardise_by(self, frames: torch.Tensor) -> None:
        deviation, self.mean = torch.std_mean(
            frames[:: len(frames) // 200_000 + 1].float(), dim=0, correction=0
        )
        self.scale = 1 / deviation.clamp(min=1e-4)

    def forward(self, batch: Ragged) -> Encoding:
        states, mask = in_bands(self._states, batch)
        return Encoding(self.dropout(pooled(states, mask)), states, mask)

    def _states(self, batch: Ragged) -> tuple[torch.Tensor, torch.Tensor]:
        frames, mask = batch.padded()
        values = ((frames - self.mean) * self.scale).mT
        for convolution, stride in zip(self.convolutions, self._strides, strict=True):
            values = nn.functional.gelu(convolution(values * mask[:, None]))
            mask = mask[:, ::stride]
        values = self.dropout(self.norm(values.mT))
        return torch.cat([values, self.lstm(values, mask)], dim=2), mask
