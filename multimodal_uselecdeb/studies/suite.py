"""What every study offers: its runs, and its report."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK
from multimodal_uselecdeb.harness.runner import Cell
from multimodal_uselecdeb.studies.report import Report

DEFAULT_AUDIO = "tts_female"


@dataclass(frozen=True)
class Request:
    suite: str
    out: Path
    audio: str = DEFAULT_AUDIO
    seeds: int = SEEDS_TO_RANK
    settings: Mapping[str, Any] = field(default_factory=dict)  # only those that one of the suite's models has

    def command(self) -> str:
        """The one that fills the suite with five seeds."""
        words = ["uselecdeb", "run", "--suite", self.suite, "--out", str(self.out)]
        if self.audio != DEFAULT_AUDIO:
            words += ["--audio", self.audio]
        for name, value in self.settings.items():
            words += ["--set", f"{name}={value}"]
        return shlex.join(words)


class Suite(ABC):
    models: tuple[str, ...] = ()  # whose settings `--set` may name

    @abstractmethod
    def cells(self, request: Request) -> list[Cell]: ...

    @abstractmethod
    def report(self, request: Request) -> Report:
        """From what `request.out` holds, training nothing."""


def audio_label(name: str) -> str:
    return f"{name}, artificial" if get_source(name).notice else name


def audio_note(name: str) -> str:
    notice = get_source(name).notice
    return f"{name} is {notice}. It carries no real prosody." if notice else f"{name} is the real sound."
