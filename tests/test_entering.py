import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.registry import find_model, model_descriptions
from multimodal_uselecdeb.harness.results import read_results

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "naive_bayes"
PIPELINE = make_pipeline(CountVectorizer(), MultinomialNB())


def forest(trees: int = 5):
    return make_pipeline(CountVectorizer(), RandomForestClassifier(trees))


@pytest.fixture
def run(tmp_path):
    options = {"config": "sample", "seeds": 1, "out": tmp_path / "runs", "progress": False}
    return lambda model, **changes: mu.run(model, **options | changes)[0]


def test_the_example_installs_and_runs_by_name(python, cli, folder, tmp_path, monkeypatch):
    source = shutil.copytree(EXAMPLE, tmp_path / "example")
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")
    python("-m", "pip", "install", *offline, "--target", tmp_path / "site-packages", source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)
    checked = cli("check", "naive-bayes").stdout
    assert "model-labelled" in checked
    assert [line.split()[0] for line in checked.splitlines()] == ["ok"] * 5
    cli("run", "naive-bayes", "--config", "sample", "--set", "alpha=0.5")
    (entry,) = json.loads((folder / "runs/leaderboard.json").read_text())["entries"]
    assert (entry["model"], entry["rank"]) == ("naive-bayes[alpha=0.5]", 1)
    assert entry["macro_f1"]["mean"] > 0.55
    assert (EXAMPLE / "naive_bayes.py").read_text() in (ROOT / "docs/leaderboard.md").read_text()


def test_a_package_cannot_take_a_baselines_name_or_anothers(tmp_path, monkeypatch):
    for package in ("one", "two"):
        (info := tmp_path / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            f"[uselecdeb.models]\nmajority = {package}:a\nshared = {package}:b\n{package} = {package}:c\n"
        )
    monkeypatch.syspath_prepend(tmp_path)
    assert find_model("majority").factory.__name__ == "Majority"
    assert model_descriptions()["one"] == "installed: one:c"
    for name, message in (("shared", "Several packages"), ("one", "Cannot import"), ("twoo", "mean 'two'")):
        with pytest.raises(mu.UselecdebError, match=message):
            find_model(name)


@pytest.mark.parametrize("classifier", [MultinomialNB(), LinearSVC(random_state=0)])
def test_a_pipeline_scores_as_it_does_by_hand(run, classifier):
    pipeline, data = make_pipeline(CountVectorizer(), classifier), mu.load("sample")
    entry = run(pipeline)
    assert entry.model == f"CountVectorizer+{type(classifier).__name__}"
    assert not hasattr(classifier, "classes_")
    predicted = pipeline.fit(data["train"]["text"], list(data["train"]["label"])).predict(
        data["test"]["text"]
    )
    assert entry.macro_f1.mean == pytest.approx(f1_score(data["test"]["label"], predicted, average="macro"))


def test_a_pipeline_by_path_is_reused_until_a_parameter_changes(run, monkeypatch):
    key = run(f"{__name__}:PIPELINE").key
    assert run(f"{__name__}:PIPELINE").key == key
    monkeypatch.setattr(PIPELINE[-1], "alpha", 0.1)
    assert run(f"{__name__}:PIPELINE").key != key


def test_a_factory_of_pipelines_has_settings_and_gets_the_seed(run, tmp_path):
    for name in "ab":
        assert run(forest, seeds=3, settings={"trees": "3"}, out=tmp_path / name).model.endswith("[trees=3]")
    first, second = ([each.predictions_sha256 for each in read_results(tmp_path / name)] for name in "ab")
    assert first == second
    assert len(set(first)) == 3


def test_an_encoder_is_bert_with_that_setting(run, encoder_folder):
    entry = run(str(encoder_folder), settings={"epochs": 1})
    assert entry.model == f"bert[encoder={encoder_folder},epochs=1]"
    assert entry.key == run("bert", settings={"epochs": 1, "encoder": str(encoder_folder)}).key
    assert find_model("FacebookAI/roberta-base").name == "bert[encoder=FacebookAI/roberta-base]"
    with pytest.raises(mu.UselecdebError, match="Unknown setting 'encoder'"):
        run(str(encoder_folder), settings={"encoder": "other"})


class Faulty(BaseEstimator):
    """Follows our protocol, though it inherits from scikit-learn."""

    modalities = ("metadata",)
    calls = itertools.count(1)

    def __init__(self, fault="none"):
        self.fault = fault

    def fit(self, train, validation):
        pass

    def predict_proba(self, inputs):
        right = np.eye(2)[list(mu.load("sample", split="test")["label"])]
        unsteady = abs(right - 0.4 / next(self.calls))
        return {"swapped": 1 - right, "constant": right * 0 + [0, 1], "unsteady": unsteady}.get(
            self.fault, right
        )


@pytest.mark.parametrize(
    ("model", "fault", "warnings"),
    [
        (Faulty, "none", []),
        (Faulty, "swapped", ["worse than chance"]),
        (Faulty, "constant", ["one class only"]),
        (Faulty, "unsteady", ["other predictions"]),
        (lambda fault: Faulty(fault), "none", ["not be reused"]),
    ],
)
def test_the_self_check_finds_the_usual_mistakes(folder, model, fault, warnings):
    found = [finding.text for finding in mu.check(model, settings={"fault": fault}) if not finding.is_fine]
    assert len(found) == len(warnings)
    assert all(warning in text for warning, text in zip(warnings, found, strict=True))
    assert list(folder.iterdir()) == []
