"""The leaderboard as CSV and as LaTeX. Text stays text in both."""

import csv
import io
import re
from itertools import groupby
from typing import Any

from multimodal_uselecdeb.harness.leaderboard import Entry, Leaderboard, PublishedEntry, Spread
from multimodal_uselecdeb.publishing.remarks import (
    SHARED_HARDWARE,
    is_shared,
    label_of,
    printable,
    remarks_on,
)

_COLUMNS = (
    *("task", "config", "data", "rank", "model", "audio", "status", "seeds"),
    *("macro_f1", "macro_f1_std", "interval_low", "interval_high", "weighted_f1", "accuracy"),
    *(
        "train_size",
        "fit_seconds",
        "runs_at_once",
        "hardware",
        "extra_data",
        "description",
        "url",
        "source",
        "notes",
    ),
)
# A spreadsheet that splits at semicolons starts a cell there too, whatever the quotes.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # Braces keep a bracket or star from being read as an option of the line break before it.
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
}


def as_csv(board: Leaderboard) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for entry in board.entries:
        writer.writerow(
            {
                name: _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
                for name, value in _record(entry).items()
            }
        )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads accents


def _record(entry: Entry | PublishedEntry) -> dict[str, Any]:
    record = entry.model_dump(include={"task", "config", "rank", "model", "audio", "status", "seeds"}) | {
        "macro_f1": entry.macro_f1.mean,
        "macro_f1_std": entry.macro_f1.std,
        "weighted_f1": entry.weighted_f1 and entry.weighted_f1.mean,
    }
    if isinstance(entry, PublishedEntry):
        return record | {"source": entry.source, "notes": entry.note}
    notes = [entry.dataset.notice, *remarks_on(entry), is_shared(entry) and SHARED_HARDWARE]
    return record | {
        **entry.model_dump(include={"train_size", "fit_seconds", "runs_at_once"}),
        **(entry.submission.model_dump() if entry.submission else {}),
        "data": entry.data_title,
        "interval_low": entry.interval and entry.interval.low,
        "interval_high": entry.interval and entry.interval.high,
        "accuracy": entry.accuracy.mean,
        "hardware": " / ".join(entry.hardware),
        "notes": ". ".join(note for note in notes if note),
    }


def as_latex(board: Leaderboard) -> bytes:
    """A table for each task and config. It needs the package `booktabs`."""
    lines = ["% Needs \\usepackage{booktabs}."]
    for (task, config, _), group in groupby(board.scored, key=lambda entry: entry.contest):
        entries = list(group)
        remarks = list(dict.fromkeys(remark for entry in entries for remark in remarks_on(entry)))
        title = [f"Macro-F1 for {task} on {config} (data {entries[0].data_title})", entries[0].dataset.notice]
        caption = [_latex(part) for part in title if part]
        caption += [f"$^{{{number}}}$ {_latex(remark)}" for number, remark in enumerate(remarks, 1)]
        lines += [r"\begin{table}", r"\centering", r"\begin{tabular}{rllcrl}", r"\toprule"]
        lines += [r"\# & Model & Macro-F1 & 95\% interval & Seeds & Status \\", r"\midrule"]
        for entry in entries:
            marks = ",".join(str(remarks.index(remark) + 1) for remark in remarks_on(entry))
            name = _latex(label_of(entry)) + (f"$^{{{marks}}}$" if marks else "")
            interval = f"{entry.interval.low:.3f}--{entry.interval.high:.3f}" if entry.interval else ""
            lines.append(
                _row(entry.rank or "", name, _figure(entry.macro_f1), interval, entry.seeds, entry.status)
            )
        if published := [row for row in board.published if (row.task, row.config) == (task, config)]:
            lines.append(r"\midrule")
        for row in published:
            status = _latex(f"published: {row.source}")
            lines.append(_row("", _latex(label_of(row)), _figure(row.macro_f1), "", row.seeds or "", status))
        lines += [r"\bottomrule", r"\end{tabular}", rf"\caption{{{'. '.join(caption)}.}}", r"\end{table}", ""]
    return "\n".join(lines).encode()


def _row(*cells: object) -> str:
    return " & ".join(map(str, cells)) + r" \\"


def _figure(spread: Spread) -> str:
    return f"{spread.mean:.3f}" + ("" if spread.std is None else rf" $\pm$ {spread.std:.3f}")


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))
