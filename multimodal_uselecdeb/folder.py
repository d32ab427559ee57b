"""The folder that `load_dataset("multimodal_uselecdeb")` finds in the working directory.

It holds a list of configs that points into the cache. With no data and no `__init__.py` of its own,
it neither copies the corpus into a project nor shadows the installed package.
"""

import glob
import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from multimodal_uselecdeb.audio.columns import audio_features
from multimodal_uselecdeb.audio.sources import AudioSource
from multimodal_uselecdeb.audio.split_files import configs_with_audio, split_files
from multimodal_uselecdeb.audio.store import FeatureStore, stored_sources
from multimodal_uselecdeb.corpus.configs import (
    DATASET_NAME,
    DATASET_VERSION,
    DEFAULT_CONFIG,
    Config,
    CorpusName,
    configs_of,
)
from multimodal_uselecdeb.corpus.schema import SCHEMA
from multimodal_uselecdeb.corpus.store import Corpus, cached_corpus, membership_column, open_corpus
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import WriteError, check_writable, home, is_read_only, write_atomically

Entry = dict[str, Any]

# `datasets` takes the first for a chain of file systems and the second for a variable. It has no escape.
MISREAD_IN_PATHS = r"::|\$[\w{]"
# `datasets` lets this file override the header of README.md, which the package folder tracks in git.
_CARD = ".huggingface.yaml"
_REAL_CORPORA: tuple[CorpusName, ...] = ("us", "uk")
# With no entry for the default config, `datasets` would hand out the sample in its place.
_NOT_BUILT = {
    "config_name": DEFAULT_CONFIG,
    "default": True,
    "data_files": "not-built-yet--run-uselecdeb-build.parquet",
}


def build_folder(parent: Path, *, sample_only: bool = False) -> dict[CorpusName, Corpus]:
    """Build what is missing and make it loadable by name from `parent`."""
    folder = parent / DATASET_NAME
    check_writable(folder)
    corpora = open_corpora(sample_only=sample_only)
    for name in _REAL_CORPORA if sample_only else ():
        if (corpus := cached_corpus(name)) and _is_listed(corpus, folder):
            corpora[name] = corpus
    entries = config_entries(corpora, lambda file: glob.escape(file.as_posix()))
    if "us" not in corpora:
        entries.append(_NOT_BUILT)
    write_atomically(folder / _CARD, yaml.safe_dump({"configs": entries}, sort_keys=False).encode())
    _prepare_sample(folder)
    return corpora


def open_corpora(*, sample_only: bool) -> dict[CorpusName, Corpus]:
    corpora: dict[CorpusName, Corpus] = {"sample": open_corpus("sample")}
    for name in () if sample_only else _REAL_CORPORA:
        try:
            corpora[name] = open_corpus(name)
        except UselecdebError as error:
            if name == "us" or (isinstance(error, WriteError) and not is_read_only(home())):
                raise
            # Its files are a third party's, and their loss must not take the main corpus with it.
            logging.getLogger(__name__).warning("uk2015 was not built. %s", error)
    return corpora


def _is_listed(corpus: Corpus, folder: Path) -> bool:
    card = folder / _CARD
    return card.is_file() and corpus.folder.name.encode() in card.read_bytes()


def config_entries(
    corpora: Mapping[CorpusName, Corpus],
    pattern_of: Callable[[Path], str],
    sources_of: Callable[[CorpusName], list[AudioSource]] = stored_sources,
) -> list[Entry]:
    """The `configs` of a dataset card. `pattern_of` says how the card is to name a file of the cache."""
    entries = []
    for name, corpus in corpora.items():
        for config in configs_of(name):
            entries.append(
                _entry(config, {split: pattern_of(corpus.file(config, split)) for split in config.splits})
            )
        for source in sources_of(name):
            store = FeatureStore(name, source)
            parts = store.parts()
            if losses := store.losses(parts):
                logging.getLogger(__name__).warning(losses)
            if parts:
                files = {split: pattern_of(file) for split, file in split_files(store, parts).items()}
                entries += [_entry(config, files, source) for config in configs_with_audio(name)]
    # Equal lists become one object, which YAML writes once: every load parses this file.
    shared: dict[str, Any] = {}
    return [{key: shared.setdefault(repr(value), value) for key, value in entry.items()} for entry in entries]


def _entry(config: Config, files: Mapping[str, str], source: AudioSource | None = None) -> Entry:
    entry: Entry = {
        "config_name": source.config_name(config.name) if source else config.name,
        "version": DATASET_VERSION,
        "data_files": [{"split": split, "path": pattern} for split, pattern in files.items()],
    }
    if member := membership_column(config):
        entry["columns"] = [*SCHEMA.names, *(audio_features() if source else ())]
        entry["filters"] = [[member, "==", True]]
    if entry["config_name"] == DEFAULT_CONFIG:
        entry["default"] = True
    return entry


def _prepare_sample(folder: Path) -> None:
    """Prove that the folder loads, and leave two configs in the cache of `datasets`.

    Offline and outside a built folder, `load_dataset` falls back on that cache. Finding one config there,
    it returns it as the default, whichever it is; finding two, it fails, as it should.
    """
    import datasets

    try:
        for config in configs_of("sample"):
            datasets.load_dataset_builder(str(folder), config.name).download_and_prepare()
    except FileNotFoundError as error:
        if not (odd := re.search(MISREAD_IN_PATHS, home().as_posix())):
            raise
        raise UselecdebError(
            f"`load_dataset` cannot read {home()}, which has {odd[0]!r} in it. "
            "Choose another USELECDEB_HOME, or use `mu.load`."
        ) from error
    except (OSError, ValueError, TypeError, datasets.exceptions.DatasetGenerationError) as error:
        copies = Path(datasets.config.HF_DATASETS_CACHE, DATASET_NAME)
        raise UselecdebError(
            f"`datasets` cannot use its own cache: {error.__cause__ or error}. Delete {copies}, or set "
            "HF_DATASETS_CACHE to a folder that you can write in."
        ) from error
