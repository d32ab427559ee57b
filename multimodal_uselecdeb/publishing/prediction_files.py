"""A submitter's file of predictions, checked against the test split."""

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from multimodal_uselecdeb.corpus.own.labels import joined
from multimodal_uselecdeb.corpus.table_files import Limits, Row, read_rows
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.answers import Answers, Graded
from multimodal_uselecdeb.harness.protocol import Probabilities
from multimodal_uselecdeb.harness.tasks import Task

MAX_BYTES = 50 << 20
MAX_ROWS = 100_000
_BYTES_A_ROW = 500
_ID, _LABEL = "id", "label"
_ID_NAMES = ("id", "sentence_id")
_LABEL_NAMES = ("label", "prediction", "predicted", "pred", "predicted_label", "pred_label")
_PROBABILITY_PREFIXES = ("", "p_", "prob_", "proba_", "probability_")
# Probabilities that were rounded to two decimals still pass.
_SUM_TOLERANCE = 0.0101
_TIE_TOLERANCE = 0.005


class Predictions(NamedTuple):
    graded: Graded
    chances: Probabilities | None  # of the task's second class


class _RowError(Exception):
    pass


def read_predictions(path: Path, answers: Answers, partial: bool = False) -> Predictions:
    """In the order of the test split, whatever the file's."""
    reader = _Reader(answers.task)
    # A user's own corpus may have a larger test split than these limits allow for.
    extra = len(answers.ids) if answers.config.corpus == "own" else 0
    remedy = "Keep only the test split's ids and predictions."
    limits = Limits(MAX_ROWS + extra, MAX_BYTES + extra * _BYTES_A_ROW, remedy)
    rows = list(read_rows(path, reader.is_header, limits))
    if not rows or not reader.is_header(rows[0].names):
        first, second = answers.task.classes
        raise UselecdebError(
            f"{path}: found no predictions. The columns must be named `id` and `label`, "
            f"or `id`, `p_{first}` and `p_{second}`, and have rows under them."
        )

    def place(index: int | None) -> str:
        return str(path) if index is None else f"{path}, row {rows[index].number}"

    parsed = []
    for index, row in enumerate(rows):
        try:
            parsed.append(reader.read(row))
        except _RowError as error:
            raise UselecdebError(f"{place(index)}: {error}.") from None
        if (parsed[-1][2] is None) != (parsed[0][2] is None):
            raise UselecdebError(f"{place(index)}: give probabilities in every row or in none.")
    ids, labels, chances = zip(*parsed, strict=True)
    known = answers.corpus.sentences(["id"])["id"].to_pylist()
    spelling = {id_.casefold(): id_ for id_ in known} | {id_: id_ for id_ in known}
    spelt = [spelling.get(id_) or spelling.get(id_.casefold(), id_) for id_ in ids]
    found = answers.rows_of(spelt, place, partial)
    order = found.argsort()
    return Predictions(
        Graded(answers, found[order], np.array(labels)[order]),
        None if chances[0] is None else np.array(chances)[order],
    )


class _Reader:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._labels = {
            spelling: index
            for index, name in enumerate(task.classes)
            for spelling in (joined(name), f"label{index}")
        }
        # Where the second class is the thing looked for, true and false have only one meaning.
        if task.class_of_component.get("other") == 0:
            self._labels |= {"false": 0, "true": 1}
        self._roles = dict.fromkeys(_ID_NAMES, _ID) | dict.fromkeys(_LABEL_NAMES, _LABEL)
        for index, name in enumerate(task.classes):
            for prefix in _PROBABILITY_PREFIXES:
                self._roles |= dict.fromkeys((f"{prefix}{name}", f"{prefix}{index}"), name)

    def is_header(self, names: Sequence[str]) -> bool:
        roles = {self._roles[name] for name in names if name in self._roles}
        return _ID in roles and len(roles) > 1

    def read(self, row: Row) -> tuple[str, int, float | None]:
        """The id, the class, and the probability of the second class if there is one."""
        columns: dict[str, str] = {}
        values: dict[str, str] = {}
        for name, value in zip(row.names, row.values, strict=True):
            if role := self._roles.get(name):
                if role in columns:
                    raise _RowError(f"the columns {columns[role]!r} and {name!r} mean the same. Keep one")
                columns[role], values[role] = name, unicodedata.normalize("NFKC", value[:1000])
        if len({"0", "1"} & set(columns.values())) == 1:  # as pandas names a series, whatever it holds
            first, second = self._task.classes
            raise _RowError(
                f"a column has only a number for a name. Name it `label`, `p_{first}` or `p_{second}`"
            )
        chance = self._chance(values)
        if _LABEL not in values and chance is not None:
            return values.get(_ID, ""), int(chance > 0.5), chance
        label = self._label(values.get(_LABEL, ""))
        if chance is not None and (chance - 0.5) * (2 * label - 1) < -_TIE_TOLERANCE:
            raise _RowError(
                f"the label {values[_LABEL]!r} is not the more probable class. If that column holds the true "
                "labels, remove it; if you use a threshold of your own, remove the probabilities"
            )
        return values.get(_ID, ""), label, chance

    def _label(self, text: str) -> int:
        if (number := _number(text)) in (0, 1):
            return int(number)
        if (label := self._labels.get(joined(text))) is None:
            first, second = self._task.classes
            cause = f"unknown label {text[:40]!r}" if text else "the label is empty"
            raise _RowError(f"{cause}. Task {self._task.name!r} has {first} (0) and {second} (1)")
        return label

    def _chance(self, values: dict[str, str]) -> float | None:
        shares = {name: _number(values[name]) for name in self._task.classes if name in values}
        for name, share in shares.items():
            if not 0 <= share <= 1:
                cause = "NaN or not a number" if math.isnan(share) else "not between 0 and 1"
                raise _RowError(f"the probability of {name}, {values[name][:40]!r}, is {cause}")
        first, second = (shares.get(name) for name in self._task.classes)
        if first is None or second is None:
            return second if first is None else 1 - first
        if abs(first + second - 1) > _SUM_TOLERANCE:
            raise _RowError(f"the probabilities {first:g} and {second:g} sum to {first + second:g}, not to 1")
        return second / (first + second)


def _number(text: str) -> float:
    """No value here reaches a thousand, so a comma can only be a decimal one."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan
