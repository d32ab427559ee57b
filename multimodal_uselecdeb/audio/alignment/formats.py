"""An alignment as an aeneas sync map, JSON or subtitles."""

import csv
import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.alignment.subtitles import Cue, as_srt, as_webvtt
from multimodal_uselecdeb.audio.alignment.timing import Alignment
from multimodal_uselecdeb.errors import UselecdebError

Settings = Mapping[str, Any]  # how it was made

FORMAT_VERSION = 1


def as_sync_map(alignment: Alignment) -> str:
    """Laid out like the authors'. A sentence with no times keeps its number, in a row of no length."""
    rows: list[tuple[str, float, float, str]] = []
    reached, silences = 0.0, 0
    for number, (sentence, timing) in enumerate(alignment, 1):
        start, end = timing.bounds or (reached, reached)
        if start > reached:
            silences += bool(rows)
            rows.append((f"n{silences:06}", reached, start, "(SILENCE)") if rows else ("HEAD", 0, start, ""))
        # A space keeps a spreadsheet from running the text as a formula.
        guard = " " if sentence.text.startswith(("=", "+", "-", "@")) else ""
        rows.append((f"f{number:06}", start, end, guard + sentence.text))
        reached = end
    if alignment.seconds > reached:
        rows.append(("TAIL", reached, alignment.seconds, ""))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        (name, f"{start:.3f}", f"{end:.3f}", said) for name, start, end, said in rows
    )
    return text.getvalue()


def as_json(alignment: Alignment, settings: Settings) -> str:
    sentences = [
        {"id": f"f{number:06}", **sentence._asdict(), **timing._asdict()}
        for number, (sentence, timing) in enumerate(alignment, 1)
    ]
    about = {"format_version": FORMAT_VERSION, "recording": alignment.recording.name}
    content = {**about, "seconds": alignment.seconds, **settings, "sentences": sentences}
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def _cues(alignment: Alignment) -> list[Cue]:
    return [Cue(*timing.bounds, *sentence) for sentence, timing in alignment if timing.bounds]


_WRITERS: dict[str, Callable[[Alignment, Settings], str]] = {
    ".csv": lambda alignment, _: as_sync_map(alignment),
    ".json": as_json,
    ".srt": lambda alignment, _: as_srt(_cues(alignment)),
    ".vtt": lambda alignment, _: as_webvtt(_cues(alignment)),
}


def writer_for(path: Path) -> Callable[[Alignment, Settings], str]:
    if path.suffix.lower() not in _WRITERS:
        raise UselecdebError(f"{path} must end in one of {', '.join(_WRITERS)}, which chooses the format.")
    return _WRITERS[path.suffix.lower()]
