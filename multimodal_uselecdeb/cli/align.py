"""The commands that time a transcript's sentences in a recording."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_uselecdeb.errors import UselecdebError, needing_extra

if TYPE_CHECKING:
    from multimodal_uselecdeb.audio.alignment.timing import Alignment

commands = typer.Typer()

_COLOURS = {"ok": "blue", "doubtful": "amber", "missing": "red", "ignored": "grey"}
_MOST_LISTED = 10


class AlignerName(StrEnum):
    ctc = "ctc"
    aeneas = "aeneas"


class Split(StrEnum):
    auto = "auto"
    lines = "lines"
    sentences = "sentences"


@commands.command()
def align(
    recording: Annotated[Path, typer.Argument(help="A sound or video file.", exists=True, dir_okay=False)],
    transcript: Annotated[
        Path,
        typer.Argument(help="A sentence a line, or text with SPEAKER: turns.", exists=True, dir_okay=False),
    ],
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .csv (aeneas sync map), .json, .srt or .vtt file; may be repeated. "
            "By default, the recording's name with _syncmap.csv, in this folder.",
            metavar="FILE",
            dir_okay=False,
        ),
    ] = None,
    aligner: Annotated[AlignerName, typer.Option(help="aeneas needs `setup-aeneas`.")] = AlignerName.ctc,
    head: Annotated[float, typer.Option(help="Seconds to leave out at the start.", metavar="SECONDS")] = 0,
    tail: Annotated[float, typer.Option(help="Seconds to leave out at the end.", metavar="SECONDS")] = 0,
    split: Annotated[Split, typer.Option(help="What the transcript is cut into.")] = Split.auto,
    model: Annotated[
        str | None, typer.Option(help="Another wav2vec2 CTC model, by name or folder.", metavar="NAME")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    page: Annotated[bool, typer.Option(help="Write a page for listening, beside the first --out.")] = True,
) -> None:
    """Find when each sentence of a transcript is said."""
    from multimodal_uselecdeb.progress import showing_progress
    from multimodal_uselecdeb.storage import write_atomically

    with needing_extra("audio", "Aligning"):
        from multimodal_uselecdeb.audio.alignment import aeneas, ctc, formats, timing
        from multimodal_uselecdeb.audio.alignment.outputs import check_outputs
        from multimodal_uselecdeb.audio.alignment.transcript import read_transcript

    writers = {path: formats.writer_for(path) for path in out or [Path(f"{recording.stem}_syncmap.csv")]}
    page_path = next(iter(writers)).with_suffix(".html")
    check_outputs(writers, (recording, transcript), may_replace=bool(out))
    check_outputs([page_path] * page, (recording, transcript))
    if model and aligner != "ctc":
        raise UselecdebError("--model goes with --aligner ctc.")
    sentences = read_transcript(transcript, split.value)
    model = (model or ctc.DEFAULT_MODEL) if aligner == "ctc" else None
    with showing_progress(), needing_extra("audio", "Aligning"):
        chosen = ctc.CtcAligner(model, device) if model else aeneas.AeneasAligner()
        alignment = timing.align(recording, sentences, chosen, head, tail)
    alignment.check_heard(transcript)
    settings = {"aligner": aligner.value, "model": model, "head": head, "tail": tail}
    for path, writer in writers.items():
        write_atomically(path, writer(alignment, settings).encode(errors="replace"))
    if page:
        _write_page(page_path, alignment, model or aligner.value)
    typer.echo(_summary(alignment))
    typer.echo(f"Wrote {', '.join(map(str, [*writers, *[page_path] * page]))}.")


@commands.command()
def setup_aeneas() -> None:
    """Install aeneas, the paper's aligner, in an environment of its own."""
    with needing_extra("audio", "aeneas"):
        from multimodal_uselecdeb.audio.alignment import aeneas

    state = "is now" if aeneas.set_up() else "was already"
    print(f"aeneas {state} set up in {aeneas.environment()}.")


def _write_page(path: Path, alignment: "Alignment", made_by: str) -> None:
    from multimodal_uselecdeb.audio.alignment.player import Kind, Passage, write_player

    passages = []
    for sentence, timing in alignment:
        status = "" if timing.status == "ok" else timing.status
        confidence = f"{timing.confidence:.2f}" if timing.bounds and timing.confidence else ""
        kind = Kind(timing.status, _COLOURS[timing.status])
        passages.append(Passage(*sentence, timing.bounds, kind, f"{status} {confidence}".strip()))
    about = f"Aligned by {made_by}."
    if any(timing.confidence for timing in alignment.timings):
        about += " The figures are confidences."
    write_player(path, alignment.recording.name, about, passages, alignment.recording, alignment.seconds)


def _summary(alignment: "Alignment") -> str:
    from textwrap import shorten

    counts = Counter(timing.status for timing in alignment.timings)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    missing = [
        f"  f{number:06} is not heard: {shorten(sentence.text, 80, placeholder=' ...')}"
        for number, (sentence, timing) in enumerate(alignment, 1)
        if timing.status == "missing"
    ]
    if len(missing) > _MOST_LISTED:
        missing[_MOST_LISTED:] = [f"  and {len(missing) - _MOST_LISTED:,} more"]
    return "\n".join(
        [f"{len(alignment.timings):,} sentences in {alignment.seconds:.1f} s: {tally}.", *missing]
    )
