"""An analysis as JSON, a table, subtitles or a page."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path

from multimodal_uselecdeb.analysis.findings import Analysis, Finding
from multimodal_uselecdeb.audio.alignment.outputs import check_outputs
from multimodal_uselecdeb.audio.alignment.player import Kind, Passage, write_player
from multimodal_uselecdeb.audio.alignment.subtitles import Cue, as_srt, as_webvtt
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.pages import inert
from multimodal_uselecdeb.storage import write_atomically

UNLABELLED = "unlabelled"

_COLOURS = {"claim": "violet", "premise": "green"}
_COLUMNS = ("id", "start", "end", "speaker", "text", "label", "probability")
_USUAL, _TIMED = (".json", ".csv", ".vtt", ".html"), (".vtt", ".srt")


def plan_outputs(out: Sequence[Path], recording: Path | None, transcript: Path | None) -> list[Path]:
    """The files for `out`, or for this folder, where nothing is then replaced."""
    files = []
    for path in out or [Path()]:
        ending = path.suffix.lower()
        if path.is_dir() or not (ending or path.exists()):
            stem = (recording or transcript or Path()).stem
            files += [path / f"{stem}_arguments{each}" for each in _USUAL if recording or each not in _TIMED]
        elif ending not in (endings := (*_TEXTS, ".html")):
            raise UselecdebError(f"{path} must be a folder, or end in one of {', '.join(endings)}.")
        elif ending in _TIMED and not recording:
            raise UselecdebError(f"{path} needs times, which a transcript lacks. Give the recording too.")
        else:
            files.append(path)
    check_outputs(files, (recording, transcript), may_replace=bool(out))
    return list(dict.fromkeys(files))


def write_analysis(analysis: Analysis, path: Path) -> None:
    if text_of := _TEXTS.get(path.suffix.lower()):
        write_atomically(path, text_of(analysis).encode(errors="replace"))
        return
    passages = [
        Passage(each.text, each.speaker, each.bounds, _kind(each), _note(each)) for each in analysis.sentences
    ]
    title = (analysis.recording or analysis.transcript or path).name
    write_player(path, title, _about(analysis), passages, analysis.recording, analysis.seconds or 0)


def _as_csv(analysis: Analysis) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without which Excel misreads accents and curly quotes
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, *(f"p_{name}" for name in COMPONENTS), "status"])
    for each in analysis.sentences:
        cells = [
            *(getattr(each, name) for name in _COLUMNS),
            *map((each.probabilities or {}).get, COMPONENTS),
        ]
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in [*cells, each.status])
    return text.getvalue()


def _cues(analysis: Analysis) -> list[Cue]:
    return [
        Cue(*each.bounds, f"[{_verdict(each)}] {each.text}", each.speaker)
        for each in analysis.sentences
        if each.bounds
    ]


def _verdict(finding: Finding) -> str:
    return f"{finding.label} {finding.probability:.2f}" if finding.label else UNLABELLED


def _note(finding: Finding) -> str:
    return f"not heard · {_verdict(finding)}" if finding.status == "missing" else _verdict(finding)


def _kind(finding: Finding) -> Kind:
    return Kind(finding.label or UNLABELLED, _COLOURS.get(finding.label or UNLABELLED, "grey"))


def _about(analysis: Analysis) -> str:
    names = " and ".join(dict.fromkeys(each.model for each in analysis.models))
    steps = {"Recognised": analysis.recogniser, "Aligned": analysis.aligner, "Labelled": names}
    made = [f"{step} by {maker}." for step, maker in steps.items() if maker]
    return " ".join([*made, "The figures are probabilities.", *analysis.notices])


_TEXTS: dict[str, Callable[[Analysis], str]] = {
    ".json": lambda analysis: analysis.model_dump_json(indent=1) + "\n",
    ".csv": _as_csv,
    ".vtt": lambda analysis: as_webvtt(_cues(analysis)),
    ".srt": lambda analysis: as_srt(_cues(analysis)),
}
