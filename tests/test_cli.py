import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODEL = """
import os, signal
import numpy as np
from helper import SHARE

class Mine:
    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, train, validation):
        if os.environ.get("DIE_AT") == str(self.seed):
            os.kill(os.getpid(), signal.SIGKILL)
        with open("fits", "a") as log:
            log.write(str(self.seed))

    def predict_proba(self, inputs):
        return np.random.multinomial(1, [SHARE, 1 - SHARE], len(inputs))
"""
RUN = ("run", "mine:Mine", "--config", "sample", "--seeds", "3")


@pytest.fixture
def own_model(folder):
    (folder / "mine.py").write_text(MODEL)
    (folder / "helper.py").write_text("SHARE = 0.5")


def entries(folder, out="runs"):
    return json.loads((folder / out / "leaderboard.json").read_text())["entries"]


def test_without_sources_quickstart_says_so_and_marks_the_sample(cli, folder, empty_home):
    done = cli("quickstart")
    assert "not available" in done.stderr
    assert "USELECDEB_SOURCES" in done.stderr
    assert re.search(r"asd on sample.*\n.*model-labelled(.*\n)+.*tfidf +0\.\d{3} ± ", done.stdout)
    assert {entry["model"] for entry in entries(folder)} == {
        "majority",
        "random",
        "duration",
        "timing",
        "tfidf",
    }
    assert all(entry["config"] == "sample" and entry["dataset"]["notice"] for entry in entries(folder))

    board = (folder / "runs/leaderboard.json").read_bytes()
    (folder / "runs/leaderboard.json").unlink()
    assert "model-labelled" in cli("leaderboard").stdout
    assert (folder / "runs/leaderboard.json").read_bytes() == board


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build"], "USELECDEB_SOURCES"),
        (["run", "majority"], "USELECDEB_SOURCES"),
        (["run", "tfidf", "--set", "C"], "NAME=VALUE"),
        (["leaderboard", "nowhere"], "has no results"),
    ],
)
def test_errors_are_one_line(cli, folder, empty_home, arguments, message):
    (line,) = cli(*arguments, fails=True).stderr.splitlines()
    assert message in line
    assert list(folder.iterdir()) == []


def test_a_killed_run_resumes_and_an_edited_helper_starts_anew(cli, folder, own_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "2")
        cli(*RUN, fails=True)
    cli(*RUN)
    assert (folder / "fits").read_text() == "012"
    cli(*RUN, "--out", "undisturbed")
    assert entries(folder)[0]["macro_f1"] == entries(folder, "undisturbed")[0]["macro_f1"]

    (folder / "helper.py").write_text("SHARE = 0.25")
    cli(*RUN)
    assert (folder / "fits").read_text() == "012" * 3
    assert [entry["seeds"] for entry in entries(folder)] == [3, 3]


def test_two_runs_at_once_share_the_seeds(folder, own_model):
    processes = [subprocess.Popen([sys.executable, "-m", "multimodal_uselecdeb", *RUN]) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert sorted((folder / "fits").read_text()) == ["0", "1", "2"]
    assert [entry["seeds"] for entry in entries(folder)] == [3]


def test_help_and_list_import_nothing_heavy(python):
    for command in ("--help", "list"):
        done = python("-X", "importtime", "-m", "multimodal_uselecdeb", command)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & {"datasets", "torch", "sklearn", "pyarrow"}
    assert all(name in done.stdout for name in ("bert", "acc", "paper_balanced_10", "uk2015"))


def test_the_model_in_the_manual_runs(cli, folder):
    manual = (ROOT / "docs/models.md").read_text(encoding="utf-8")
    (folder / "my_model.py").write_text(re.search(r"```python\n(# my_model.py.*?)```", manual, re.DOTALL)[1])
    cli(*re.search(r"uselecdeb (run my_model:.*)", manual)[1].split())
    assert [entry["model"] for entry in entries(folder)] == ["my_model:NaiveBayes[alpha=0.5]"]


def test_check_against_fails_on_a_fall_and_before_training_without_a_reference(cli, folder, own_model):
    assert "nowhere" in cli(*RUN, "--check-against", "nowhere", fails=True).stderr
    assert not (folder / "fits").exists()
    cli(*RUN)
    assert "No regression in 1 entry" in cli(*RUN, "--check-against", "runs").stdout
    (folder / "helper.py").write_text("SHARE = 1")
    assert "macro-F1 fell" in cli(*RUN, "--check-against", "runs", fails=True).stderr


def test_a_settings_file_imports_no_model_that_is_not_named(cli, folder, own_model):
    (folder / "best.json").write_text('{"model": "mine:Mine", "settings": {}}')
    for models in ([], ["tfidf"]):
        assert "Name that model" in cli("run", *models, "--settings", "best.json", fails=True).stderr
