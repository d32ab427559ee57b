"""Sentences laid end to end in rows, so that almost no work is spent on padding."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from multimodal_uselecdeb.models.batches import Integers

# tight: the fewest cells. steady: one width, so that a few CUDA graphs serve every batch.
# padded: a row for each sentence, for an encoder that cannot be packed.
Style = Literal["tight", "steady", "padded"]

NO_SENTENCE = -1
_WIDTH_STEP = 8


class Packed(NamedTuple):
    cells: Any  # (3, rows, width): each cell's token, its position, and its sentence's index in the batch
    starts: Any  # of each sentence, counted through all rows
    lengths: Any


class PackedText:
    def __init__(self, sentences: Sequence[Sequence[int]], pad_token: int, style: Style) -> None:
        self._sentences = [np.asarray(tokens) for tokens in sentences]
        self._pad_token = pad_token
        self._style = style
        self.lengths: Integers = np.array([len(tokens) for tokens in sentences], dtype=np.int64)

    def layout(self, examples: Integers) -> Packed:
        starts = np.empty_like(examples)
        width, rows = self._arrange(self.lengths[examples].tolist())
        cells = np.empty((3, len(rows), width), dtype=np.int64)
        cells[0], cells[1], cells[2] = self._pad_token, 0, NO_SENTENCE
        for row, slots in enumerate(rows):
            start = 0
            for slot in slots:
                tokens = self._sentences[examples[slot]]
                span = cells[:, row, start : start + len(tokens)]
                span[0], span[1], span[2] = tokens, np.arange(len(tokens)), slot
                starts[slot] = row * width + start
                start += len(tokens)
        return Packed(cells, starts, self.lengths[examples])

    def _arrange(self, lengths: list[int]) -> tuple[int, list[list[int]]]:
        row_each = max(lengths), [[slot] for slot in range(len(lengths))]
        if self._style == "padded":
            return row_each
        if self._style == "steady":
            width = _rounded_up(int(self.lengths.max()))
            return width, _fill_rows(lengths, width)
        # Narrow rows, because attention costs the square of the width: on a CPU, 704 tokens
        # train in half the time as 11 rows of 64 that they take as one row.
        widths = [_rounded_up(max(lengths)) + _WIDTH_STEP * extra for extra in range(3)]
        # Prediction sorts by length, so most of its batches are full rows as they are.
        plans = [row_each, *((width, _fill_rows(lengths, width)) for width in widths)]
        return min(plans, key=lambda plan: plan[0] * len(plan[1]))


def _fill_rows(lengths: Sequence[int], width: int) -> list[list[int]]:
    """First-fit decreasing: the indices of the sentences in each row."""
    rows: list[list[int]] = []
    room: list[int] = []
    for slot in sorted(range(len(lengths)), key=lambda slot: -lengths[slot]):
        row = next((row for row, left in enumerate(room) if left >= lengths[slot]), len(rows))
        if row == len(rows):
            rows.append([])
            room.append(width)
        rows[row].append(slot)
        room[row] -= lengths[slot]
    return rows


def _rounded_up(width: int) -> int:
    return -(-width // _WIDTH_STEP) * _WIDTH_STEP
