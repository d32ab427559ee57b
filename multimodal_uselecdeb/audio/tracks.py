"""A file's sound track by FFmpeg, at the times at which a player would play it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import av
import numpy as np
from av.stream import Disposition

from multimodal_uselecdeb.errors import UselecdebError

Block = tuple[Any, int]  # samples by channel, and their rate

BLOCK_SAMPLES = 1 << 16
# How much of the length in a header may be lacking, for an encoder's padding.
SLACK_SECONDS = 1.0
# FFmpeg goes by content, and would follow a playlist to other files and hosts.
_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,ogg,asf,mov,mp4,matroska,webm,avi,flv,mpeg,mpegts",
    "protocol_whitelist": "none",
}
# Tags need not be UTF-8. PyAV 19 takes any, and has dropped the option; Python 3.11 ends at PyAV 18.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
# Timestamps are rounded, so less drift than the first is left alone. More than the second is lost speech.
_DRIFT_SECONDS, _LARGEST_JUMP_SECONDS = 0.05, 0.5
# A wav file that was written to a pipe has no size, but a number from here on.
_UNKNOWN_WAV_BYTES = 0x7F00_0000


@contextmanager
def sound_track(file: IO[bytes], name: str) -> Iterator[Any]:
    """Of several, the first that the file marks as its default."""
    file.seek(0)
    with av.open(file, "r", options=dict(_OPTIONS), **_ANY_TAGS) as container:
        if not container.streams.audio:
            raise UselecdebError(f"{name} has no sound track.")
        yield max(container.streams.audio, key=lambda track: Disposition.default in track.disposition)


def track_blocks(file: IO[bytes], name: str) -> Iterator[Block]:
    share = _share_of_wav(file)
    with sound_track(file, name) as track:
        seconds = 0.0
        for block, rate in converted(_on_time(track, name)):
            seconds += len(block) / rate
            yield block, rate
        check_whole(name, seconds, stated_seconds(track) or seconds / share)


def converted(frames: Iterable[av.AudioFrame]) -> Iterator[Block]:
    """FFmpeg only converts and regroups the samples: its own downmix and resampler differ from librosa's."""
    converter, kind = av.AudioResampler(), None

    def blocks(frame: av.AudioFrame | None) -> Iterator[Block]:
        for block in converter.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1), block.sample_rate

    for frame in frames:
        # Broadcasts and joined files change these on the way, which one converter cannot follow.
        if kind != (own := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from blocks(None)
            converter, kind = av.AudioResampler("flt", frame_size=BLOCK_SAMPLES), own
        yield from blocks(frame)
    yield from blocks(None)


def stated_seconds(track: Any) -> float | None:
    """The sound's length, from the kinds of header that record it. For the others FFmpeg guesses."""
    container = track.container
    kinds = container.format.name.split(",")
    if {"flac", "mp4"} & set(kinds) and track.duration:
        return float(track.duration * track.time_base)
    if "matroska" in kinds and container.duration and len(container.streams) == 1:
        return float(container.duration - (container.start_time or 0)) / av.time_base
    return None


def check_whole(name: str, seconds: float, stated: float) -> None:
    if seconds < stated - SLACK_SECONDS:
        raise UselecdebError(
            f"{name} is too short: it holds {seconds:.1f} s of the {stated:.1f} s that its header states. "
            "Copy or download it again."
        )


def _share_of_wav(file: IO[bytes]) -> float:
    """How much of the size in its header a wav file has. FFmpeg does not tell."""
    file.seek(0)
    head = file.read(8)
    stated = int.from_bytes(head[4:], "little") + 8
    is_known = head.startswith(b"RIFF") and stated < _UNKNOWN_WAV_BYTES
    return min(file.seek(0, 2) / stated, 1) if is_known else 1


def _on_time(track: Any, name: str) -> Iterator[av.AudioFrame]:
    """FFmpeg skips a late start, gaps and damaged data in silence, which would move every later sentence."""
    start = due = (track.container.start_time or 0) / av.time_base
    for frame in track.container.decode(track):
        late = 0 if frame.time is None else frame.time - due
        if abs(late) > _LARGEST_JUMP_SECONDS and due != start:
            raise UselecdebError(
                f"{name} is damaged: its sound jumps from {due - start:.1f} s to {frame.time - start:.1f} s. "
                "To put silence in the gap, convert it with `ffmpeg -i IN -af aresample=async=1 OUT.flac`."
            )
        if late > _DRIFT_SECONDS:
            yield from _silence(round(late * frame.sample_rate), frame.sample_rate)
            due += late
        if late >= -_DRIFT_SECONDS or due == start:
            yield frame
            due += frame.samples / frame.sample_rate


def _silence(samples: int, rate: int) -> Iterator[av.AudioFrame]:
    for first in range(0, samples, BLOCK_SAMPLES):
        zeros = np.zeros((1, min(samples - first, BLOCK_SAMPLES)), dtype=np.float32)
        frame = av.AudioFrame.from_ndarray(zeros, "flt", "mono")
        frame.sample_rate = rate
        yield frame
