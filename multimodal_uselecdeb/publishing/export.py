"""A folder that holds the data and its card, which `load_dataset` reads without this package."""

import json
import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb import __version__
from multimodal_uselecdeb.audio.sources import AudioSource, get_source
from multimodal_uselecdeb.audio.store import FeatureStore, stored_sources
from multimodal_uselecdeb.corpus.card import render_card
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, SAMPLE_NOTICE, CorpusName
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.folder import MISREAD_IN_PATHS, config_entries, open_corpora
from multimodal_uselecdeb.storage import atomic_file, check_writable, read_record, remove, write_atomically

CARD = "README.md"
MANIFEST = "export.json"
DATA = "data"
_TERMS = "## Licensing Information"
_SAMPLE_CARD = f"""---
pretty_name: Multimodal USElecDeb sample
license: mit
---

# Multimodal USElecDeb: the sample

This is only the {SAMPLE_NOTICE}. It is for trials, and a score on it says nothing about a model.

{{usage}}

{_TERMS}

The sample is under the MIT licence.
"""


class Export(BaseModel):
    """`export.json`, by which a later export knows the files that it may replace."""

    format_version: Literal[1] = 1
    package_version: str = __version__
    data_hashes: dict[str, str]  # by corpus
    configs: list[str]
    files: list[str]  # under `data/`


def export(folder: Path, *, sample_only: bool = False, audio: Sequence[str] | None = None) -> Export:
    """`audio` names the sources to include; by default, all that have stored features."""
    check_writable(folder)
    earlier = _earlier_files(folder)
    corpora = open_corpora(sample_only=sample_only)
    sources = _sources(list(corpora), audio)
    for store in (FeatureStore(corpus, source) for corpus, each in sources.items() for source in each):
        if losses := store.losses(store.parts()):
            raise UselecdebError(losses)
    files: dict[str, Path] = {}

    def pattern_of(file: Path) -> str:
        files[file.name] = file  # each is named by its content
        return f"{DATA}/{file.name}"

    entries = config_entries(corpora, pattern_of, sources.__getitem__)
    usage = _usage("sample" if sample_only else DEFAULT_CONFIG, sources)
    card = _SAMPLE_CARD.format(usage=usage) if sample_only else render_card(usage)
    _, header, body = card.split("---\n", 2)
    # Through JSON, which writes shared lists out in full: not every reader of a card takes YAML's aliases.
    configs = yaml.safe_dump(
        {"configs": json.loads(json.dumps(entries))}, sort_keys=False, default_flow_style=None
    )
    manifest = Export(
        data_hashes={name: corpus.data_hash for name, corpus in corpora.items()},
        configs=[entry["config_name"] for entry in entries],
        files=sorted(files),
    )

    # Until the end it lists the old files too, so that an interrupted export can be run again.
    _write_manifest(folder, manifest.model_copy(update={"files": sorted({*earlier, *files})}))
    for name, file in files.items():
        with file.open("rb") as original, atomic_file(folder / DATA / name) as copy:
            shutil.copyfileobj(original, copy)
    write_atomically(folder / CARD, f"---\n{header}{configs}---\n{body}".encode())
    remove(file for file in (folder / DATA).iterdir() if file.name in earlier and file.name not in files)
    _write_manifest(folder, manifest)
    if odd := re.search(rf"[*?[]|{MISREAD_IN_PATHS}", folder.resolve().as_posix()):
        logging.getLogger(__name__).warning(
            "`datasets` cannot load from a path with %r in it. Move or push %s first.", odd[0], folder
        )
    return manifest


def terms_of(folder: Path) -> str:
    """The terms of the data, as the export's card states them."""
    return (folder / CARD).read_text(encoding="utf-8").partition(_TERMS)[2].partition("\n## ")[0].strip()


def _earlier_files(folder: Path) -> list[str]:
    try:
        return read_record(folder / MANIFEST, Export, "format_version").files
    except (FileNotFoundError, ValidationError):
        if any(not path.name.startswith(".") for path in folder.glob("*")):
            raise UselecdebError(
                f"{folder} is neither empty nor an earlier export with a whole {MANIFEST}. Name another."
            ) from None
        return []


def _write_manifest(folder: Path, manifest: Export) -> None:
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1).encode() + b"\n")


def _sources(corpora: list[CorpusName], audio: Sequence[str] | None) -> dict[CorpusName, list[AudioSource]]:
    stored = {corpus: stored_sources(corpus) for corpus in corpora}
    if audio is None:
        return stored
    wanted = list(map(get_source, audio))
    for source in wanted:
        if not any(source in each for each in stored.values()):
            raise UselecdebError(
                f"{source.name} has no stored features. Run `uselecdeb features --audio {source.name}`."
            )
    return {corpus: [source for source in each if source in wanted] for corpus, each in stored.items()}


def _usage(config: str, sources: dict[CorpusName, list[AudioSource]]) -> str:
    lines = [
        "This copy was written by `uselecdeb export` and holds the data itself, under the terms below.",
        "It needs only `datasets`:",
        "",
        "```python",
        "from datasets import load_dataset",
        "",
        f'dataset = load_dataset("<this folder or repository>", "{config}")',
        "```",
        "",
        "The configs share the Parquet files: a config is the rows whose column `in_<config>` is true.",
    ]
    for corpus, each in sources.items():
        for source in each:
            store = FeatureStore(corpus, source)
            if parts := store.parts():
                heard = sum(
                    len(store.slots[debate].sentences) - part.missing for debate, part in parts.items()
                )
                lines.append(
                    f"- `<config>-{source.name}` adds audio features for {heard:,} of the "
                    f"{len(store.sentences):,} labelled sentences of the `{corpus}` corpus, "
                    f"from {source.notice or 'the original sound'}."
                )
    return "\n".join(lines)
