"""Audio features: the extractor, the sources that feed it and the store that keeps its output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from multimodal_uselecdeb.audio.layout import FEATURE_GROUPS, SAMPLE_RATE, ClipFeatures
from multimodal_uselecdeb.errors import needing_extra

if TYPE_CHECKING:
    from multimodal_uselecdeb.audio.alignment.ctc import CtcAligner
    from multimodal_uselecdeb.audio.alignment.timing import align
    from multimodal_uselecdeb.audio.alignment.transcript import read_transcript
    from multimodal_uselecdeb.audio.embeddings import SpeechEncoder
    from multimodal_uselecdeb.audio.extractor import analyse_clips, extract_features
    from multimodal_uselecdeb.audio.recognition import Recogniser

__all__ = [
    "FEATURE_GROUPS",
    "SAMPLE_RATE",
    "ClipFeatures",
    "CtcAligner",
    "Recogniser",
    "SpeechEncoder",
    "align",
    "analyse_clips",
    "extract_features",
    "read_transcript",
]

# Imported on first use: reading stored features needs no extra.
_LAZY = {
    "CtcAligner": "alignment.ctc",
    "Recogniser": "recognition",
    "SpeechEncoder": "embeddings",
    "align": "alignment.timing",
    "analyse_clips": "extractor",
    "extract_features": "extractor",
    "read_transcript": "alignment.transcript",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_extra("audio", f"`{name}`"):
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
