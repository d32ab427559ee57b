"""The ids, labels and splits of one state of a user's table, kept beside its results.

With it they can be rescored after the table has changed, or anywhere else. It has no text, names or paths.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.corpus.configs import SPLITS, Config
from multimodal_uselecdeb.corpus.own.labels import TaskName
from multimodal_uselecdeb.corpus.store import Corpus
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import digest, parquet_bytes, write_atomically

CORPORA = "corpora"  # the folder of the keys, in a folder of results
HASH_DIGITS = 10  # in a config's name
KEY_SCHEMA = pa.schema(
    {"id": pa.string(), "answer": pa.int8(), "unit": pa.string()}
    | {f"in_{split}": pa.bool_() for split in SPLITS}
)
_TERMS = b"uselecdeb"
_MOST_ROWS = 1_000_000
_ROWS_AT_ONCE = 10_000


class Terms(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    labels: tuple[str, ...]
    tasks: tuple[TaskName, ...]
    lacks: dict[str, str]  # by modality: what a model that declares it would read, and why it cannot
    method: str
    unit: Literal["document", "passage", "sentence"]
    content: str  # the hash of the columns that a key leaves out


@dataclass(frozen=True)
class OwnCorpus(Corpus):
    """One file for all the splits: the cache's, with every column, or a key."""

    path: Path
    config: Config
    terms: Terms = field(hash=False)

    answer_column = "answer"
    unit_column = "unit"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.terms.labels

    @property
    def unit(self) -> Literal["document", "passage", "sentence"]:
        return self.terms.unit

    def file(self, config: Config, split: str) -> Path:
        return self.path

    def member_column(self, config: Config, split: str) -> str:
        return f"in_{split}"

    def sentences(self, columns: list[str]) -> pa.Table:
        with pq.ParquetFile(self.path) as file:
            return file.read(columns)


def columns_digest(table: pa.Table, names: Sequence[str]) -> str:
    """Of the values, a few rows at a time."""
    hashed = hashlib.sha256()
    for first in range(0, len(table), _ROWS_AT_ONCE):
        hashed.update(
            json.dumps([table[name][first : first + _ROWS_AT_ONCE].to_pylist() for name in names]).encode()
        )
    return hashed.hexdigest()


def data_hash(table: pa.Table, terms: Terms) -> str:
    """A key alone gives it, so no label in one can be changed unseen. A message's wording has no say."""
    return digest([columns_digest(table, KEY_SCHEMA.names), terms.model_dump(exclude={"lacks"})])


def config_of(name: str, terms: Terms, copy: str | None = None) -> Config:
    return Config(
        name,
        "own",
        "own",
        method=terms.method,
        tasks=terms.tasks,
        lacks=tuple(terms.lacks.items()),
        copy=copy,
    )


def key_path(out: Path, config: str) -> Path:
    return out / CORPORA / f"{config}.parquet"


def keep_key(corpus: Corpus, out: Path) -> None:
    """The package's own corpora need none."""
    if isinstance(corpus, OwnCorpus):
        table = corpus.sentences(KEY_SCHEMA.names)
        content = parquet_bytes(table.replace_schema_metadata({_TERMS: corpus.terms.model_dump_json()}))
        write_atomically(key_path(out, corpus.config.name), content)


def read_key(out: Path, config: str) -> OwnCorpus:
    path = key_path(out, config)
    remedy = "Any run on that state of the table writes it again."
    if not path.is_file():
        raise UselecdebError(f"{path} is missing, and holds the labels of {config}. {remedy}")
    try:
        with pq.ParquetFile(path) as file:
            stored = json.loads((file.schema_arrow.metadata or {})[_TERMS])
            if (version := stored["format_version"]) != 1:
                raise UselecdebError(f"{path} has format {version!r}; this release reads 1. Upgrade it.")
            if not file.schema_arrow.equals(KEY_SCHEMA) or file.metadata.num_rows > _MOST_ROWS:
                raise KeyError
            terms = Terms.model_validate(stored)
            hashed = data_hash(file.read(), terms)
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError, ValidationError):
        raise UselecdebError(f"{path} is damaged. {remedy}") from None
    if not config.endswith(f"_{hashed[:HASH_DIGITS]}"):
        raise UselecdebError(f"{path} has changed: it does not have the hash in its name. {remedy}")
    return OwnCorpus(path.parent, hashed, {}, path.resolve(), config_of(config, terms), terms)
