import os
import tempfile

import pytest

# Before the libraries are imported: scratch caches, no network, and one thread, whose CPU time is steady.
_scratch = tempfile.TemporaryDirectory(prefix="uselecdeb-regressions-")
os.environ.pop("HF_DATASETS_CACHE", None)
os.environ |= {
    "USELECDEB_HOME": f"{_scratch.name}/home",
    "HF_HOME": f"{_scratch.name}/hf",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record-ratios", action="store_true", help="Write the measured ratios to ratios.json.")


def pytest_unconfigure() -> None:
    _scratch.cleanup()
