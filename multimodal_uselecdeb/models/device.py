"""Where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from multimodal_uselecdeb.errors import UselecdebError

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

    @contextmanager
    def computing(self) -> Iterator[None]:
        # A CUDA graph must record the casts of the weights, so autocast may not cache them.
        autocast = torch.autocast(
            self.device, torch.bfloat16, enabled=self.precision == "bf16", cache_enabled=False
        )
        with autocast, sdpa_kernel(ATTENTION_KERNELS):
            yield


def choose_placement(device: DeviceChoice = "auto", precision: PrecisionChoice = "auto") -> Placement:
    """CUDA if there is one, and bf16 where the hardware has it: emulated, it is far slower than fp32."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    elif device == "cuda" and not torch.cuda.is_available():
        raise UselecdebError(f"device=cuda was asked for, but torch {torch.__version__} finds no GPU.")
    if precision == "auto":
        precision = "bf16" if _has_bf16(device) else "fp32"
    return Placement(device, precision)


def _has_bf16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
