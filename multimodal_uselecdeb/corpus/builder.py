"""The `datasets` builder, and `load`."""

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
from multimodal_uselecdeb.corpus.schema import features
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UnknownNameError


class MultimodalUSElecDeb(datasets.ArrowBasedBuilder):
    """Fetches, verifies and parses the pinned upstream files, unless the cache has the result."""

    BUILDER_CONFIGS = [  # noqa: RUF012
        datasets.BuilderConfig(name, datasets.Version(DATASET_VERSION), description=config.description)
        for name, config in CONFIGS.items()
    ]
    DEFAULT_CONFIG_NAME = DEFAULT_CONFIG

    def __init__(self, config_name: str = DEFAULT_CONFIG, **options: Any) -> None:
        self._selection = get_config(config_name)
        self._corpus = open_corpus(self._selection.corpus)
        # Beside the corpus and named by its content, so a rebuild never meets these rows again.
        cache = {"cache_dir": str(self._corpus.folder), "hash": self._corpus.data_hash[:16]}
        super().__init__(config_name=config_name, dataset_name=DATASET_NAME, **cache | options)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(description=self._selection.description, features=features())

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._selection.splits]

    def _generate_tables(self, split: str) -> Iterator[tuple[Key, pa.Table]]:
        yield Key(0, 0), self._corpus.read(self._selection, split)


def load(
    config: str = DEFAULT_CONFIG,
    *,
    split: str | None = None,
    replicate: int | None = None,
    streaming: bool = False,
) -> Any:
    """Load a config from any folder, building what is missing.

    Returns what `datasets.load_dataset` would: a `DatasetDict`, one `Dataset` if `split` is given, or
    their iterable forms. `replicate` (0 to 4) picks a draw of a `paper_` config or a fold of `uk2015`.
    """
    selection = get_config(config)
    if replicate is not None:
        selection = selection.with_replicate(replicate)
    if split is not None and split.isalpha() and split not in (*selection.splits, "all"):
        raise UnknownNameError("split", split, selection.splits)
    builder = MultimodalUSElecDeb(selection.name)
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)
