"""The names that users load, and what each one selects."""

from dataclasses import dataclass, replace
from typing import Literal

from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError

DATASET_NAME = "multimodal_uselecdeb"
DATASET_VERSION = "1.0.0"
DEFAULT_CONFIG = "full"
SPLITS = ("train", "validation", "test")
REPLICATES = 5
# Lippi & Torroni cross-validate each speaker apart. Replicate N is fold N % 10 of shuffle N // 10.
UK_SPEAKERS = ("Cameron", "Clegg", "Miliband")
SPEAKER_FOLDS, SPEAKER_SHUFFLES = 10, 3
SAMPLE_NOTICE = "sample corpus: fictional debates, model-written and model-labelled"

CorpusName = Literal["us", "uk", "sample"]
Protocol = Literal["debate", "paper", "folds", "unsplit"]


@dataclass(frozen=True)
class Config:
    base_name: str
    corpus: CorpusName
    protocol: Protocol
    balanced: bool = False
    percent: int = 100
    replicate: int = 0
    speaker: str | None = None  # a surname, where the config has one speaker's sentences

    @property
    def name(self) -> str:
        return f"{self.base_name}_r{self.replicate}" if self.replicate else self.base_name

    @property
    def replicates(self) -> int:
        if self.speaker:
            return SPEAKER_FOLDS * SPEAKER_SHUFFLES
        return REPLICATES if self.protocol in ("paper", "folds") else 1

    @property
    def splits(self) -> tuple[str, ...]:
        return ("train",) if self.protocol == "unsplit" else SPLITS

    @property
    def description(self) -> str:
        if self.corpus == "sample":
            return SAMPLE_NOTICE + (", every sentence" if self.protocol == "unsplit" else "")
        if self.protocol == "unsplit":
            return "every sentence of all 47 debates, labelled or not"
        if self.speaker:
            return f"{self.speaker}'s sentences of uk2015, ten folds of each of three shuffles"
        if self.protocol == "folds":
            return "claims in the UK leaders' debate of 2015, five folds"
        rows = f"{self.percent}% of " + (
            "a class-balanced subset" if self.balanced else "the labelled sentences"
        )
        if self.protocol == "paper":
            return f"{rows}, split at random, five replicates"
        return f"{rows} to train and validate on, split by debate"

    def with_replicate(self, replicate: int) -> "Config":
        if replicate not in range(self.replicates):
            have = f"replicates 0 to {self.replicates - 1}" if self.replicates > 1 else "only replicate 0"
            raise UselecdebError(f"Config {self.base_name!r} has {have}, not {replicate!r}.")
        return replace(self, replicate=replicate)


def _subsets(prefix: str, protocol: Protocol) -> list[Config]:
    return [
        Config(
            prefix + kind + (f"_{percent}" if percent < 100 else ""), "us", protocol, kind != "full", percent
        )
        for kind in ("full", "balanced")
        for percent in (100, 50, 20, 10)
    ]


DEBATE_CONFIGS = (*_subsets("", "debate"), *_subsets("paper_", "paper"))
SPEAKER_CONFIGS = tuple(Config(f"uk2015_{name.lower()}", "uk", "folds", speaker=name) for name in UK_SPEAKERS)
BASE_CONFIGS = (
    *DEBATE_CONFIGS,
    Config("transcripts", "us", "unsplit"),
    Config("uk2015", "uk", "folds"),
    *SPEAKER_CONFIGS,
    Config("sample", "sample", "debate"),
    Config("sample_transcripts", "sample", "unsplit"),
)
CONFIGS = {
    config.name: config
    for base in BASE_CONFIGS
    for config in map(base.with_replicate, range(base.replicates))
}


def get_config(name: str) -> Config:
    if name not in CONFIGS:
        raise UnknownNameError("config", name, (config.name for config in BASE_CONFIGS))
    return CONFIGS[name]


def configs_of(corpus: CorpusName) -> list[Config]:
    """Those that `load_dataset` lists. Each load reads the list, so it has only a speaker's first fold."""
    return [
        config
        for config in CONFIGS.values()
        if config.corpus == corpus and not (config.speaker and config.replicate)
    ]
