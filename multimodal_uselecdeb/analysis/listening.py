"""The sentences of a recording, with their times: recognised, or found from its transcript."""

from collections.abc import Sequence
from pathlib import Path

from multimodal_uselecdeb.audio.alignment.ctc import DEFAULT_MODEL, CtcAligner
from multimodal_uselecdeb.audio.alignment.timing import Timing, align
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.audio.decoding import decode
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.transcription.transcriber import Transcriber
from multimodal_uselecdeb.errors import UselecdebError

DEFAULT_ALIGNER = DEFAULT_MODEL

_MOST_HOURS = 12  # its page is then 180 MB


def seconds_of(recording: Path) -> float:
    """It reads the whole file, so that damage shows in seconds and not after the long work."""
    with recording.open("rb") as file:
        samples = sum(map(len, decode(file, str(recording), _MOST_HOURS * 3600)))
    if samples < to_samples(0.1):
        raise UselecdebError(
            f"{recording} lasts {samples / SAMPLE_RATE:.2f} s, so it has no sound to analyse."
        )
    return round(samples / SAMPLE_RATE, 3)


def recognised(
    recording: Path, recogniser: str, device: str
) -> tuple[list[Sentence], list[tuple[float, float]]]:
    with recording.open("rb") as file:
        heard = Transcriber(recogniser, device)(decode(file, str(recording)))
    return [Sentence(each.text) for each in heard], [(each.start, each.end) for each in heard]


def aligned(
    recording: Path, transcript: Path, sentences: Sequence[Sentence], aligner: str, device: str
) -> Sequence[Timing]:
    alignment = align(recording, sentences, CtcAligner(aligner, device))
    alignment.check_heard(transcript)
    return alignment.timings
