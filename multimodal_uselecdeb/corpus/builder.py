"""The `datasets` builder."""

from collections.abc import Iterator
from typing import Any

import datasets
import pyarrow as pa
from datasets.builder import Key

from multimodal_uselecdeb.corpus.configs import (
    CONFIGS,
    DATASET_NAME,
    DATASET_VERSION,
    DEFAULT_CONFIG,
    get_config,
)
from multimodal_uselecdeb.corpus.schema import COMPONENTS, features
from multimodal_uselecdeb.corpus.store import corpus_of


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
        # Beside the corpus and named by its content, so a rebuild never meets these rows again.
        cache = {"cache_dir": str(self._corpus.folder), "hash": self._corpus.data_hash[:16]}
        super().__init__(config_name=self._selection.handle, dataset_name=DATASET_NAME, **cache | options)

    def _info(self) -> datasets.DatasetInfo:
        columns = features()
        if self._corpus.labels != COMPONENTS:
            columns["label"] = datasets.ClassLabel(names=list(self._corpus.labels))
        return datasets.DatasetInfo(description=self._selection.description, features=columns)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._selection.splits]

    def _generate_tables(self, split: str) -> Iterator[tuple[Key, pa.Table]]:
        yield Key(0, 0), self._corpus.read(self._selection, split)


class OwnBuilder(MultimodalUSElecDeb):
    """For a user's table, whose config is in no list."""

    BUILDER_CONFIGS = []  # noqa: RUF012
    DEFAULT_CONFIG_NAME = ""
