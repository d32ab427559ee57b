"""Built corpora in the cache.

A corpus is one Parquet file of all its sentences and one for each split. A split's file holds the rows
that any config puts there, with a true-or-false column for each config, so that the configs share it.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from multimodal_uselecdeb.corpus.configs import SPLITS, Config, CorpusName
from multimodal_uselecdeb.corpus.schema import COMPONENTS, SCHEMA, features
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
_ALL_SENTENCES = "sentences"

Unit = Literal["debate", "document", "passage", "sentence"]


class _Manifest(BaseModel):
    format_version: Literal[1] = 1
    data_hash: str
    checksums: dict[str, str]


@dataclass(frozen=True)
class Corpus:
    folder: Path
    data_hash: str  # of the rows' values, so the same on every machine
    checksums: dict[str, str] = field(hash=False)  # of the files, by part

    answer_column: ClassVar[str] = "component"  # an index into `labels`
    unit_column: ClassVar[str] = "debate"  # the sentences of one `unit` are not independent

    @property
    def labels(self) -> tuple[str, ...]:
        return COMPONENTS

    @property
    def unit(self) -> Unit:
        return "debate"

    def member_column(self, config: Config, split: str) -> str | None:
        return membership_column(config)

    def file(self, config: Config, split: str) -> Path:
        part = _ALL_SENTENCES if config.protocol == "unsplit" else split
        return _part_path(self.folder, part, self.checksums[part])

    def read(self, config: Config, split: str, columns: list[str] = SCHEMA.names) -> pa.Table:
        member = self.member_column(config, split)
        with pq.ParquetFile(self.file(config, split)) as file:
            table = file.read(columns + ([member] if member else []))
        return table.filter(table[member]).drop_columns(member) if member else table

    def labelled(self) -> pa.Table:
        table = self.sentences(SCHEMA.names)
        return table.filter(table["label"].is_valid())

    def speech_ends(self) -> dict[str, float]:
        """For each debate, when its last sentence ends, whoever speaks it."""
        ends = self.sentences(["debate", "end"]).group_by("debate").aggregate([("end", "max")]).to_pydict()
        return dict(zip(ends["debate"], ends["end_max"], strict=True))

    def sentences(self, columns: list[str]) -> pa.Table:
        with pq.ParquetFile(_part_path(self.folder, _ALL_SENTENCES, self.checksums[_ALL_SENTENCES])) as file:
            return file.read(columns)


def membership_column(config: Config) -> str | None:
    return None if config.protocol == "unsplit" else f"in_{config.name}"


def split_hash(table: pa.Table) -> str:
    return digest(table["id"].to_pylist())


def corpus_of(config: Config) -> Corpus:
    if config.corpus == "own":
        from multimodal_uselecdeb.corpus.own.store import open_own

        return open_own(config)
    return open_corpus(config.corpus)


def open_corpus(name: CorpusName) -> Corpus:
    """The cached corpus, built first if it is missing or damaged."""
    if corpus := cached_corpus(name):
        return corpus
    folder = _folder(name)
    with locked(folder / "build.lock"):
        return cached_corpus(name) or _build(name, folder)


def cached_corpus(name: CorpusName) -> Corpus | None:
    folder = _folder(name)
    try:
        manifest = read_record(folder / _MANIFEST, _Manifest, "format_version")
        corpus = Corpus(folder, manifest.data_hash, manifest.checksums)
        expected = {part: corpus.checksums[part] for part in (_ALL_SENTENCES, *SPLITS)}
        is_whole = all(
            file_sha256(_part_path(folder, part, checksum)) == checksum for part, checksum in expected.items()
        )
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, UselecdebError):
        return None
    return corpus if is_whole else None


def _build(name: CorpusName, folder: Path) -> Corpus:
    from multimodal_uselecdeb.corpus.assemble import assemble

    rows, members = assemble(name)
    sentences = pa.Table.from_pylist(rows, features().arrow_schema)
    parts = {_ALL_SENTENCES: sentences}
    for split in SPLITS:
        used = set().union(*(by_split[split] for by_split in members.values()))
        table = sentences.filter([row["id"] in used for row in rows])
        ids = table["id"].to_pylist()
        for config, by_split in members.items():
            table = table.append_column(
                membership_column(config), pa.array([id_ in by_split[split] for id_ in ids])
            )
        parts[split] = table

    checksums = {}
    for part, table in parts.items():
        content = parquet_bytes(table)
        checksums[part] = sha256(content)
        write_atomically(_part_path(folder, part, checksums[part]), content)
    corpus = Corpus(folder, digest(rows), checksums)
    # Written last: a build counts only once its manifest is there.
    write_record(folder / _MANIFEST, _Manifest(data_hash=corpus.data_hash, checksums=checksums))
    return corpus


def _part_path(folder: Path, part: str, checksum: str) -> Path:
    # `datasets` returns its cached rows for a file that is rewritten under the same name.
    return folder / f"{part}-{checksum[:16]}.parquet"


def _folder(name: CorpusName) -> Path:
    return home() / "corpus" / f"{name}-{_recipe_hash()[:16]}"


@cache
def _recipe_hash() -> str:
    """Covers the code, the rosters, the pinned checksums and the sample, so no change meets an old build."""
    package = Path(__file__).parent
    paths = sorted([*package.glob("*.*"), *package.glob("sample/*")])
    return digest([sha256(path.read_bytes()) for path in paths])
