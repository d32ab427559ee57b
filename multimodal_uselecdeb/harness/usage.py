"""The hardware that a run had, and the memory that it took."""

import platform
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel

_SAMPLE_SECONDS = 0.05


class PeakMemory(BaseModel):
    host_mb: int = 0  # of the whole process
    gpu_mb: int | None = None


@contextmanager
def peak_memory() -> Iterator[PeakMemory]:
    """Sampled, because the system's own peak cannot be reset between the runs of one process."""
    peak = PeakMemory()
    process, done = psutil.Process(), threading.Event()

    def sample() -> None:
        while True:
            peak.host_mb = max(peak.host_mb, process.memory_info().rss >> 20)
            if done.wait(_SAMPLE_SECONDS):
                return

    if cuda := _cuda():
        cuda.reset_peak_memory_stats()
    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()
    if cuda := _cuda():
        peak.gpu_mb = cuda.max_memory_allocated() >> 20


def hardware(device: str) -> str:
    if device.startswith("cuda") and (cuda := _cuda()):
        return str(cuda.get_device_name(device))
    cpu_info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return f"{name[1] if name else platform.processor()}, {psutil.cpu_count()} cores"


def _cuda() -> Any:
    """`torch.cuda`, if a model has started it. The harness never imports torch itself."""
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
