"""What a model that listens reads of each sentence's sound."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.decoding import cut, decode
from multimodal_uselecdeb.audio.embeddings import SpeechEncoder
from multimodal_uselecdeb.audio.extractor import analyse_clips
from multimodal_uselecdeb.audio.layout import Samples, to_samples
from multimodal_uselecdeb.audio.makers import get_maker
from multimodal_uselecdeb.audio.recognition import Recogniser

_CLIPS_AT_ONCE = 64


def heard_columns(
    modality: str, recording: Path, bounds: Sequence[Sequence[float]], device: str
) -> list[Sequence[Any]]:
    """In the order of the modality's columns, each with a value for every pair of seconds."""
    kind, _, spelling = modality.partition(":")
    batches = _clips(recording, bounds)
    if kind == "audio":
        return list(
            zip(*(each for clips in batches for each in analyse_clips(clips, device=device)), strict=True)
        )
    maker = get_maker("speech" if kind == "speech" else "recognised", spelling)
    listen = (SpeechEncoder if kind == "speech" else Recogniser)(maker.name, maker.commit, device)
    return [[each for clips in batches for each in listen(clips)]]


def _clips(recording: Path, bounds: Sequence[Sequence[float]]) -> Iterator[list[Samples]]:
    in_samples = [(to_samples(start), to_samples(end)) for start, end in bounds]
    with recording.open("rb") as file:
        clips = cut(decode(file, str(recording)), in_samples, at_least=0)
        while some := list(islice(clips, _CLIPS_AT_ONCE)):
            yield some
