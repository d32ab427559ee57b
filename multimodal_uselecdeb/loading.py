"""`mu.load`."""

import logging
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.table import InMemoryTable, MemoryMappedTable, concat_tables

from multimodal_uselecdeb.audio.sources import get_source, without_source
from multimodal_uselecdeb.corpus.builder import MultimodalUSElecDeb, OwnBuilder
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, Config, ConfigName, get_config
from multimodal_uselecdeb.corpus.own.store import describe
from multimodal_uselecdeb.errors import UnknownNameError
from multimodal_uselecdeb.storage import digest, is_read_only, scratch_folder


def load(
    config: ConfigName = DEFAULT_CONFIG,
    *,
    audio: str | None = None,
    split: str | None = None,
    replicate: int | None = None,
    streaming: bool = False,
) -> Any:
    """Load a config, or your own table by its path, from any folder, building what is missing.

    Returns what `datasets.load_dataset` would: a `DatasetDict`, one `Dataset` if `split` is given, or
    their iterable forms. `audio` adds the features of that source, as does a name such as
    `full-tts_male`. `replicate` (0 to 4) picks a draw of a `paper_` config or a fold of `uk2015`.
    """
    (name,), source = without_source([config], audio)
    selection = get_config(name)
    if replicate is not None:
        selection = selection.with_replicate(replicate)
    if split is not None and split.isalpha() and split not in (*selection.splits, "all"):
        raise UnknownNameError("split", split, selection.splits)
    if selection.corpus == "own":
        logging.getLogger(__name__).warning(describe(selection))
    kind = OwnBuilder if selection.corpus == "own" else MultimodalUSElecDeb
    with scratch_folder() as scratch:  # for the lock that a builder takes, which a read-only cache refuses
        builder = kind(selection.handle, cache_dir=str(scratch))
    if streaming and source is None:
        return builder.as_streaming_dataset(split)
    text = builder.read(split)
    return text if source is None else _with_audio(text, selection, source, streaming)


def _with_audio(text: Any, config: Config, source: str, streaming: bool) -> Any:
    """Each split selects from one table of the whole corpus, mapped from the store: nothing is copied."""
    from multimodal_uselecdeb.audio.caching import open_store, ready_parts
    from multimodal_uselecdeb.audio.columns import audio_features
    from multimodal_uselecdeb.audio.store import audio_hash

    store = open_store(config, get_source(source))
    parts = ready_parts(store)
    # `map` and `shuffle` write beside a dataset's files, if it knows of any.
    sources = store.tables(parts) if is_read_only(store.folder) else store.pieces(parts)
    pieces = [
        MemoryMappedTable.from_file(str(piece)) if isinstance(piece, Path) else InMemoryTable(piece)
        for piece in sources
    ]
    table = concat_tables([InMemoryTable(store.sentences), concat_tables(pieces)], axis=1)

    def joined(rows: datasets.Dataset) -> Any:
        info = rows.info.copy()
        info.features.update(audio_features())
        info.config_name = store.source.config_name(info.config_name)
        info.description += f". Audio: {store.source.notice or store.source.name}"
        indices = InMemoryTable(pa.table({"indices": pa.array(store.rows_of(rows.data["id"]), pa.uint64())}))
        fingerprint = digest([rows._fingerprint, audio_hash(parts)])[:16]
        dataset = datasets.Dataset(table, info, rows.split, indices, fingerprint)
        return dataset.to_iterable_dataset() if streaming else dataset

    if isinstance(text, datasets.Dataset):
        return joined(text)
    splits = {name: joined(rows) for name, rows in text.items()}
    return datasets.IterableDatasetDict(splits) if streaming else datasets.DatasetDict(splits)
