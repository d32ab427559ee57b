"""Devices by name."""

import torch

from multimodal_uselecdeb.errors import UselecdebError


def resolve_device(device: str) -> torch.device:
    name = str(device)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{torch.cuda.current_device()}"  # other threads have a current device of their own
    if name not in ("cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))):
        raise UselecdebError(
            f"There is no device {name!r}: torch finds {torch.cuda.device_count()} GPUs, and 'cpu'."
        )
    return torch.device(name)


def has_bf16(device: torch.device) -> bool:
    """It doubles the speed where the hardware has it, and is far slower than fp32 where it is emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
