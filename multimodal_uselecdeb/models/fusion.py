"""Networks of one part or two, and the ways to fuse a text part with an audio part."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import nn

from multimodal_uselecdeb.models.graphs import side_by_side
from multimodal_uselecdeb.models.network import Network
from multimodal_uselecdeb.models.ragged import Encoding, masked_mean

Fusion = Literal["concatenation", "average", "cross-attention"]

_ATTENTION_SIZE = 128
_ATTENTION_HEADS = 4


class Classifier(Network):
    """A part gives an `Encoding` of its feed's batch, and has the `size` and `state_size` of that."""

    def __init__(self, parts: dict[str, nn.Module], head: nn.Module) -> None:
        super().__init__()
        self.parts, self.head = nn.ModuleDict(parts), head

    def forward(self, inputs: Sequence[Any]) -> torch.Tensor:
        parts = list(self.parts.values())
        if len(parts) == 1:
            encodings: Sequence[Encoding] = [parts[0](inputs[0])]
        else:
            device = next(self.head.parameters()).device
            encodings = side_by_side(
                lambda: parts[0](inputs[0]), lambda: parts[1](inputs[1]), "audio", device
            )
        logits: torch.Tensor = self.head(encodings)
        return logits


class Concatenation(nn.Module):
    def __init__(self, parts: Sequence[Any], layers: Callable[[int], nn.Module] | None = None) -> None:
        super().__init__()
        size = sum(part.size for part in parts)
        self.layers = layers(size) if layers else nn.Linear(size, 2)

    def forward(self, encodings: Sequence[Encoding]) -> torch.Tensor:
        logits: torch.Tensor = self.layers(torch.cat([encoding.vector for encoding in encodings], dim=1))
        return logits


class Average(nn.Module):
    """The mean of the parts' own probabilities."""

    def __init__(self, parts: Sequence[Any]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(part.size, 2) for part in parts)

    def forward(self, encodings: Sequence[Encoding]) -> torch.Tensor:
        logits = [layer(encoding.vector) for layer, encoding in zip(self.layers, encodings, strict=True)]
        return torch.stack(logits).float().log_softmax(dim=2).logsumexp(dim=0) - math.log(len(logits))


class CrossAttention(nn.Module):
    """The words attend to the frames and the frames to the words; what they find joins the two vectors."""

    def __init__(self, parts: Sequence[Any]) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Linear(part.state_size, _ATTENTION_SIZE), nn.LayerNorm(_ATTENTION_SIZE))
            for part in parts
        )
        self.attentions = nn.ModuleList(
            nn.MultiheadAttention(_ATTENTION_SIZE, _ATTENTION_HEADS, batch_first=True) for _ in parts
        )
        self.layer = nn.Linear(sum(part.size + _ATTENTION_SIZE for part in parts), 2)

    def forward(self, encodings: Sequence[Any]) -> torch.Tensor:
        states = [project(each.states) for project, each in zip(self.projections, encodings, strict=True)]
        vectors = [encoding.vector for encoding in encodings]
        for own, attend in enumerate(self.attentions):
            other = states[1 - own]
            found = attend(states[own], other, other, ~encodings[1 - own].mask, need_weights=False)[0]
            vectors.append(masked_mean(nn.functional.gelu(states[own] + found), encodings[own].mask))
        logits: torch.Tensor = self.layer(torch.cat(vectors, dim=1))
        return logits


FUSIONS: dict[Fusion, Callable[[Sequence[Any]], nn.Module]] = {
    "concatenation": Concatenation,
    "average": Average,
    "cross-attention": CrossAttention,
}
