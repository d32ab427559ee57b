"""Worker processes, Ray nodes on loopback, and the search."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.harness import contest
from multimodal_uselecdeb.harness.cluster import Share, share_of
from multimodal_uselecdeb.harness.entrant import Entrant, setups_of
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.harness.settings_file import read_settings
from multimodal_uselecdeb.harness.workers import worker_environment

# It logs each call to a folder that is named in its code, since a setting's files are part of the key.
MODEL = """
import json, os, signal, time
from pathlib import Path
import numpy as np
from beside import CUT

LOG = Path({log!r})

class Mine:
    modalities = ("timing", "metadata")
    search_space = {{"cut": (1.0, 40.0), "shape": ["fine", "fine too", "impossible", "diverging"]}}

    def __init__(self, seed=0, cut=CUT, shape="fine"):
        self.seed, self.cut, self.shape = seed, cut, shape
        self.resolved = {{"device": os.environ.get("DEVICE", "cpu")}}

    def log(self, **more):
        line = dict(seed=self.seed, pid=os.getpid(), node=os.environ.get("NODE"), cut=self.cut, **more)
        with (LOG / "calls").open("a") as file:
            file.write(json.dumps(line) + "\\n")

    def fit(self, train, validation):
        self.log(call="fit", ids=train["id"] + validation["id"])
        train["words"][:] = 0
        train.labels[:] = 0
        if self.shape == "impossible":
            raise RuntimeError("a kernel wider than its input")
        if self.shape == "fatal":
            os.kill(os.getpid(), signal.SIGKILL)
        calls = len((LOG / "calls").read_text().splitlines())
        while any(calls > int(hold.suffix[1:]) for hold in LOG.glob("hold.*")):
            time.sleep(0.02)

    def predict_proba(self, inputs):
        self.log(call="predict", ids=inputs["id"], has_labels=hasattr(inputs, "labels"))
        long = inputs["words"] + np.random.normal(0, 2, len(inputs)) > self.cut
        return np.eye(2)[long.astype(int)] * (np.nan if self.shape == "diverging" else 1)
"""
USELECDEB = (sys.executable, "-P", "-m", "multimodal_uselecdeb")
RUN = ("run", "mine:Mine", "--config", "sample", "--seeds", "6")
TUNE = ("tune", "mine:Mine", "--config", "sample")


class Log:
    def __init__(self, folder):
        self.folder = folder

    def calls(self, kind="fit"):
        file = self.folder / "calls"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [call for call in map(json.loads, lines) if call["call"] == kind]

    @contextmanager
    def holding(self, after=0):
        """Every fit past this many calls waits until the block ends."""
        (self.folder / "calls").unlink(missing_ok=True)
        (hold := self.folder / f"hold.{after}").touch()
        try:
            yield
        finally:
            hold.unlink()


@pytest.fixture
def log(folder, tmp_path, monkeypatch):
    (folder / "mine.py").write_text(MODEL.format(log=str(tmp_path)))
    (folder / "beside.py").write_text("CUT = 9.0")
    return Log(tmp_path)


@pytest.fixture
def start():
    """Start the command line in the background."""
    started = []

    def call(*arguments, cwd=None, **variables):
        environment = os.environ | variables
        started.append(
            subprocess.Popen(
                [*USELECDEB, *arguments], cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True
            )
        )
        return started[-1]

    yield call
    for process in reversed(started):
        if process.poll() is None:
            end([*family(process), process])
        process.wait()
        process.stdout.close()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def end(processes):
    """Ray's agents would otherwise outlast their node by a minute."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def has_ended(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(is_alive, processes))


def runs_in(out):
    return [(each.experiment.key, each.seed, each.predictions_sha256) for each in read_results(Path(out))]


def assert_kept_to_loopback(processes):
    assert not [each for each in processes if any(word.endswith("dashboard.py") for word in each.cmdline())]
    ends = [at for each in processes for link in each.net_connections() for at in (link.laddr, link.raddr)]
    assert {each.ip.removeprefix("::ffff:") for each in ends if each} == {"127.0.0.1"}


def test_workers_last_and_a_killed_one_loses_nothing(cli, start, log):
    cli(*RUN, "--out", "alone")
    with log.holding():
        command = start(*RUN, "--jobs", "2")
        until(lambda: len(log.calls()) == 2)
        killed = log.calls()[0]
        os.kill(killed["pid"], signal.SIGKILL)
        until(lambda: len(log.calls()) == 3)
    assert command.wait(120) == 0
    assert runs_in("runs") == runs_in("alone")
    assert sorted(call["seed"] for call in log.calls()) == sorted([*range(6), killed["seed"]])
    assert len({call["pid"] for call in log.calls()}) == 3
    assert [each.runs_at_once for each in read_results(Path("runs"))][:2] == [2, 2]
    assert {each.runs_at_once for each in read_results(Path("alone"))} == {1}


def test_workers_end_with_a_killed_command(start, log):
    with log.holding():
        command = start(*RUN, "--jobs", "2")
        until(log.calls)
        worker = psutil.Process(log.calls()[0]["pid"])
        command.kill()
        until(lambda: has_ended([worker]))


def test_a_model_that_always_kills_its_worker_stops_only_itself(cli, log):
    done = cli(
        "run",
        "mine:Mine",
        "majority",
        *RUN[2:4],
        "--seeds",
        "1",
        "--set",
        "shape=fatal",
        "--jobs",
        "2",
        fails=True,
    )
    assert "lost its worker 3 times" in done.stderr.splitlines()[-1]
    assert [entry["model"] for entry in json.loads(Path("runs/leaderboard.json").read_text())["entries"]] == [
        "majority"
    ]


def test_workers_take_the_visible_gpus_in_turn(monkeypatch):
    def gpus(count):
        monkeypatch.setitem(
            sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(device_count=lambda: count))
        )
        return [worker_environment(slot, 3).get("CUDA_VISIBLE_DEVICES") for slot in range(3)]

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (gpus(0), gpus(1), gpus(2)) == ([None] * 3, ["0"] * 3, ["0", "1", "0"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7")
    assert gpus(2) == ["5", "GPU-7", "5"]


def test_a_cluster_is_shared_evenly():
    with_gpus = [{"CPU": 4}, {"CPU": 16, "GPU": 2}, {"CPU": 32, "GPU": 1}]
    assert share_of(with_gpus, None) == Share(3, 8, 1)
    assert share_of(with_gpus, 9) == Share(9, 2, 0.3333)
    assert share_of([{}, {"CPU": 2}, {"CPU": 8}], None) == Share(2, 2, 0)
    assert share_of([{"CPU": 2}], 4) == Share(4, 0.5, 0)


def test_a_worker_that_differs_is_refused():
    spec = find_model("duration")
    (setup,) = setups_of([spec])
    other = setup._replace(code=setup.code._replace(libraries=setup.code.libraries | {"numpy": "1.0"}))
    with pytest.raises(mu.UselecdebError, match=r"with numpy 1\.0"):
        Entrant(spec, setup).check_same(other, "there")


def test_a_config_is_read_once_for_text_and_audio(monkeypatch, tmp_path):
    class Listener:
        modalities = ("audio",)

        def fit(self, train, validation):
            pass

        def predict_proba(self, inputs):
            return [[0, 1]] * len(inputs)

    class Silence:
        hash = ""

        def __init__(self, config, source):
            self.source = source

        def has(self, ids):
            return [True] * len(ids)

        def column(self, name, ids, maker):
            return [None] * len(ids)

    monkeypatch.setattr(contest, "Sound", Silence)
    reads, read = [], contest.read_splits
    monkeypatch.setattr(contest, "read_splits", lambda *given: reads.append(given) or read(*given))
    entries = mu.run(["majority", Listener], config="sample", audio="tts_male", seeds=1, out=tmp_path)
    assert ({entry.audio for entry in entries}, len(reads)) == ({None, "tts_male"}, 1)


def test_two_nodes_need_no_shared_disk_and_survive_the_loss_of_one(cli, start, log, tmp_path, monkeypatch):
    def start_node(name, *options):
        # It has neither the corpus nor the model's code, and its device is not the command's.
        (place := tmp_path / name).mkdir()
        node = start(
            "node", "--cpus", "1", *options, cwd=place, USELECDEB_HOME=str(place), NODE=name, DEVICE="theirs"
        )
        return node, node.stdout.readline().split()[-1]

    head, address = start_node("head", "--port", "0")
    second, _ = start_node("second", "--join", address)
    with monkeypatch.context() as patch:
        patch.setenv("DEVICE", "theirs")
        cli(*RUN, "--out", "alone")
    with log.holding():
        command = start(*RUN, "--ray", address)
        until(lambda: len(log.calls()) == 2)
        assert_kept_to_loopback([*family(head), *family(second), psutil.Process(command.pid)])
        (killed,) = (call for call in log.calls() if call["node"] == "second")
        lost = family(second)
        second.kill()
        end(lost)
    assert command.wait(120) == 0
    assert runs_in("runs") == runs_in("alone")
    assert sorted(call["seed"] for call in log.calls()) == sorted([*range(6), killed["seed"]])
    assert not any(call["has_labels"] for call in log.calls("predict"))
    assert [*(tmp_path / "head").iterdir(), *(tmp_path / "second").iterdir()] == []


@pytest.mark.parametrize("address", ["127.0.0.1:{}", "127.0.0.1", "ray://127.0.0.1:{}", ""])
def test_a_wrong_address_is_refused_at_once(address):
    with socket.socket() as silent, pytest.raises(mu.UselecdebError, match="Cannot reach Ray"):
        silent.bind(("127.0.0.1", 0))
        mu.run("majority", ray=address.format(silent.getsockname()[1]))


def test_a_search_resumes_skips_failures_never_meets_the_test_split_and_feeds_run(cli, start, log):
    with log.holding(after=4):
        command = start(*TUNE, "--trials", "12")
        until(
            lambda: len(log.calls()) + len(log.calls("predict")) > 4 and log.calls()[-1]["cut"] not in cuts()
        )
        node = family(command)
        assert_kept_to_loopback(node)
        command.kill()
        until(lambda: has_ended([each for each in node if each.pid == log.calls()[-1]["pid"]]))
        end(node)
    finished = cuts()
    assert 2 <= len(finished) < 12
    printed = cli(*TUNE, "--trials", "12").stdout

    assert len(set(cuts())) == 12
    assert all([call["cut"] for call in log.calls()].count(cut) == 1 for cut in finished)
    errors = {trial["settings"]["shape"]: trial["error"] for trial in trials()}
    assert "a kernel wider" in errors["impossible"]
    assert "nan" in errors["diverging"]
    test = set(open_corpus("sample").read(get_config("sample"), "test")["id"].to_pylist())
    seen = {id_ for call in log.calls() + log.calls("predict") for id_ in call["ids"]}
    assert seen
    assert not seen & test

    best = max(trials(), key=lambda trial: (trial["macro_f1"], -trial["number"]))
    cli(*printed.splitlines()[-1].split()[1:], "--seeds", "1")
    (result,) = read_results(Path("runs"))
    assert result.experiment.settings == best["settings"] | {"device": "cpu"}


def trials():
    return [json.loads(path.read_text()) for path in sorted(Path("runs/searches").glob("*/*/*/trial-*.json"))]


def cuts():
    return [trial["settings"]["cut"] for trial in trials()]


def test_proposals_close_in_on_the_best_whether_or_not_the_search_is_interrupted(tmp_path):
    from multimodal_uselecdeb.studies.journal import Journal, Trial

    def search(folder, interrupted):
        space = {"rate": (1e-6, 1e-2), "layers": [[1], [1, 2], None]}
        journal = Journal(folder, space)
        for number in range(30):
            journal = Journal(folder, space) if interrupted else journal
            settings = journal.propose(number)
            value = (1 - abs(settings["rate"] ** 0.1 - 0.4)) * (1 if settings["layers"] == [1, 2] else 0.5)
            journal.add(Trial(number=number, settings=settings, macro_f1=value, seconds=0))
        return [journal.trials[number] for number in range(30)]

    found = search(tmp_path / "a", False)
    assert found == search(tmp_path / "b", True)
    assert sum(trial.settings["layers"] == [1, 2] for trial in found[10:]) >= 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_settings_file_reads_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "s").write_text('{"model": "bert",\r\n"settings": {"encoder": "é"}}\r\n', encoding=encoding)
    assert read_settings(tmp_path / "s").settings == {"encoder": "é"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Expecting value"),
        ("[]", "valid dictionary"),
        ('{"model": "bert"}', "settings: Field required"),
        ('{"schema_version": 2, "model": "bert", "settings": {}}', "schema_version"),
        ('{"model": "bert", "settings": {"epochs": 1, "epochs": 2}}', "'epochs' is given twice"),
    ],
)
def test_a_bad_settings_file_is_refused(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(mu.UselecdebError, match=message):
        read_settings(tmp_path / "s")
