"""An mp3 file's sound. With no timestamps, lost data shows only in its header and its chain of frames."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import soundfile

from multimodal_uselecdeb.audio.tracks import BLOCK_SAMPLES, Block, check_whole, converted, sound_track
from multimodal_uselecdeb.errors import UselecdebError

_FRAME = re.compile(rb"\xff[\xe0-\xff]")
_TAG = re.compile(rb"\0*(ID3|TAG|APETAGEX|LYRICS)")
# A tag's picture has bytes that look like a frame, but never like this many in a row.
_FRAMES_IN_A_ROW = 8
_PADDING_SECONDS = 0.25


def mp3_blocks(file: IO[bytes], name: str) -> Iterator[Block]:
    """By librosa's decoder where it can. FFmpeg's rounds differently, which moves a contrast band by 3 dB."""
    with sound_track(file, name) as track:
        seconds = float(sum(packet.duration for packet in _frames(track, name)) * track.time_base)
        has_header = bool(track.start_time)  # the encoder's delay is recorded beside the length
    stated = _header_seconds(file)
    if has_header:
        check_whole(name, seconds, stated)
    # That decoder stops at the length in the header, which a joined or streamed mp3 understates.
    if stated > seconds - _PADDING_SECONDS:
        file.seek(0)
        with soundfile.SoundFile(file) as sound:
            while len(block := sound.read(BLOCK_SAMPLES, "float32", always_2d=True)):
                yield block, sound.samplerate
    else:
        with sound_track(file, name) as track:
            yield from converted(frame for packet in _frames(track, name) for frame in packet.decode())


def _header_seconds(file: IO[bytes]) -> float:
    file.seek(0)
    with suppress(soundfile.SoundFileError):  # it cannot open a file that starts in mid-frame
        return float(soundfile.info(file).duration)
    return 0


def _frames(track: Any, name: str) -> Iterator[Any]:
    """Without the tags between joined files. FFmpeg puts what is not a frame at the start of a packet."""
    stray: bytes | None = None
    after: list[Any] = []
    position = 0
    for packet in track.container.demux(track):
        if not _FRAME.match(content := bytes(packet)):
            stray, after = stray or content, []
        elif stray is None:
            position += packet.duration
            yield packet
        elif len(after := [*after, packet]) == _FRAMES_IN_A_ROW:
            if position and not _TAG.match(stray):
                raise UselecdebError(
                    f"{name} is damaged: data is lost at {float(position * track.time_base):.1f} s, "
                    "which moves all that follows. Copy or download it again."
                )
            stray = None
            yield from after
