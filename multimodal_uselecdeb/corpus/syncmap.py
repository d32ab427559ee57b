"""aeneas sync maps: headerless `id,begin,end,text` rows."""

import csv
import io
from typing import NamedTuple


class Fragment(NamedTuple):
    position: int  # from 0, so `f000033` is 32
    start: float
    end: float
    text: str


def read_sentences(sync_map: str) -> list[Fragment]:
    """The `f…` rows; `n…`, `HEAD` and `TAIL` rows are not speech."""
    return [
        Fragment(int(name[1:]) - 1, float(begin), float(end), text)
        for name, begin, end, text in filter(None, csv.reader(io.StringIO(sync_map, newline="")))
        if name.startswith("f")
    ]
