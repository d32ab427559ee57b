"""`features --audio original` on recordings that are not the copy which the sync map was made for."""

import numpy as np
import pyarrow as pa
import pytest
from sounds import write_sound
from tones import nonsense, perform, save_tone_model, silence
from typer.testing import CliRunner

from multimodal_uselecdeb.audio import recordings, videos
from multimodal_uselecdeb.audio.alignment import listener
from multimodal_uselecdeb.audio.caching import cache_features
from multimodal_uselecdeb.audio.decoding import joined
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.corpus.store import Corpus
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import showing_progress

TEXTS = {"1_1990": nonsense(60, seed=1), "2_1990": nonsense(20, seed=2)}
SOUND, BOUNDS = perform(TEXTS["1_1990"])
OTHER, OTHER_BOUNDS = perform(TEXTS["2_1990"])
LABELLED = range(2, 58)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tone_model(tmp_path_factory.mktemp("tones"))


class Bench:
    def __init__(self, folder, model, monkeypatch, capsys):
        self.folder, self.model, self.capsys, self.map = folder, model, capsys, list(BOUNDS)
        monkeypatch.setattr(Corpus, "sentences", lambda _, columns: self._table().select(columns))
        monkeypatch.setattr(Corpus, "labelled", lambda _: self._table().take([*LABELLED, *range(60, 80)]))
        self.jobs, make_job = {}, recordings.sound_job

        def keep_job(slot, *arguments):
            self.jobs[slot.debate] = make_job(slot, *arguments)
            return self.jobs[slot.debate]

        monkeypatch.setattr(recordings, "sound_job", keep_job)

    def _table(self):
        return pa.Table.from_pylist(
            [
                {"id": f"{debate[0]}-{index}", "debate": debate, "text": text, "start": start, "end": end}
                for debate, bounds in zip(TEXTS, (self.map, OTHER_BOUNDS), strict=True)
                for index, (text, (start, end)) in enumerate(zip(TEXTS[debate], bounds, strict=True))
            ]
        )

    def cache(self, *sounds, **options):
        if sounds:
            write_sound(self.folder / "1_1990.wav", joined(sounds), SAMPLE_RATE)
        self.store = FeatureStore("sample", get_source("original"))
        with showing_progress():
            originals = Originals(self.folder, **{"check_model": self.model} | options)
            problems = cache_features(self.store, originals, "cpu", workers=1)
        self.notes = self.capsys.readouterr().err
        return problems

    def assert_holds(self, indices, debate="1_1990", sound=SOUND, bounds=BOUNDS):
        """The stored features are this job's, and each of its clips is its sentence, to within 40 ms."""
        job, part = self.jobs[debate], self.store.parts()[debate]
        assert (part.origin, part.missing) == (job.origin, len(job.slot.sentences) - len(indices))
        clips = dict(job.clips({row["id"] for row in job.slot.sentences}))
        assert list(clips) == [f"{debate[0]}-{index}" for index in indices]
        for index, clip in zip(indices, clips.values(), strict=True):
            said = sound[slice(*map(to_samples, bounds[index]))]
            assert len(clip) == pytest.approx(len(said), abs=to_samples(0.08))
            assert np.square(clip).sum() == pytest.approx(np.square(said).sum(), rel=0.03)


@pytest.fixture
def bench(empty_home, folder, model, monkeypatch, capsys):
    FeatureStore("sample", get_source("original"))  # builds the corpus that the bench stands in for
    return Bench(folder, model, monkeypatch, capsys)


def test_the_right_recording_keeps_the_authors_times_and_is_heard_once(bench, monkeypatch):
    bench.cache(SOUND, check=False)
    unchecked = bench.store.parts()
    assert bench.cache() == {}
    assert "1_1990.wav matches its sync map" in bench.notes
    monkeypatch.setattr(listener, "Listener", None)
    assert bench.cache() == {}
    assert bench.store.parts() == unchecked


@pytest.mark.parametrize("lead", [10, 0.4, -3])
def test_a_constant_offset_is_corrected(bench, lead):
    sounds = (OTHER[: to_samples(lead)], SOUND) if lead > 0 else (SOUND[to_samples(-lead) :],)
    assert bench.cache(*sounds, realign=False) == {}
    assert bench.store.parts()["1_1990"].origin["correction"] == pytest.approx(lead, abs=0.02)
    assert "than expected; corrected" in bench.notes
    bench.assert_holds(LABELLED)


def test_a_correction_stands_until_the_user_overrules_it(bench):
    bench.cache(silence(10), SOUND, offsets={"1_1990": 4.0})
    corrected = bench.store.parts()
    bench.assert_holds(LABELLED)
    bench.cache(check=False)
    assert bench.store.parts() == corrected
    bench.cache(check=False, offsets={"1_1990": 4.0})
    assert "correction" not in bench.store.parts()["1_1990"].origin


@pytest.mark.parametrize(("first", "last"), [(30, 34), (56, 56)])
def test_a_cut_is_realigned_and_what_it_took_is_missing(bench, first, last):
    cut_from, cut_to = to_samples(BOUNDS[first][0] + 0.5), to_samples(BOUNDS[last + 1][0] - 0.5)
    assert bench.cache(SOUND[:cut_from], SOUND[cut_to:]) == {}
    assert f"{last - first + 1} of its 56 labelled sentences are not in it" in bench.notes
    bench.assert_holds([index for index in LABELLED if not first <= index <= last])


def test_an_insertion_is_realigned_or_refused_with_its_place(bench):
    at = to_samples(BOUNDS[30][0] - 0.2)
    assert bench.cache(SOUND[:at], OTHER[: to_samples(20)], SOUND[at:]) == {}
    bench.assert_holds(LABELLED)
    problem = bench.cache(realign=False)["1_1990"]
    assert "is cut differently" in problem
    old, new, after, before = (float(word) for word in problem.split() if word[-1].isdigit())
    assert (old, new) == pytest.approx((0, 20), abs=0.1)
    assert after < BOUNDS[30][0] < before


@pytest.mark.parametrize(("faulty", "is_heard_whole"), [(range(21, 24), False), (range(57, 59), True)])
def test_a_local_fault_of_the_map_changes_nothing(bench, faulty, is_heard_whole):
    for index in faulty:
        bench.map[index] = (BOUNDS[index][0] - 1.2, BOUNDS[index][1] - 1.2)
    assert bench.cache(SOUND) == {}
    assert "matches its sync map" in bench.notes
    assert ("anew" in bench.notes) == is_heard_whole  # the last stretch has no other after it


@pytest.mark.parametrize(
    ("sounds", "cause"),
    [
        ((OTHER, OTHER, OTHER), "It sounds like 2_1990."),
        ((silence(240),), "0 of 10 stretches have its words. If it is"),
        ((SOUND[: to_samples(40)], SOUND[to_samples(130) :]), "lacks 2"),
        ((SOUND[: to_samples(150)],), "is too short"),
    ],
    ids=["wrong debate", "silence", "mostly cut", "unfinished"],
)
def test_a_refusal_names_its_cause_and_keeps_what_was_stored(bench, sounds, cause):
    bench.cache(SOUND, check=False)
    good = bench.store.parts()
    assert cause in bench.cache(*sounds)["1_1990"]
    assert bench.store.parts() == good


def test_both_halves_of_one_video_are_corrected(bench, monkeypatch):
    half = videos.SecondHalf("1_1990", len(SOUND) / SAMPLE_RATE)
    monkeypatch.setattr(videos, "SECOND_HALVES", {"2_1990": half})
    assert bench.cache(silence(10), SOUND, OTHER, realign=False) == {}
    bench.assert_holds(LABELLED)
    bench.assert_holds(range(20), "2_1990", OTHER, OTHER_BOUNDS)


def test_the_command_checks_by_default(empty_home, folder, model):
    write_sound(folder / "1_2031.wav", silence(30), SAMPLE_RATE)
    command = ["features", "--audio", "original", "--config", "sample", "--recordings", "."]
    with pytest.raises(UselecdebError, match=r"(?s)wav2vec2-base-960h.*or --no-check"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    with pytest.raises(UselecdebError, match=r"1_2031: .* does not seem to be this debate"):
        CliRunner().invoke(app, [*command, "--check-model", model], catch_exceptions=False)
