"""What the package assumes of the Hub's libraries, yt-dlp and Ray. Every server here is on loopback."""

import functools
import http.server
import json
import shutil
import socket
import subprocess
import threading

import numpy as np
import pytest
from sounds import glide, write_sound

from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio import videos
from multimodal_uselecdeb.audio.decoding import decode, joined
from multimodal_uselecdeb.audio.hub import loading, resolve_revision
from multimodal_uselecdeb.folder import build_folder
from multimodal_uselecdeb.harness import cluster
from multimodal_uselecdeb.publishing.export import export
from multimodal_uselecdeb.storage import sha256

COMMIT = "a" * 40
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.fixture
def site(tmp_path):
    """Serves a folder with the Hub's headers. `faults` are the next statuses; None is no fault."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            self.path = self.path.replace("/resolve/main/", "/").replace(f"/resolve/{COMMIT}/", "/")
            if server.faults and (status := server.faults.pop(0)):
                return self.send_error(status)
            return super().send_head()

        def send_response(self, code, message=None):
            super().send_response(code, message)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header(*(("X-Error-Code", "EntryNotFound") if code == 404 else ("ETag", self.tag)))

        tag = property(lambda self: sha256(self.path.encode()))

        def log_message(self, *arguments):
            pass

    (root := tmp_path / "site").mkdir()
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=root)
    ) as server:
        server.root, server.url, server.faults = root, f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.safetensors", POINTER, "weights are damaged"),
        ("pytorch_model.bin", POINTER, "weights are damaged"),
        ("pytorch_model.bin", b"", "weights are damaged"),
        ("tokenizer.json", b"{}", "Cannot load the encoder"),
        ("config.json", {"vocab_size": 5}, "other shapes"),
        ("config.json", {"hidden_size": "wide"}, "Cannot load the encoder"),
        ("config.json", None, "has no config.json"),
    ],
)
def test_a_damaged_checkpoint_is_named(encoder_folder, tmp_path, name, content, cause):
    from multimodal_uselecdeb.models.pretrained import read_checkpoint

    path = (folder := shutil.copytree(encoder_folder, tmp_path / "model")) / name
    if name == "pytorch_model.bin":
        (folder / "model.safetensors").unlink()
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_text()) | content).encode()
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UselecdebError, match=cause):
        read_checkpoint(str(folder), resolve_revision(str(folder), "main"))


def test_running_out_of_memory_is_left_to_the_caller():
    import torch

    with pytest.raises(torch.OutOfMemoryError), loading("model"):
        raise torch.OutOfMemoryError


def test_loading_from_the_hub_starts_no_conversion(site, encoder_folder, python, monkeypatch):
    import torch
    from safetensors.torch import load_file

    old = shutil.copytree(encoder_folder, site.root / "me/old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    code = """
import pytest, transformers.modeling_utils
from multimodal_uselecdeb import UselecdebError
from multimodal_uselecdeb.audio.hub import loading, resolve_revision
transformers.modeling_utils.auto_conversion = lambda *_, **__: print("converts")
with loading("me/old"):
    transformers.AutoModel.from_pretrained("me/old")
print(resolve_revision("me/old", "main"))
transformers.AutoModel.from_pretrained("me/old")
with pytest.raises(UselecdebError, match="has no config.json"):
    resolve_revision("me/empty", "main")
"""
    # The library's own call converts, which shows that ours would have.
    assert python("-c", code).stdout.split() == [COMMIT, "converts"]


@pytest.mark.parametrize("clip", [np.zeros(9, np.int16), np.zeros((9, 2)), np.full(9, np.nan), np.float32(0)])
def test_speech_models_refuse_what_is_not_a_clip(clip):
    from multimodal_uselecdeb.audio.speech_models import SpeechModel

    with pytest.raises(UselecdebError, match="mono, finite floats"):
        SpeechModel.__new__(SpeechModel).resampled(clip, 16000)


@pytest.mark.parametrize("name", ["a::b", "$HOME"])
def test_a_cache_that_datasets_misreads_is_named(folder, tmp_path, monkeypatch, name):
    monkeypatch.setenv("USELECDEB_HOME", str(tmp_path / name))
    with pytest.raises(UselecdebError, match="Choose another USELECDEB_HOME"):
        build_folder(folder, sample_only=True)


def test_an_export_says_if_it_cannot_be_loaded_in_place(folder, caplog):
    export(folder / "é 50%: b", sample_only=True)
    assert not caplog.text
    export(folder / "[v2]", sample_only=True)
    assert "cannot load from a path with '['" in caplog.text


def test_a_download_waits_out_a_busy_server(site, folder, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    video = write_sound(site.root / "clip.mp4", glide(1, 16000), 16000)
    site.faults = [None, 503, 503, 503, 503]
    videos.download(f"{site.url}/clip.mp4", target := folder / "é %(id)s 100%: [a]", "1_1990")
    assert [path.read_bytes() for path in target.glob("1_1990.*")] == [video.read_bytes()]
    assert waits == [1, 2, 4, 8]
    with pytest.raises(UselecdebError, match="would expand a variable"):
        videos.download(f"{site.url}/clip.mp4", folder / "$HOME", "1_1990")


def test_a_stream_of_segments_is_read_as_it_was_sent(site, folder):
    segment = write_sound(site.root / "0.ts", glide(2, 16000), 16000)
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n0.ts\n#EXT-X-ENDLIST\n"
    (site.root / "a.m3u8").write_text(playlist)
    videos.download(f"{site.url}/a.m3u8", folder, "1_1990")
    (path,) = folder.glob("1_1990.*")
    assert path.read_bytes() == segment.read_bytes()
    with path.open("rb") as file:
        assert len(joined(decode(file, path.name))) / 22050 == pytest.approx(2, abs=0.15)


def test_a_node_is_started_only_on_the_release_of_ray_that_was_read(monkeypatch):
    ray = cluster.import_ray()
    assert ray.__version__.startswith(f"{cluster.CHECKED_RELEASE}.")
    monkeypatch.setattr(ray, "__version__", "2.610.0")
    monkeypatch.setattr(subprocess, "Popen", None)
    with pytest.raises(UselecdebError, match=r"cannot turn off .* Ray 2\.610\.0"), cluster.node():
        pass


def test_under_uv_the_working_directory_stays_here(monkeypatch):
    cluster.import_ray()
    from ray._private import worker
    from ray._private.runtime_env import uv_runtime_env_hook

    monkeypatch.setattr(uv_runtime_env_hook, "_get_uv_run_cmdline", lambda: ["uv", "run", "uselecdeb"])
    assert worker._maybe_modify_runtime_env({"env_vars": {}}, False) == {"env_vars": {}}


def test_a_cluster_of_other_versions_is_told_plainly(monkeypatch):
    def refuse(*arguments, **options):
        raise RuntimeError("Version mismatch: The cluster was started with: Python 3.12")

    monkeypatch.setattr(cluster.import_ray(), "init", refuse)
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        with pytest.raises(UselecdebError, match="Version mismatch"), cluster.connected(address, [], None):
            pass
