"""Time the build, a warm load and `--help`, each in a new process. USELECDEB_SOURCES must be a folder."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

COMMAND = str(Path(sys.executable).with_name("uselecdeb"))
LOADS = {
    "mu.load()": "import multimodal_uselecdeb as mu; mu.load()",
    "load_dataset()": "datasets.load_dataset('multimodal_uselecdeb')",
}
TIMER = "import time, datasets; started = time.perf_counter(); {}; print(time.perf_counter() - started)"


def measure(folder: str) -> dict[str, float]:
    caches = {"USELECDEB_HOME": f"{folder}/home", "HF_HOME": f"{folder}/hf", "HF_HUB_OFFLINE": "1"}
    environment = os.environ | caches

    def call(*arguments: str) -> tuple[float, float, str]:
        """Seconds, peak megabytes and output."""
        started = time.perf_counter()
        with subprocess.Popen(
            arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                raise SystemExit(f"Failed: {' '.join(arguments)}")
            return (
                seconds,
                usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
                process.communicate()[0],
            )

    seconds, megabytes, _ = call(COMMAND, "build")
    figures = {"cold build, s": seconds, "cold build, MB": megabytes}
    for name, code in LOADS.items():
        for state in ("first", "warm"):
            figures[f"{state} {name}, s"] = float(call(sys.executable, "-c", TIMER.format(code))[2])
    figures["--help, s"] = call(COMMAND, "--help")[0]
    return figures


def main(repeats: int = 5) -> None:
    os.environ["HF_DATASETS_DISABLE_PROGRESS_BARS"] = "1"
    if sources := os.environ.get("USELECDEB_SOURCES"):
        os.environ["USELECDEB_SOURCES"] = str(Path(sources).expanduser().resolve())
    else:
        raise SystemExit(__doc__)
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(measure(folder))
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name:28} median {statistics.median(values):8.3f}  worst {max(values):8.3f}")


if __name__ == "__main__":
    typer.run(main)
