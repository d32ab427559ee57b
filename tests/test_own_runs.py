"""A user's table in the harness, with no sources of the benchmark at hand."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from own_tables import EXAMPLE, example_rows, write

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import extract_features, making
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.harness import statistics
from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.contest import ContestName, Contests
from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.publishing.lookup import find_entries
from multimodal_uselecdeb.publishing.page import write_page

pytestmark = pytest.mark.usefixtures("folder", "empty_home")


def run(models, table, **options):
    return mu.run(models, config=table, **{"seeds": 1, "progress": False} | options)


def split(table, name="train", task="asd", audio=None):
    return Contests().get(ContestName(task, get_config(table).handle, audio)).replicates[0][name]


def test_results_stand_apart_and_hold_no_text_names_or_paths(folder):
    table = write(folder / "full.csv", example_rows())
    tfidf, majority = run(["tfidf", "majority"], table, seeds=5)
    assert (tfidf.rank, majority.rank) == (1, 2)
    assert tfidf.config.startswith("own_full_")
    assert tfidf.dataset.notice == "a user's own corpus, not the benchmark; split by document"
    board = write_leaderboard(Path("runs"))
    assert not board.published
    assert "not the benchmark" in write_page(board, Path("site")).read_text(encoding="utf-8")
    stored = [file.read_text() for file in Path("runs").rglob("*.json")]
    for file in Path("runs").rglob("*.parquet"):
        stored += [str(pq.read_table(file).to_pydict()), str(pq.read_metadata(file).metadata)]
    for private in (folder.parent.name, "Okafor", "bridge", "last year"):
        assert private not in "".join(stored)


def test_an_edit_makes_new_results_and_the_earlier_ones_still_verify_anywhere(empty_home):
    rows = [row | {"split": "test" if row["document"] == "river" else "train"} for row in example_rows()]
    (before,) = run("tfidf", write("t.csv", rows))
    tested = split("t.csv", "test").table["id"].to_pylist()
    rows[int(tested[0][1:]) - 1]["label"] = "claim"
    write("t.csv", rows)
    with pytest.raises(mu.UselecdebError, match=f"Other states of that table have results: {before.config}"):
        find_entries(["tfidf"], Path("runs"), config="t.csv")
    (after,) = run("tfidf", "t.csv")
    assert after.config != before.config
    assert after.accuracy != before.accuracy
    assert split("t.csv", "test").table["id"].to_pylist() == tested
    assert run("tfidf", before.config) == [before]

    Path("t.csv").unlink()
    shutil.rmtree(empty_home)
    Path("runs").rename("moved")
    found = mu.verify("moved")
    assert (found.runs, found.problems) == (2, [])
    assert {entry.interval.low for entry in found.leaderboard.scored} == {
        before.interval.low,
        after.interval.low,
    }
    one, other = find_entries([before.key, after.key], Path("moved"))
    with pytest.raises(mu.UselecdebError, match="one test set"):
        statistics.comparison_of(one.runs, other.runs)
    with pytest.raises(mu.UselecdebError, match="Results keep no `speaker`"):
        one.runs[0].column("speaker")


def test_a_changed_or_missing_key_fails_verification_until_a_run_restores_it():
    run("majority", EXAMPLE)
    (key,) = Path("runs/corpora").iterdir()
    table = pq.read_table(key)
    pq.write_table(table.set_column(1, "answer", pa.array([1] * len(table), pa.int8())), key)
    assert "has changed" in mu.verify().problems[0]
    key.write_bytes(b"PAR1")
    assert "is damaged" in mu.verify().problems[0]
    key.unlink()
    assert "is missing" in mu.verify().problems[0]
    run("majority", EXAMPLE)
    assert not mu.verify().problems


@pytest.mark.parametrize("config", ["sample", str(EXAMPLE)])
def test_a_result_cannot_be_given_another_config(config):
    run("majority", EXAMPLE)
    (path,) = Path("runs/results").rglob("*.json")
    result = json.loads(path.read_bytes())
    result["experiment"]["config"] = config
    path.write_text(json.dumps(result))
    assert ("is of data own" if config == "sample" else "a path for its config") in mu.verify().problems[0]


def test_submissions():
    rows = [row | {"id": "Aa"[at % 2] + str(at // 2)} for at, row in enumerate(example_rows())]
    test = mu.load(table := write("t.csv", rows), split="test")
    write("p.csv", [{"id": row["id"], "label": row["label"]} for row in test])
    entry = mu.submit("p.csv", name="Oracle", config=table)
    assert (entry.macro_f1.mean, entry.config) == (1, get_config(table).name)
    again = mu.submit(Path("runs", entry.results), name="Again", config=table, out="elsewhere")
    assert again.macro_f1.mean == 1
    assert not mu.verify().problems + mu.verify("elsewhere").problems


def test_what_the_table_cannot_support_is_refused():
    binary = write("binary.csv", example_rows(claim="argument", premise="argument"))
    by_label = write("sorted.csv", sorted(example_rows(), key=lambda row: row["label"]))
    rare = write(
        "rare.csv", [*example_rows(premise="other"), {"document": "river", "text": "So.", "label": "premise"}]
    )
    for model, table, task, message in (
        ("tfidf", binary, "claim", "marks arguments only, so its task is 'asd'"),
        ("timing", binary, None, "the table has no `start` and `end`"),
        ("light", by_label, None, "sorted by label"),
        ("tfidf", rare, "acc", "has no sentence of the class 'premise'"),
    ):
        with pytest.raises(mu.UselecdebError, match=message):
            run(model, table, task=task)
    assert not Path("runs/results").exists()


def test_models_get_the_tables_own_labels_and_only_real_context():
    binary = write("t.csv", example_rows(claim="argument", premise="argument"))
    train = split(binary).examples(["context", "annotations"])
    assert train["component"] == [train.classes[label] for label in train.labels]
    assert {(len(each.text), each.speaker[0], each.role[:2]) for each in train["transcript"]} == {
        (10, "Chair", (None, "candidate"))
    }
    assert run("light", binary)[0].task == "asd"
    alone = split(write("t.csv", example_rows("text", "label"))).examples(["context", "text"])
    assert [each.text for each in alone["transcript"]] == [(text,) for text in alone["text"]]


def test_many_units_are_pooled_without_changing_the_interval(monkeypatch):
    rows = [{"text": f"Number {at}", "label": "claim" if at % 3 else "other"} for at in range(5000)]
    (entry,) = run("random", write("t.csv", rows))
    assert (entry.interval.unit, entry.interval.units) == ("sentence", 1000)
    monkeypatch.setattr(statistics, "_MOST_UNITS", 400)
    pooled = statistics.interval_of(
        list(statistics.graded_runs(read_results(Path("runs")), Path("runs"), Grader()).values())
    )
    assert pooled != entry.interval
    assert pooled.high - pooled.low == pytest.approx(entry.interval.high - entry.interval.low, rel=0.1)


def test_commands(cli):
    write("my-tablé.tsv", example_rows())
    done = cli("run", "tfidf", "majority", "--config", "my-tablé.tsv", "--seeds", "1", "--jobs", "2")
    assert "test: 8 from 1 document (2 claim, 3 other, 3 premise)" in done.stderr
    assert "of 8 sentences" in cli("compare", "tfidf", "majority", "--config", "my-tablé.tsv").stdout.replace(
        "\n", ""
    )
    write("my-tablé.tsv", example_rows(other=""))
    assert "Tasks: acc." in cli("corpus", "my-tablé.tsv").stdout
    assert "Other states of that table" in cli("leaderboard", "--config", "my-tablé.tsv").stdout


def noise(path, seed, seconds):
    samples = np.random.default_rng(seed).normal(0, 0.1, round(seconds * SAMPLE_RATE)).astype(np.float32)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE, "FLOAT")
    return samples


def recorded(folder, seed=0):
    """Sentence N of each meeting lasts from N to N + 1 fifths of a second."""
    rows = [
        {
            "audio": f"sön\\{row['document']} 1.wav",
            "start": at % 10 / 5,
            "end": (at % 10 + 1) / 5,
            "text": row["text"],
            "label": row["label"],
        }
        for at, row in enumerate(example_rows())
    ]
    for row in example_rows()[::10]:
        noise(f"{folder}/sön/{row['document']} 1.wav", seed, 2)
    return write(f"{folder}/t.csv", rows), rows


def frames(table, id_):
    rows = mu.load(table, split="all", audio="original")
    return rows.with_format("numpy")[list(rows["id"]).index(id_)]["audio_features"]


def test_original_audio_follows_the_recordings_as_they_are_now(empty_home):
    table, rows = recorded("a")
    (first,) = run("svm-audio", table, audio="original")
    recording = Path("a/sön/library 1.wav")
    stamp = recording.stat()
    samples = noise(recording, 1, 2)
    os.utime(recording, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (second,) = run("svm-audio", f"{table}-original")
    assert second.key != first.key
    np.testing.assert_allclose(frames(table, "s3"), extract_features([samples[8820:13230]])[0], atol=0.01)

    def stored():
        return {file: file.stat().st_mtime_ns for file in empty_home.glob("features/**/*.arrow")}

    before = stored()
    rows[2]["label"] = "premise"
    frames(write(table, rows), "s3")
    assert stored() == before
    rows[2]["end"] = 1
    np.testing.assert_allclose(
        frames(write(table, rows), "s3"), extract_features([samples[8820:22050]])[0], atol=0.01
    )

    noise(recording, 1, 0.5)
    with pytest.raises(
        mu.UselecdebError, match=r"library 1\.wav lasts 0\.5 s, and the sentence s10 ends at 2\.0"
    ):
        frames(table, "s3")
    recording.unlink()
    with pytest.raises(mu.UselecdebError, match="row 3: there is no file"):
        frames(table, "s3")
    assert not mu.verify().problems


def test_equal_tables_beside_other_recordings_are_not_confused():
    clean, noisy = run("svm-audio", [recorded("a")[0], recorded("b", seed=1)[0]], audio="original")
    assert clean.config == noisy.config
    assert clean.key != noisy.key


def test_a_clip_for_each_row_and_what_a_pretrained_model_makes_of_it(monkeypatch, tmp_path):
    rows = [
        row | {"clip": f"{at}.wav" if at != 1 else ""} for at, row in enumerate(example_rows("text", "label"))
    ]
    for at in range(len(rows)):
        noise(f"{at}.wav", at, 0.2 + at / 50)
    (entry,) = run("svm-audio", table := write("t.csv", rows), audio="original")
    assert entry.partial
    monkeypatch.setattr(
        making, "_load", lambda maker, device: lambda clips: [str(len(clip)) for clip in clips]
    )
    (tmp_path / "config.json").write_text("{}")

    def heard():
        inputs = split(table, audio="original").inputs(["metadata", f"recognised:{tmp_path}"])
        return dict(zip(inputs["id"], inputs["recognised_text"], strict=True))

    lengths = heard()
    assert lengths == {id_: str(soundfile.info(f"{int(id_[1:]) - 1}.wav").frames) for id_ in lengths}
    noise(f"{int(min(lengths)[1:]) - 1}.wav", 0, 3)
    assert heard() == lengths | {min(lengths): str(3 * SAMPLE_RATE)}

    rows[2]["clip"] = rows[3]["clip"]
    for changed, message in (
        (rows, "both need a `start` and an `end`"),
        (example_rows(), "no original audio"),
    ):
        with pytest.raises(mu.UselecdebError, match=message):
            mu.load(write("t.csv", changed), audio="original")


def test_a_voice_speaks_the_text_as_it_is_now():
    rows = example_rows("text", "label")[:20]

    def lengths():
        spoken = mu.load(write("t.csv", rows), split="all", audio="tts_male")
        return dict(zip(spoken["id"], map(len, spoken["audio_features"]), strict=True))

    before = lengths()
    rows[2]["text"] *= 3
    assert lengths()["s3"] > 2.5 * before["s3"]
