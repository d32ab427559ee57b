"""A recording as a small file that every browser plays and seeks in exactly."""

import io
from pathlib import Path

import av

from multimodal_uselecdeb.audio.decoding import decode
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE

# 15 MB of page an hour. The lowest effort encodes several times faster, and speech stays clear.
_OPUS_RATE, _OPUS_OPTIONS = 16000, {"b": "24000", "compression_level": "0"}


def as_opus(recording: Path) -> bytes:
    content = io.BytesIO()
    with recording.open("rb") as file, av.open(content, "w", format="webm") as container:
        stream = container.add_stream("libopus", _OPUS_RATE, dict(_OPUS_OPTIONS), layout="mono")
        position = 0
        for block in filter(len, decode(file, str(recording))):
            frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, position
            position += len(block)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return content.getvalue()
