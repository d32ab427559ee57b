"""Real signals, a real limit on file size, and commands side by side."""

import errno
import os
import signal
import subprocess
import sys
import threading

import pytest
from faults import before_each_change
from test_parallel import family, has_ended, until

import multimodal_uselecdeb as mu
from multimodal_uselecdeb import storage

# `features`, with sound that takes for ever to come.
STUCK = """
import pathlib, os, signal, time
from multimodal_uselecdeb.audio import caching, jobs
from multimodal_uselecdeb.cli.main import main

def produce():
    pathlib.Path(f"working-{os.getpid()}").touch()
    time.sleep(300)

signal.signal(signal.SIGINT, signal.default_int_handler)
caching._extraction_jobs = lambda store, *_: ([jobs.Job(s, {}, produce) for s in store.slots.values()], {})
main()
"""
LIMITED = """
import resource, sys
from multimodal_uselecdeb.cli.main import main

sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
main()
"""


@pytest.mark.parametrize(("sent", "moment"), [("SIGINT", "starting"), ("SIGKILL", "working")])
def test_feature_workers_end_with_their_command(folder, empty_home, sent, moment):
    arguments = ["features", "--audio", "tts_male", "--config", "sample", "--jobs", "2"]
    with subprocess.Popen(
        [sys.executable, "-c", STUCK, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as command:
        try:
            until(lambda: len(family(command)) >= 4 if moment == "starting" else any(folder.glob("work*")))
            workers = family(command)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if sent == "SIGINT" else os.kill)(command.pid, getattr(signal, sent))
            printed = command.communicate(timeout=60)[1]
        except BaseException:
            os.killpg(command.pid, signal.SIGKILL)
            raise
    until(lambda: has_ended(workers))
    if sent == "SIGINT":
        assert (command.returncode, printed) == (130, "Interrupted. What was finished is kept.\n")


def test_a_write_that_stops_half_way_is_named_and_leaves_nothing(python, empty_home):
    printed = python("-c", LIMITED, "run", "random", "--config", "sample", fails=True).stderr
    assert printed.startswith(f"Error: Cannot write the cache at {empty_home}")
    assert "Make room" in printed
    assert [path.name for path in empty_home.rglob("*.*") if path.suffix != ".lock"] == []


def test_a_second_command_says_that_it_waits(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(storage, "_QUIET_WAIT_SECONDS", 0.01)
    order = []

    def second():
        with storage.locked(tmp_path / "lock"):
            order.append("second")

    with storage.locked(tmp_path / "lock"):
        (thread := threading.Thread(target=second)).start()
        until(lambda: "Waiting for another command" in caplog.text)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_search_stops_at_a_full_disk(folder):
    from multimodal_uselecdeb.studies.search import tune

    def fill(event, path):
        if path.name.endswith(".partial") and event == "open" and any(path.parent.glob("trial-0.json")):
            raise OSError(errno.ENOSPC, "full")

    (folder / "tuned.py").write_text(
        "class Tuned:\n"
        "    search_space = {'share': (0.1, 0.9)}\n"
        "    def __init__(self, share=0.5): self.share = share\n"
        "    def fit(self, train, validation): pass\n"
        "    def predict_proba(self, inputs): return [[self.share, 1 - self.share]] * len(inputs)\n"
    )
    with before_each_change(folder, fill), pytest.raises(mu.UselecdebError, match=r"trial-1\.json: No space"):
        tune("tuned:Tuned", config="sample", trials=1000, progress=False)
    assert len(list(folder.rglob("trial-*"))) == 1
