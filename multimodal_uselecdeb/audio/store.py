"""Stored features: for each corpus and source, one Arrow file a debate, with a JSON record beside it.

A file has a row for each labelled sentence of its debate, in order. Every config maps the same files.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.audio.columns import MISSING, to_table
from multimodal_uselecdeb.audio.layout import EXTRACTOR_VERSION, HOP, SAMPLE_RATE, ClipFeatures
from multimodal_uselecdeb.audio.sources import AudioSource, get_source
from multimodal_uselecdeb.corpus.configs import CorpusName
from multimodal_uselecdeb.corpus.schema import Row
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.storage import (
    atomic_file,
    digest,
    home,
    read_record,
    remembered_checksums,
    remove,
    write_record,
)

_KEYED_COLUMNS = ["id", "debate", "text", "start", "end"]


class Part(BaseModel):
    format_version: Literal[1] = 1
    extractor_version: int
    sentences_hash: str  # of their ids, text and bounds
    origin: dict[str, Any]  # the audio's content hash or voice, and the settings
    file: str
    sha256: str
    seconds: float
    missing: int  # sentences


@dataclass(frozen=True)
class Slot:
    """One debate's place in the store."""

    folder: Path
    debate: str
    sentences: list[Row]

    @cached_property
    def _sentences_hash(self) -> str:
        return digest([list(row.values()) for row in self.sentences])

    @property
    def record_path(self) -> Path:
        return self.folder / f"{self.debate}.json"

    def part(self, *, thorough: bool = False) -> Part | None:
        """The record, if its file is whole and current. An untouched file is read only if `thorough`."""
        try:
            part = read_record(self.record_path, Part, "format_version")
        except (FileNotFoundError, ValidationError):
            return None
        path = self.folder / part.file
        is_current = (
            part.extractor_version == EXTRACTOR_VERSION and part.sentences_hash == self._sentences_hash
        )
        if not is_current or not path.is_file():
            return None
        return part if self._checksum(path, thorough) == part.sha256 else None

    def _checksum(self, path: Path, thorough: bool) -> str:
        return remembered_checksums([path], self.folder / f"{self.debate}.checksums", thorough=thorough)[path]

    def write(self, origin: dict[str, Any], features: Mapping[str, ClipFeatures]) -> None:
        """`features` is by sentence id; a sentence that is not in it is stored as missing."""
        clips = [features.get(row["id"], MISSING) for row in self.sentences]
        table = to_table(clips)
        path = (
            self.folder
            / f"{self.debate}-{digest([EXTRACTOR_VERSION, self._sentences_hash, origin])[:16]}.arrow"
        )
        with atomic_file(path) as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        part = Part(
            extractor_version=EXTRACTOR_VERSION,
            sentences_hash=self._sentences_hash,
            origin=origin,
            file=path.name,
            sha256=self._checksum(path, thorough=True),
            # A clip ends, on average, half a hop after the centre of its last frame.
            seconds=sum(max(len(clip.frames) - 0.5, 0) for clip in clips) * HOP / SAMPLE_RATE,
            missing=sum(clip.status == "missing" for clip in clips),
        )
        # The part counts only once its record is there, and only then does the one it replaces go.
        write_record(self.record_path, part)
        remove(set(self.folder.glob(f"{self.debate}-*.arrow")) - {path})


class FeatureStore:
    def __init__(self, corpus: CorpusName, source: AudioSource) -> None:
        self.corpus, self.source = corpus, source
        self.folder = _corpus_folder(corpus) / source.name
        self.sentences = open_corpus(corpus).labelled()
        rows = self.sentences.select(_KEYED_COLUMNS).to_pylist()
        self.slots = {
            debate: Slot(self.folder, debate, list(own))
            for debate, own in groupby(rows, lambda row: row["debate"])
        }

    def parts(self) -> dict[str, Part]:
        return {debate: part for debate, slot in self.slots.items() if (part := slot.part())}

    def losses(self, parts: Mapping[str, Part]) -> str | None:
        """Of debates that were stored but cannot be read, which must not pass for ones without audio."""
        lost = [
            slot for debate, slot in self.slots.items() if debate not in parts and slot.record_path.exists()
        ]
        if not lost:
            return None
        return (
            f"The stored {self.source.name} features of {', '.join(slot.debate for slot in lost)} are "
            f"damaged or outdated. Run `uselecdeb features` on them again or, to go without, delete their "
            f"records, such as {lost[0].record_path}."
        )

    def pieces(self, parts: Mapping[str, Part]) -> list[Path | pa.Table]:
        """For each debate in order, its file, or rows that say its audio is missing."""
        return [
            self.folder / parts[debate].file if debate in parts else to_table([MISSING] * len(slot.sentences))
            for debate, slot in self.slots.items()
        ]

    def tables(self, parts: Mapping[str, Part]) -> Iterator[pa.Table]:
        """A table for each debate, mapped from disk. Together they have a row for each of `sentences`."""
        for piece in self.pieces(parts):
            yield (
                pa.ipc.open_stream(pa.memory_map(str(piece))).read_all() if isinstance(piece, Path) else piece
            )

    @cached_property
    def slot_names(self) -> list[str]:
        """For each of `sentences`."""
        return [name for name, slot in self.slots.items() for _ in slot.sentences]

    def explained(self, slot: str, problem: str) -> str:
        return f"{slot}: {problem}"

    def rows_of(self, ids: pa.ChunkedArray) -> list[int]:
        rows: list[int] = pc.index_in(ids, self.sentences["id"].combine_chunks()).to_pylist()
        return rows


def audio_hash(parts: Mapping[str, Part]) -> str:
    return digest([part.sha256 for part in parts.values()])


def stored_sources(corpus: CorpusName) -> list[AudioSource]:
    names = {record.parent.name for record in _corpus_folder(corpus).glob("*/*.json")}
    return [get_source(name) for name in sorted(names)]


def _corpus_folder(corpus: CorpusName) -> Path:
    return home() / "features" / corpus
