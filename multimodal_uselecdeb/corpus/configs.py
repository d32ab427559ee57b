"""The names that users load, and what each one selects."""

import os
import re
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
OWN_NOTICE = "a user's own corpus, not the benchmark"
# One state of a user's table: its file's name and its data's hash. A handle adds which copy in the cache.
OWN_NAME = re.compile(r"(?P<name>own_[a-z0-9_]+_[0-9a-f]{10})(?:@(?P<copy>[0-9a-f]{16}))?")

CorpusName = Literal["us", "uk", "sample", "own"]
Protocol = Literal["debate", "paper", "folds", "unsplit", "own"]
ConfigName = str | os.PathLike[str]  # or a table's path


@dataclass(frozen=True)
class Config:
    base_name: str
    corpus: CorpusName
    protocol: Protocol
    balanced: bool = False
    percent: int = 100
    replicate: int = 0
    speaker: str | None = None  # a surname, where the config has one speaker's sentences
    tasks: tuple[str, ...] = ("asd", "acc", "claim")  # that its labels can set, the default first
    lacks: tuple[tuple[str, str], ...] = ()  # modalities, each with what it reads and why that is not there
    method: str = ""  # how a user's table was split
    copy: str | None = None  # of that table, in the cache

    @property
    def handle(self) -> str:
        """Gives this very config in any process on this machine, whatever becomes of a table's file."""
        return f"{self.name}@{self.copy}" if self.copy else self.name

    @property
    def notice(self) -> str | None:
        """What has to be said wherever its results are shown."""
        return {"sample": SAMPLE_NOTICE, "own": f"{OWN_NOTICE}; {self.method}"}.get(self.corpus)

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
        if self.corpus == "own":
            return f"{OWN_NOTICE}; {self.method}"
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


def _uk(name: str, speaker: str | None = None) -> Config:
    absent = {"timing": "timestamps", "context": "a whole transcript"}
    lacks = tuple(
        (modality, f"{what}, which config {name!r} does not have") for modality, what in absent.items()
    )
    return Config(name, "uk", "folds", speaker=speaker, tasks=("claim",), lacks=lacks)


DEBATE_CONFIGS = (*_subsets("", "debate"), *_subsets("paper_", "paper"))
SPEAKER_CONFIGS = tuple(_uk(f"uk2015_{name.lower()}", name) for name in UK_SPEAKERS)
BASE_CONFIGS = (
    *DEBATE_CONFIGS,
    Config("transcripts", "us", "unsplit"),
    _uk("uk2015"),
    *SPEAKER_CONFIGS,
    Config("sample", "sample", "debate"),
    Config("sample_transcripts", "sample", "unsplit"),
)
CONFIGS = {
    config.name: config
    for base in BASE_CONFIGS
    for config in map(base.with_replicate, range(base.replicates))
}


def is_table(name: str) -> bool:
    """No config of the package has a dot or a slash in its name."""
    return bool(re.search(r"[./\\]", name))


def get_config(name: ConfigName) -> Config:
    """A table is read, and copied into the cache, unless it is there as it stands."""
    name = os.fspath(name)
    if is_table(name) or OWN_NAME.fullmatch(name):
        from multimodal_uselecdeb.corpus.own.store import table_config

        return table_config(name)
    if name not in CONFIGS:
        raise UnknownNameError("config", name, (config.name for config in BASE_CONFIGS))
    return CONFIGS[name]


def stored_name(name: ConfigName) -> str:
    """The name that results have. That of a table's earlier state needs neither the table nor the cache."""
    named = OWN_NAME.fullmatch(os.fspath(name))
    return named["name"] if named else get_config(name).name


def configs_of(corpus: CorpusName) -> list[Config]:
    """Those that `load_dataset` lists. Each load reads the list, so it has only a speaker's first fold."""
    return [
        config
        for config in CONFIGS.values()
        if config.corpus == corpus and not (config.speaker and config.replicate)
    ]
