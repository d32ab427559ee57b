"""After a kill, Ctrl-C, a full disk or damage, the same command gives what an undisturbed one does."""

import errno
import json
import os
import random
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import own_tables
import pyarrow.parquet as pq
import pytest
import yaml
from faults import before_each_change, damage, failing, read_only, restore
from made_up_audio import LISTENERS, read_heard, store_features, store_heard

import multimodal_uselecdeb as mu
from multimodal_uselecdeb import storage
from multimodal_uselecdeb.audio import making
from multimodal_uselecdeb.corpus import sources
from multimodal_uselecdeb.folder import build_folder
from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
from multimodal_uselecdeb.publishing.export import export
from multimodal_uselecdeb.storage import file_sha256

POINTS = int(os.environ.get("USELECDEB_TEST_FAULTS", 2))  # of each fault in each job
NO_PROCESS = 2**22 + 1


def build():
    build_folder(Path.cwd(), sample_only=True)
    entries = yaml.safe_load(Path("multimodal_uselecdeb/.huggingface.yaml").read_bytes())["configs"][:-1]
    files = {each["path"].replace("[[]", "[") for entry in entries for each in entry["data_files"]}
    rows = mu.load("sample", split="test")
    return rows.to_list(), rows._fingerprint, {file: file_sha256(Path(file)) for file in files}


def heard():
    return mu.load("sample", audio="original", split="test").shuffle(0, keep_in_memory=True).to_list()


def features():
    return store_features().parts(), build(), heard()


def speech_models():
    store = store_features()
    with mock.patch.object(making, "_AT_ONCE", 30):  # so that a debate takes several files
        for kind in LISTENERS:
            store_heard(store, kind)
    found = [read_heard(store, kind) for kind in LISTENERS]
    assert [len(each) for each in found] == [len(store.sentences)] * 2
    return found


def own_table():
    if not Path("mine.csv").exists():
        own_tables.write("mine.csv", own_tables.numbered_rows())
    return mu.load("mine.csv", split="test").to_list(), run("mine.csv", saves=False)


def scores(out):
    assert mu.verify(out).problems == []
    entries = json.loads(Path(out, "leaderboard.json").read_bytes())["entries"]
    return [entry | {"fit_seconds": None} for entry in entries]


def run(config="sample", saves=True):
    mu.run("random", config=config, seeds=2, save="models" if saves else None, progress=False)
    return scores("runs"), saves and mu.load_model("models").predict(["A sentence."] * 20)


def submit(label="argument", replace=True):
    ids = mu.load("sample", split="test")["id"]
    files = [Path(f"{label}-{seed}.csv") for seed in range(2)]
    for file in (file for file in files if not file.exists()):
        file.write_text("id,label\n" + "".join(f"{id_},{label}\n" for id_ in ids))
    mu.submit(files, name="Mine", config="sample", replace=replace)
    return scores("runs")


def exported():
    export(Path("copy"), sample_only=True)
    return {path: pq.read_table(path) for path in Path("copy/data").iterdir()}


def analysed():
    from multimodal_uselecdeb.analysis import choosing, pipeline

    if not Path("talk.txt").exists():
        Path("talk.txt").write_text("We must cut taxes. Good evening.")
    with mock.patch.object(choosing, "DEFAULT_CONFIG", "sample"):
        analysis = pipeline.analyze("talk.txt", model="random", progress=False)
    return {path: path.read_bytes() for path in analysis.write(Path("found"))}


JOBS = {
    "build": build,
    "features": features,
    "speech models": speech_models,
    "own table": own_table,
    "run": run,
    "submit": submit,
    "export": exported,
    "analyze": analysed,
}


@pytest.fixture
def world(tmp_path, monkeypatch):
    root = tmp_path / "world é"
    (root / "work").mkdir(parents=True)
    monkeypatch.chdir(root / "work")
    monkeypatch.setenv("USELECDEB_HOME", str(root / "home"))
    return root


@pytest.fixture(params=JOBS)
def trial(request, world, tmp_path, monkeypatch):
    """An undisturbed job, and the disk as a kill before each of its renames would have left it."""
    job, states = JOBS[request.param], []
    if job is not build:
        mu.load("sample")
    if job is speech_models:
        store_features()
    if job is submit:
        submit("other")

    def keep(event, path):
        if event == "os.rename":
            states.append(shutil.copytree(world, tmp_path / f"state-{len(states)}"))

    start = shutil.copytree(world, tmp_path / "start")
    with monkeypatch.context() as patch, before_each_change(world, keep):
        patch.setattr(storage, "os", SimpleNamespace(**vars(os) | {"getpid": lambda: NO_PROCESS}))
        expected = job()
    end = shutil.copytree(world, tmp_path / "end")
    return SimpleNamespace(job=job, expected=expected, start=start, states=states, end=end)


def some(items, seed):
    return random.Random(seed).sample(items, min(POINTS, len(items)))


def test_a_retry_gives_the_undisturbed_result(trial, world):
    def check_retry():
        assert trial.job() == trial.expected
        # Once its models are saved, `analyze` never writes in that folder again.
        assert set(world.rglob("*.partial")) <= set(world.glob("home/analysis/*/*.partial"))

    for state in some(trial.states, "kill"):
        restore(state, world)
        check_retry()

    for error in (OSError(errno.ENOSPC, "full"), KeyboardInterrupt()):
        is_full = isinstance(error, OSError)
        for at in some(range(len(trial.states)), is_full):
            restore(trial.start, world)
            try:
                with failing(world, at, error, lasting=is_full):
                    assert trial.job() == trial.expected  # only a memo was lost
            except KeyboardInterrupt:
                pass
            except mu.UselecdebError as raised:
                message = str(raised)
                assert is_full
                assert "No space left on device. Make room" in message
            assert not list(world.rglob("*.partial"))
            if trial.job is submit:  # the old one or the new one
                assert len(list(Path("runs/submissions").rglob("seed-*"))) == 4
            check_retry()

    made = {path.relative_to(trial.end) for path in trial.end.rglob("*") if path.is_file()}
    # Not the inputs. A damaged page or export.json may be a user's own file, and so is refused.
    made -= {path for path in made if path.suffix in (".csv", ".txt", ".html") or path.name == "export.json"}
    made -= {path.relative_to(trial.start) for path in trial.start.glob("home/**/*")}
    files = sorted(path for path in made if (trial.end / path).stat().st_size)
    for kind in ("emptied", "truncated", "changed"):
        for file in some(files, kind):
            restore(trial.end, world)
            damage(world / file, kind)
            assert trial.job() == trial.expected, (kind, file)


def test_a_changed_digit_is_never_read_as_a_score(world):
    run()
    (path,) = Path("runs").rglob("seed-1.json")
    intact = json.loads(path.read_bytes())
    path.write_text(json.dumps(intact, indent=4).replace("\n", "\r\n"))
    write_leaderboard(Path("runs"))
    intact["scores"]["macro"]["f1"] += 0.1
    path.write_text(json.dumps(intact))
    with pytest.raises(mu.UselecdebError, match=r"seed-1\.json is damaged.*Repeat that run"):
        write_leaderboard(Path("runs"))


def test_damaged_original_audio_does_not_pass_for_missing(world, caplog):
    store = store_features()
    damage(store.folder / store.parts()["6_2039"].file, "changed")
    for job in (heard, exported):
        with pytest.raises(mu.UselecdebError, match="6_2039 are damaged"):
            job()
    build()
    assert "6_2039 are damaged" in caplog.text
    store.slots["6_2039"].record_path.unlink()
    assert "missing" in {row["audio_status"] for row in heard()}


@pytest.mark.parametrize("file", ["seed-0.parquet", "seed-1.json"])
def test_submitting_again_repairs_a_submission(world, file):
    expected = submit()
    damage(next(Path("runs").rglob(file)), "changed")
    with pytest.raises(mu.UselecdebError, match="another submission"):
        submit("other", replace=False)
    assert submit(replace=False) == expected


def test_a_submission_outlasts_a_killed_replacement(world, tmp_path):
    expected = submit("other")

    def keep(event, path):
        if event == "os.rename" and path.name == "new":
            shutil.copytree(world, tmp_path / "killed")

    with before_each_change(world, keep):
        submit()
    restore(tmp_path / "killed", world)
    with pytest.raises(mu.UselecdebError, match="another submission"):
        submit(replace=False)
    assert scores("runs") == expected


def test_a_complete_read_only_cache_works(world, tmp_path):
    expected = features(), own_table(), run(), exported(), analysed()
    restore(shutil.copytree(world, tmp_path / "copy"), world)  # as on another disk
    for made in ("runs", "models", "copy"):
        shutil.rmtree(made)
    with read_only(world / "home"):
        assert (features(), own_table()) == expected[:2]
        mu.run("random", config="sample", seeds=1, save="models", progress=False)
        assert (exported(), analysed()) == expected[3:]
        for audio in (None, "original"):
            assert len(mu.load("sample", split="train[:10%]+test", audio=audio).filter(bool).shuffle()) == 103
    board = write_leaderboard(Path("runs"))
    with read_only(world):
        assert write_leaderboard(Path("runs")) == board


@pytest.mark.parametrize("job", [build, features, own_table, run, analysed])
def test_an_incomplete_read_only_cache_is_named(world, job):
    if job in (features, own_table, analysed):
        mu.load("sample")
    with read_only(world / "home"), pytest.raises(mu.UselecdebError, match=r"Read-only.*USELECDEB_HOME"):
        job()


def test_a_damaged_trial_is_repeated_with_the_same_settings(tmp_path):
    from multimodal_uselecdeb.studies.journal import Journal, Trial

    def search():
        journal = Journal(tmp_path, {"rate": (0.1, 0.9)})
        for number in (number for number in range(14) if number not in journal.trials):
            settings = journal.propose(number)
            journal.add(Trial(number=number, settings=settings, macro_f1=settings["rate"], seconds=0))
        return journal.trials

    expected = search()
    for number, kind in ((2, "emptied"), (11, "changed")):
        damage(tmp_path / f"trial-{number}.json", kind)
    assert search() == expected


def test_a_download_meets_a_full_disk_a_kill_and_a_read_only_cache(world, serve, monkeypatch):
    Path("a.txt").write_bytes(b"pinned")
    monkeypatch.setenv("USELECDEB_SOURCES", serve(Path.cwd()))
    fetch = partial(sources.fetch, {"a.txt": storage.sha256(b"pinned")})
    with read_only(world), pytest.raises(mu.UselecdebError, match="USELECDEB_HOME"):
        fetch()
    full = failing(world, 0, OSError(errno.ENOSPC, "full"), lasting=True)
    with monkeypatch.context() as patch, full, pytest.raises(mu.UselecdebError, match="Make room"):
        patch.setattr("shutil.move", os.rename)  # which would otherwise go on to copy
        fetch()
    (leftover := world / "home/downloads/tmp1").touch()
    assert fetch() == {"a.txt": b"pinned"}
    assert not leftover.exists()
    with read_only(world):
        assert fetch() == {"a.txt": b"pinned"}


def test_only_abandoned_partial_files_are_cleared(tmp_path, monkeypatch):
    def left_by(machine, process, age=0):
        with monkeypatch.context() as patch:
            patch.setattr("platform.node", lambda: machine)
            patch.setattr("os.getpid", lambda: process)
            (path := storage._new_partial(tmp_path)).touch()
        os.utime(path, (moment := path.stat().st_mtime - age, moment))
        return path

    here = storage.platform.node()
    kept = {left_by(here, os.getpid()), left_by("far", NO_PROCESS)}
    left_by("other", 1, age=10**6)
    left_by(here, NO_PROCESS)
    storage.write_atomically(file := tmp_path / ("é" * 120), b"")
    assert set(tmp_path.iterdir()) == kept | {file}


@pytest.mark.parametrize(
    "command",
    [
        "run random --out shut/a",
        "run random --save shut/a",
        "tune tfidf --out shut",
        "submit a.csv --name A --out shut",
        "report mestre . --to shut",
        "export shut/a",
        "sources shut",
        "card --out shut/card.md",
        "corpus a.csv --to shut/b.csv",
        "analyze shut --out shut/a.json",
    ],
)
def test_an_unwritable_target_is_found_before_any_work(world, command):
    from typer.testing import CliRunner

    from multimodal_uselecdeb.cli.main import app

    Path("shut").touch()  # and there are no sources, so any work would fail otherwise
    error = CliRunner().invoke(app, command.split()).exception
    assert isinstance(error, mu.UselecdebError)
    assert str(error).startswith("Cannot write shut")
