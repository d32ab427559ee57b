import io
import tarfile

import librosa
import numpy as np
import pyarrow as pa
import pytest
from librosa_features import six_calls
from sounds import assert_librosas_values, glide, write_sound

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import extract_features, recordings, videos
from multimodal_uselecdeb.audio.caching import cache_features
from multimodal_uselecdeb.audio.columns import frames_of
from multimodal_uselecdeb.audio.layout import to_samples
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.corpus import sources
from multimodal_uselecdeb.corpus.store import Corpus
from multimodal_uselecdeb.corpus.syncmap import read_sentences

SENTENCES = [(0.5, 1.25), (2.0, 4.0), (6.0, 7.5)]
SPEECH_END = 8.0


@pytest.fixture
def store_for(empty_home, monkeypatch):
    """A store for debates of our own, given as the bounds of their sentences."""

    def make(debates, speech_end=SPEECH_END):
        store = FeatureStore("sample", get_source("original"))
        store.corpus = "us"
        store.slots = {
            debate: Slot(
                store.folder,
                debate,
                [{"id": f"s{i}", "start": a, "end": b} for i, (a, b) in enumerate(bounds)],
            )
            for debate, bounds in debates.items()
        }
        ends = dict.fromkeys(debates, speech_end)
        monkeypatch.setattr(Corpus, "speech_ends", lambda self: ends)
        monkeypatch.setattr(recordings, "open_corpus", lambda name: Corpus(empty_home, "", {}))
        monkeypatch.setattr(recordings, "_UNEDITED_SECONDS", 5)
        return store

    return make


def cache(store, *arguments, **options):
    return cache_features(store, Originals(*arguments, check=False, **options), "cpu", workers=1)


def stored(store, debate):
    content = (store.folder / store.parts()[debate].file).read_bytes()
    return frames_of(pa.ipc.open_stream(content).read_all())


def noise(seconds, seed=0):
    """Exact in 16 bits, so that a wav file holds it unchanged."""
    return np.random.default_rng(seed).integers(-8000, 8000, to_samples(seconds)).astype(np.float32) / 2**15


def assert_cut_from(store, debate, sound):
    expected = extract_features([sound[to_samples(start) : to_samples(end)] for start, end in SENTENCES])
    np.testing.assert_allclose(
        np.concatenate(stored(store, debate)), np.concatenate(expected), rtol=1e-5, atol=2e-4
    )


def test_real_recordings_reach_the_store_with_librosas_values(store_for, real_recordings, tmp_path):
    ties = frames = 0
    for recording in real_recordings:
        bounds = [
            (row.start, row.end) for row in read_sentences(recording.with_suffix(".csv").read_text("utf-8"))
        ]
        store, link = store_for({"1_2020": bounds}, bounds[-1][1]), tmp_path / recording.stem / "1_2020.mp3"
        link.parent.mkdir()
        link.symlink_to(recording)
        assert cache(store, link.parent) == {}
        sound, _ = librosa.load(recording)
        for found, (start, end) in zip(stored(store, "1_2020"), bounds, strict=True):
            expected = six_calls(sound[to_samples(start) : to_samples(end)])
            ties, frames = ties + assert_librosas_values(found, expected), frames + len(found)
    assert ties < 0.002 * frames


def test_bad_debates_are_named_the_rest_are_kept_and_no_file_changes(store_for, folder):
    store = store_for({f"{number}_1990": SENTENCES for number in (1, 2, 3, 4, 5, 11)})
    write_sound(folder / "01_1990_A Débat - 1990.WAV", noise(9), 22050)
    write_sound(folder / "2_1990.wav", noise(7.6), 22050)
    (folder / "3_1990.mp4").write_bytes(b"rot")
    for name in ("4_1990.wav", "4_1990.flac"):
        write_sound(folder / name, noise(9), 22050)
    (folder / "1_1990_syncmap.csv").write_text("not a recording")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}

    problems = cache(store, folder)
    assert list(store.parts()) == ["1_1990"]
    assert sorted(problems) == ["2_1990", "3_1990", "4_1990"]
    assert "lasts 7.6 s, and the sync map needs 8.0 s" in problems["2_1990"]
    assert "not a recording" in problems["3_1990"]
    assert "4_1990.flac and 4_1990.wav" in problems["4_1990"]
    assert_cut_from(store, "1_1990", noise(9))
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_a_part_follows_the_recordings_content_and_outlives_a_bad_one(store_for, folder):
    store, path = store_for({"1_1990": SENTENCES}), folder / "1_1990.wav"
    cache(store, write_sound(path, noise(9), 22050).parent)
    first = store.parts()
    cache(store, write_sound(folder / "moved" / path.name, noise(9), 22050).parent)
    assert store.parts() == first
    cache(store, write_sound(path, noise(9, seed=1), 22050).parent)
    path.write_bytes(path.read_bytes()[:9000])
    assert "too short" in cache(store, folder)["1_1990"]
    assert_cut_from(store, "1_1990", noise(9, seed=1))
    assert len(list(store.folder.glob("*.arrow"))) == 1


def test_an_offset_is_applied_and_remembered(store_for, folder):
    store = store_for({"1_1990": SENTENCES})
    write_sound(folder / "1_1990.wav", np.concatenate([noise(2, seed=1), noise(9)]), 22050)
    for offsets in ({"1_1990": 2.0}, {}):
        assert cache(store, folder, offsets=offsets) == {}
        assert_cut_from(store, "1_1990", noise(9))
    assert "s0 starts before" in cache(store, folder, offsets={"1_1990": -1})["1_1990"]
    with pytest.raises(mu.UselecdebError, match="Did you mean '1_1990'"):
        cache(store, folder, offsets={"1_1991": 1})


@pytest.mark.parametrize("layout", ["whole", "whole twice", "halves"])
def test_halved_videos(store_for, folder, monkeypatch, layout):
    monkeypatch.setattr(videos, "SECOND_HALVES", {"2_1990": videos.SecondHalf("1_1990", 10)})
    store, first, second = store_for({"1_1990": SENTENCES, "2_1990": SENTENCES}), noise(10), noise(9, seed=1)
    whole = np.concatenate([first, second])
    files = {"whole": [whole], "whole twice": [whole, whole], "halves": [first, second]}[layout]
    for number, sound in enumerate(files, 1):
        write_sound(folder / f"{number}_1990.wav", sound, 22050)
    assert cache(store, folder) == {}
    assert_cut_from(store, "1_1990", first)
    assert_cut_from(store, "2_1990", second)


def test_a_second_half_takes_the_remembered_offset_of_its_first(store_for, folder, monkeypatch):
    monkeypatch.setattr(videos, "SECOND_HALVES", {"2_1990": videos.SecondHalf("1_1990", 10)})
    write_sound(folder / "1_1990.wav", np.concatenate([noise(12), noise(9, seed=1)]), 22050)
    cache(store_for({"1_1990": SENTENCES}), folder, offsets={"1_1990": 2})
    store = store_for({"1_1990": SENTENCES, "2_1990": SENTENCES})
    assert cache(store, folder) == {}
    assert_cut_from(store, "2_1990", noise(9, seed=1))


@pytest.mark.parametrize("outage", [0, 6])
def test_the_hand_cut_video(store_for, folder, monkeypatch, outage):
    monkeypatch.setattr(videos, "CUTS", {"1_1990": videos.Cut(4.0, 9)})
    store, edited = store_for({"1_1990": SENTENCES}), noise(9)
    write_sound(folder / "1_1990.wav", np.insert(edited, to_samples(4), noise(outage, seed=1)), 22050)
    assert cache(store, folder) == {}
    assert_cut_from(store, "1_1990", edited)


def test_downloads_on_loopback(store_for, folder, serve, monkeypatch, tmp_path):
    store = store_for({f"{number}_1990": SENTENCES for number in (1, 2, 3)})
    video = write_sound(tmp_path / "site/clip.mp4", glide(9, 16000), 16000, video=True)
    write_sound(folder / "3_1990.wav", noise(9), 22050)
    url = serve(video.parent)
    links = {"1_1990": f"{url}/clip.mp4", "2_1990": f"{url}/gone.mp4", "3_1990": f"{url}/clip.mp4"}
    monkeypatch.setattr(videos, "video_links", lambda: links)
    for _ in range(2):
        problems = cache(store, folder, download=True)
        assert list(problems) == ["2_1990"]
        assert "404" in problems["2_1990"]
        assert [len(frames) for frames in stored(store, "1_1990")] == [33, 87, 65]
        video.unlink(missing_ok=True)  # the second round needs no download
    assert list(cache(store, download=True)) == ["2_1990"]  # nor does it replace the user's own recording
    assert_cut_from(store, "3_1990", noise(9))
    assert [path.name for path in folder.iterdir()] == ["3_1990.wav"]


def test_the_links_and_edits_match_upstream(real_sources):
    links = videos.video_links()
    assert len(links) == 47 - len(videos.SECOND_HALVES)
    assert not set(links) & set(videos.SECOND_HALVES)
    maps = {
        path.split("/")[-1]: text.decode()
        for path, text in sources.fetch(sources.pinned("rafamestre")).items()
        if "syncmap" in path
    }

    def sync_map(debate):
        (text,) = (text for name, text in maps.items() if name.startswith(debate))
        return read_sentences(text), float(text.split()[-1].split(",")[2])

    for half in videos.SECOND_HALVES.values():
        assert sync_map(half.first_half)[1] == half.starts_at
    sentences, length = sync_map("5_1976")
    assert videos.CUTS["5_1976"] == (
        next(row.start for row in sentences if "failure in the" in row.text),
        length,
    )


def test_the_uk_clips_come_from_the_archive_or_its_folder(real_sources, folder):
    store = FeatureStore("uk", get_source("original"))
    for seed, name in enumerate(["Cameron/2", "Miliband/160"]):
        write_sound(folder / f"dataset/audio/{name}.wav", noise(1, seed), 22050)
    with tarfile.open(folder / "uk.tgz", "w:gz") as archive:
        archive.add(folder / "dataset", "dataset")
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    assert cache(store, folder / "uk.tgz") == {}
    parts = store.parts()
    assert cache(store, folder / "dataset") == {}
    assert store.parts() == parts
    rows = mu.load("uk2015", audio="original", split="all").with_format("numpy")
    heard = {row["id"]: row["audio_features"] for row in rows if row["audio_status"] != "missing"}
    assert sorted(heard) == ["uk2015-cameron-002", "uk2015-miliband-160"]
    np.testing.assert_allclose(
        heard["uk2015-miliband-160"], extract_features([noise(1, 1)])[0], rtol=1e-5, atol=2e-4
    )
    assert not (folder.parent / "escaped").exists()

    (folder / "cut.tgz").write_bytes((folder / "uk.tgz").read_bytes()[:50_000])
    with pytest.raises(mu.UselecdebError, match=r"cut\.tgz is damaged"):
        cache(store, folder / "cut.tgz")
