"""What the commands' options share."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_uselecdeb.errors import UselecdebError

RUNS = Path("runs")
Out = Annotated[
    Path, typer.Option("--out", help="The folder for results and leaderboard.json.", metavar="DIR")
]
Tasks = Annotated[
    list[str] | None, typer.Option("--task", help="asd, acc or claim; may be repeated.", metavar="TASK")
]
Configs = Annotated[
    list[str] | None,
    typer.Option(
        "--config",
        help="A config, your own table, or `all` for the 16 debate configs; may be repeated.",
        metavar="CONFIG",
    ),
]
Audio = Annotated[
    str | None, typer.Option("--audio", help="The source for models that read audio.", metavar="SOURCE")
]
Seeds = Annotated[int, typer.Option("--seeds", help="How many seeds, counted from 0.", metavar="N")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="A model setting; may be repeated.", metavar="NAME=VALUE")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", help="How many to train at once, over all the GPUs.", metavar="N")
]
Ray = Annotated[
    str | None,
    typer.Option("--ray", help="Train on the Ray cluster whose head is there.", metavar="HOST:PORT"),
]


def config_names(given: list[str]) -> list[str]:
    from multimodal_uselecdeb.corpus.configs import DEBATE_CONFIGS

    return [
        each for name in given for each in ([c.name for c in DEBATE_CONFIGS] if name == "all" else [name])
    ]


def assignments(option: str, given: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given or ():
        name, equals, value = map(str.strip, text.partition("="))
        if not equals:
            raise UselecdebError(f"{option} takes NAME=VALUE, not {text!r}.")
        if values.setdefault(name.replace("-", "_"), value) != value:
            raise UselecdebError(f"{option} gives {name} two values.")
    return values
