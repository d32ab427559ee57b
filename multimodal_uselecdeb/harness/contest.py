"""The data's share of an experiment: a task on a config, with or without an audio source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.corpus.configs import Config, configs_of, get_config, stored_name
from multimodal_uselecdeb.corpus.store import corpus_of
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.data import Split, read_splits
from multimodal_uselecdeb.harness.results import Dataset
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import Task, get_task
from multimodal_uselecdeb.harness.trial import TrialData, trial_data
from multimodal_uselecdeb.storage import digest

# The eight subsets of a study, with and without audio.
_CONTESTS_KEPT = 16


class ContestName(NamedTuple):
    task: str
    config: str  # its handle
    audio: str | None

    def __str__(self) -> str:
        return f"{self.task} on {stored_name(self.config)}" + (f"-{self.audio}" if self.audio else "")


@dataclass(frozen=True)
class Contest:
    name: ContestName
    replicates: list[dict[str, Split]]
    identity: dict[str, Any]  # its fields of an `Experiment`

    @classmethod
    def read(cls, config: Config, task: Task) -> "Contest":
        corpus = corpus_of(config)
        replicates = [
            read_splits(corpus, config.with_replicate(index), task) for index in range(config.replicates)
        ]
        name = ContestName(task.name, config.handle, None)
        identity = {
            "config": config.name,
            "dataset": Dataset.of(config, corpus.data_hash),
            "splits_hash": _hash(replicates),
        }
        return cls(name, replicates, name._asdict() | identity)

    def heard(self, sound: Sound) -> "Contest":
        name = self.name._replace(audio=sound.source.name)
        replicates = [
            {key: split.heard(sound) for key, split in splits.items()} for splits in self.replicates
        ]
        if silent := [key for splits in replicates for key, split in splits.items() if not len(split.table)]:
            raise UselecdebError(f"Cannot run {name}: no sentence of its {silent[0]} split has audio.")
        identity = {
            "audio": name.audio,
            "audio_hash": sound.hash,
            "audio_notice": sound.source.notice,
            "partial": _hash(replicates) != self.identity["splits_hash"],
            "splits_hash": _hash(replicates),
        }
        return replace(self, name=name, replicates=replicates, identity=self.identity | identity)

    def portion(self, seed: int, modalities: Sequence[str]) -> "Portion":
        return Portion(self.name, digest(self.identity), seed % len(self.replicates), tuple(modalities))


class Portion(NamedTuple):
    """Names a trial's data, so that a process on this machine can read it for itself."""

    contest: ContestName
    contest_hash: str
    replicate: int
    modalities: tuple[str, ...]


class Contests:
    """Reads each contest and each audio source once for all the runs of a process."""

    def __init__(self) -> None:
        self.get = lru_cache(_CONTESTS_KEPT)(self._read)
        self._sound = cache(lambda config, audio: Sound(config, get_source(audio)))

    def sound(self, config: Config, audio: str) -> Sound:
        """All the configs of a corpus share it."""
        return self._sound(config if config.corpus == "own" else configs_of(config.corpus)[0], audio)

    def data(self, portion: Portion) -> TrialData:
        contest = self.get(portion.contest)
        if digest(contest.identity) != portion.contest_hash:
            raise UselecdebError(f"The data of {contest.name} changed during the run. Start it again.")
        return trial_data(contest.replicates[portion.replicate], portion.modalities)

    def _read(self, name: ContestName) -> Contest:
        config = get_config(name.config)
        if name.audio is None:
            return Contest.read(config, get_task(name.task))
        return self.get(name._replace(audio=None)).heard(self.sound(config, name.audio))


def _hash(replicates: list[dict[str, Split]]) -> str:
    return digest([[split.hash for split in splits.values()] for splits in replicates])
