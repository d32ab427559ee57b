"""The command that finds the arguments in a recording."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_uselecdeb.cli.align import Split

if TYPE_CHECKING:
    from multimodal_uselecdeb.analysis.findings import Analysis

commands = typer.Typer()


@commands.command()
def analyze(
    recording: Annotated[
        Path | None, typer.Argument(help="A sound or video file, or a .txt transcript alone.")
    ] = None,
    transcript: Annotated[
        Path | None, typer.Option(help="Align this text, and do not recognise the speech.", metavar="FILE")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A name from `list`, trained once and cached, or a folder of `run --save`. "
            "Several are averaged. By default, light and tfidf.",
            metavar="NAME|DIR",
        ),
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A folder, or a .json, .csv, .vtt, .srt or .html file; may be repeated. "
            "By default, the recording's name with _arguments and four endings, in this folder.",
            metavar="PATH",
        ),
    ] = None,
    recogniser: Annotated[
        str | None, typer.Option(help="Another Whisper model than whisper-base.", metavar="NAME|DIR")
    ] = None,
    aligner: Annotated[
        str | None, typer.Option(help="Another wav2vec2 CTC model, for a transcript.", metavar="NAME|DIR")
    ] = None,
    split: Annotated[Split, typer.Option(help="What the transcript is cut into.")] = Split.auto,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    trust: Annotated[
        bool, typer.Option("--trust", help="Run a saved model's own code, if it was saved elsewhere.")
    ] = False,
) -> None:
    """Find the claims and premises in a recording or a transcript."""
    from multimodal_uselecdeb.analysis import pipeline
    from multimodal_uselecdeb.analysis.formats import plan_outputs

    sources = pipeline.sources_of(recording, transcript)
    plan_outputs(out or [], *sources)
    analysis = pipeline.analyze(
        *sources,
        model=model,
        recogniser=recogniser,
        aligner=aligner,
        split=split.value,
        device=device,
        trust=trust,
    )
    files = analysis.write(*out or [])
    typer.echo("\n".join([_summary(analysis), *analysis.notices, f"Wrote {', '.join(map(str, files))}."]))


def _summary(analysis: "Analysis") -> str:
    from multimodal_uselecdeb.analysis.formats import UNLABELLED

    length = f" in {analysis.seconds:.1f} s" if analysis.seconds else ""
    if not analysis.sentences:
        return f"No speech is heard{length}."
    counts = Counter(each.label or UNLABELLED for each in analysis.sentences)
    tally = ", ".join(f"{count:,} {label}" for label, count in counts.most_common())
    missing = sum(each.status == "missing" for each in analysis.sentences)
    unheard = f" Not heard in the recording: {missing:,}." if missing else ""
    return f"{len(analysis.sentences):,} sentences{length}: {tally}.{unheard}"
