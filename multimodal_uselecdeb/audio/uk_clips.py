"""Original audio of the UK corpus, from its archive: `dataset/audio/<Speaker>/<N>.wav`."""

import gzip
import io
import re
import tarfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from multimodal_uselecdeb.audio.decoding import decode, joined
from multimodal_uselecdeb.audio.jobs import Clips, Job
from multimodal_uselecdeb.audio.sound_jobs import sound_job
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.corpus.uk import sentence_id
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import digest, sha256

ARCHIVE_URL = "http://argumentationmining.disi.unibo.it/dataset_aaai2016.tgz"
_CLIP = re.compile(r"(?:^|/)(Cameron|Clegg|Miliband)/(\d{1,9})\.wav$", re.IGNORECASE)
_LARGEST_CLIP_BYTES, _LONGEST_CLIP_SECONDS = 200 * 2**20, 600
# The corpus is 386 clips, which come to under an hour.
_LARGEST_ARCHIVE_BYTES, _MOST_MEMBERS = 2 * 2**30, 10_000


def clip_jobs(store: FeatureStore, path: Path, device: str) -> list[Job]:
    """`path` is the archive, or a folder that it was unpacked into."""
    (slot,) = store.slots.values()
    checksums: dict[str, str] = {}
    known = {row["id"] for row in slot.sentences}
    for id_, name, content in _clips(path):
        if id_ not in known or id_ in checksums:
            raise UselecdebError(
                f"{name} in {path} {'is there twice' if id_ in known else 'has no sentence'}."
            )
        checksums[id_] = sha256(content)
    if not checksums:
        raise UselecdebError(
            f"{path} has no clips named like audio/Cameron/1.wav. The archive is {ARCHIVE_URL}."
        )
    return [sound_job(slot, {"clips": digest(checksums)}, partial(_decoded, path), device)]


def _decoded(path: Path, ids: Container[str]) -> Clips:
    for id_, name, content in _clips(path):
        if id_ in ids:
            yield id_, joined(decode(io.BytesIO(content), name, _LONGEST_CLIP_SECONDS))


def _clips(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Sentence id, name and content. Nothing is unpacked to disk."""
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.is_file() and (id_ := _id_of(file.as_posix(), file.stat().st_size)):
                yield id_, file.relative_to(path).as_posix(), file.read_bytes()
        return
    try:
        with _checked_tar(path) as tar, tarfile.open(fileobj=tar, mode="r:") as archive:
            for count, member in enumerate(archive):
                if count == _MOST_MEMBERS:
                    raise UselecdebError(f"{path} has over {_MOST_MEMBERS:,} files, which is the limit.")
                if member.isfile() and (id_ := _id_of(member.name, member.size)):
                    content = archive.extractfile(member)
                    assert content is not None
                    yield id_, member.name, content.read()
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UselecdebError(f"{path} is damaged or is not a .tgz archive.") from error


@contextmanager
def _checked_tar(path: Path) -> Iterator[io.BufferedIOBase]:
    """`tarfile` stops short of gzip's checksum, and inflates any amount on its way to the next member."""
    with path.open("rb") as file:
        # Safari saves the archive with its gzip layer taken off.
        tar = gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        tar.seek(_LARGEST_ARCHIVE_BYTES)
        if tar.read(1):
            raise UselecdebError(
                f"{path} unpacks to over {_LARGEST_ARCHIVE_BYTES:,} bytes, which is the limit."
            )
        tar.seek(0)
        yield tar


def _id_of(name: str, size: int) -> str | None:
    clip = _CLIP.search(name)
    if clip and size > _LARGEST_CLIP_BYTES:
        raise UselecdebError(
            f"{name} has {size:,} bytes; a sentence's clip may have {_LARGEST_CLIP_BYTES:,}."
        )
    return sentence_id(clip[1], int(clip[2])) if clip else None
