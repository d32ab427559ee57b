"""The cache folder, hashes and atomic writes."""

import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import platformdirs

from multimodal_uselecdeb.errors import UselecdebError

if TYPE_CHECKING:
    import pyarrow as pa
    from pydantic import BaseModel

Record = TypeVar("Record", bound="BaseModel")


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


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, even after a kill or a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Before long work whose output goes there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UselecdebError(f"Cannot write in the folder {folder}: {error.strerror}.") from error


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


def read_record(path: Path, model: type[Record], version_field: str) -> Record:
    """A damaged file raises `ValidationError`. One of another format is refused, so that it is kept."""
    from pydantic import ValidationError

    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        if (first := error.errors()[0])["loc"] != (version_field,):
            raise
        ours = model.model_fields[version_field].default
        raise UselecdebError(
            f"{path} has format {first['input']!r}; this release reads {ours}. Upgrade it."
        ) from None


def parquet_bytes(table: "pa.Table", **options: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd", **options)
    return buffer.getvalue()
