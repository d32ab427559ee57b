"""Errors whose message is meant for the user; the command line prints them without a traceback."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


class UselecdebError(Exception):
    """Something that the user can put right."""


class SourceUnavailableError(UselecdebError):
    """An upstream file can be neither downloaded nor found."""


class SourceCorruptError(UselecdebError):
    """An upstream file is there but is not the pinned one."""


class UnknownNameError(UselecdebError, ValueError):
    def __init__(self, kind: str, name: str, known: Iterable[str]) -> None:
        choices = list(known)
        close = get_close_matches(name.lower(), choices, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices) or '(none)'}."
        super().__init__(f"Unknown {kind} {name!r}. {hint}")


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional library into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UselecdebError(
            f"{purpose} needs {error.name}, of the `{extra}` extra. Run: {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """It works from any folder, and whether or not this environment is the active one."""
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments with no pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    root = Path(__file__).parents[1]
    is_clone = (root / "pyproject.toml").is_file() and (root / "dataset_card.md").is_file()
    return shlex.join([*installer, *(["-e", f"{root}[{extra}]"] if is_clone else _requirements(extra))])


def _requirements(extra: str) -> list[str]:
    """Not the package itself: its wheel may be gone, and on PyPI its name could be a stranger's."""
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("multimodal_uselecdeb") or ())
    return [requirement for requirement, _, marker in lines if f"extra == '{extra}'" in marker]
