"""The cache folder, hashes, locks, and files that survive a kill, a full disk or damage."""

import errno
import hashlib
import io
import json
import logging
import os
import platform
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import platformdirs

from multimodal_uselecdeb.errors import UselecdebError

if TYPE_CHECKING:
    import pyarrow as pa
    from filelock import BaseFileLock
    from pydantic import BaseModel

Record = TypeVar("Record", bound="BaseModel")

SEAL = "seal"  # a record's own checksum
_PARTIAL = ".uselecdeb-{}.partial"
_ABANDONED_SECONDS = 24 * 3600
_QUIET_WAIT_SECONDS = 3
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EROFS, errno.EACCES, errno.EPERM)
_CHECKSUMS_VERSION = 1


class WriteError(UselecdebError, OSError):
    """A file or folder cannot be written."""


def home() -> Path:
    chosen = os.environ.get("USELECDEB_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("uselecdeb")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """A hash of plain Python values that no library version can change."""
    return sha256(json.dumps(value, sort_keys=True, default=str).encode())


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_checksums(paths: Iterable[Path], memo: Path, *, thorough: bool = False) -> dict[Path, str]:
    """Of large files. Unless `thorough`, one is read only if the file system says that it was touched."""
    known: dict[str, str] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(memo.read_bytes())
        if stored["format_version"] == _CHECKSUMS_VERSION and stored[SEAL] == _seal_of(stored):
            known = stored["files"]
    # With the time of the last change, which no copying tool can put back.
    stamps = {
        path: f"{path.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        for path in paths
        for status in [path.stat()]
    }
    files = {
        stamp: file_sha256(path) if thorough else known.get(stamp) or _stamped_sha256(path, stamp)
        for path, stamp in stamps.items()
    }
    if files != known:
        stored = {"format_version": _CHECKSUMS_VERSION, "files": files}
        with suppress(WriteError):
            write_atomically(memo, json.dumps(stored | {SEAL: _seal_of(stored)}).encode())
    return {path: files[stamp] for path, stamp in stamps.items()}


@lru_cache(maxsize=1024)
def _stamped_sha256(path: Path, stamp: str) -> str:
    """Once a process, even where no memo can be written."""
    return file_sha256(path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the place and the remedy, which the system's own error does not."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # explained already, or no fault of the disk's
            raise
        is_cache = path.is_relative_to(home())
        message = f"Cannot write {'the cache at ' * is_cache}{path}: {os.strerror(error.errno)}."
        if error.errno in _NO_ROOM:
            message += " Make room and repeat the command; what is finished is kept."
        elif error.errno in _NOT_ALLOWED and is_cache:
            message += " Have its owner run this once, or set USELECDEB_HOME to a folder of your own."
        raise WriteError(message) from error


def check_writable(folder: Path) -> None:
    """Before long work whose output goes there. It creates nothing."""
    with writing(folder):
        _try_writing_in(folder)


def _try_writing_in(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
        file.write(b"\0")


def is_read_only(folder: Path) -> bool:
    try:
        _try_writing_in(folder)
    except OSError as error:
        return error.errno in _NOT_ALLOWED
    return False


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, even after a kill or a full disk."""
    with writing(path):
        partial = _new_partial(path.parent)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            _remove(partial)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. If this process is killed, the next one to write in `parent` removes it."""
    parent = parent or Path(tempfile.gettempdir())
    with writing(parent):
        scratch = _new_partial(parent)
        scratch.mkdir(mode=0o700)
    try:
        yield scratch
    finally:
        _remove(scratch)


def _new_partial(folder: Path) -> Path:
    """A name that tells whose it is, so that those of killed processes can be cleared away here."""
    folder.mkdir(parents=True, exist_ok=True)
    machine = digest(platform.node())[:8]
    for other in folder.glob(_PARTIAL.format("*-*-*")):
        import psutil

        with suppress(OSError, ValueError):
            _, its_machine, process, _ = other.name.split("-")
            if its_machine == machine:
                is_abandoned = not psutil.pid_exists(int(process))
            else:
                is_abandoned = time.time() - other.stat().st_mtime > _ABANDONED_SECONDS
            if is_abandoned:
                _remove(other)
    return folder / _PARTIAL.format(f"{machine}-{os.getpid()}-{uuid.uuid4().hex[:12]}")


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def remove(paths: Iterable[Path]) -> None:
    """Files or folders that nothing reads any more. In a read-only cache they stay."""
    for path in list(paths):
        _remove(path)


def try_lock(path: Path, seconds: float = 0) -> "BaseFileLock | None":
    """The lock, now held, unless another process keeps it. It ends with its process."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    with writing(path.parent):
        try:
            lock.acquire(timeout=seconds)
        except Timeout:
            return None
        except OSError:
            if not is_read_only(path.parent):  # a process that cannot write need not take turns
                raise
    return lock


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes."""
    lock = try_lock(path, _QUIET_WAIT_SECONDS)
    if not lock:
        logging.getLogger(__name__).warning("Waiting for another command, which holds %s.", path)
    while not lock:
        lock = try_lock(path, _QUIET_WAIT_SECONDS)
    try:
        yield
    finally:
        lock.release()


def encode_record(record: "BaseModel") -> bytes:
    """As JSON that ends with its own checksum, since a changed digit would otherwise still read."""
    text = record.model_dump_json(indent=1)
    return f'{text.removesuffix("}").rstrip()},\n "{SEAL}": "{_seal_of(json.loads(text))}"\n}}\n'.encode()


def write_record(path: Path, record: "BaseModel") -> None:
    write_atomically(path, encode_record(record))


def read_record(path: Path, model: type[Record], version_field: str, *, check_seal: bool = True) -> Record:
    """A damaged file raises `ValidationError`. One of another format is refused, so that it is kept."""
    from pydantic import ValidationError
    from pydantic_core import PydanticCustomError

    content = path.read_bytes()
    try:
        record = model.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] != (version_field,):
            raise
        ours = model.model_fields[version_field].default
        raise UselecdebError(
            f"{path} has format {first['input']!r}; this release reads {ours}. Upgrade it."
        ) from None
    if check_seal and SEAL in (values := json.loads(content)) and values[SEAL] != _seal_of(values):
        problem = PydanticCustomError(SEAL, "the file has changed since it was written")
        raise ValidationError.from_exception_data(SEAL, [{"type": problem, "loc": (SEAL,), "input": None}])
    return record


def _seal_of(values: dict[str, Any]) -> str:
    """Of the values, so that other line ends or indents leave it whole."""
    return digest({name: value for name, value in values.items() if name != SEAL})[:16]


def parquet_bytes(table: "pa.Table", **options: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd", **options)
    return buffer.getvalue()
