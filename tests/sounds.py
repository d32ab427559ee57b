"""Artificial sounds and files for the tests."""

import av
import numpy as np

from multimodal_uselecdeb.audio import FEATURE_GROUPS, SAMPLE_RATE

CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "mp3": "mp3",
    "m4a": "aac",
    "webm": "libopus",
    "mp4": "aac",
    "ts": "aac",
}


def glide(seconds, rate):
    """A rising tone, the same at any rate."""
    times = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * times * (300 + 2.5 * times))).astype(np.float32)


def write_sound(path, samples, rate, video=False):
    """`samples` is mono, or has a column for each channel."""
    samples = samples.reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1", 16: "hexadecagonal"}[samples.shape[1]]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", rate=1, width=16, height=16) if video else None
        stream = container.add_stream(CODECS[path.suffix[1:].lower()], rate=rate, layout=layout)
        if picture:
            container.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode())
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode())
    return path


def assert_librosas_values(found, expected):
    """Each group to 1e-3 of its largest value; a roll-off may be one bin away. Returns how many were."""
    assert found.shape == expected.shape
    for group, columns in FEATURE_GROUPS.items():
        allowed = (
            SAMPLE_RATE / 2048 + 0.01
            if group == "rolloff"
            else 1e-3 * max(abs(expected[:, columns]).max(), 1)
        )
        assert abs(found[:, columns] - expected[:, columns]).max() <= allowed, group
    return int((abs(found[:, 2] - expected[:, 2]) > 1).sum())
