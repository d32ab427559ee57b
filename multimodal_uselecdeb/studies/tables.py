"""Our figures beside a paper's."""

from collections.abc import Callable, Sequence
from typing import Any

from multimodal_uselecdeb.studies.grid import Found
from multimodal_uselecdeb.studies.report import Table, Value, published

# Each picks from our scores and from a published row alike.
_PARTS: dict[str, Callable[[Any], Any]] = {
    "argument": lambda scores: scores.per_class["argument"],
    "other": lambda scores: scores.per_class["other"],
    "weighted": lambda scores: scores.weighted,
    "macro": lambda scores: scores.macro,
}
_MEASURES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


def summary_table(name: str, title: str, found: Sequence[Found], with_source: bool = False) -> Table:
    rows: list[list[Value]] = [
        [each.contest, each.label, *_pair(each, "macro", "f1"), *([_source(each)] if with_source else [])]
        for each in found
    ]
    return Table(name, title, ["Config", "Model", "Macro-F1", "Published", *["Source"] * with_source], rows)


def class_table(
    name: str, title: str, found: Sequence[Found], measures: Sequence[str] = tuple(_MEASURES)
) -> Table:
    """As the paper lays it out: both classes and both averages."""
    names = [_MEASURES[measure] for measure in measures]
    columns = [
        "Config",
        "Model",
        "Class",
        *(column for name in names for column in (name, f"Published {name}")),
    ]
    rows: list[list[Value]] = [
        [
            each.contest,
            each.label,
            part,
            *(value for measure in measures for value in _pair(each, part, measure)),
        ]
        for each in found
        for part in _PARTS
    ]
    return Table(name, title, columns, rows, printed=False)


def _pair(found: Found, part: str, measure: str) -> tuple[Value, Value]:
    def pick(scores: Any) -> Any:
        return getattr(_PARTS[part](scores), measure)

    ours, theirs = found.runs, found.slot.beside
    return ours.score(pick) if ours else None, published(pick(theirs) if theirs else None)


def _source(found: Found) -> str:
    row = found.slot.beside
    return f"{row.source}: {row.model}" + (f" ({row.audio})" if row.audio else "") if row else ""
