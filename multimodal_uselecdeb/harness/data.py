"""A task's rows of a config, and the part of them that a model may see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_uselecdeb.corpus.configs import SPLITS, Config
from multimodal_uselecdeb.corpus.schema import COMPONENTS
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
            transcripts = _transcripts(self.corpus)
            return [transcripts[debate] for debate in self._column("debate")]
        if name == "component":
            return [COMPONENTS[index] for index in self.table[name].to_pylist()]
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
def _transcripts(corpus: Corpus) -> Mapping[str, Transcript]:
    names = [field.name for field in fields(Transcript)]
    table = corpus.sentences(["debate", *names])
    return {
        debate: Transcript(*(tuple(own[name].to_pylist()) for name in names))
        for debate in table["debate"].unique().to_pylist()
        for own in [table.filter(pc.field("debate") == debate)]
    }


def read_splits(corpus: Corpus, config: Config, task: Task) -> dict[str, Split]:
    class_of = np.array([task.class_of_component.get(component, -1) for component in COMPONENTS])
    splits = {}
    for name in SPLITS:
        table = corpus.read(config, name)
        labels = class_of[table["component"].to_numpy()]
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
    if config.corpus == "uk" and task.name != "claim":
        raise UselecdebError(f"Config {config.name!r} marks claims only, so its task is 'claim'.")
    for modality, what in (("timing", "timestamps"), ("context", "a whole transcript")):
        if config.corpus == "uk" and modality in modalities:
            raise UselecdebError(f"Model {model!r} reads {what}, which config {config.name!r} does not have.")
