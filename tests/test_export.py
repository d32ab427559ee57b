import base64
import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio.layout import FEATURES, ClipFeatures
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.publishing.export import export, terms_of

SCRIPT = Path(__file__).parents[1] / "loading_script" / "make_hub_folder.py"
LOAD = """
import json, sys
sys.modules["multimodal_uselecdeb"] = None  # so that importing it fails
from datasets import load_dataset
folder, *configs = sys.argv[1:]
tests = [load_dataset(folder, config or None, split="test") for config in configs]
print(json.dumps([[list(test["id"]), test.features["label"].names, test[3]] for test in tests]))
"""


def test_an_export_loads_anywhere_without_the_package_or_the_cache(python, folder, empty_home):
    generator = np.random.default_rng(0)
    for slot in FeatureStore("sample", get_source("tts_male")).slots.values():
        noise = generator.random((len(slot.sentences), 3, FEATURES), dtype=np.float32)
        slot.write(
            {},
            {
                row["id"]: ClipFeatures(each, None, "ok")
                for row, each in zip(slot.sentences, noise, strict=True)
            },
        )
    spoken = mu.load("sample", audio="tts_male", split="test")
    ids, frames = list(spoken["id"]), spoken[3]["audio_features"]
    python(SCRIPT, "made", "--sample")
    shutil.rmtree(empty_home)
    moved = shutil.move(folder / "made", folder / "elsewhere é")
    plain, heard = json.loads(python("-c", LOAD, moved, "sample", "sample-tts_male").stdout)
    assert plain[:2] == heard[:2] == [ids, ["other", "argument"]]
    assert list(plain[2]) == mu.load("sample", split="test").column_names
    np.testing.assert_array_equal(heard[2]["audio_features"], frames)
    card = (moved / "README.md").read_text()
    assert "artificial voice" in card
    assert "model-labelled" in card
    assert str(empty_home) not in card

    (moved / "data" / "mine.txt").write_text("kept")
    again = export(moved, sample_only=True)
    assert again.configs == ["sample", "sample_transcripts"]
    assert {path.name for path in (moved / "data").iterdir()} == {*again.files, "mine.txt"}


def test_the_real_export_has_every_config_and_the_upstream_terms(real_sources, python, folder):
    export(folder, audio=[])
    configs = ["", "paper_balanced_10_r3", "uk2015"]
    loaded = json.loads(python("-c", LOAD, folder, *configs).stdout)
    assert [ids for ids, *_ in loaded] == [list(mu.load(c or "full", split="test")["id"]) for c in configs]
    assert "research, education and evaluation only" in terms_of(folder)
    assert "redistributes neither" not in (folder / "README.md").read_text()


def test_a_folder_of_other_files_and_an_unbuilt_source_are_refused(folder, empty_home):
    with pytest.raises(mu.UselecdebError, match="original has no stored features"):
        export(folder, sample_only=True, audio=["original"])
    (folder / "README.md").write_text("mine")
    with pytest.raises(mu.UselecdebError, match="neither empty nor an earlier export"):
        export(folder, sample_only=True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


class Hub(http.server.BaseHTTPRequestHandler):
    """As much of the Hub as one upload needs, for the dataset `me/debates`."""

    def reply(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if self.headers["Authorization"] != "Bearer stand-in":
            return self.reply({"error": "Invalid token"}, 401)
        if "/tree/" in self.path:
            return self.reply([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in hub.files])
        siblings = [{"rfilename": path} for path in hub.files]
        self.reply({"id": "me/debates", "private": hub.private, "sha": "0" * 40, "siblings": siblings})

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        hub.requests.append(self.path)
        url = f"http://127.0.0.1:{hub.server_port}/datasets/me/debates"
        if self.headers["Authorization"] != "Bearer stand-in":
            self.reply({"error": "Invalid token"}, 401)
        elif self.path == "/api/repos/create":
            existed = hub.private is not None
            if not existed:
                asked = json.loads(body)
                hub.private = asked.get("private") or asked.get("visibility") == "private"
            self.reply({"url": url}, 409 if existed else 200)
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            self.reply({"files": [each | {"uploadMode": "regular", "shouldIgnore": False} for each in files]})
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del hub.files[line["value"]["path"]]
            self.reply({"commitUrl": f"{url}/commit/{'1' * 40}", "commitOid": "1" * 40})
        else:
            self.reply({})

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, empty_home):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.private, server.files, server.requests = None, {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        for name, value in {"TOKEN": "stand-in", "HUB_OFFLINE": "0", "HUB_DISABLE_XET": "1"}.items():
            monkeypatch.setenv(f"HF_{name}", value)
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield server
        server.shutdown()


@pytest.fixture
def push(hub, folder):
    def call(*options, answer=""):
        command = [sys.executable, SCRIPT, "made", "--sample", "--push", "me/debates", *options]
        return subprocess.run(command, input=answer, capture_output=True, text=True, timeout=120)

    return call


def test_a_push_shows_the_terms_asks_and_is_private(push, hub, folder):
    unanswered = push()
    assert "MIT licence" in unanswered.stdout
    assert (unanswered.returncode, hub.requests) == (1, [])

    exported = {path.relative_to("made").as_posix(): path.read_bytes() for path in Path("made").rglob("*.*")}
    (folder / "made" / "secret.txt").write_text("not for the Hub")
    done = push(answer="y\n")
    assert done.returncode == 0, done.stderr
    assert (hub.private, hub.files) == (True, exported)

    hub.files |= {"data/train-0123456789abcdef.parquet": b"outdated", "data/theirs.parquet": b"kept"}
    assert push("--yes").returncode == 0
    assert hub.files == exported | {"data/theirs.parquet": b"kept"}


@pytest.mark.parametrize(
    ("private", "files", "message"),
    [(False, {}, "exists and is public"), (True, {"README.md": b"theirs"}, "something else than an export")],
)
def test_nothing_goes_to_a_public_or_another_dataset(push, hub, private, files, message):
    hub.private, hub.files = private, dict(files)
    done = push("--yes")
    assert (done.returncode, hub.files) == (1, files)
    assert message in done.stderr


def test_a_refusal_is_told_plainly_and_public_is_a_choice(push, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "wrong")
    refused = push("--yes").stderr
    assert "Could not push" in refused
    assert "Traceback" not in refused
    monkeypatch.setenv("HF_TOKEN", "stand-in")
    assert push("--yes", "--public").returncode == 0
    assert hub.private is False
