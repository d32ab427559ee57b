"""A task's rows of a config, and the part of them that a model may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from multimodal_uselecdeb.corpus.configs import SPLITS, Config
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.corpus.store import Corpus, split_hash
from multimodal_uselecdeb.corpus.text import count_words
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.protocol import MODALITIES, Examples, Inputs, Labels
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import Task


@dataclass(frozen=True)
class Split:
    """Hands out copies, so that a model which edits its inputs cannot reach another run."""

    table: pa.Table
    labels: Labels
    classes: tuple[str, ...]
    sound: Sound | None = None

    def heard(self, sound: Sound) -> "Split":
        """Only the sentences that have audio, so that no model is handed a stand-in for it."""
        kept = sound.has(self.table["id"])
        return Split(self.table.filter(kept), self.labels[kept], self.classes, sound)

    @cached_property
    def hash(self) -> str:
        return split_hash(self.table)

    def inputs(self, modalities: Sequence[str]) -> Inputs:
        names = [column for modality in modalities for column in MODALITIES[modality]]
        return Inputs({name: self._column(name) for name in names}, len(self.table))

    def examples(self, modalities: Sequence[str]) -> Examples:
        return Examples(self.inputs(modalities).columns, len(self.table), self.labels.copy(), self.classes)

    def _column(self, name: str) -> Any:
        if self.sound and name in MODALITIES["audio"]:
            return self.sound.column(name, self.table["id"])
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


def read_splits(corpus: Corpus, config: Config, task: Task) -> dict[str, Split]:
    class_of = np.array([task.class_of_component.get(component, -1) for component in COMPONENTS])
    splits = {}
    for name in SPLITS:
        table = corpus.read(config, name)
        labels = class_of[table["component"].to_numpy()]
        splits[name] = Split(table.filter(labels >= 0), labels[labels >= 0], task.classes)
    return splits


def check_fit(model: str, modalities: Sequence[str], config: Config, task: Task) -> None:
    """Refuse a combination that has no meaning."""
    for modality in modalities:
        if modality not in MODALITIES:
            raise UnknownNameError("modality", modality, MODALITIES)
    if config.protocol == "unsplit":
        raise UselecdebError(f"Config {config.name!r} has no test split, so no model can be scored on it.")
    if config.replicate:
        raise UselecdebError(f"Run {config.base_name!r}, not {config.name!r}: the seed picks the replicate.")
    if config.corpus == "uk" and task.name != "claim":
        raise UselecdebError(f"Config {config.name!r} marks claims only, so its task is 'claim'.")
    if config.corpus == "uk" and "timing" in modalities:
        raise UselecdebError(f"Model {model!r} reads timestamps, which config {config.name!r} does not have.")
