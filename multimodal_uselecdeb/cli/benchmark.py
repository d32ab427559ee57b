"""Commands about models and their scores."""

import sys
from typing import Annotated

import typer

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
from multimodal_uselecdeb.errors import SourceUnavailableError

commands = typer.Typer()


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
        list[str], typer.Argument(help="Registered names, or module:factory.", metavar="MODEL...")
    ],
    task: Tasks = None,
    config: Configs = None,
    audio: Audio = None,
    seeds: Seeds = 5,
    out: Out = RUNS,
    settings: Settings = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Train and score models.

    By default on task asd and config full, with five seeds.
    """
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG
    from multimodal_uselecdeb.harness import runner

    values = assignments("--set", settings)
    configs = config_names(config or [DEFAULT_CONFIG])
    show_entries(
        runner.run(
            models,
            task=task,
            config=configs,
            audio=audio,
            seeds=seeds,
            out=out,
            settings=values,
            jobs=jobs,
            ray=ray,
        )
    )
    print(f"Results are under {out / 'results'}; the leaderboard is {out / 'leaderboard.json'}.")


@commands.command("list")
def list_names() -> None:
    """Show the models, tasks, configs and audio sources."""
    from multimodal_uselecdeb.audio.sources import SOURCES
    from multimodal_uselecdeb.cli.tables import show_names
    from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS
    from multimodal_uselecdeb.harness.registry import REGISTRY
    from multimodal_uselecdeb.harness.tasks import TASKS

    show_names("Models", {name: entry.description for name, entry in REGISTRY.items()})
    show_names("Tasks", {name: task.description for name, task in TASKS.items()})
    show_names("Configs", {config.name: config.description for config in BASE_CONFIGS})
    show_names("Audio sources", SOURCES)
