"""Users' tables in the cache: a folder for each state of each file, so that a run outlives an edit."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.corpus.configs import OWN_NAME, Config
from multimodal_uselecdeb.corpus.own.answer_key import HASH_DIGITS, OwnCorpus, Terms, config_of, data_hash
from multimodal_uselecdeb.corpus.own.reading import LIMITS
from multimodal_uselecdeb.corpus.table_files import check_file
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import (
    digest,
    file_sha256,
    home,
    locked,
    parquet_bytes,
    read_record,
    sha256,
    write_atomically,
    write_record,
)

_MANIFEST = "manifest.json"
_LONGEST_STEM = 40


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    name: str
    table: Path
    data_hash: str
    checksum: str  # of the Parquet file
    terms: Terms
    summary: list[str]


def table_config(given: str) -> Config:
    """From a table's path, or from the name or handle of a state of it that is in the cache."""
    if not (named := OWN_NAME.fullmatch(given)):
        return imported(Path(given))
    pattern = given if named["copy"] else f"{given}@*"
    for path in sorted(_root().glob(f"{pattern}/{_MANIFEST}"), key=lambda path: -path.stat().st_mtime_ns):
        if corpus := _cached(path.parent):
            return corpus.config
    raise UselecdebError(f"The table of {named['name']} is not in the cache. Name it by its path.")


def open_own(config: Config) -> OwnCorpus:
    if corpus := _cached(_root() / config.handle):
        return corpus
    raise UselecdebError(f"The cache's copy of {config.name} is gone or damaged. Start again, with its path.")


def manifest_of(config: Config) -> Manifest:
    return read_record(_root() / config.handle / _MANIFEST, Manifest, "format_version")


def describe(config: Config) -> str:
    """What was read and how it was split."""
    manifest = manifest_of(config)
    return f"{manifest.table.name} is {config.name}: " + "\n".join(manifest.summary)


def imported(path: Path) -> Config:
    path = path.expanduser()
    check_file(path, LIMITS)
    # Not the file itself: a link's recordings lie beside the link.
    place, checksum = path.parent.resolve() / path.name, file_sha256(path)
    copy = digest([str(place), checksum, _recipe_hash()])[:16]
    with locked(_root() / ".locks" / copy):
        for folder in _root().glob(f"*@{copy}"):
            if corpus := _cached(folder):
                with suppress(OSError):  # a read-only cache
                    (folder / _MANIFEST).touch()  # its bare name now means this copy
                return corpus.config
        from multimodal_uselecdeb.corpus.own.assemble import assemble

        sentences, terms, summary = assemble(path)
        if file_sha256(path) != checksum:
            raise UselecdebError(f"{path} changed while it was read. Try again.")
        content, hashed = parquet_bytes(sentences), data_hash(sentences, terms)
        name = f"own_{_plain_stem(path)}_{hashed[:HASH_DIGITS]}"
        manifest = Manifest(
            name=name, table=place, data_hash=hashed, checksum=sha256(content), terms=terms, summary=summary
        )
        config = config_of(name, terms, copy)
        write_atomically(_sentences_path(_root() / config.handle, manifest), content)
        # Written last: a copy counts only once its manifest is there.
        write_record(_root() / config.handle / _MANIFEST, manifest)
    return config


def _cached(folder: Path) -> OwnCorpus | None:
    with suppress(FileNotFoundError, ValidationError):
        manifest = read_record(folder / _MANIFEST, Manifest, "format_version")
        path = _sentences_path(folder, manifest)
        if file_sha256(path) == manifest.checksum:
            config = config_of(manifest.name, manifest.terms, folder.name.partition("@")[2])
            return OwnCorpus(folder, manifest.data_hash, {}, path, config, manifest.terms)
    return None


def _sentences_path(folder: Path, manifest: Manifest) -> Path:
    return folder / f"sentences-{manifest.checksum[:16]}.parquet"


def _plain_stem(path: Path) -> str:
    letters = unicodedata.normalize("NFKD", path.stem).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "_", letters)[:_LONGEST_STEM].strip("_") or "table"


def _root() -> Path:
    return home() / "corpus" / "own"


@cache
def _recipe_hash() -> str:
    return digest([sha256(path.read_bytes()) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
