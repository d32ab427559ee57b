"""Argument mining from the speech and text of US presidential debates."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from multimodal_uselecdeb.errors import SourceCorruptError, SourceUnavailableError, UselecdebError

if TYPE_CHECKING:
    from multimodal_uselecdeb.analysis.pipeline import analyze
    from multimodal_uselecdeb.harness.runner import run
    from multimodal_uselecdeb.harness.saved import load_model
    from multimodal_uselecdeb.harness.selfcheck import check
    from multimodal_uselecdeb.loading import load
    from multimodal_uselecdeb.publishing.submission import submit
    from multimodal_uselecdeb.publishing.verification import verify

__version__ = "0.1.0"
__all__ = [
    "METRIC",
    "SourceCorruptError",
    "SourceUnavailableError",
    "UselecdebError",
    "analyze",
    "check",
    "load",
    "load_model",
    "run",
    "submit",
    "verify",
]

METRIC = str(Path(__file__).parent / "publishing" / "uselecdeb_f1")  # for `evaluate.load`

# Imported on first use, so that `uselecdeb --help` does not wait for `datasets`.
_LAZY = {
    "analyze": "analysis.pipeline",
    "check": "harness.selfcheck",
    "load": "loading",
    "load_model": "harness.saved",
    "run": "harness.runner",
    "submit": "publishing.submission",
    "verify": "publishing.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
