"""Scores within groups of test sentences."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from pydantic import BaseModel

from multimodal_uselecdeb.corpus.text import count_words
from multimodal_uselecdeb.errors import UnknownNameError
from multimodal_uselecdeb.harness.answers import Graded
from multimodal_uselecdeb.harness.leaderboard import Spread, spread

_LENGTHS = {5: "up to 5 words", 10: "6 to 10 words", 20: "11 to 20 words", 40: "21 to 40 words"}
_LONGEST = "over 40 words"
_UNKNOWN = "unknown"


class Group(BaseModel):
    name: str
    sentences: int  # the mean over the seeds that have any
    seeds: int
    macro_f1: Spread
    accuracy: Spread


def _length(text: str) -> str:
    words = count_words(text)
    return next((name for most, name in _LENGTHS.items() if words <= most), _LONGEST)


# The column that each reads, and the group of a value.
GROUPINGS: dict[str, tuple[str, Callable[[str], str]]] = {
    "speaker": ("speaker", str),
    "party": ("party", str),
    "decade": ("date", lambda date: f"{date[:3]}0s"),
    "length": ("text", _length),
}


def break_down(runs: Iterable[Graded], by: str) -> list[Group]:
    """Each seed is scored on its own sentences of a group, and the seeds are then averaged."""
    if by not in GROUPINGS:
        raise UnknownNameError("grouping", by, GROUPINGS)
    column, grouping = GROUPINGS[by]
    group_of = cache(grouping)
    parts: dict[str, list[Graded]] = defaultdict(list)
    for run in runs:
        groups = np.array(
            [group_of(value) if isinstance(value, str) else _UNKNOWN for value in run.column(column)]
        )
        for name in np.unique(groups).tolist():
            parts[name].append(run.only(groups == name))
    order = [*_LENGTHS.values(), _LONGEST] if by == "length" else sorted(parts)
    return [_group(name, parts[name]) for name in order if name in parts]


def _group(name: str, parts: list[Graded]) -> Group:
    scores = [part.scores for part in parts]
    return Group(
        name=name,
        sentences=round(sum(len(part.rows) for part in parts) / len(parts)),
        seeds=len(parts),
        macro_f1=spread([each.macro.f1 for each in scores]),
        accuracy=spread([each.accuracy for each in scores]),
    )
