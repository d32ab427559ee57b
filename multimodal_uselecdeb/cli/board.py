"""Commands about the leaderboard."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_uselecdeb.cli.options import RUNS, Configs, Tasks, config_names
from multimodal_uselecdeb.errors import UselecdebError

commands = typer.Typer()


@commands.command()
def leaderboard(
    folder: Annotated[Path, typer.Argument(help="A folder that `run --out` wrote.", metavar="[DIR]")] = RUNS,
    task: Tasks = None,
    config: Configs = None,
) -> None:
    """Derive leaderboard.json from the result files, and show it."""
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import get_config
    from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
    from multimodal_uselecdeb.harness.tasks import get_task

    tasks = [get_task(name).name for name in task or ()]
    configs = [get_config(name).name for name in config_names(config or [])]
    if not (folder / "results").is_dir():
        raise UselecdebError(f"{folder} has no results. Name a folder that `uselecdeb run --out` wrote.")
    entries = write_leaderboard(folder).entries
    show_entries(
        [e for e in entries if (not tasks or e.task in tasks) and (not configs or e.config in configs)]
    )
