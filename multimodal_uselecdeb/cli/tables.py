"""Tables for the terminal."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from multimodal_uselecdeb.harness.leaderboard import Entry


def _console() -> Console:
    # A model's name may hold brackets and colons, which are not markup.
    return Console(markup=False, emoji=False, highlight=False)


def show_names(title: str, descriptions: Mapping[str, str]) -> None:
    table = Table(Column(title, no_wrap=True), "", box=box.SIMPLE_HEAD)
    for name, description in descriptions.items():
        table.add_row(name, description)
    _console().print(table)


def show_entries(entries: "list[Entry]") -> None:
    console = _console()
    if not entries:
        console.print("No entries.")
    for (task, config, _), group in groupby(entries, key=lambda entry: entry.contest):
        contest = list(group)
        dataset = contest[0].dataset
        console.print(f"\n{task} on {config} (data {dataset.version}, {dataset.hash[:8]})", style="bold")
        if dataset.notice:
            console.print(dataset.notice, style="yellow")
        figures = (
            Column(name, justify="right", no_wrap=True) for name in ("Weighted", "Accuracy", "Seeds", "Fit s")
        )
        table = Table(
            "#",
            Column("Model", overflow="fold"),
            Column("Macro-F1", no_wrap=True),
            *figures,
            box=box.SIMPLE_HEAD,
        )
        namesakes = Counter(map(_label, contest))
        for entry in contest:
            spread = entry.macro_f1
            table.add_row(
                str(entry.rank or "-"),
                _label(entry) + (f" ({entry.key[:6]})" if namesakes[_label(entry)] > 1 else ""),
                f"{spread.mean:.3f}" + ("" if spread.std is None else f" ± {spread.std:.3f}"),
                f"{entry.weighted_f1.mean:.3f}",
                f"{entry.accuracy.mean:.3f}",
                str(entry.seeds),
                f"{entry.fit_seconds:.1f}",
            )
        console.print(table)
        for source, notice in {
            entry.audio: entry.audio_notice for entry in contest if entry.audio_notice
        }.items():
            console.print(f"{source} is {notice}", style="yellow")


def _label(entry: "Entry") -> str:
    return entry.model + (f" + {entry.audio}" if entry.audio else "") + (", partial" if entry.partial else "")
