"""Dense layers for prediction on an x86 CPU, on the kernel that `torch.compile` would choose."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def fast_linear(device: torch.device) -> AbstractContextManager[object]:
    """The kernel has no gradient and takes no part in autocast, so where either is on, nothing changes."""
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not is_x86 or not torch.backends.mkldnn.is_available():
        return nullcontext()
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
        return nullcontext()
    return _OneDnnLinear()


class _OneDnnLinear(TorchFunctionMode):
    """torch's own fp32 product is MKL's, which is slower on AMD. In bf16 it uses oneDNN already."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is functional.linear and len(args) == 3 and args[0].dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **kwargs or {})
