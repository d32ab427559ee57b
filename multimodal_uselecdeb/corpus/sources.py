"""The pinned upstream files: where they come from, and proof that they are the right ones."""

import os
import re
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from multimodal_uselecdeb.errors import SourceCorruptError, SourceUnavailableError, UselecdebError
from multimodal_uselecdeb.storage import check_writable, home, locked, remove, sha256, writing

UPSTREAM = "https://raw.githubusercontent.com"
INDEX = Path(__file__).with_name("sources.sha256")
HOW_TO_SUPPLY = (
    "To supply the sources, set USELECDEB_SOURCES to a folder or base URL that holds them as "
    "<owner>/<repo>/<commit>/<path>. `uselecdeb sources DIR` fills such a folder on a machine with a network."
)
_CONNECT_SECONDS, _READ_SECONDS = 7, 30
_RETRIES = 2
_LARGEST_BYTES = 32 * 2**20  # the largest pinned file has 2 MB
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def pinned(*owners: str) -> dict[str, str]:
    """SHA-256 by `<owner>/<repo>/<commit>/<path>`, for the files of these GitHub owners or of all."""
    lines = (line.split("  ", 1) for line in INDEX.read_text(encoding="utf-8").splitlines())
    return {path: checksum for checksum, path in lines if not owners or path.split("/")[0] in owners}


def fetch(files: Mapping[str, str]) -> dict[str, bytes]:
    """The verified content of each file, by its path."""
    source = os.environ.get("USELECDEB_SOURCES") or UPSTREAM
    if not source.lower().startswith(("http://", "https://")):
        folder = _folder_at(source)
        return {path: _read_local(folder / path, checksum) for path, checksum in files.items()}
    has_failed = threading.Event()

    def download(path: str) -> bytes:
        """A host that does not answer is waited for once, not once for each file."""
        try:
            return b"" if has_failed.is_set() else _download(source, path, files[path])
        except Exception:
            has_failed.set()
            raise

    with locked(home() / "downloads.lock"), ThreadPoolExecutor(max_workers=8) as pool:
        remove(_downloads().glob("tmp*"))  # pooch's, left by a killed command
        return dict(zip(files, pool.map(download, files), strict=True))


def _downloads() -> Path:
    return home() / "downloads"


def _folder_at(source: str) -> Path:
    from urllib.request import url2pathname

    return Path(url2pathname(urlsplit(source).path) if source.startswith("file:") else source).expanduser()


def _read_local(path: Path, checksum: str) -> bytes:
    if not path.is_file():
        raise SourceUnavailableError(f"The source file {path} is missing. {HOW_TO_SUPPLY}")
    content = path.read_bytes()
    if sha256(content) != checksum:
        raise SourceCorruptError(
            f"{path} ({len(content):,} bytes) is not the pinned file: its SHA-256 should be {checksum}. "
            "Copy it again, with no change of line ends."
        )
    return content


def _download(base_url: str, path: str, checksum: str) -> bytes:
    """Files are kept once verified, so an interrupted build fetches only what is left."""
    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel("WARNING")
    url = f"{base_url.rstrip('/')}/{quote(path)}"
    # Named by checksum: the upstream paths pass Windows' limit of 260 characters.
    name = checksum + PurePosixPath(path).suffix
    cache = pooch.create(
        _downloads(), "", registry={name: checksum}, urls={name: url}, retry_if_failed=_RETRIES
    )
    if not (_downloads() / name).is_file():
        check_writable(_downloads())
    try:
        return Path(cache.fetch(name, downloader=_save)).read_bytes()
    except RequestException as error:
        kind: type[UselecdebError] = SourceUnavailableError
        problem = f"Could not download {url} ({_cause(error)})."
    except OSError:
        with writing(_downloads()):
            raise
    except ValueError:
        kind = SourceCorruptError
        problem = f"{url} did not send the pinned file: its SHA-256 should be {checksum}."
    # A mirror's password would otherwise reach logs, in this message or in those of its causes.
    raise kind(f"{_CREDENTIALS.sub('', problem)} {HOW_TO_SUPPLY}")


def _save(url: str, target: str, _: object) -> None:
    """pooch's own downloader takes all that a server sends, until the disk is full."""
    import requests

    with (
        requests.get(url, stream=True, timeout=(_CONNECT_SECONDS, _READ_SECONDS)) as response,
        Path(target).open("wb") as file,
    ):
        response.raise_for_status()
        for chunk in response.iter_content(1 << 16):
            file.write(chunk)
            if file.tell() > _LARGEST_BYTES:
                break


def _cause(error: BaseException) -> str:
    """The innermost reason, without the layers that the HTTP libraries wrap around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
