"""The data's share of an experiment: a task on a config, with or without an audio source."""

from typing import Any

from multimodal_uselecdeb.corpus.configs import DATASET_VERSION, SAMPLE_NOTICE, Config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.data import Split, read_splits
from multimodal_uselecdeb.harness.results import Dataset
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import Task
from multimodal_uselecdeb.storage import digest


class Contest:
    def __init__(self, config: Config, task: Task, sound: Sound | None) -> None:
        corpus = open_corpus(config.corpus)
        self.title = f"{task.name} on {sound.source.config_name(config.name) if sound else config.name}"
        self.replicates = [
            read_splits(corpus, config.with_replicate(index), task) for index in range(config.replicates)
        ]
        notice = SAMPLE_NOTICE if config.corpus == "sample" else None
        self.identity: dict[str, Any] = {
            "task": task.name,
            "config": config.name,
            "audio": None,
            "dataset": Dataset(
                corpus=config.corpus, version=DATASET_VERSION, hash=corpus.data_hash, notice=notice
            ),
            "splits_hash": self._splits_hash(),
        }
        if sound:
            self.replicates = [
                {name: self._heard(split, name, sound) for name, split in splits.items()}
                for splits in self.replicates
            ]
            self.identity |= {
                "audio": sound.source.name,
                "audio_hash": sound.hash,
                "audio_notice": sound.source.notice,
                "partial": self._splits_hash() != self.identity["splits_hash"],
                "splits_hash": self._splits_hash(),
            }

    def _splits_hash(self) -> str:
        return digest([[split.hash for split in splits.values()] for splits in self.replicates])

    def _heard(self, split: Split, name: str, sound: Sound) -> Split:
        heard = split.heard(sound)
        if not len(heard.table):
            raise UselecdebError(f"Cannot run {self.title}: no sentence of its {name} split has audio.")
        return heard
