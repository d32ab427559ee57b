"""Brat standoff annotations."""

from typing import NamedTuple


class Span(NamedTuple):
    """Characters of the transcript as stored, carriage returns included."""

    start: int
    end: int
    component: str


def read_spans(annotations: str) -> list[Span]:
    """One span for each part of each `T` line, in the order of the text."""
    spans = []
    for line in annotations.split("\n"):
        if line.startswith("T"):
            kind, parts = line.split("\t")[1].split(" ", 1)
            for part in parts.split(";"):
                start, end = part.split()
                spans.append(Span(int(start), int(end), kind.lower()))
    return sorted(spans)
