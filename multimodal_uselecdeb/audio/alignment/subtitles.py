"""SubRip and WebVTT files."""

import html
from collections.abc import Iterable
from typing import NamedTuple


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


def as_srt(cues: Iterable[Cue]) -> str:
    """SubRip has no escapes. A word joiner, which is invisible, keeps text from being read as markup."""
    blocks = []
    for number, cue in enumerate(cues, 1):
        text = " ".join((f"{cue.speaker}: {cue.text}" if cue.speaker else cue.text).split())
        text = text.replace("<", "<\u2060").replace("{", "{\u2060").replace("-->", "--\u2060>")
        blocks.append(f"{number}\n{_span(cue, ',')}\n{text}\n\n")
    return "".join(blocks)


def as_webvtt(cues: Iterable[Cue]) -> str:
    blocks = ["WEBVTT\n\n"]
    for number, cue in enumerate(cues, 1):
        voice = f"<v {_escaped(cue.speaker)}>" if cue.speaker else ""
        blocks.append(f"{number}\n{_span(cue, '.')}\n{voice}{_escaped(cue.text)}\n\n")
    return "".join(blocks)


def _escaped(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False)


def _span(cue: Cue, mark: str) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{mark}{milliseconds % 1000:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"
