"""The pinned upstream files: where they come from, and proof that they are the right ones."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from multimodal_uselecdeb.errors import SourceCorruptError, SourceUnavailableError
from multimodal_uselecdeb.storage import home, sha256

UPSTREAM = "https://raw.githubusercontent.com"
INDEX = Path(__file__).with_name("sources.sha256")
HOW_TO_SUPPLY = (
    "To supply the sources, set USELECDEB_SOURCES to a folder or base URL that holds them as "
    "<owner>/<repo>/<commit>/<path>. `uselecdeb sources DIR` fills such a folder on a machine with a network."
)
_TIMEOUT_SECONDS = 20
_RETRIES = 2


def pinned(*owners: str) -> dict[str, str]:
    """SHA-256 by `<owner>/<repo>/<commit>/<path>`, for the files of these GitHub owners or of all."""
    lines = (line.split("  ", 1) for line in INDEX.read_text(encoding="utf-8").splitlines())
    return {path: checksum for checksum, path in lines if not owners or path.split("/")[0] in owners}


def fetch(files: Mapping[str, str]) -> dict[str, bytes]:
    """The verified content of each file, by its path."""
    source = os.environ.get("USELECDEB_SOURCES") or UPSTREAM
    if not source.startswith(("http://", "https://")):
        folder = Path(source.removeprefix("file://")).expanduser()
        return {path: _read_local(folder / path, checksum) for path, checksum in files.items()}
    with ThreadPoolExecutor(max_workers=8) as pool:
        contents = pool.map(lambda path: _download(source, path, files[path]), files)
        return dict(zip(files, contents, strict=True))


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
        home() / "downloads", "", registry={name: checksum}, urls={name: url}, retry_if_failed=_RETRIES
    )
    try:
        return Path(cache.fetch(name, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS))).read_bytes()
    except RequestException as error:
        raise SourceUnavailableError(
            f"Could not download {url} ({_cause(error)}). {HOW_TO_SUPPLY}"
        ) from error
    except ValueError as error:
        raise SourceCorruptError(
            f"{url} did not send the pinned file: its SHA-256 should be {checksum}. {HOW_TO_SUPPLY}"
        ) from error


def _cause(error: BaseException) -> str:
    """The innermost reason, without the layers that the HTTP libraries wrap around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
