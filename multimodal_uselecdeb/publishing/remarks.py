"""What has to be said wherever an entry is shown."""

from multimodal_uselecdeb.harness.leaderboard import Entry, PublishedEntry
from multimodal_uselecdeb.harness.results import NO_EXTRA_DATA

SHARED_HARDWARE = "timed on shared hardware, with several runs at once; a lone run is quicker"


def printable(text: str) -> str:
    """Result files can be written by hand, and their text must not steer a terminal or break a line."""
    return "".join(character if character.isprintable() else " " for character in text)


def label_of(entry: Entry | PublishedEntry) -> str:
    return printable(entry.model + (f" + {entry.audio}" if entry.audio else ""))


def is_shared(entry: Entry) -> bool:
    return entry.fit_seconds is not None and entry.runs_at_once > 1


def remarks_on(entry: Entry) -> list[str]:
    """What a reader must know to judge the score. The data's notice and shared hardware are said apart."""
    remarks = [entry.audio_notice and f"{entry.audio} is {entry.audio_notice}", entry.notice]
    if entry.submission and (extra := entry.submission.extra_data) != NO_EXTRA_DATA:
        remarks.append(f"extra training data: {extra or 'not declared'}")
    if entry.unranked_because:
        remarks.append(f"not ranked: {entry.unranked_because}")
    return [printable(remark) for remark in remarks if remark]
