import importlib
import json
import shutil
import statistics
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus import assemble
from multimodal_uselecdeb.corpus.configs import DEBATE_CONFIGS
from multimodal_uselecdeb.harness.leaderboard import derive_leaderboard, read_entries
from multimodal_uselecdeb.harness.protocol import HEARD, MODALITIES
from multimodal_uselecdeb.harness.registry import LIGHT_MODELS
from multimodal_uselecdeb.harness.results import predictions_path, read_result, read_results, result_files
from multimodal_uselecdeb.storage import sha256

BENCHMARK = Path(__file__).parents[1] / "benchmark"


class Spy:
    """Guesses from NumPy's global generator, and notes what it is given."""

    fits: ClassVar = []
    output = None

    def __init__(self, seed=0, size=1, notes=""):
        self.seed = seed

    def fit(self, train, validation):
        self.fits.append(self)
        self.train, self.validation = train, validation

    def predict_proba(self, inputs):
        self.inputs = inputs
        return np.random.dirichlet([1, 1], len(inputs)) if self.output is None else self.output


@pytest.fixture
def run(tmp_path):
    Spy.fits.clear()
    return lambda models=Spy, **options: mu.run(
        models, **{"config": "sample", "seeds": 1, "out": tmp_path} | options
    )


def test_results_predictions_and_leaderboard_agree(run, tmp_path):
    (entry,) = run(seeds=5)
    test = mu.load("sample", split="test")
    scores = []
    for seed in range(5):
        path = tmp_path / entry.results / f"seed-{seed}.json"
        result, predictions = read_result(path), pq.read_table(predictions_path(path)).to_pydict()
        assert list(predictions) == ["id", "label", "p_argument"]
        assert predictions["id"] == list(test["id"])
        scores.append(
            f1_score(test["label"], test.features["label"].str2int(predictions["label"]), average="macro")
        )
        assert result.scores.macro.f1 == pytest.approx(scores[-1])
        assert result.experiment.settings == {"size": 1, "notes": ""}
        assert result.experiment.libraries["numpy"] == np.__version__
        assert "model-labelled" in result.experiment.dataset.notice
        assert result.peak_memory.host_mb > 10
    board = json.loads((tmp_path / "leaderboard.json").read_text())
    (saved,) = board["entries"]
    assert board["schema_version"] == 1
    assert saved["macro_f1"] == pytest.approx(
        {"mean": statistics.mean(scores), "std": statistics.stdev(scores)}
    )
    assert [saved[key] for key in ("task", "config", "audio", "seeds", "rank")] == [
        "asd",
        "sample",
        None,
        5,
        1,
    ]
    assert len(set(scores)) > 1


def test_a_seed_gives_the_same_predictions_anywhere(run, tmp_path):
    for name in "ab":
        run([Spy, *LIGHT_MODELS], out=tmp_path / name)
    first, second = ([result.predictions_sha256 for result in read_results(tmp_path / name)] for name in "ab")
    assert first == second
    assert len(set(first)) == 6


@pytest.mark.parametrize(
    ("task", "counts"),
    [
        ("asd", {"other": 64, "argument": 175}),
        ("acc", {"claim": 90, "premise": 85}),
        ("claim", {"not_claim": 149, "claim": 90}),
    ],
)
def test_tasks(run, task, counts):
    run(task=task)
    train = Spy.fits[0].train
    assert dict(zip(train.classes, np.bincount(train.labels), strict=True)) == counts


def test_a_model_sees_only_what_it_declares(run):
    run()
    inputs = Spy.fits[0].inputs
    assert list(inputs.columns) == ["text"]
    assert not hasattr(inputs, "labels")
    with pytest.raises(mu.UselecdebError, match="add 'timing'"):
        inputs["duration"]
    with pytest.raises(mu.UselecdebError, match="not an input"):
        inputs["spans"]


def test_test_labels_reach_no_input_and_no_choice(run, tmp_path, monkeypatch):
    monkeypatch.setattr(Spy, "modalities", set(MODALITIES) - set(HEARD), raising=False)
    run([Spy, *LIGHT_MODELS], out=tmp_path / "true")
    flipped = assemble.assemble("sample")
    for row in flipped.rows:
        if row["debate"] == "6_2039" and "label" in row:
            row.update(label=1 - row["label"], component=1 - row["label"], spans=[])
    monkeypatch.setattr(assemble, "assemble", lambda name: flipped)
    monkeypatch.setenv("USELECDEB_HOME", str(tmp_path / "home"))
    run([Spy, *LIGHT_MODELS], out=tmp_path / "flipped")

    np.testing.assert_equal(Spy.fits[0].inputs.columns, Spy.fits[1].inputs.columns)
    for before, after in zip(
        read_results(tmp_path / "true"), read_results(tmp_path / "flipped"), strict=True
    ):
        assert before.predictions_sha256 == after.predictions_sha256
        assert before.scores.accuracy == pytest.approx(1 - after.scores.accuracy)
        assert before.experiment.key != after.experiment.key


def test_a_model_that_edits_its_inputs_spoils_no_other_run(run, monkeypatch):
    seen = []

    def vandalise(self, train, validation):
        seen.append((train.labels.sum(), train["start"].sum(), train["words"].sum(), train["text"][0]))
        train.labels[:], train["start"][:], train["words"][:], train["text"][0] = 0, 0, 0, ""

    monkeypatch.setattr(Spy, "modalities", ("text", "timing"), raising=False)
    monkeypatch.setattr(Spy, "fit", vandalise)
    run(seeds=2)
    assert seen[0] == seen[1]


def test_finished_seeds_are_kept_and_damaged_ones_repeated(run, tmp_path):
    (before,) = run(seeds=4)
    (tmp_path / before.results / "seed-1.parquet").write_bytes(b"rot")
    (tmp_path / before.results / "seed-2.json").write_text("{")
    with pytest.raises(mu.UselecdebError, match=r"seed-2\.json is damaged"):
        derive_leaderboard(tmp_path)
    (after,) = run(seeds=4)
    assert [model.seed for model in Spy.fits] == [0, 1, 2, 3, 1, 2]
    assert after.macro_f1 == before.macro_f1
    assert after.rank is None


def test_a_result_of_a_newer_format_is_not_overwritten(run, tmp_path):
    path = tmp_path / run()[0].results / "seed-0.json"
    newer = path.read_text().replace('"schema_version": 1', '"schema_version": 2')
    path.write_text(newer)
    with pytest.raises(mu.UselecdebError, match="has format 2"):
        run()
    assert path.read_text() == newer


def test_changed_settings_and_files_are_new_experiments(run, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("one")
    assert run(settings={"size": "1"})[0].key == run()[0].key
    assert run(settings={"size": "2"})[0].model.endswith("Spy[size=2]")
    run(settings={"notes": str(notes)})
    notes.write_text("three")
    run(settings={"notes": str(notes)})
    assert len(Spy.fits) == len(derive_leaderboard(tmp_path).entries) == 4


def test_a_module_edited_since_its_import_leaves_no_result_to_reuse(run, tmp_path, monkeypatch):
    source = f"from {__name__} import Spy\ndef make(size: 'OnlyForTypeCheckers' = 1): return Spy()"
    (tmp_path / "edited.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited")
    (tmp_path / "edited.py").write_text(source + " or None")
    (old_code,) = run("edited:make", settings={"size": "2"})
    del sys.modules["edited"]
    assert run("edited:make", settings={"size": "2"})[0].key != old_code.key


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_module_saved_just_before_python_starts_counts_as_read(python, folder, is_edited):
    (folder / "fresh.py").write_text("class Model: pass")
    code = f"""
import os, time, fresh
time.sleep(0.1)
if {is_edited}: os.utime("fresh.py")
from multimodal_uselecdeb.harness.fingerprint import code_of
print(code_of(fresh.Model, ["fresh"]) is None)
"""
    assert python("-c", code).stdout.strip() == str(is_edited)


def test_a_scripts_factory_is_never_reused(python, folder):
    (folder / "script.py").write_text("""
import shutil
import sys
import multimodal_uselecdeb as mu
class Fixed:
    def fit(self, train, validation): pass
    def predict_proba(self, inputs): return [[1 - float(sys.argv[1]), float(sys.argv[1])]] * len(inputs)
print(mu.run(Fixed, config="sample", seeds=1)[0].accuracy.mean)
""")
    assert [float(python("script.py", share).stdout) for share in "01"] == [20 / 79, 59 / 79]


def test_a_copied_folder_adds_no_seeds(run, tmp_path):
    results = tmp_path / run(seeds=3)[0].results
    shutil.copytree(results, results.with_name("backup"))
    assert [(entry.seeds, entry.rank) for entry in derive_leaderboard(tmp_path).entries] == [(3, None)]


def test_a_closure_is_never_reused(run):
    def factory_for(output):
        def factory():
            model = Spy()
            model.output = [output] * 79
            return model

        return factory

    accuracies = [run(factory_for(output))[0].accuracy.mean for output in ([1, 0], [0, 1])]
    assert accuracies == [20 / 79, 59 / 79]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ([0.5] * 79, r"shape \(79,\), not \(79, 2\)"),
        ([[0.5, 0.5]] * 78 + [[np.nan, 1]], r"\[nan, 1.0\] for d06y2039n00"),
        ([[2, -1]] * 79, "sum to 1"),
        ([[0.7, 0.7]] * 79, "sum to 1"),
        (["argument"] * 79, "not return an array of numbers"),
    ],
)
def test_bad_probabilities_are_refused(run, tmp_path, monkeypatch, output, message):
    monkeypatch.setattr(Spy, "output", output)
    with pytest.raises(mu.UselecdebError, match=message):
        run()
    assert read_results(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [Spy, "tfdif"]}, "Did you mean 'tfidf'"),
        ({"models": "nowhere:model"}, "Cannot import model"),
        ({"models": "pathlib:Path"}, "no `fit` method"),
        ({"models": "math:pi"}, "a class or a function"),
        ({"models": Spy()}, "a class or a function"),
        ({"task": "ASD"}, "Did you mean 'asd'"),
        ({"seeds": 0}, "at least 1"),
        ({"settings": {"sise": 2}}, "Did you mean 'size'"),
        ({"settings": {"size": "big"}}, "valid integer"),
        ({"config": ["sample", "transcripts"]}, "no test split"),
        ({"config": "paper_full_r2"}, "the seed picks the replicate"),
        ({"config": "uk2015", "task": "acc"}, "claims only"),
        ({"models": "timing", "config": "uk2015"}, "reads timestamps"),
        ({"config": ["sample", "full"]}, "USELECDEB_SOURCES"),
    ],
)
def test_bad_requests_fail_before_anything_trains(run, options, message):
    with pytest.raises(mu.UselecdebError, match=message):
        run(**options)
    assert Spy.fits == []


def test_the_sample_never_joins_real_results(run, tmp_path):
    run("majority")
    real = next(BENCHMARK.glob("results/asd/full/majority-*/seed-0.json"))
    copy = tmp_path / real.relative_to(BENCHMARK)
    copy.parent.mkdir(parents=True)
    copy.write_bytes(real.read_bytes())
    assert run("random")[0].config == "sample"
    assert [entry.config for entry in read_entries(tmp_path / "leaderboard.json")] == ["full"]


def test_the_committed_leaderboard_is_derived_from_its_results():
    """As far as that can be told without the corpus. With it, test_verification.py rescores them all."""
    board = derive_leaderboard(BENCHMARK, read_entries(BENCHMARK / "leaderboard.json"))
    assert json.loads((BENCHMARK / "leaderboard.json").read_text()) == board.model_dump(mode="json")
    assert all(entry.interval for entry in board.scored)
    ranked = {(entry.model, entry.config) for entry in board.scored if entry.task == "asd" and entry.rank}
    assert ranked >= {(model, config.name) for model in LIGHT_MODELS for config in DEBATE_CONFIGS}
    assert {entry.config for entry in board.scored if entry.model == "bert"} >= {"full", "paper_full_10"}
    for path in result_files(BENCHMARK):
        assert sha256(predictions_path(path).read_bytes()) == read_result(path).predictions_sha256
