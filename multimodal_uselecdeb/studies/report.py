"""What a study shows, and its files: Markdown, and each table as CSV and LaTeX."""

import csv
import io
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK
from multimodal_uselecdeb.harness.published import Figure
from multimodal_uselecdeb.pages import inert
from multimodal_uselecdeb.storage import atomic_file, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Plot

NOT_RUN = "·"
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"±": r"$\pm$", NOT_RUN: r"$\cdot$", "--": "-{}-"},
}


@dataclass(frozen=True)
class Score:
    mean: float
    std: float | None = None
    seeds: int | None = None
    partial: bool = False  # some sentences had no audio

    @classmethod
    def of(cls, values: Sequence[float], partial: bool = False) -> "Score":
        """From one value for each seed."""
        std = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.mean(values), std, len(values), partial)

    def __str__(self) -> str:
        spread = "" if self.std is None else f" ± {self.std:.3f}"
        return f"{self.mean:.3f}{spread}{_remarks(self.seeds, self.partial)}"


@dataclass(frozen=True)
class Difference:
    """Paired, with its 95% interval."""

    mean: float
    low: float
    high: float
    p: float
    seeds: int

    def __str__(self) -> str:
        p = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"
        return f"{self.mean:+.3f} [{self.low:+.3f}, {self.high:+.3f}], {p}{_remarks(self.seeds, False)}"


# None is a cell that has not been run. "" is one that has no figure to give.
Value = str | Score | Difference | None


def published(figure: Figure | None) -> Score | str:
    return Score(figure.mean, figure.std) if figure else ""


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Value]]
    printed: bool = True  # False for one that is too wide for a terminal

    def text_rows(self) -> list[list[str]]:
        """Without the leading labels that repeat the row above."""
        rows = [[NOT_RUN if value is None else str(value) for value in row] for row in self.rows]
        for text, row, above in zip(rows[1:], self.rows[1:], self.rows, strict=False):
            for index, value in enumerate(row):
                if not isinstance(value, str) or value != above[index]:
                    break
                text[index] = ""
        return rows


@dataclass(frozen=True)
class Report:
    title: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    plots: Mapping[str, "Plot"] = field(default_factory=dict)  # by title, which also names the file
    commands: Sequence[str] = ()  # that fill what is missing

    @property
    def missing_note(self) -> str:
        return f"A cell marked {NOT_RUN} has not been run. To fill those, and the cells with too few seeds:"


def write_report(report: Report, folder: Path) -> Path:
    """Gives the Markdown file, which has everything."""
    for table in report.tables:
        write_atomically(folder / f"{table.name}.csv", as_csv(table).encode("utf-8-sig"))  # as Excel needs
        write_atomically(folder / f"{table.name}.tex", as_latex(table, report.notes).encode())
    for title, plot in report.plots.items():
        with atomic_file(folder / _picture(title)) as file:
            plot.savefig(file, format="png", dpi=110, metadata={"Software": None})
    write_atomically(folder / "README.md", as_markdown(report).encode())
    return folder / "README.md"


def as_markdown(report: Report) -> str:
    def line(texts: Iterable[str]) -> str:
        return "| " + " | ".join(map(_markdown, texts)) + " |"

    parts = [f"# {_markdown(report.title)}", "\n".join(f"- {_markdown(note)}" for note in report.notes)]
    if report.commands:
        parts += [
            report.missing_note,
            "\n".join(f"    {line}" for line in "\n".join(report.commands).splitlines()),
        ]
    for table in report.tables:
        lines = [line(table.columns), "|---" * len(table.columns) + "|", *map(line, table.text_rows())]
        parts += [f"## {_markdown(table.title)}", "\n".join(lines)]
    for title in report.plots:
        parts += [f"## {_markdown(title)}", f"![{_markdown(title)}]({_picture(title)})"]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_csv(table: Table) -> str:
    """Each part of a figure has a column of its own, unrounded."""
    columns = []
    for index, name in enumerate(table.columns):
        values = [row[index] for row in table.rows]
        if not any(isinstance(value, Score | Difference) or value is None for value in values):
            columns.append([name, *(inert(str(value)) for value in values)])
            continue
        is_paired = any(isinstance(value, Difference) for value in values)
        for part in (
            ("mean", "low", "high", "p", "seeds") if is_paired else ("mean", "std", "seeds", "partial")
        ):
            cells = [getattr(value, part, None) for value in values]
            if part == "mean" or any(cell is not None and cell is not False for cell in cells):
                header = name if part == "mean" else f"{name} {part}"
                columns.append([header, *("" if cell is None else str(cell) for cell in cells)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def as_latex(table: Table, notes: Sequence[str] = ()) -> str:
    def line(texts: Iterable[str]) -> str:
        return " & ".join(map(_latex, texts)) + r" \\"

    empty = [f"A cell marked {NOT_RUN} has not been run."] if any(None in row for row in table.rows) else []
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
        r"\begin{tabular}{" + "l" * len(table.columns) + "}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.text_rows()),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\caption{" + _latex(" ".join([f"{table.title}.", *notes, *empty])) + "}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _remarks(seeds: int | None, partial: bool) -> str:
    remarks = [] if seeds in (None, SEEDS_TO_RANK) else [f"{seeds} seed{'' if seeds == 1 else 's'}"]
    remarks += ["partial"] * partial
    return f" ({', '.join(remarks)})" if remarks else ""


def _picture(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-") + ".png"


def _markdown(text: str) -> str:
    # An underscore inside a word, or a bracket that opens no link, is plain already.
    special = r"[\\`*<>|~$]|&(?=\S)|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return re.sub("|".join(map(re.escape, _LATEX)), lambda found: _LATEX[found[0]], " ".join(text.split()))
