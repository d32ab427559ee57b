"""Dropout for training on a CPU, where torch draws masks on one core at a fifth of a BERT step's time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LEVELS = 2**16


class FastDropout(TorchFunctionMode):
    """While entered, every dropout, that of attention included, takes 16 random bits per value from NumPy."""

    def __init__(self) -> None:
        super().__init__()
        self._bits = np.random.SFC64(int(torch.randint(2**62, ())))

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            return self._dropout(args[0], kwargs["p"])
        if func is functional.scaled_dot_product_attention and len(args) == 3 and _is_plain_attention(kwargs):
            return self._attention(args[0], args[1], args[2], kwargs)
        return func(*args, **kwargs)

    def _dropout(self, values: torch.Tensor, share: float) -> torch.Tensor:
        size = values.numel()
        draws = torch.from_numpy(self._bits.random_raw(-(-size // 4)).view(np.int16)[:size]).view(
            values.shape
        )
        kept = torch.ge(draws, int(share * _LEVELS) - _LEVELS // 2, out=values.new_empty(values.shape))
        return (values * kept).div_(1 - share)

    def _attention(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, options: Mapping[str, Any]
    ) -> torch.Tensor:
        """Written out, as torch does too: its fused CPU kernel has no dropout."""
        scores = (query * (options.get("scale") or query.shape[-1] ** -0.5)) @ key.mT
        weights = scores.add_(options["attn_mask"].to(scores.dtype)).softmax(dim=-1)
        return self._dropout(weights, options["dropout_p"]) @ value


def _is_plain_attention(options: Mapping[str, Any]) -> bool:
    mask = options.get("attn_mask")
    is_additive = mask is not None and mask.is_floating_point()
    return is_additive and 0 < options.get("dropout_p", 0) < 1 and not options.get("enable_gqa")
