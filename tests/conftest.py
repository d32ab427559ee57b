"""Tests use their own caches and reach no network. Those on the real corpus need USELECDEB_SOURCES."""

import contextlib
import functools
import http.server
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import settings

# Under a name of its own, because parallel workers inherit the environment as it is changed below.
_given = os.environ.setdefault("USELECDEB_TEST_SOURCES", os.environ.get("USELECDEB_SOURCES", ""))
REAL_SOURCES = _given if "://" in _given or not _given else str(Path(_given).expanduser().resolve())
REAL_RECORDINGS = Path(os.environ.get("USELECDEB_TEST_RECORDINGS") or "unset").resolve()
_scratch = tempfile.TemporaryDirectory(prefix="uselecdeb-tests-")
# Set here because the Hugging Face libraries read them on import.
os.environ.pop("HF_DATASETS_CACHE", None)
os.environ |= {
    "USELECDEB_HOME": f"{_scratch.name}/home",
    "USELECDEB_SOURCES": f"{_scratch.name}/no-sources",
    "HF_HOME": f"{_scratch.name}/hf",
    "HF_HUB_OFFLINE": "1",
    "no_proxy": "127.0.0.1",
    "RAY_AUTH_TOKEN": "made-up-for-the-tests",  # Ray reads it once in a process
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    _scratch.cleanup()


@pytest.fixture(scope="session")
def real_home():
    if not REAL_SOURCES:
        pytest.skip("set USELECDEB_SOURCES to test the real corpus")
    return f"{_scratch.name}/real-home"


@pytest.fixture
def real_sources(real_home, monkeypatch):
    monkeypatch.setenv("USELECDEB_SOURCES", REAL_SOURCES)
    monkeypatch.setenv("USELECDEB_HOME", real_home)
    return REAL_SOURCES


@pytest.fixture(scope="session")
def real_recordings():
    """Real speech: mp3 files, each with an aeneas sync map of the same name."""
    if not os.environ.get("USELECDEB_TEST_RECORDINGS"):
        pytest.skip("set USELECDEB_TEST_RECORDINGS to test on real speech")
    recordings = sorted(REAL_RECORDINGS.glob("*.mp3"))
    assert recordings
    return recordings


@pytest.fixture
def serve():
    """Serve a folder on loopback, and give its URL."""
    with contextlib.ExitStack() as stack:

        def start(folder):
            handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    home = tmp_path / "cache [é] home"
    monkeypatch.setenv("USELECDEB_HOME", str(home))
    return home


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    path = tmp_path / "my wörk"
    path.mkdir()
    monkeypatch.chdir(path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    return path


@pytest.fixture
def python(folder):
    """Run Python in a new process, and expect it to succeed or to fail."""

    def call(*arguments, fails=False, cwd=folder):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=300
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done

    return call


@pytest.fixture
def cli(python):
    # -P leaves the working directory off the path, as the installed command does.
    return lambda *arguments, **options: python("-P", "-m", "multimodal_uselecdeb", *arguments, **options)


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    from tiny_models import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    from tiny_whisper import save_whisper

    return save_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="session")
def spoken_home(tmp_path_factory):
    """A cache with the sample corpus in a voice, which is spoken once."""
    import multimodal_uselecdeb as mu

    @functools.cache
    def home_with(voice):
        home = tmp_path_factory.mktemp("spoken")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("USELECDEB_HOME", str(home))
            mu.load("sample", audio=voice)
        return home

    return home_with


@pytest.fixture
def spoken_store(spoken_home, empty_home):
    """The test's own copy of that cache."""
    from multimodal_uselecdeb.audio.sources import get_source
    from multimodal_uselecdeb.audio.store import FeatureStore

    def copy(voice):
        shutil.copytree(spoken_home(voice), empty_home)
        return FeatureStore("sample", get_source(voice))

    return copy
