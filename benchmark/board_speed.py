"""Time `verify`, `compare` and `leaderboard` as whole commands, on the committed results.

Where there are too few runs, a scratch copy is filled up with entries that repeat their predictions.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import typer

from multimodal_uselecdeb.harness.leaderboard import LEADERBOARD, by_experiment, write_leaderboard
from multimodal_uselecdeb.harness.results import (
    Result,
    predictions_path,
    read_results,
    result_path,
    save_result,
)
from multimodal_uselecdeb.harness.statistics import compare

BENCHMARK = Path(__file__).resolve().parent
CONFIG = "paper_full"  # the slowest to compare: 42 debates, and another test set for each seed


def fill(folder: Path, runs: int) -> int:
    entries = list(by_experiment(read_results(BENCHMARK)).values())
    wanted, count = max(runs, sum(map(len, entries))), 0
    for index, results in enumerate(cycle(entries)):
        if count >= wanted:
            break
        for result in results:
            original = predictions_path(result_path(BENCHMARK, result.experiment, result.seed))
            suffix = f"-copy{index}" if index >= len(entries) else ""
            experiment = result.experiment.model_copy(update={"model": result.experiment.model + suffix})
            path = result_path(folder, experiment, result.seed)
            save_result(path, result.model_copy(update={"experiment": experiment}), original.read_bytes())
        count += len(results)
    write_leaderboard(folder)
    return count


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def command(*arguments: str | Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "multimodal_uselecdeb", *arguments], check=True, stdout=subprocess.DEVNULL
    )


def main(runs: int = 1000, repeats: int = 5) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(f"{fill(folder, runs):,} runs; medians of {repeats}")
        pair = [
            next(each for each in by_experiment(read_results(folder)).values() if _is(each[0], model))
            for model in ("tfidf", "timing")
        ]
        keys = [results[0].experiment.key for results in pair]

        def afresh() -> None:
            (folder / LEADERBOARD).unlink()
            command("leaderboard", folder, "--config", CONFIG)

        jobs: dict[str, Callable[[], object]] = {
            "uselecdeb verify": lambda: command("verify", folder),
            "uselecdeb compare, 10,000 resamples": lambda: command("compare", *keys, "--in", folder),
            "  the same in a running process": lambda: compare(pair[0], pair[1], folder),
            "uselecdeb leaderboard, from nothing": afresh,
            "  its update after a run": lambda: write_leaderboard(folder),
        }
        for name, job in jobs.items():
            times = []
            for _ in range(repeats):
                wall, cpu = time.perf_counter(), cpu_seconds()
                job()
                times.append((time.perf_counter() - wall, cpu_seconds() - cpu))
            wall, cpu = map(statistics.median, zip(*times, strict=True))
            print(f"{name:38} {wall:6.2f} s wall {cpu:6.2f} s CPU")


def _is(result: Result, model: str) -> bool:
    return (result.experiment.model, result.experiment.task, result.experiment.config) == (
        model,
        "asd",
        CONFIG,
    )


if __name__ == "__main__":
    typer.run(main)
