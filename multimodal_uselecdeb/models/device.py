"""Where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

from multimodal_uselecdeb.audio.devices import has_bf16, resolve_device

DeviceChoice = Literal["auto", "cpu", "cuda"]
PrecisionChoice = Literal["auto", "bf16", "fp32"]

# Not cuDNN's, which plans anew for each shape at several times the cost of a step.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Placement:
    device: str
    precision: str

    @property
    def is_cuda(self) -> bool:
        return self.device == "cuda"

    def autocast(self) -> torch.autocast:
        # A CUDA graph must record the casts of the weights, so autocast may not cache them.
        return torch.autocast(
            self.device, torch.bfloat16, enabled=self.precision == "bf16", cache_enabled=False
        )

    @contextmanager
    def kernels(self) -> Iterator[None]:
        """cuDNN is held to kernels that repeat themselves, and to real fp32 where that is asked for."""
        cudnn = torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=self.precision != "fp32")
        with sdpa_kernel(ATTENTION_KERNELS), cudnn if self.is_cuda else nullcontext():
            yield

    def moved(self, batch: Any) -> Any:
        """The batch with its arrays on the device. The host does not wait for the copies."""

        def move(array: np.ndarray) -> torch.Tensor:
            return self.staged(array).to(self.device, non_blocking=True)

        return tree_map_only(np.ndarray, move, batch)

    def staged(self, array: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return tensor.pin_memory() if self.is_cuda else tensor


def choose_placement(device: DeviceChoice = "auto", precision: PrecisionChoice = "auto") -> Placement:
    """CUDA if there is one, and bf16 where the hardware has it."""
    found = resolve_device(device)
    if precision == "auto":
        precision = "bf16" if has_bf16(found) else "fp32"
    return Placement(found.type, precision)
