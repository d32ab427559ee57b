"""A source's features beside the sentences, in Parquet, for `load_dataset`.

`datasets` can filter a config's rows but can neither join files nor filter each split differently,
so it needs this copy. `mu.load` and the harness read the store itself.
"""

from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.audio.columns import audio_features
from multimodal_uselecdeb.audio.store import FeatureStore, Part, audio_hash
from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS, SPLITS, Config, CorpusName
from multimodal_uselecdeb.corpus.schema import SCHEMA, features
from multimodal_uselecdeb.corpus.store import membership_column, open_corpus
from multimodal_uselecdeb.storage import (
    atomic_file,
    digest,
    locked,
    read_record,
    remembered_checksums,
    remove,
    write_record,
)


class _Written(BaseModel):
    format_version: Literal[1] = 1
    checksums: dict[str, str] = {}  # by split


def configs_with_audio(corpus: CorpusName) -> list[Config]:
    """Not the further replicates, which would put nearly every sentence in all three files."""
    return [config for config in BASE_CONFIGS if config.corpus == corpus and config.protocol != "unsplit"]


def split_files(store: FeatureStore, parts: dict[str, Part]) -> dict[str, Path]:
    """The file of each split, written if it is missing or damaged. Files of older content are removed."""
    corpus, configs = open_corpus(store.corpus), configs_with_audio(store.corpus)
    key = digest([corpus.checksums, audio_hash(parts), [config.name for config in configs]])[:16]
    folder = store.folder / "splits"
    paths = {split: folder / f"{split}-{key}.parquet" for split in SPLITS}
    record, memo = store.folder / "splits.record", store.folder / "splits.checksums"
    with locked(store.folder / "splits.lock"):
        remove(set(folder.glob("*")) - set(paths.values()))
        written = _Written()
        with suppress(FileNotFoundError, ValidationError):
            written = read_record(record, _Written, "format_version")
        found = remembered_checksums(filter(Path.exists, paths.values()), memo)
        members = [column for config in configs if (column := membership_column(config))]
        for split, path in paths.items():
            if path not in found or found[path] != written.checksums.get(split):
                with pq.ParquetFile(corpus.file(configs[0], split)) as file:
                    sentences = file.read(SCHEMA.names + members)
                is_used = reduce(pc.or_, (sentences[member] for member in members))
                _write(path, sentences.filter(is_used), store, parts)
                written.checksums[split] = remembered_checksums(filter(Path.exists, paths.values()), memo)[
                    path
                ]
                write_record(record, written)
    return paths


def _write(path: Path, sentences: pa.Table, store: FeatureStore, parts: dict[str, Part]) -> None:
    columns = features()
    columns.update(audio_features())
    schema = pa.schema([*sentences.schema, *audio_features().arrow_schema], columns.arrow_schema.metadata)
    # Floats that are all different gain little from a dictionary or compression, at several times the time.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with atomic_file(path) as file, pq.ParquetWriter(file, schema, **options) as writer:
        for slot, audio in zip(store.slots.values(), store.tables(parts), strict=True):
            rows = pc.index_in(sentences["id"], pa.array([row["id"] for row in slot.sentences]))
            if len(found := sentences.filter(rows.is_valid())):
                taken = audio.take(rows.drop_null())
                writer.write_table(pa.table([*found.columns, *taken.columns], schema=schema))
