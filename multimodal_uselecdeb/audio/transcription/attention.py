"""The encoder's attention for a CPU with bf16, where it takes half the time of torch's fused kernel."""

from typing import Any

import torch
import transformers
from torch import Tensor

IN_BLOCKS = "uselecdeb_in_blocks"
_QUERIES = 300  # whose weights fit in a core's own cache


def _in_blocks(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Every frame attends to every other. Each tensor is (rows, heads, frames, width)."""
    heads = zip((query * scaling).flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), strict=True)
    blocks = [
        (block @ keys.T).softmax(-1) @ values
        for queries, keys, values in heads
        for block in queries.split(_QUERIES)
    ]
    return torch.cat(blocks).view(query.shape).transpose(1, 2), None


transformers.AttentionInterface.register(IN_BLOCKS, _in_blocks)
