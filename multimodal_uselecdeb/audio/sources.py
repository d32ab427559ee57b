"""The names of the audio sources. One never stands in for another."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from multimodal_uselecdeb.corpus.configs import ConfigName, is_table
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError

ORIGINAL = "original"
WORDS_PER_MINUTE = 200
VOICES = {"tts_female": "en-us+f3", "tts_male": "en-us"}
SOURCES = {
    ORIGINAL: "the debates' own sound, from your recordings or the authors' features",
    **{name: f"an artificial voice (espeak-ng {voice}), not the paper's" for name, voice in VOICES.items()},
}
_RATES = range(100, 401)


@dataclass(frozen=True)
class AudioSource:
    kind: str
    words_per_minute: int = WORDS_PER_MINUTE

    @property
    def name(self) -> str:
        is_usual = self.words_per_minute == WORDS_PER_MINUTE
        return self.kind if is_usual else f"{self.kind}_{self.words_per_minute}wpm"

    @property
    def notice(self) -> str | None:
        return SOURCES[self.kind] if self.kind in VOICES else None

    def config_name(self, config: str) -> str:
        return f"{config}-{self.name}"


def without_source(configs: Iterable[ConfigName], audio: str | None) -> tuple[list[str], str | None]:
    """Take the source off names such as `full-tts_male`."""
    parts = list(map(_parted, configs))
    named = sorted({source for _, source in parts if source} | ({audio} if audio is not None else set()))
    if len(named) > 1:
        raise UselecdebError(f"Name one audio source, not {' and '.join(named)}.")
    return list(dict.fromkeys(name for name, _ in parts)), named[0] if named else None


def _parted(given: ConfigName) -> tuple[str, str]:
    """A table's path may have hyphens of its own, so there a source follows the extension."""
    if not isinstance(given, str | os.PathLike):
        raise UselecdebError(f"A config is a name or a table's path, not a {type(given).__name__}.")
    if not is_table(config := os.fspath(given)):
        return config.partition("-")[::2]
    sourced = re.fullmatch(r"(.*\.\w+)-(\w+)", config)
    return (sourced[1], sourced[2]) if sourced else (config, "")


def get_source(name: str, words_per_minute: int | None = None) -> AudioSource:
    """A voice at another rate is a source of its own, such as `tts_male_150wpm`."""
    if paced := re.fullmatch(r"(\w+)_(\d+)wpm", name):
        name, words_per_minute = paced[1], words_per_minute or int(paced[2])
    if name not in SOURCES:
        raise UnknownNameError("audio source", name, SOURCES)
    if words_per_minute is None:
        return AudioSource(name)
    if name not in VOICES:
        raise UselecdebError(f"Only an artificial voice has a rate to set; {name!r} does not.")
    if words_per_minute not in _RATES:
        raise UselecdebError(
            f"The rate must be {_RATES[0]} to {_RATES[-1]} words a minute, not {words_per_minute}."
        )
    return AudioSource(name, words_per_minute)
