"""Each job's CPU time, as a ratio to a reference timed in turns with it, must stay near the recorded one."""

import json
import pkgutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from workloads import WORKLOADS, Workload

RATIOS = Path(__file__).with_name("ratios.json")
TOLERANCE = 1.75  # ratios move with the processor and the libraries, though far less than times do

pytestmark = [
    pytest.mark.parametrize("name", WORKLOADS),
    pytest.mark.benchmark(timer=time.process_time, disable_gc=True),
]


class TooSlowError(AssertionError):
    pass


def measure(benchmark: BenchmarkFixture, workload: Workload) -> float:
    references = []

    def time_reference() -> None:
        started = time.process_time()
        workload.reference()
        references.append(time.process_time() - started)

    benchmark.pedantic(workload.job, setup=time_reference, rounds=workload.rounds)  # type: ignore[no-untyped-call]
    assert benchmark.stats, "The gates need timings: leave out --benchmark-disable."
    # Round by round, so that a busy spell slows both sides. The median leaves out the first one's warming up.
    rounds = zip(benchmark.stats["data"], references, strict=True)
    ratio: float = statistics.median(job / reference for job, reference in rounds)
    benchmark.extra_info["ratio"] = ratio
    return ratio


def gate(name: str, ratio: float) -> None:
    recorded = json.loads(RATIOS.read_bytes())["ratios"][name]
    print(f"\n{name}: {ratio:.2f} times its reference; recorded {recorded:.2f}")
    if ratio > recorded * TOLERANCE:
        raise TooSlowError(f"{name} takes {ratio:.2f} times its reference, where it took {recorded:.2f}.")


def test_it_is_as_quick_as_recorded(
    name: str, benchmark: BenchmarkFixture, tmp_path: Path, pytestconfig: pytest.Config
) -> None:
    ratio = measure(benchmark, WORKLOADS[name](tmp_path))
    if pytestconfig.getoption("record_ratios"):
        stored = json.loads(RATIOS.read_bytes())
        stored["ratios"][name] = round(ratio, 2)
        RATIOS.write_text(json.dumps(stored, indent=1) + "\n")
    gate(name, ratio)


def test_the_gate_fails_on_a_planted_regression(
    name: str, benchmark: BenchmarkFixture, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    workload = WORKLOADS[name](tmp_path)
    core: Callable[..., Any] = pkgutil.resolve_name(workload.core)

    def wasteful(*arguments: Any, **options: Any) -> Any:
        for _ in range(workload.planted_repeats - 1):
            core(*arguments, **options)
        return core(*arguments, **options)

    workload.reference()  # to warm up, since fewer rounds follow
    monkeypatch.setattr(workload.core, wasteful)
    with pytest.raises(TooSlowError):
        gate(name, measure(benchmark, workload._replace(rounds=workload.rounds // 2)))
