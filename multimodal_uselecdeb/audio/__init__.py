"""Audio features: the extractor, the sources that feed it and the store that keeps its output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from multimodal_uselecdeb.audio.layout import FEATURE_GROUPS, SAMPLE_RATE, ClipFeatures
from multimodal_uselecdeb.errors import needing_extra

if TYPE_CHECKING:
    from multimodal_uselecdeb.audio.extractor import analyse_clips, extract_features

__all__ = ["FEATURE_GROUPS", "SAMPLE_RATE", "ClipFeatures", "analyse_clips", "extract_features"]


def __getattr__(name: str) -> Any:
    """The extractor is imported on first use: reading stored features needs no torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_extra("audio", "Extracting features"):
        return getattr(import_module(f"{__name__}.extractor"), name)
