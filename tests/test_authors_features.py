import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import authors
from multimodal_uselecdeb.audio.caching import cache_features
from multimodal_uselecdeb.audio.layout import frame_count, to_samples
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore

DATA = Path(__file__).with_name("data")


@pytest.fixture
def store(empty_home):
    return FeatureStore("sample", get_source("original"))


@pytest.fixture
def take(store, tmp_path):
    def call(content):
        (tmp_path / "df.pkl").write_bytes(content)
        return cache_features(store, Originals(pickle=tmp_path / "df.pkl"))

    return call


def written_by(version):
    return gzip.decompress((DATA / f"features-pandas-{version}.pkl.gz").read_bytes())


@pytest.mark.parametrize("version", ["1.1.5", "1.3.5", "1.5.3"])
def test_a_file_that_pandas_1_wrote(take, version):
    assert take(written_by(version)) == {}
    rows = mu.load("sample", audio="original", split="train").to_list()
    heard = [row for row in rows if row["audio_status"] != "missing"]
    assert (len(rows), len(heard)) == (239, 3)
    for row in heard:
        frames = np.array(row["audio_features"])
        assert len(frames) == pytest.approx((row["end"] - row["start"]) * 22050 / 512, abs=1)
        np.testing.assert_allclose(frames, np.arange(45) + np.arange(len(frames))[:, None] / 1000, atol=1e-5)
        assert row["mfcc_statistics"] is None
    assert all(row["audio_features"] == [] for row in rows if row not in heard)


def test_features_from_a_recording_are_not_replaced(store, take):
    store.slots["5_2039"].write({"recording": "checksum", "offset": 1.5}, {})
    before = store.parts()
    assert take(written_by("1.5.3")) == {}
    assert store.parts() == before


def test_a_join_that_does_not_fit_is_refused(store, take, monkeypatch):
    def arrays(debate):
        rows = store.slots[debate].sentences
        counts = [frame_count(to_samples(row["end"] - row["start"])) for row in rows]
        return [row["id"] for row in rows], [np.ones((45, count)) for count in counts]

    (ids, fitting), (shifted_ids, shifted) = arrays("1_2031"), arrays("2_2031")
    fitting[7] = np.ones((45, 999))
    columns = {"ID": ids + shifted_ids[1:], "audio_features": fitting + shifted[:-1]}
    monkeypatch.setattr(authors, "read_columns", lambda path: columns)
    problems = take(b"")
    assert list(problems) == ["2_2031"]
    assert "do not fit" in problems["2_2031"]
    assert {debate: part.missing for debate, part in store.parts().items()} == {"1_2031": 1}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": []}, "needs the columns"),
        ({"ID": ["x"], "audio_features": [np.ones((45, 2))]}, "ids look like d01y2031n"),
        ({"ID": ["x"], "audio_features": [np.ones((2, 45))]}, "features of x are not"),
        ({"ID": ["x"], "audio_features": [np.full((45, 2), np.nan)]}, "features of x are not"),
        ({"ID": ["x", "x"], "audio_features": [np.ones((45, 2))] * 2}, "two rows for x"),
    ],
)
def test_a_wrong_table_is_named(take, monkeypatch, columns, message):
    monkeypatch.setattr(authors, "read_columns", lambda path: columns)
    with pytest.raises(mu.UselecdebError, match=message):
        take(b"")


@pytest.mark.parametrize(
    "content", [b"", b"ID,audio_features\n", written_by("1.5.3")[:5000], pickle.dumps({})], ids=len
)
def test_other_files_are_refused(take, content):
    with pytest.raises(mu.UselecdebError, match="is not a DataFrame"):
        take(content)


def test_nothing_outside_the_allow_list_runs(take, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return Path.mkdir, (tmp_path / "made",)

    with pytest.raises(mu.UselecdebError, match=r"pathlib.*not allowed"):
        take(pickle.dumps(MakesAFolder()))
    assert not (tmp_path / "made").exists()
