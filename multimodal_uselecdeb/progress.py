"""Progress bars that the runner and the models share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate, with a bar if progress is being shown."""
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description, total=len(items))
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)


def note(message: str) -> None:
    """A lasting line, which is also all that a log file gets."""
    if display := _display.get():
        display.console.print(message, markup=False, highlight=False, soft_wrap=True)
