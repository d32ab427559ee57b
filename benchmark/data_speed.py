"""Time the build, a warm load and `--help`, each in a new process. USELECDEB_SOURCES must be a folder."""

import os
import statistics
import sys
import tempfile

import typer
from timing import USELECDEB, timed_process

LOADS = {
    "mu.load()": "import multimodal_uselecdeb as mu; mu.load()",
    "load_dataset()": "datasets.load_dataset('multimodal_uselecdeb')",
}
TIMER = "import time, datasets; started = time.perf_counter(); {}; print(time.perf_counter() - started)"


def measure(folder: str) -> dict[str, float]:
    build = timed_process([*USELECDEB, "build"], folder)
    figures = {"cold build, s": build.seconds, "cold build, MB": build.megabytes}
    for name, code in LOADS.items():
        for state in ("first", "warm"):
            output = timed_process([sys.executable, "-c", TIMER.format(code)], folder).output
            figures[f"{state} {name}, s"] = float(output.split()[-1])
    figures["--help, s"] = timed_process([*USELECDEB, "--help"], folder).seconds
    return figures


def main(repeats: int = 5) -> None:
    if not os.environ.get("USELECDEB_SOURCES"):
        raise SystemExit(__doc__)
    os.environ |= {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_HUB_OFFLINE": "1"}
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(measure(folder))
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name:28} median {statistics.median(values):8.3f}  worst {max(values):8.3f}")


if __name__ == "__main__":
    typer.run(main)
