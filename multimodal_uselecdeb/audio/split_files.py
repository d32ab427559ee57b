"""A source's features beside the sentences, in Parquet, for `load_dataset`.

`datasets` can filter a config's rows but can neither join files nor filter each split differently,
so it needs this copy. `mu.load` and the harness read the store itself.
"""

from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock

from multimodal_uselecdeb.audio.columns import audio_features
from multimodal_uselecdeb.audio.store import FeatureStore, Part, audio_hash
from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS, SPLITS, Config, CorpusName
from multimodal_uselecdeb.corpus.schema import SCHEMA, features
from multimodal_uselecdeb.corpus.store import membership_column, open_corpus
from multimodal_uselecdeb.storage import atomic_file, digest


def configs_with_audio(corpus: CorpusName) -> list[Config]:
    """Not the further replicates, which would put nearly every sentence in all three files."""
    return [config for config in BASE_CONFIGS if config.corpus == corpus and config.protocol != "unsplit"]


def split_files(store: FeatureStore, parts: dict[str, Part]) -> dict[str, Path]:
    """The file of each split, written if it is not there. Files of older content are removed."""
    corpus, configs = open_corpus(store.corpus), configs_with_audio(store.corpus)
    key = digest([corpus.checksums, audio_hash(parts), [config.name for config in configs]])[:16]
    folder = store.folder / "splits"
    paths = {split: folder / f"{split}-{key}.parquet" for split in SPLITS}
    with FileLock(store.folder / "splits.lock"):
        for outdated in set(folder.glob("*")) - set(paths.values()):
            outdated.unlink()
        members = [column for config in configs if (column := membership_column(config))]
        for split, path in paths.items():
            if not _opens(path):
                with pq.ParquetFile(corpus.file(configs[0], split)) as file:
                    sentences = file.read(SCHEMA.names + members)
                is_used = reduce(pc.or_, (sentences[member] for member in members))
                _write(path, sentences.filter(is_used), store, parts)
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


def _opens(path: Path) -> bool:
    try:
        pq.read_metadata(path)
    except (OSError, pa.ArrowInvalid):
        return False
    return True
