"""Errors whose message is meant for the user; the command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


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
            f'{purpose} needs {error.name}. In the repository, run: pip install -e ".[{extra}]"'
        ) from error
