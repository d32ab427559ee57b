"""The entry point."""

import sys
from typing import Annotated

import typer

from multimodal_uselecdeb import __version__
from multimodal_uselecdeb.cli import align, analyze, benchmark, board, dataset, features
from multimodal_uselecdeb.errors import UselecdebError

_INTERRUPTED = 130  # Typer's exit status after Ctrl-C

# Plain help: formatting it with Rich would double its time.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in (benchmark, dataset, features, align, analyze, board):
    app.add_typer(module.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Argument mining from the speech and text of US presidential debates."""


def main() -> None:
    try:
        app(prog_name="uselecdeb")
    except (UselecdebError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (MemoryError, RuntimeError) as error:
        from multimodal_uselecdeb.audio.memory import exhausted_by

        if not (place := exhausted_by(error)):
            raise
        advice = "Use --device cpu" if place == "GPU" else "Close other programs, or use a smaller input"
        sys.exit(f"Error: The {place} ran out of memory. {advice}.")
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Interrupted. What was finished is kept.", file=sys.stderr)
        raise
