"""Commands about models and their scores."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from multimodal_uselecdeb.cli import studies
from multimodal_uselecdeb.cli.dataset import build
from multimodal_uselecdeb.cli.options import (
    RUNS,
    Audio,
    Configs,
    Jobs,
    Out,
    Ray,
    Seeds,
    Settings,
    Tasks,
    assignments,
    config_names,
)
from multimodal_uselecdeb.errors import SourceUnavailableError, UselecdebError

if TYPE_CHECKING:
    from multimodal_uselecdeb.harness.leaderboard import Entry

commands = typer.Typer()
commands.add_typer(studies.commands)


@commands.command()
def quickstart(out: Out = RUNS) -> None:
    """Build, run the light baselines and show the leaderboard."""
    from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, SAMPLE_NOTICE
    from multimodal_uselecdeb.harness.registry import LIGHT_MODELS

    config = DEFAULT_CONFIG
    try:
        build()
    except SourceUnavailableError as error:
        print(
            f"The real corpus is not available. {error}\nGoing on with the {SAMPLE_NOTICE}.", file=sys.stderr
        )
        build(sample=True)
        config = "sample"
    run(list(LIGHT_MODELS), config=[config], out=out)


@commands.command()
def run(
    models: Annotated[
        list[str] | None, typer.Argument(help="Registered names, or module:factory.", metavar="MODEL...")
    ] = None,
    suite: Annotated[
        list[str] | None,
        typer.Option(
            help="Fill a study's tables, or the named models and configs of them; may be repeated.",
            metavar="NAME",
        ),
    ] = None,
    task: Tasks = None,
    config: Configs = None,
    audio: Audio = None,
    seeds: Seeds = 5,
    out: Out = RUNS,
    settings: Settings = None,
    settings_file: Annotated[
        Path | None, typer.Option("--settings", help="A model and its settings, from `tune`.", metavar="FILE")
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    save: Annotated[
        Path | None, typer.Option(help="Store the trained models there, for `load_model`.", metavar="DIR")
    ] = None,
    check_against: Annotated[
        Path | None,
        typer.Option(help="Fail if a macro-F1 falls below that in these results.", metavar="RESULTS"),
    ] = None,
) -> None:
    """Train and score models.

    By default on task asd and config full, with five seeds.
    """
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG
    from multimodal_uselecdeb.harness import runner
    from multimodal_uselecdeb.harness.leaderboard import summarise
    from multimodal_uselecdeb.harness.regression import read_reference

    values: dict[str, Any] = assignments("--set", settings)
    reference = read_reference(check_against) if check_against else None
    if suite:
        from multimodal_uselecdeb.studies.running import fill, requests_for

        if task or settings_file:
            raise UselecdebError(f"A suite takes no {'--task' if task else '--settings'}: it has its own.")
        requests = requests_for(suite, out, audio, seeds, values)
        results = fill(
            requests, models or (), config or (), jobs=jobs, ray=ray, save=save, present_code=bool(reference)
        )
        entries = summarise(results) if reference else []
        for request in requests:
            studies.show_report(request)
    else:
        if settings_file:
            models, values = _from_file(settings_file, models, values)
        if not models:
            raise UselecdebError(
                "Name a model, a --suite or a --settings file. `uselecdeb list` has the names."
            )
        configs = config_names(config or [DEFAULT_CONFIG])
        entries = runner.run(
            models,
            task=task,
            config=configs,
            audio=audio,
            seeds=seeds,
            out=out,
            settings=values,
            jobs=jobs,
            ray=ray,
            save=save,
        )
        show_entries(entries)
        print(f"Results are under {out / 'results'}; the leaderboard is {out / 'leaderboard.json'}.")
    if save:
        print(f"The trained models are under {save}.")
    if reference:
        _check(entries, reference)


def _from_file(
    path: Path, models: list[str] | None, values: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    from multimodal_uselecdeb.harness.registry import REGISTRY
    from multimodal_uselecdeb.harness.settings_file import read_settings

    stored = read_settings(path.expanduser())
    # A file alone must not make Python import a module of its choosing.
    if models != [stored.model] and (models or stored.model not in REGISTRY):
        raise UselecdebError(f"{path} has settings of {stored.model!r}. Name that model, and no other.")
    return [stored.model], stored.settings | values


def _check(entries: "list[Entry]", reference: "list[Entry]") -> None:
    from multimodal_uselecdeb.harness.regression import find_regressions

    if not entries:
        raise UselecdebError("This run made no leaderboard entry to check.")
    if regressions := find_regressions(entries, reference):
        raise UselecdebError("\n  ".join(["The check failed:", *map(str, regressions)]))
    print(f"No regression in {len(entries)} {'entry' if len(entries) == 1 else 'entries'}.")


@commands.command("list")
def list_names() -> None:
    """Show the models, tasks, configs, audio sources and suites."""
    from multimodal_uselecdeb.audio.sources import SOURCES
    from multimodal_uselecdeb.cli.tables import show_names
    from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS
    from multimodal_uselecdeb.harness.registry import model_descriptions
    from multimodal_uselecdeb.harness.tasks import TASKS
    from multimodal_uselecdeb.studies.catalogue import SUITES

    show_names("Models", model_descriptions())
    show_names("Tasks", {name: task.description for name, task in TASKS.items()})
    configs = {config.name: config.description for config in BASE_CONFIGS}
    show_names(
        "Configs", configs | {"FILE.csv": "your own table of labelled sentences; also .tsv, .jsonl, .parquet"}
    )
    show_names("Audio sources", SOURCES)
    show_names("Suites", {name: suite.description for name, suite in SUITES.items()})
