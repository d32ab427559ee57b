import http.server
import io
import threading
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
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


def saved(samples, rate, kind="WAV", subtype="FLOAT"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def heard(content, **options):
    return joined(decode(io.BytesIO(content), "x", **options))


def assert_is_glide(found, at=0.0, since=0.2, until=1.8):
    """From `since` to `until`, `found` has the glide that started `at` seconds, give or take 60 ms."""
    expected = glide(until, 22050)[round(since * 22050) :]
    first = round((at + since) * 22050)
    around = found[first - 1323 : first + len(expected) + 1323]
    fit = np.correlate(around, expected).max() / (expected @ expected)
    assert fit == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("rate", [8000, 11025, 96000])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        *(("WAV", subtype) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *((kind, "PCM_24") for kind in ("RF64", "FLAC", "AIFF", "CAF")),
    ],
)
def test_every_sample_type_gives_the_same_sound(rate, kind, subtype):
    found = heard(saved(glide(1, rate), rate, kind, subtype))
    assert len(found) == 22050
    np.testing.assert_allclose(found[200:-200], glide(1, 22050)[200:-200], atol=0.012)


@pytest.mark.parametrize(
    ("gains", "gain"), [((1, -1), 1), ((0.9, -1), 0.95), ((0, 1, -1), 2 / 3), ((1, 0.5), 0.75), ((0, 0), 0)]
)
def test_channels_out_of_phase_do_not_cancel(gains, gain):
    found = heard(saved(np.outer(glide(7, 22050), gains), 22050))
    np.testing.assert_allclose(found, gain * glide(7, 22050), atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_samples_that_are_not_numbers_are_refused(value):
    sound = glide(1, 8000)
    sound[500] = value
    with pytest.raises(UselecdebError, match="x is damaged: some of its samples are not numbers"):
        heard(saved(sound, 8000))


def test_a_small_file_cannot_expand_without_bound():
    with pytest.raises(UselecdebError, match="sample rate of 1 Hz"):
        heard(saved(np.zeros(30_000), 1))
    silence = np.zeros(130 * 1000)
    with pytest.raises(UselecdebError, match="over 2 minutes"):
        heard(saved(silence, 1000), longest_seconds=120)
    with pytest.raises(UselecdebError, match="over 2 minutes"):  # by its header, before any block
        next(decode(io.BytesIO(saved(silence, 1000, "FLAC", "PCM_16")), "x", 120))


def write_video(path, codec, start=0.0, jumps=(), default_track=0):
    """Four seconds of the glide from `start` on, with timestamps that jump at (second, by seconds)."""
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", rate=1, width=16, height=16)
        tracks = [container.add_stream(codec, rate=48000, layout="mono") for _ in range(default_track + 1)]
        if default_track:
            tracks[-1].disposition = av.stream.Disposition.default.value
        container.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode())
        for track in tracks:
            frame = av.AudioFrame.from_ndarray(glide(4, 48000)[None] * (track is tracks[-1]), "flt", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            for packet in track.encode(frame) + track.encode():
                later = start + sum(by for at, by in jumps if packet.pts * packet.time_base >= at)
                packet.pts = packet.dts = packet.pts + round(later / packet.time_base)
                container.mux(packet)
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.ts", "aac")])
def test_sound_keeps_the_times_of_its_video(tmp_path, name, codec):
    path = tmp_path / name
    late = read(write_video(path, codec, start=2))
    assert not late[: round(1.9 * 22050)].any()
    assert_is_glide(late, at=2)
    # Each is too small to count, but not their sum.
    drops = [(tenth / 10, 0.04) for tenth in range(1, 11)]
    assert_is_glide(read(write_video(path, codec, jumps=drops)), at=0.4, since=2, until=3.8)
    with pytest.raises(UselecdebError, match=r"jumps from 2.0 s to 3.0 s.*aresample"):
        read(write_video(path, codec, jumps=[(2, 1)]))


def test_the_default_of_several_tracks_is_heard(tmp_path):
    assert_is_glide(read(write_video(tmp_path / "a.mkv", "aac", default_track=1)))


def mp3(folder, seconds, rate=44100, channels=1):
    sound = np.repeat(glide(seconds, rate)[:, None], channels, axis=1)
    return write_sound(folder / "a.mp3", sound, rate).read_bytes()


def test_a_title_that_is_not_utf_8(tmp_path):
    with av.open(str(path := tmp_path / "a.m4a"), "w") as container:
        container.metadata["title"] = "Debat"
        stream = container.add_stream("aac", rate=22050, layout="mono")
        frame = av.AudioFrame.from_ndarray(glide(2, 22050)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 22050, 0
        container.mux(stream.encode(frame) + stream.encode())
    tagged = path.read_bytes().replace(b"Debat", "Débat".encode("cp1252"))
    assert tagged != path.read_bytes()
    np.testing.assert_array_equal(heard(tagged), heard(path.read_bytes()))


def without_header(content):
    """As a streaming encoder writes it: no ID3 tag, and no first frame that holds the length."""
    return content[content.index(b"\xff\xfb", content.index(b"Info")) :]


@pytest.mark.parametrize("lost_bytes", [0, 100])
def test_joined_mp3_files_are_read_to_the_end(tmp_path, lost_bytes):
    frames = (content := mp3(tmp_path, 2))[content.index(b"\xff\xfb") :]  # without the ID3 tag
    assert len(heard((frames * 2)[lost_bytes:])) / 22050 == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(("rate", "channels"), [(44100, 1), (22050, 1), (48000, 2)])
def test_joined_mp3_files_may_have_tags_and_differ_in_kind(tmp_path, rate, channels):
    picture = np.random.default_rng(0).bytes(1 << 14)
    tags = b"TAG" + bytes(125) + b"ID3\4\0\0\0\1\0\0" + picture
    found = heard(mp3(tmp_path, 2) + tags + mp3(tmp_path, 2, rate, channels) + tags)
    assert_is_glide(found)
    assert_is_glide(found, at=2.05)


@pytest.mark.parametrize("filling", [b"", bytes(5000)])
@pytest.mark.parametrize("has_header", [True, False])
def test_data_lost_from_the_middle_of_an_mp3_is_refused(tmp_path, filling, has_header):
    content = mp3(tmp_path, 6) if has_header else without_header(mp3(tmp_path, 6))
    assert len(heard(content)) / 22050 == pytest.approx(6, abs=0.1)
    middle = len(content) // 2
    with pytest.raises(UselecdebError, match=r"data is lost at 3\.\d s"):
        next(decode(io.BytesIO(content[:middle] + filling + content[middle + 5000 :]), "x"))


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.webm"])
def test_a_truncated_file_is_refused(tmp_path, name):
    content = write_sound(tmp_path / name, glide(6, 16000), 16000).read_bytes()
    with pytest.raises(UselecdebError, match=r"too short: it holds [23]\.\d s of the 6\.0 s"):
        heard(content[: len(content) // 2])


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0xFFFF_FFFF])
def test_a_wav_file_from_a_pipe_is_whole(size):
    content = bytearray(saved(glide(2, 22050), 22050, subtype="PCM_16"))
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    assert len(heard(content)) == 44100


def test_a_playlist_is_not_followed(folder):
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    other = write_sound(folder / "other.mp3", glide(1, 8000), 8000)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for target in (other, f"http://127.0.0.1:{server.server_port}/other.mp3"):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            (folder / "a.m3u8").write_text(playlist)
            with pytest.raises(UselecdebError, match="is not a recording"):
                read(folder / "a.m3u8")
        server.shutdown()
    assert not asked


@pytest.mark.parametrize("name", ["concat:a é.wav", "100%d [1].wav", "-a|b.wav"])
def test_a_name_means_nothing_to_ffmpeg(folder, name):
    (folder / name).write_bytes(saved(glide(1, 22050), 22050))
    with open(name, "rb") as file:  # noqa: PTH123
        np.testing.assert_array_equal(joined(decode(file, name)), glide(1, 22050))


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
