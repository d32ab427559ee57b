"""Commands about models and their scores."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from multimodal_uselecdeb.cli.dataset import build
from multimodal_uselecdeb.cli.options import assignments
from multimodal_uselecdeb.errors import SourceUnavailableError, UselecdebError

_RUNS = Path("runs")
_Out = Annotated[
    Path, typer.Option("--out", help="The folder for results and leaderboard.json.", metavar="DIR")
]
_Tasks = Annotated[
    list[str] | None, typer.Option("--task", help="asd, acc or claim; may be repeated.", metavar="TASK")
]
_Configs = Annotated[
    list[str] | None,
    typer.Option(
        "--config", help="A config, or `all` for the 16 debate configs; may be repeated.", metavar="CONFIG"
    ),
]


def quickstart(out: _Out = _RUNS) -> None:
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


def run(
    models: Annotated[
        list[str], typer.Argument(help="Registered names, or module:factory.", metavar="MODEL...")
    ],
    task: _Tasks = None,
    config: _Configs = None,
    audio: Annotated[
        str | None, typer.Option(help="The source for models that read audio.", metavar="SOURCE")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many seeds, counted from 0.")] = 5,
    out: _Out = _RUNS,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="A model setting; may be repeated.", metavar="NAME=VALUE"),
    ] = None,
) -> None:
    """Train and score models.

    By default on task asd and config full, with five seeds.
    """
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG
    from multimodal_uselecdeb.harness import runner

    values = assignments("--set", settings)
    configs = _config_names(config or [DEFAULT_CONFIG])
    show_entries(
        runner.run(models, task=task, config=configs, audio=audio, seeds=seeds, out=out, settings=values)
    )
    print(f"Results are under {out / 'results'}; the leaderboard is {out / 'leaderboard.json'}.")


def leaderboard(
    folder: Annotated[Path, typer.Argument(help="A folder that `run --out` wrote.", metavar="[DIR]")] = _RUNS,
    task: _Tasks = None,
    config: _Configs = None,
) -> None:
    """Derive leaderboard.json from the result files, and show it."""
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import get_config
    from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
    from multimodal_uselecdeb.harness.tasks import get_task

    tasks = [get_task(name).name for name in task or ()]
    configs = [get_config(name).name for name in _config_names(config or [])]
    if not (folder / "results").is_dir():
        raise UselecdebError(f"{folder} has no results. Name a folder that `uselecdeb run --out` wrote.")
    entries = write_leaderboard(folder).entries
    show_entries(
        [e for e in entries if (not tasks or e.task in tasks) and (not configs or e.config in configs)]
    )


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


def _config_names(given: list[str]) -> list[str]:
    from multimodal_uselecdeb.corpus.configs import DEBATE_CONFIGS

    return [
        each for name in given for each in ([c.name for c in DEBATE_CONFIGS] if name == "all" else [name])
    ]
