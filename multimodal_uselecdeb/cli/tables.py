"""Tables for the terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from multimodal_uselecdeb.harness.breakdown import Group
    from multimodal_uselecdeb.harness.leaderboard import Entry, PublishedEntry, Spread
    from multimodal_uselecdeb.harness.statistics import Comparison

_WIDE = 110  # columns of a terminal that has room for every score


def _console() -> Console:
    # A model's name may hold brackets and colons, which are not markup.
    return Console(markup=False, emoji=False, highlight=False)


def _table(*columns: Column | str) -> Table:
    return Table(
        *(Column(each, justify="right", no_wrap=True) if isinstance(each, str) else each for each in columns),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
    )


def show_names(title: str, descriptions: Mapping[str, str]) -> None:
    table = Table(Column(title, no_wrap=True), "", box=box.SIMPLE_HEAD)
    for name, description in descriptions.items():
        table.add_row(name, description)
    _console().print(table)


def show_entries(entries: "Sequence[Entry]", published: "Sequence[PublishedEntry]" = ()) -> None:
    console = _console()
    if not entries:
        console.print("No entries.")
    for (task, config, _), group in groupby(entries, key=lambda entry: entry.contest):
        contest = list(group)
        _show_title(console, contest[0])
        _show_contest(console, contest)
        if rows := [row for row in published if (row.task, row.config) == (task, config)]:
            _show_published(console, rows)


def _show_title(console: Console, entry: "Entry") -> None:
    from multimodal_uselecdeb.publishing.remarks import printable

    console.print("\n" + printable(f"{entry.task} on {entry.config} (data {entry.data_title})"), style="bold")
    if entry.dataset.notice:
        console.print(printable(entry.dataset.notice), style="yellow")


def _show_contest(console: Console, entries: "list[Entry]") -> None:
    from multimodal_uselecdeb.publishing.remarks import SHARED_HARDWARE, is_shared, label_of, remarks_on

    remarks = list(dict.fromkeys(remark for entry in entries for remark in remarks_on(entry)))
    namesakes = Counter(map(label_of, entries))
    rows = []
    for entry in entries:
        key = [entry.key[:6]] if namesakes[label_of(entry)] > 1 else []
        asides = ", ".join(key + ([entry.status] if entry.submission else []))
        marks = "".join(f"[{remarks.index(remark) + 1}]" for remark in remarks_on(entry))
        seconds = "" if entry.fit_seconds is None else f"{entry.fit_seconds:.1f}"
        rows.append(
            {
                "#": str(entry.rank or "-"),
                "Model": (label_of(entry) + (f" ({asides})" if asides else "") + f" {marks}").rstrip(),
                "Macro-F1": _figure(entry.macro_f1),
                "95% interval": f"{entry.interval.low:.3f}-{entry.interval.high:.3f}"
                if entry.interval
                else "",
                "Weighted": f"{entry.weighted_f1.mean:.3f}",
                "Accuracy": f"{entry.accuracy.mean:.3f}",
                "Seeds": str(entry.seeds),
                "Fit s": "*" * is_shared(entry) + seconds,
            }
        )
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    if "95% interval" in names and console.width < _WIDE:
        names = [name for name in names if name not in ("Weighted", "Accuracy")]
    texts = {"Model": Column("Model", overflow="fold"), "Macro-F1": Column("Macro-F1", no_wrap=True)}
    table = _table(*(texts.get(name, name) for name in names))
    for row in rows:
        table.add_row(*(row[name] for name in names))
    console.print(table)
    for number, remark in enumerate(remarks, 1):
        console.print(f"[{number}] {remark}", style="yellow")
    if any(map(is_shared, entries)):
        console.print(f"* {SHARED_HARDWARE}", style="yellow")


def _show_published(console: Console, rows: "list[PublishedEntry]") -> None:
    from multimodal_uselecdeb.publishing.remarks import label_of

    table = _table(
        Column("Published, not ranked", overflow="fold"), Column("Macro-F1", no_wrap=True), Column("Source")
    )
    for row in rows:
        table.add_row(
            label_of(row), _figure(row.macro_f1), row.source + (f". {row.note}" if row.note else "")
        )
    console.print(table)


def show_comparison(first: "Entry", second: "Entry", comparison: "Comparison") -> None:
    from multimodal_uselecdeb.publishing.remarks import label_of

    console, interval = _console(), comparison.interval
    _show_title(console, first)
    for entry, mean in ((first, comparison.first), (second, comparison.second)):
        place = "" if entry.config == first.config else f" on {entry.config}"
        console.print(f"{mean:.4f}  {label_of(entry)}{place} ({entry.key[:6]}, {entry.status})")
    console.print(
        f"Difference in macro-F1 {comparison.difference:+.4f}, "
        f"95% interval {interval.low:+.4f} to {interval.high:+.4f}, p = {comparison.p_value:.2g}",
        soft_wrap=True,
    )
    seeds = comparison.seeds
    console.print(
        f"Paired on {len(seeds)} seed{'s' * (len(seeds) > 1)}, "
        f"with {comparison.resamples:,} resamples of {interval.units} {interval.unit}s."
        + (" One seed cannot show how much training varies." if len(seeds) == 1 else "")
        + (" Only the sentences that both have are counted." if first.partial or second.partial else "")
    )
    _show_remarks(console, [first, second])


def show_breakdown(entry: "Entry", groups: "Mapping[str, list[Group]]") -> None:
    from multimodal_uselecdeb.publishing.remarks import label_of

    console = _console()
    _show_title(console, entry)
    console.print(f"{label_of(entry)} ({entry.key[:6]}, {entry.status}): macro-F1 {_figure(entry.macro_f1)}")
    for by, found in groups.items():
        table = _table(Column(by.capitalize()), "Sentences", "Macro-F1", "Accuracy")
        for group in found:
            table.add_row(
                group.name, f"{group.sentences:,}", _figure(group.macro_f1), _figure(group.accuracy)
            )
        console.print(table)
    _show_remarks(console, [entry])


def _show_remarks(console: Console, entries: "Iterable[Entry]") -> None:
    from multimodal_uselecdeb.publishing.remarks import label_of, remarks_on

    for entry in entries:
        for remark in remarks_on(entry):
            console.print(f"{label_of(entry)}: {remark}", style="yellow")


def _figure(spread: "Spread") -> str:
    return f"{spread.mean:.3f}" + ("" if spread.std is None else f" ± {spread.std:.3f}")
