"""Sound files as mono samples at 22,050 Hz, a block at a time, as `librosa.load` would give them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, starmap
from operator import itemgetter
from typing import IO

import av
import numpy as np
import soundfile
import soxr

from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.audio.mp3 import mp3_blocks
from multimodal_uselecdeb.audio.tracks import Block, sound_track, stated_seconds, track_blocks
from multimodal_uselecdeb.errors import UselecdebError

SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".aif", ".aiff", ".caf", ".wma", ".mka"),
    *(".webm", ".mp4", ".m4v", ".mkv", ".mov", ".avi", ".wmv", ".flv", ".mpg", ".ts"),
)
LONGEST_SECONDS = 24 * 3600
_RATES = range(1000, 768_001)
# The power of the channels' sum over the sum of their powers: 1 if they are unrelated, 0 if they cancel.
_CANCELLING = 0.2


def decode(file: IO[bytes], name: str, longest_seconds: float = LONGEST_SECONDS) -> Iterator[Samples]:
    try:
        for rate, run in groupby(_blocks(file, name, longest_seconds), itemgetter(1)):
            yield from _resampled((_mono(block, name) for block, _ in run), rate)
    except (av.FFmpegError, soundfile.SoundFileError, OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise UselecdebError(f"{name} is damaged or is not a recording: {cause}.") from error


def _blocks(file: IO[bytes], name: str, longest_seconds: float) -> Iterator[Block]:
    """A small file can hold days of silence, so the limit is on what it gives as well as what it states."""
    too_long = UselecdebError(f"{name} lasts over {longest_seconds / 60:,.0f} minutes, which is the limit.")
    with sound_track(file, name) as track:
        read = mp3_blocks if track.container.format.name == "mp3" else track_blocks
        if (stated_seconds(track) or 0) > longest_seconds:
            raise too_long
    seconds = 0.0
    for block, rate in read(file, name):
        if rate not in _RATES:
            raise UselecdebError(
                f"{name} has a sample rate of {rate:,} Hz. It must be {_RATES[0]:,} to {_RATES[-1]:,}."
            )
        if (seconds := seconds + len(block) / rate) > longest_seconds:
            raise too_long
        yield block, rate


def _mono(block: Samples, name: str) -> Samples:
    """The channels' mean. Where they would cancel, as with a miswired cable, those at fault are inverted."""
    with np.errstate(all="ignore"):
        products = block.T @ block
    if not np.isfinite(products).all():
        raise UselecdebError(f"{name} is damaged: some of its samples are not numbers.")
    weights = np.full(len(products), 1 / len(products), dtype=np.float32)
    if products.sum() < _CANCELLING * products.trace():
        powers = products.diagonal()
        # The first loud channel and not the loudest, which could change from block to block.
        weights[products[np.argmax(powers > powers.max() / 10)] < 0] *= -1
    return block @ weights


def _resampled(blocks: Iterable[Samples], rate: int) -> Iterator[Samples]:
    if rate == SAMPLE_RATE:
        yield from blocks
    else:
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.empty(0, dtype=np.float32), last=True)


class TooShortError(UselecdebError):
    def __init__(self, samples: int) -> None:
        self.seconds = samples / SAMPLE_RATE
        super().__init__(f"The recording ends after {self.seconds:.1f} s.")


def cut(blocks: Iterable[Samples], bounds: Sequence[tuple[int, int]], at_least: int) -> Iterator[Samples]:
    """The samples within each pair of bounds, which are sorted by start. Only one clip's blocks are held.

    A recording of under `at_least` samples is refused; past that, a clip stops where the recording does.
    """
    stream = iter(blocks)
    held: list[Samples] = []
    held_from = held_to = 0

    def read(start: int, end: int) -> Samples:
        nonlocal held_from, held_to
        while held_to < end and (block := next(stream, None)) is not None:
            held.append(block)
            held_to += len(block)
            while held and held_from + len(held[0]) <= start:
                held_from += len(held.pop(0))
        if held_to < min(end, at_least):
            raise TooShortError(held_to)
        return joined(held)[start - held_from : end - held_from].copy()

    yield from starmap(read, bounds)
    read(at_least, at_least)


def joined(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([np.empty(0, dtype=np.float32), *blocks])
