import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sounds import glide, write_sound

from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio.decoding import TooShortError, cut, decode, joined


def read(path):
    with path.open("rb") as file:
        return joined(decode(file, path.name))


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 8000, 1),
        ("a.wav", 22050, 2),
        ("a.wav", 44100, 16),
        ("a.flac", 96000, 8),
        ("a.mp3", 44100, 2),
        ("a.m4a", 32000, 6),
        ("a.webm", 48000, 2),
        ("a.mp4", 44100, 2),
    ],
)
def test_every_format_gives_the_same_sound_at_the_same_time(tmp_path, name, rate, channels):
    sound = np.zeros((2 * rate, channels), dtype=np.float32)
    sound[:, 0] = glide(2, rate)
    found = read(write_sound(tmp_path / name, sound, rate, video=name == "a.mp4")) * channels
    assert 0 <= len(found) - 44100 < 1024
    found, expected = found[2000:42000], glide(2, 22050)[2000:42000]
    assert np.corrcoef(found, expected)[0, 1] > 0.999  # one sample late would make this 0.996
    assert found.std() == pytest.approx(expected.std(), rel=0.06)  # the mp3 encoder turns it down by 5%


@pytest.mark.parametrize("lost_bytes", [0, 100])
def test_joined_mp3_files_are_read_to_the_end(tmp_path, lost_bytes):
    path = write_sound(tmp_path / "a.mp3", glide(2, 44100), 44100)
    frames = path.read_bytes()[path.read_bytes().index(b"\xff\xfb") :]  # without the ID3 tag
    path.write_bytes((frames * 2)[lost_bytes:])
    assert len(read(path)) / 22050 == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"ffconcat version 1.0\nfile other.wav\n"])
def test_what_is_not_a_recording_is_named(folder, content):
    write_sound(folder / "other.wav", glide(1, 8000), 8000)
    with pytest.raises(UselecdebError, match=r"x\.mp3 is damaged or is not a recording"):
        list(decode(io.BytesIO(content), "x.mp3"))


@pytest.mark.parametrize("name", ["a.webm", "a.flac", "a.m4a"])
def test_a_hole_in_the_middle_is_refused(tmp_path, name):
    path = write_sound(tmp_path / name, glide(20, 16000), 16000)
    content = bytearray(path.read_bytes())
    hole = slice(len(content) * 40 // 100, len(content) * 45 // 100)
    content[hole] = bytes(len(content[hole]))
    path.write_bytes(content)
    with pytest.raises(UselecdebError, match="is damaged"):
        read(path)


@given(
    st.lists(st.integers(0, 30), max_size=20),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 60)), max_size=10),
    st.integers(0, 300),
)
def test_cutting_blocks_equals_slicing_the_whole(sizes, spans, at_least):
    whole = np.arange(sum(sizes), dtype=np.float32)
    bounds = [(start, start + length) for start, length in sorted(spans)]
    clips = cut(np.split(whole, np.cumsum(sizes, dtype=int)), bounds, at_least)
    if len(whole) < at_least:
        with pytest.raises(TooShortError):
            list(clips)
    else:
        assert [clip.tolist() for clip in clips] == [whole[start:end].tolist() for start, end in bounds]


def test_cutting_holds_little_of_a_long_recording():
    blocks = (np.empty(100_000, dtype=np.float32) for _ in range(5000))
    tracemalloc.start()
    sizes = [len(clip) for clip in cut(blocks, [(5, 300_005), (400_000_000, 400_000_007)], 500_000_000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [300_000, 7]
    assert peak < 10_000_000
