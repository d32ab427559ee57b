"""The clock of the speed benchmarks."""

import math
import time
from collections.abc import Callable


def best_seconds(contenders: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The contenders take turns, so that a busy moment does not fall on one of them."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(repeats):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            best[name] = min(best[name], time.perf_counter() - started)
    return best
