"""The `datasets` builder."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import datasets
import pyarrow as pa
from datasets.builder import Key

from multimodal_uselecdeb.corpus.configs import (
    CONFIGS,
    DATASET_NAME,
    DATASET_VERSION,
    DEFAULT_CONFIG,
    Config,
    get_config,
)
from multimodal_uselecdeb.corpus.schema import COMPONENTS, features
from multimodal_uselecdeb.corpus.store import Corpus, corpus_of
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import digest


class MultimodalUSElecDeb(datasets.ArrowBasedBuilder):
    """Fetches, verifies and parses the pinned upstream files, unless the cache has the result."""

    BUILDER_CONFIGS = [  # noqa: RUF012
        datasets.BuilderConfig(name, datasets.Version(DATASET_VERSION), description=config.description)
        for name, config in CONFIGS.items()
    ]
    DEFAULT_CONFIG_NAME = DEFAULT_CONFIG

    def __init__(self, config_name: str = DEFAULT_CONFIG, **options: Any) -> None:
        self._selection = get_config(config_name)
        self._corpus = corpus_of(self._selection)
        # Named by the content, so that a rebuilt corpus never meets older rows in a cache.
        options = {"hash": self._corpus.data_hash[:16]} | options
        super().__init__(config_name=self._selection.handle, dataset_name=DATASET_NAME, **options)

    def read(self, split: Any = None) -> Any:
        """As `as_dataset`, but from the verified corpus itself: `datasets` never checks its own copies."""
        if split is None:
            return datasets.DatasetDict({name: self.read(name) for name in self._selection.splits})
        if isinstance(split, list | tuple):
            return [self.read(each) for each in split]
        spec = "+".join(self._selection.splits) if str(split) == "all" else str(split)
        tables = _tables(self._corpus, self._selection)
        sizes = {name: len(table) for name, table in tables.items()}
        try:
            ranges = datasets.ReadInstruction.from_spec(spec).to_absolute(sizes)
        except ValueError as error:
            raise UselecdebError(f"Cannot read the split {spec!r}: {error}") from error
        table = pa.concat_tables(tables[each.splitname][each.from_ : each.to] for each in ranges)
        info = self.info.copy()
        info.splits = datasets.SplitDict(dataset_name=DATASET_NAME)
        for name, whole in tables.items():
            info.splits.add(datasets.SplitInfo(name, whole.nbytes, len(whole), dataset_name=DATASET_NAME))
        fingerprint = digest([self._corpus.data_hash, self._selection.handle, spec])[:16]
        return datasets.Dataset(table, info, datasets.Split(spec), fingerprint=fingerprint)

    def _info(self) -> datasets.DatasetInfo:
        columns = features()
        if self._corpus.labels != COMPONENTS:
            columns["label"] = datasets.ClassLabel(names=list(self._corpus.labels))
        return datasets.DatasetInfo(description=self._selection.description, features=columns)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._selection.splits]

    def _generate_tables(self, split: str) -> Iterator[tuple[Key, pa.Table]]:
        yield Key(0, 0), self._corpus.read(self._selection, split)


# Safe to keep, because a corpus is known by its files' checksums.
@lru_cache(maxsize=1)
def _tables(corpus: Corpus, config: Config) -> dict[str, pa.Table]:
    return {split: corpus.read(config, split) for split in config.splits}


class OwnBuilder(MultimodalUSElecDeb):
    """For a user's table, whose config is in no list."""

    BUILDER_CONFIGS = []  # noqa: RUF012
    DEFAULT_CONFIG_NAME = ""
