"""Argument mining from the speech and text of US presidential debates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from multimodal_uselecdeb.errors import SourceCorruptError, SourceUnavailableError, UselecdebError

if TYPE_CHECKING:
    from multimodal_uselecdeb.harness.runner import run
    from multimodal_uselecdeb.loading import load

__version__ = "0.1.0"
__all__ = ["SourceCorruptError", "SourceUnavailableError", "UselecdebError", "load", "run"]

# Imported on first use, so that `uselecdeb --help` does not wait for `datasets`.
_LAZY = {"load": "loading", "run": "harness.runner"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
