"""The networks of Mestre et al., with the initial weights and constants that Keras gave them."""

from typing import Any, Literal, TypeVar

import torch
from torch import nn
from torch.nn import functional

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.models.graphs import side_by_side
from multimodal_uselecdeb.models.ragged import Encoding, Ragged
from multimodal_uselecdeb.models.recurrent import run_lstm

Activation = Literal["relu", "sigmoid", "tanh"]
Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)

_ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}
_NORM = {"eps": 1e-3, "momentum": 0.01}
_L2 = 0.5
# A banded kernel multiplies the arithmetic, which can pay only while the channels are few.
_MOST_BANDED_CHANNELS = 8


def _glorot(layer: Layer) -> Layer:
    nn.init.xavier_uniform_(layer.weight)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def _bilstm(input_size: int, units: int) -> nn.LSTM:
    lstm = nn.LSTM(input_size, units, batch_first=True, bidirectional=True)
    for name, weight in lstm.named_parameters():
        if name.startswith("weight"):
            (nn.init.xavier_uniform_ if name.startswith("weight_ih") else nn.init.orthogonal_)(weight)
        else:
            nn.init.zeros_(weight)
            if name.startswith("bias_ih"):
                nn.init.ones_(weight[units : 2 * units])  # the forget gate's
            else:
                weight.requires_grad_(False)  # Keras has one bias
    return lstm


def dense_head(size: int, units: int, activation: Activation, dropout: float | None) -> nn.Module:
    """With audio, and so a `dropout`, the dense layer is batch-normalised."""
    hidden: list[nn.Module] = [_ACTIVATIONS[activation]()]
    if dropout is not None:
        hidden = [nn.BatchNorm1d(units, **_NORM), *hidden, nn.Dropout(dropout)]  # type: ignore[arg-type]
    return nn.Sequential(_glorot(nn.Linear(size, units)), *hidden, _glorot(nn.Linear(units, 2)))


class PaperWordPart(nn.Module):
    """The last state of each direction. The padding is read like any word."""

    def __init__(self, table: nn.Module, input_size: int, units: int, dropout: float) -> None:
        super().__init__()
        self.table, self.lstm, self.dropout = table, _bilstm(input_size, units), nn.Dropout(dropout)
        self.size = 2 * units

    def forward(self, words: Any) -> Encoding:
        forwards, backwards = run_lstm(self.lstm, self.table(words).padded()[0]).chunk(2, dim=2)
        return Encoding(self.dropout(torch.cat([forwards[:, -1], backwards[:, 0]], dim=1)))


class PaperFramePart(nn.Module):
    """Every step of a Bi-LSTM beside every cell of a two-layer CNN, over raw, zero-padded frames."""

    def __init__(
        self,
        shape: tuple[int, int],
        units: int,
        blocks: list[tuple[int, int, int]],
        activation: Activation,
        dropout: float,
    ) -> None:
        """`shape` is frames by features; each of `blocks` is a number of filters, a kernel and a pool."""
        super().__init__()
        frames, features = shape
        self.lstm, self.dropout = _bilstm(features, units), nn.Dropout(dropout)
        self.cnn = nn.Sequential()
        channels, lost = 1, 0
        for filters, kernel, pool in blocks:
            self.cnn.append(_glorot(FewChannelConv2d(channels, filters, kernel)))
            self.cnn.append(FewChannelBatchNorm2d(filters, **_NORM))  # type: ignore[arg-type]
            self.cnn.extend([_ACTIVATIONS[activation](), nn.Dropout(dropout), nn.MaxPool2d(pool, stride=1)])
            channels, lost = filters, lost + kernel - 1 + pool - 1
        if lost >= features:
            raise UselecdebError(f"These kernels and pools need more than the {features} audio features.")
        self.size = frames * 2 * units + (frames - lost) * (features - lost) * channels

    def l2(self) -> torch.Tensor:
        kernels = (weight for name, weight in self.lstm.named_parameters() if name.startswith("weight_ih"))
        return _L2 * torch.stack([kernel.square().sum() for kernel in kernels]).sum()

    def forward(self, batch: Ragged) -> Encoding:
        cells, steps = side_by_side(
            lambda: self.cnn(batch.padded()[0].mT[:, None].contiguous()).flatten(1),
            lambda: self.dropout(run_lstm(self.lstm, batch.padded()[0])).flatten(1),
            "lstm",
            batch.values.device,
        )
        return Encoding(torch.cat([steps.to(cells.dtype), cells], dim=1))


class FewChannelConv2d(nn.Conv2d):
    """On a GPU, a 1-D convolution with a banded kernel: channels by features fill the tensor cores."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not input.is_cuda or self.in_channels > _MOST_BANDED_CHANNELS:
            return super().forward(input)
        return self.banded(input)

    def banded(self, values: torch.Tensor) -> torch.Tensor:
        assert self.bias is not None
        features, kernel = values.shape[2], self.kernel_size[0]
        rows = features - kernel + 1
        band = torch.eye(features, device=values.device).unfold(0, kernel, 1)  # (rows, features, kernel)
        weight = torch.einsum("oikt,rfk->orift", self.weight, band).flatten(2, 3).flatten(0, 1)
        bias = self.bias[:, None].expand(-1, rows).flatten()
        return torch.unflatten(functional.conv1d(values.flatten(1, 2), weight, bias), 1, (-1, rows))


class FewChannelBatchNorm2d(nn.BatchNorm2d):
    """On a GPU, written out: the library's kernel gives each channel to one multiprocessor."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return self.written_out(input) if input.is_cuda else super().forward(input)

    def written_out(self, values: torch.Tensor) -> torch.Tensor:
        mean, variance = self.running_mean, self.running_var
        assert mean is not None and variance is not None and self.momentum is not None
        wide = values.float()
        if self.training:
            batch_variance, batch_mean = torch.var_mean(wide, dim=(0, 2, 3), correction=0)
            cells = values.numel() / values.shape[1]
            mean.lerp_(batch_mean.detach(), self.momentum)
            variance.lerp_(batch_variance.detach() * (cells / (cells - 1)), self.momentum)
            mean, variance = batch_mean, batch_variance
        scale = self.weight * (variance + self.eps).rsqrt()
        shift = self.bias - mean * scale
        return torch.addcmul(shift[:, None, None], wide, scale[:, None, None]).to(values.dtype)
