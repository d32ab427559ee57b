"""Commands about studies, searches and the machines that run them."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_uselecdeb.cli.options import RUNS, Audio, Jobs, Out, Ray, Settings, assignments
from multimodal_uselecdeb.errors import UselecdebError

if TYPE_CHECKING:
    from multimodal_uselecdeb.studies.suite import Request

commands = typer.Typer()

_UNFOLDED_WIDTH = 200


@commands.command()
def report(
    suite: Annotated[str, typer.Argument(help="See `uselecdeb list`.", metavar="SUITE")],
    folder: Annotated[Path, typer.Argument(help="A folder that `run --out` wrote.", metavar="[DIR]")] = RUNS,
    audio: Audio = None,
    settings: Settings = None,
    to: Annotated[
        Path | None,
        typer.Option("--to", help="Where to write it; DIR/reports/SUITE by default.", metavar="FOLDER"),
    ] = None,
) -> None:
    """Show and write a suite's report, training nothing."""
    from multimodal_uselecdeb.studies.running import requests_for

    (request,) = requests_for([suite], folder, audio, settings=assignments("--set", settings))
    if not request.out.is_dir():
        raise UselecdebError(f"There is no folder {folder}. Name one that `uselecdeb run --out` wrote.")
    show_report(request, to)


def show_report(request: "Request", to: Path | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from multimodal_uselecdeb.storage import check_writable
    from multimodal_uselecdeb.studies.catalogue import get_suite
    from multimodal_uselecdeb.studies.report import write_report

    folder = to.expanduser() if to else request.out / "reports" / request.suite
    check_writable(folder)
    made = get_suite(request.suite).report(request)
    written = write_report(made, folder)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNFOLDED_WIDTH
    console.print(f"\n{made.title}", style="bold")
    for table in made.tables:
        if table.printed:
            shown = Table(*(Column(name, overflow="fold") for name in table.columns), box=box.SIMPLE_HEAD)
            for row in table.text_rows():
                shown.add_row(*row)
            console.print(f"\n{table.title}", shown)
    lines = [
        *made.notes,
        *([made.missing_note] if made.commands else []),
        *(f"  {each}" for each in made.commands),
    ]
    print(*lines, f"The report is {written}, with CSV, LaTeX and plots beside it.", sep="\n")


@commands.command()
def tune(
    model: Annotated[str, typer.Argument(help="A registered name, or module:factory.", metavar="MODEL")],
    task: Annotated[str | None, typer.Option("--task", help="asd, acc or claim.", metavar="TASK")] = None,
    config: Annotated[
        str, typer.Option("--config", help="A config, or your own table.", metavar="CONFIG")
    ] = "full",
    audio: Audio = None,
    trials: Annotated[int, typer.Option(help="How many in all, with the finished ones.", metavar="N")] = 50,
    out: Out = RUNS,
    settings: Settings = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Search a model's settings on the validation split.

    A setting given with --set is left out of the search.
    """
    from multimodal_uselecdeb.corpus.configs import is_table
    from multimodal_uselecdeb.studies import search

    values = assignments("--set", settings)
    best = search.tune(
        model,
        task=task,
        config=config,
        audio=audio,
        trials=trials,
        out=out,
        settings=values,
        jobs=jobs,
        ray=ray,
    )
    origin = best.chosen.origin | ({"config": config} if is_table(config) else {})
    print(
        f"Best of {origin['trials']} trials ({best.failed} failed): validation macro-F1 {best.macro_f1:.3f}"
    )
    for name, value in best.chosen.settings.items():
        print(f"  {name}={value}")
    words = ["uselecdeb", "run", model, "--settings", str(best.file), "--out", str(out)]
    words += [
        word for name in ("task", "config", "audio") if origin[name] for word in (f"--{name}", origin[name])
    ]
    print(f"To score these settings on the test split:\n  {shlex.join(words)}")


@commands.command()
def node(
    join: Annotated[
        str | None, typer.Option(help="The head to join; without it, this is the head.", metavar="HOST:PORT")
    ] = None,
    host: Annotated[
        str, typer.Option(help="This machine's address, as the others reach it.", metavar="IP")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The head's port; 0 takes a free one.", metavar="N")] = 6379,
    cpus: Annotated[
        int | None, typer.Option(min=0, help="Cores to offer; all by default.", metavar="N")
    ] = None,
) -> None:
    """Run a node of a Ray cluster until it is interrupted."""
    from multimodal_uselecdeb.harness import cluster

    with cluster.node(host, port, join, cpus) as started:
        print(f"This node is up. Train with --ray {started.gcs_address}", flush=True)
        while not (ended := cluster.ended_services(started)):
            time.sleep(1)
    raise UselecdebError(f"This node's {ended[0]} has ended. Its logs are in {started.get_logs_dir_path()}.")
