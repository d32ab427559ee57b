import contextlib
import http.server
import os
import threading
import traceback
from collections import Counter
from urllib.parse import unquote

import pytest

from multimodal_uselecdeb import SourceCorruptError, SourceUnavailableError
from multimodal_uselecdeb.corpus import sources
from multimodal_uselecdeb.storage import sha256

FILES = {"owner/repo/abc/one file.csv": b"first " * 500, "owner/repo/abc/two.zip": b"second " * 500}
PINS = {path: sha256(content) for path, content in FILES.items()}
FIRST, SECOND = FILES


@pytest.fixture
def server(empty_home, monkeypatch):
    """Serves FILES on loopback. `faults[path]` lists what goes wrong with the next requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path[1:])
            host.requests[path] += 1
            fault = host.faults[path].pop(0) if host.faults.get(path) else None
            if isinstance(fault, int):
                return self.send_error(fault)
            if fault == "endless":
                self.send_response(200)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    for _ in range(200):
                        self.wfile.write(bytes(2**20))
                        host.requests["megabytes"] += 1
                return None
            body = {"empty": b"", "wrong": b"<html>Sign in</html>"}.get(fault, FILES[path])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if fault == "cut" else body)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.faults, host.requests = {}, Counter()
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("USELECDEB_SOURCES", f"http://127.0.0.1:{host.server_port}/")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield host
        host.shutdown()


def downloads(home):
    return sorted(path.read_bytes() for path in (home / "downloads").iterdir())


def test_files_are_downloaded_once(server):
    assert sources.fetch(PINS) == sources.fetch(PINS) == FILES
    assert server.requests == {FIRST: 1, SECOND: 1}


@pytest.mark.parametrize("fault", ["cut", "empty", "wrong", 503])
def test_a_passing_fault_is_retried(server, fault):
    server.faults[SECOND] = [fault]
    assert sources.fetch(PINS) == FILES


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ("cut", SourceUnavailableError, "IncompleteRead"),
        ("empty", SourceCorruptError, PINS[SECOND]),
        ("wrong", SourceCorruptError, PINS[SECOND]),
        (404, SourceUnavailableError, "404"),
    ],
)
def test_a_lasting_fault_is_named_and_the_retry_fetches_only_what_is_left(
    server, empty_home, fault, error, cause
):
    server.faults[SECOND] = [fault] * 10
    with pytest.raises(error, match=f"two.zip.*{cause}.*USELECDEB_SOURCES"):
        sources.fetch(PINS)
    assert downloads(empty_home) == [FILES[FIRST]]
    server.faults.clear()
    assert sources.fetch(PINS) == FILES
    assert server.requests[FIRST] == 1


def test_an_endless_answer_is_cut_off(server, monkeypatch):
    monkeypatch.setattr(sources, "_RETRIES", 0)
    server.faults[FIRST] = ["endless"]
    with pytest.raises(SourceCorruptError):
        sources.fetch({FIRST: PINS[FIRST]})
    assert server.requests["megabytes"] < 100


def test_a_failing_host_is_not_asked_for_every_file(server):
    pins = {f"owner/repo/abc/{number}": f"{number:064}" for number in range(50)}
    server.faults |= {path: [503] * 3 for path in pins}
    with pytest.raises(SourceUnavailableError, match="503"):
        sources.fetch(pins)
    assert len(server.requests) <= 8


@pytest.mark.parametrize("fault", [403, "wrong"])
def test_a_mirrors_password_is_not_shown(server, monkeypatch, fault):
    monkeypatch.setenv("USELECDEB_SOURCES", os.environ["USELECDEB_SOURCES"].replace("//", "//me:s3cret@"))
    server.faults[FIRST] = [fault] * 3
    with pytest.raises((SourceUnavailableError, SourceCorruptError), match=r"127\.0\.0\.1") as caught:
        sources.fetch(PINS)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_a_folder_may_be_given_as_a_url(tmp_path, monkeypatch):
    (path := tmp_path / "my sourcés 100%" / FIRST).parent.mkdir(parents=True)
    path.write_bytes(FILES[FIRST])
    for source in ((folder := path.parents[3]), folder.as_uri()):
        monkeypatch.setenv("USELECDEB_SOURCES", str(source))
        assert sources.fetch({FIRST: PINS[FIRST]}) == {FIRST: FILES[FIRST]}


def test_a_damaged_download_is_fetched_again(server, empty_home):
    sources.fetch(PINS)
    for path in (empty_home / "downloads").iterdir():
        path.write_bytes(b"rot")
    assert sources.fetch(PINS) == FILES


def test_a_folder_tells_missing_from_corrupt(tmp_path, monkeypatch):
    monkeypatch.setenv("USELECDEB_SOURCES", str(tmp_path))
    pins, path = {FIRST: PINS[FIRST]}, tmp_path / FIRST
    with pytest.raises(SourceUnavailableError, match=r"one file\.csv is missing"):
        sources.fetch(pins)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"edited")
    with pytest.raises(SourceCorruptError, match=r"one file\.csv \(6 bytes\)"):
        sources.fetch(pins)
    path.write_bytes(FILES[FIRST])
    assert sources.fetch(pins) == {FIRST: FILES[FIRST]}


def test_every_pin_names_a_commit():
    pins = sources.pinned()
    assert len(pins) == 1 + 47 + 1 + 6 + 1
    assert {(len(path.split("/")[2]), len(checksum)) for path, checksum in pins.items()} == {(40, 64)}
