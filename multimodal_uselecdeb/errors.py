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
        requirements = _requirements(extra)
        if error.name in requirements and not requirements[error.name]:
            remedy = "which has no release for this Python yet. Use an older Python."
        else:
            remedy = f"of the `{extra}` extra. Run: {_install_command(extra, requirements.values())}"
        raise UselecdebError(f"{purpose} needs {error.name}, {remedy}") from error


def _install_command(extra: str, requirements: Iterable[str | None]) -> str:
    """It works from any folder, and whether or not this environment is the active one."""
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments with no pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    root = Path(__file__).parents[1]
    if (root / "pyproject.toml").is_file() and (root / "dataset_card.md").is_file():
        return shlex.join([*installer, "-e", f"{root}[{extra}]"])
    # Not the package itself: its wheel may be gone, and on PyPI its name could be a stranger's.
    return shlex.join([*installer, *filter(None, requirements)])


def _requirements(extra: str) -> dict[str, str | None]:
    """By library, what to install, or None if the extra leaves it out on this Python."""
    from importlib.metadata import distributions

    from packaging.requirements import Requirement

    installed = next(iter(distributions(name="multimodal_uselecdeb")), None)  # a bare clone has none
    return {
        each.name: line.partition(";")[0] if each.marker.evaluate({"extra": extra}) else None
        for line in (installed and installed.requires) or ()
        if (each := Requirement(line)).marker and f'extra == "{extra}"' in str(each.marker)
    }
