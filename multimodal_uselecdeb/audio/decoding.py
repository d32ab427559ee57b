"""Sound files as mono samples at 22,050 Hz, a block at a time, as `librosa.load` would give them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, starmap
from typing import IO, Any

import av
import numpy as np
import soundfile
import soxr

from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.errors import UselecdebError

Block = tuple[Any, int]  # samples by channel, and their rate

SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".webm", ".mp4", ".mkv", ".ogg", ".opus")
# FFmpeg goes by content, and would follow a playlist to other files and hosts.
_CONTAINERS = "wav,w64,flac,mp3,aac,mov,mp4,matroska,webm,ogg"
_LARGEST_JUMP_SECONDS = 0.1
_BLOCK_SAMPLES = 1 << 16


def decode(file: IO[bytes], name: str) -> Iterator[Samples]:
    try:
        resampler = None
        for block, rate in _mp3_blocks(file) if _is_whole_mp3(file, name) else _ffmpeg_blocks(file, name):
            mono = block @ np.full(block.shape[1], 1 / block.shape[1], dtype=np.float32)
            if rate == SAMPLE_RATE:
                yield mono
            else:
                resampler = resampler or soxr.ResampleStream(rate, SAMPLE_RATE, 1)
                yield resampler.resample_chunk(mono)
        if resampler:
            yield resampler.resample_chunk(np.empty(0, dtype=np.float32), last=True)
    except (av.FFmpegError, soundfile.SoundFileError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UselecdebError(f"{name} is damaged or is not a recording: {cause}.") from error


@contextmanager
def _sound_track(file: IO[bytes], name: str) -> Iterator[Any]:
    file.seek(0)
    with av.open(file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise UselecdebError(f"{name} has no sound track.")
        yield container.streams.audio[0]


def _ffmpeg_blocks(file: IO[bytes], name: str) -> Iterator[Block]:
    # FFmpeg only converts and regroups the samples: its own downmix and resampler differ from librosa's.
    converter = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
    with _sound_track(file, name) as track:
        for frame in chain(_unbroken(track.container.decode(track), name), [None]):
            for block in converter.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1), block.sample_rate


def _unbroken(frames: Iterable[av.AudioFrame], name: str) -> Iterator[av.AudioFrame]:
    """FFmpeg skips damaged data in silence, which would move every later sentence."""
    due = None
    for frame in frames:
        if frame.time is not None:
            if due is not None and abs(frame.time - due) > _LARGEST_JUMP_SECONDS:
                raise UselecdebError(
                    f"{name} is damaged: its sound jumps from {due:.1f} s to {frame.time:.1f} s."
                )
            due = frame.time + frame.samples / frame.sample_rate
        yield frame


def _mp3_blocks(file: IO[bytes]) -> Iterator[Block]:
    """By librosa's decoder. FFmpeg's rounds differently, which moves the top contrast band by up to 3 dB."""
    file.seek(0)
    with soundfile.SoundFile(file) as sound:
        while len(block := sound.read(_BLOCK_SAMPLES, "float32", always_2d=True)):
            yield block, sound.samplerate


def _is_whole_mp3(file: IO[bytes], name: str) -> bool:
    """That decoder stops at the length in the header, which a joined or streamed mp3 understates."""
    with _sound_track(file, name) as track:
        if track.container.format.name != "mp3":
            return False
        seconds = sum(packet.duration or 0 for packet in track.container.demux(track)) * track.time_base
    file.seek(0)
    with suppress(soundfile.SoundFileError):  # it cannot open a file that starts in mid-frame
        return bool(soundfile.info(file).duration > seconds - 0.25)
    return False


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
