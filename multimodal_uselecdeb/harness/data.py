"""A task's rows of a config, and the part of them that a model may see."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from multimodal_uselecdeb.corpus.configs import SPLITS, Config
from multimodal_uselecdeb.corpus.own.answer_key import OwnCorpus
from multimodal_uselecdeb.corpus.schema import SCHEMA
from multimodal_uselecdeb.corpus.store import Corpus, split_hash
from multimodal_uselecdeb.corpus.text import count_words
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.protocol import (
    ANNOTATIONS,
    HEARD,
    MADE_BY_A_MODEL,
    MODALITIES,
    Examples,
    Inputs,
    Labels,
    Transcript,
    kind_of,
)
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import Task

_MARKED = {"asd": "arguments", "acc": "claims and premises", "claim": "claims"}


@dataclass(frozen=True)
class Split:
    """Hands out copies, so that a model which edits its inputs cannot reach another run."""

    table: pa.Table
    labels: Labels
    classes: tuple[str, ...]
    corpus: Corpus
    sound: Sound | None = None

    def heard(self, sound: Sound) -> "Split":
        """Only the sentences that have audio, so that no model is handed a stand-in for it."""
        kept = sound.has(self.table["id"])
        return replace(self, table=self.table.filter(kept), labels=self.labels[kept], sound=sound)

    @cached_property
    def hash(self) -> str:
        return split_hash(self.table)

    def inputs(self, modalities: Sequence[str]) -> Inputs:
        return Inputs(self._columns([each for each in modalities if each != ANNOTATIONS]), len(self.table))

    def examples(self, modalities: Sequence[str]) -> Examples:
        return Examples(self._columns(modalities), len(self.table), self.labels.copy(), self.classes)

    def _columns(self, modalities: Sequence[str]) -> dict[str, Any]:
        columns = {}
        for modality in modalities:
            kind, _, maker = modality.partition(":")
            for name in MODALITIES[kind]:
                if self.sound and kind in HEARD:
                    columns[name] = self.sound.column(name, self.table["id"], maker)
                else:
                    columns[name] = self._column(name)
        return columns

    def _column(self, name: str) -> Any:
        if name == "transcript":
            transcripts = transcripts_of(self.corpus)
            places = zip(self._column("debate"), self._column("id"), strict=True)
            return [transcripts[debate or id_] for debate, id_ in places]
        if name == "component":
            return [self.corpus.labels[index] for index in self.table[self.corpus.answer_column].to_pylist()]
        if name == "duration":
            return (self._column("end") - self._column("start")).round(3)
        if name == "words":
            return np.array(self._words)
        column = self.table[name]
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        return column.to_numpy().copy() if is_number else column.to_pylist()

    @cached_property
    def _words(self) -> list[int]:
        return [count_words(text) for text in self._column("text")]


@lru_cache(maxsize=2)
def transcripts_of(corpus: Corpus) -> Mapping[str, Transcript]:
    """By debate. Where a user's table names no documents, each sentence is one of its own, by its id."""
    names = [field.name for field in fields(Transcript)]
    columns = corpus.sentences(["debate", "id", "label", *names]).to_pydict()
    if isinstance(corpus, OwnCorpus):
        # To a model, the candidates are the speakers whose sentences have labels.
        pairs = zip(columns["speaker"], columns["label"], strict=True)
        labelled = {speaker for speaker, label in pairs if label is not None}
        columns["role"] = ["candidate" if speaker in labelled else None for speaker in columns["speaker"]]
    for name in ("start", "end"):
        columns[name] = [math.nan if time is None else time for time in columns[name]]
    rows = defaultdict(list)
    for row, (debate, id_) in enumerate(zip(columns["debate"], columns["id"], strict=True)):
        rows[debate or id_].append(row)
    return {
        debate: Transcript(*(tuple(columns[name][row] for row in own) for name in names))
        for debate, own in rows.items()
    }


def read_splits(corpus: Corpus, config: Config, task: Task) -> dict[str, Split]:
    class_of = np.array(task.classes_of(corpus.labels))
    splits = {}
    for name in SPLITS:
        table = corpus.read(config, name, list(dict.fromkeys([*SCHEMA.names, corpus.answer_column])))
        labels = class_of[table[corpus.answer_column].to_numpy()]
        if config.corpus == "own" and (
            absent := [each for at, each in enumerate(task.classes) if at not in labels]
        ):
            raise UselecdebError(
                f"Cannot set the task {task.name!r}: the {name} split of {config.name} has no sentence of "
                f"the class {absent[0]!r}. Label more of them, or choose the splits in a `split` column."
            )
        splits[name] = Split(table.filter(labels >= 0), labels[labels >= 0], task.classes, corpus)
    return splits


def check_fit(model: str, modalities: Sequence[str], config: Config, task: Task) -> None:
    """Refuse a combination that has no meaning."""
    for modality in modalities:
        kind = kind_of(modality)
        if kind not in MODALITIES:
            raise UnknownNameError("modality", modality, MODALITIES)
        if (kind in MADE_BY_A_MODEL) != bool(modality.partition(":")[2]):
            form = f"{kind}:<model>" if kind in MADE_BY_A_MODEL else kind
            raise UselecdebError(f"Model {model!r} declares the modality {modality!r}. Write {form!r}.")
    if config.protocol == "unsplit":
        raise UselecdebError(f"Config {config.name!r} has no test split, so no model can be scored on it.")
    if config.replicate:
        raise UselecdebError(f"Run {config.base_name!r}, not {config.name!r}: the seed picks the replicate.")
    if task.name not in config.tasks:
        only = config.tasks[0]
        raise UselecdebError(f"Config {config.name!r} marks {_MARKED[only]} only, so its task is {only!r}.")
    check_readable(model, modalities, config)


def check_readable(model: str, modalities: Sequence[str], config: Config) -> None:
    for modality, what in config.lacks:
        if modality in modalities:
            raise UselecdebError(f"Model {model!r} reads {what}.")
