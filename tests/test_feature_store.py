import json

import numpy as np
import pyarrow as pa
import pytest
from sounds import glide, write_sound

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import extract_features, voices
from multimodal_uselecdeb.audio import store as store_module
from multimodal_uselecdeb.audio.caching import cache_features
from multimodal_uselecdeb.audio.espeak import speak
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.corpus.text import count_words, spoken_text
from multimodal_uselecdeb.folder import build_folder


class Listener:
    modalities = ("audio", "metadata")
    last = None

    def fit(self, train, validation):
        Listener.last = train

    def predict_proba(self, inputs):
        return [[0.0, 1.0] if len(frames) > 100 else [1.0, 0.0] for frames in inputs["audio_features"]]


@pytest.fixture
def store(spoken_store):
    return spoken_store("tts_female")


def test_speech_repeats_whatever_was_said_before():
    first = speak("The tide is turning.", "en-us+f3", 175)
    male = speak("The tide is turning.", "en-us", 175)
    speak("Is it? [[h@l]] <break time='9s'/>", "en-us", 300)
    assert np.array_equal(speak("The tide is turning.", "en-us+f3", 175), first)
    assert not np.array_equal(first[:9000], male[:9000])
    assert len(speak("", "en-us", 175)) < 2048


def test_each_row_has_its_own_sentence_at_200_words_a_minute(store):
    allocated = pa.total_allocated_bytes()
    rows = mu.load("sample", audio="tts_female", split="all").with_format("numpy")
    assert pa.total_allocated_bytes() - allocated < 1_000_000  # the features are 9 MB
    assert "artificial voice" in rows.info.description
    words = sum(count_words(spoken_text(row["text"])) for row in rows)
    assert words / (sum(len(row["audio_features"]) for row in rows) * 512 / 22050 / 60) == pytest.approx(
        200, abs=2
    )
    origin = store.parts()["1_2031"].origin
    for row in (rows[0], rows[200], rows[397]):
        (expected,) = extract_features([speak(spoken_text(row["text"]), origin["voice"], origin["speed"])])
        np.testing.assert_allclose(row["audio_features"], expected, rtol=1e-5, atol=2e-4)
        assert (row["audio_status"], row["mfcc_statistics"].shape) == ("ok", (64,))


def test_load_dataset_gives_the_same_rows_without_torch(store, folder, python):
    build_folder(folder, sample_only=True)
    python(
        "-c",
        """
import os, sys
os.environ["USE_TORCH"] = "0"
import multimodal_uselecdeb as mu
from datasets import load_dataset
names = "multimodal_uselecdeb", "sample-tts_female"
ours, theirs = mu.load("sample", audio="tts_female"), load_dataset(*names)
for split, rows in ours.items():
    assert rows.features == theirs[split].features
    assert rows.to_list() == theirs[split].to_list()
    assert list(rows["id"]) == list(mu.load("sample")[split]["id"])
streams = load_dataset(*names, streaming=True), mu.load("sample-tts_female", streaming=True)
assert all(next(iter(stream["test"])) == ours["test"][0] for stream in streams)
assert "torch" not in sys.modules
""",
    )


def test_only_what_is_missing_or_damaged_is_made_again_and_it_is_the_same(store):
    before = store.parts()
    untouched = [store.folder / before[debate].file for debate in ("5_2039", "6_2039")]
    times = [file.stat().st_mtime_ns for file in untouched]
    (store.folder / "1_2031.json").unlink()  # killed between the file and its record
    (store.folder / "2_2031.json").write_text("{")
    (store.folder / before["3_2035"].file).write_bytes(b"cut")
    rotten = store.folder / before["4_2035"].file
    rotten.write_bytes(rotten.read_bytes()[::-1])
    assert list(store.parts()) == ["5_2039", "6_2039"]

    assert cache_features(store, Originals(), workers=1) == {}
    after = store.parts()
    assert [part.sha256 for part in after.values()] == [part.sha256 for part in before.values()]
    assert [file.stat().st_mtime_ns for file in untouched] == times


def test_a_stored_voice_is_calibrated_again_only_for_another_engine(store, monkeypatch):
    before, calls = store.parts(), []
    monkeypatch.setattr(voices, "calibrate", lambda *arguments: calls.append(arguments) or 180)
    assert cache_features(store, Originals(), workers=1) == {}
    assert (store.parts(), calls) == (before, [])
    monkeypatch.setattr(voices.metadata, "version", lambda name: "99")
    assert {job.origin["speed"] for job in voices.voice_jobs(store, "cpu")} == {180}


def test_other_bounds_or_another_extractor_do_not_reuse_a_part(store, monkeypatch):
    store.slots["1_2031"].sentences[0]["end"] += 0.5
    assert len(store.parts()) == 5
    monkeypatch.setattr(store_module, "EXTRACTOR_VERSION", 0)
    assert store.parts() == {}


def test_a_newer_format_is_left_alone(store):
    record = store.folder / "1_2031.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    with pytest.raises(mu.UselecdebError, match="has format 2"):
        mu.load("sample", audio="tts_female")


@pytest.mark.parametrize(
    ("config", "audio", "message"),
    [
        ("sample", "original", "No original audio is stored"),
        ("sample", "female", "Did you mean 'tts_female'"),
        ("sample", "tts_male_9wpm", "100 to 400"),
        ("sample-tts_male", "tts_female", "one audio source"),
        ("sample_transcripts", "tts_female", "Only labelled sentences"),
    ],
)
def test_one_source_never_stands_in_for_another(store, config, audio, message):
    with pytest.raises(mu.UselecdebError, match=message):
        mu.load(config, audio=audio)


def test_a_run_names_its_source_and_reads_the_stores_values(store, tmp_path):
    entries = mu.run([Listener, "majority"], config="sample-tts_female", out=tmp_path)
    assert [(entry.audio, entry.partial, entry.rank) for entry in entries] == [
        ("tts_female", False, 1),
        (None, False, 2),
    ]
    assert "artificial" in entries[0].audio_notice
    row = mu.load("sample-tts_female", split="train")[100]
    for column in ("id", "audio_features", "mfcc_statistics", "audio_status"):
        np.testing.assert_array_equal(Listener.last[column][100], row[column])
    assert not Listener.last["audio_features"][0].flags.writeable
    with pytest.raises(mu.UselecdebError, match="Name a source"):
        mu.run(Listener, config="sample", out=tmp_path)


def test_a_run_on_part_of_the_audio_is_partial_and_not_ranked(cli, folder, empty_home):
    def add(*debates):
        for debate in debates:
            write_sound(folder / "in" / f"{debate}.wav", glide(420, 2000), 2000)
        options = ("--config", "sample", "--recordings", "in", "--jobs", "1", "--no-check")
        return cli("features", "--audio", "original", *options)

    assert "No audio was found for 2_2031, 4_2035, 5_2039, 6_2039." in add("1_2031", "3_2035").stdout
    with pytest.raises(mu.UselecdebError, match="no sentence of its test split has audio"):
        mu.run(Listener, config="sample", audio="original")
    assert "219 of 398 sentences" in add("6_2039").stdout
    (entry,) = mu.run(Listener, config="sample", audio="original")
    assert (entry.partial, entry.seeds, entry.rank, entry.train_size) == (True, 5, None, 60)
    assert "partial" in cli("leaderboard").stdout

    from datasets import load_dataset

    train = load_dataset("multimodal_uselecdeb", "sample-original")["train"].to_list()
    assert train == mu.load("sample-original", split="train").to_list()
    assert {row["audio_status"] for row in train if not row["audio_features"]} == {"missing"}


def test_another_rate_is_another_source(cli, store):
    done = cli("features", "--audio", "tts_male", "--rate", "300", "--config", "sample")
    measured = float(done.stdout.partition("measured at ")[2].split()[0])
    assert measured == pytest.approx(300, abs=3)
    assert "artificial voice" in done.stdout
    assert '"sample-tts_male_300wpm"' in done.stdout
    assert FeatureStore("sample", get_source("tts_male")).parts() == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--audio original", "either from --recordings"),
        ("--audio original --recordings . --pickle x", "either from --recordings"),
        ("--audio original --recordings . --offset 1_2031=2,5", "such as 2.5"),
        ("--audio original --recordings . --offset 1_2031=2", "no recording was found"),
        ("--audio original --recordings .", "as in 1_2031.mp3"),
        ("--audio tts_male --recordings .", "go with --audio original"),
    ],
)
def test_bad_options_are_named(cli, empty_home, arguments, message):
    error = cli("features", "--config", "sample", *arguments.split(), fails=True).stderr
    assert message in error
    assert "Traceback" not in error
