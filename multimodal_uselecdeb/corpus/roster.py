"""Who speaks in each debate. A surname is not enough: BUSH is two people, and so is EDWARDS."""

import datetime
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_ASIDE = re.compile(r"\([^)]*\)|^MR\. ")


class Speaker(NamedTuple):
    name: str
    role: str
    party: str | None = None


@dataclass(frozen=True)
class Debate:
    name: str
    date: datetime.date
    split: str | None
    speakers: dict[str, Speaker]
    unmarked_turns: dict[int, str]  # prefix by the offset at which the transcript lacks it

    def speaker(self, prefix: str) -> Speaker | None:
        return self.speakers.get(_ASIDE.sub("", prefix).strip("_ ").upper())

    def sentence_id(self, position: int) -> str:
        number, year = self.name.split("_")
        return f"d{int(number):02}y{year}n{position:04}"


def read_roster(path: Path) -> list[Debate]:
    roster = tomllib.loads(path.read_text(encoding="utf-8"))
    debates = []
    for name, entry in roster["debates"].items():
        speakers = dict.fromkeys(entry.get("audience", ()), Speaker("Audience member", "audience"))
        for prefix, person in entry.get("moderators", {}).items():
            speakers[prefix] = Speaker(person, "moderator")
        for prefix, person in entry.get("candidates", {}).items():
            speakers[prefix] = Speaker(person, "candidate", roster["parties"][person])
        unmarked = {int(offset): prefix for offset, prefix in entry.get("unmarked_turns", {}).items()}
        debates.append(Debate(name, entry["date"], entry.get("split"), speakers, unmarked))
    return debates
