"""The clocks of the speed benchmarks."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

USELECDEB = (sys.executable, "-m", "multimodal_uselecdeb")


class Spent(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of its children
    megabytes: float  # at the peak, of its largest process
    output: str


def timed_process(arguments: Sequence[str | Path], folder: str | Path) -> Spent:
    """In that folder, with caches of its own there."""
    environment: Mapping[str, str] = os.environ | {
        "USELECDEB_HOME": f"{folder}/cache",
        "HF_DATASETS_CACHE": f"{folder}/datasets",
    }
    if Path(sources := environment.get("USELECDEB_SOURCES") or "unset").expanduser().is_dir():
        environment = {**environment, "USELECDEB_SOURCES": str(Path(sources).expanduser().resolve())}
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        if process.returncode:
            raise SystemExit(f"Failed: {arguments}\n{output.read()}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Spent(seconds, usage.ru_utime + usage.ru_stime, megabytes, output.read())


def best_seconds(contenders: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The contenders take turns, so that a busy moment does not fall on one of them."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(repeats):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            best[name] = min(best[name], time.perf_counter() - started)
    return best
