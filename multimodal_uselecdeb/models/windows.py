"""A debate as windows of tokens, each holding whole sentences and the speakers' turns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.harness.protocol import Transcript
from multimodal_uselecdeb.models.batches import NO_TARGET, Integers
from multimodal_uselecdeb.models.packing import NO_SENTENCE

_LONGEST_NAME = 6
_TOKENS_PER_SLOT = 4  # a window holds a sentence for every so many tokens at most


class Annotation(NamedTuple):
    component: str
    spans: Sequence[Mapping[str, Any]] | None  # None where only the sentence is labelled


class Windows(NamedTuple):
    cells: Any  # (3, windows, width), as an encoder takes them
    owners: Any  # each cell's sentence, counted within its window


class Window(NamedTuple):
    debate: "Debate"
    sentences: range


class Debate:
    """A transcript's tokens, and the targets of whichever sentences are annotated."""

    def __init__(
        self, transcript: Transcript, tokenizer: Any, width: int, annotations: Mapping[int, Annotation]
    ) -> None:
        self.width = width
        self._opening, self._separator = tokenizer.cls_token_id, tokenizer.sep_token_id
        encoded = tokenizer(
            [f" {text}" for text in transcript.text],
            add_special_tokens=False,
            truncation=True,
            max_length=width - _LONGEST_NAME - 3,
            return_offsets_mapping=True,
        )
        self._tokens: list[list[int]] = [tokens or [self._separator] for tokens in encoded["input_ids"]]
        names = list(map(_name, transcript.speaker, transcript.role))
        tokens_of = {name: tokenizer.encode(name, add_special_tokens=False) for name in set(names)}
        self._names = [tokens_of[name][:_LONGEST_NAME] for name in names]
        turns = list(zip(transcript.turn, names, strict=True))
        self._opens_turn = [index == 0 or turn != turns[index - 1] for index, turn in enumerate(turns)]
        self._targets = np.full(len(names), NO_TARGET)
        self._token_targets = {}
        for position, (component, spans) in annotations.items():
            self._targets[position] = output_of(component)
            if spans is None:
                continue
            # Less one for the space put in front, and one to stand on the token's last character.
            ends = np.array([end for _, end in encoded["offset_mapping"][position]] or [0]) - 2
            targets = self._token_targets[position] = np.zeros(len(ends), dtype=np.int64)
            for span in spans:
                targets[(span["start"] <= ends) & (ends < span["end"])] = COMPONENTS.index(span["component"])

    def __len__(self) -> int:
        return len(self._tokens)

    def windows(self, first_share: float, wanted: Collection[int] | None = None) -> Iterator[Window]:
        """The first window is filled only to that share, which shifts all others."""
        first, room = 0, first_share * self.width
        while first < len(self):
            end, used = first + 1, 2 + self._cost(first, first)
            while end < min(len(self), first + self.width // _TOKENS_PER_SLOT):
                if (used := used + self._cost(end, first)) > room:
                    break
                end += 1
            if wanted is None or any(position in wanted for position in range(first, end)):
                yield Window(self, range(first, end))
            first, room = end, self.width

    def _heading(self, position: int, first: int) -> list[int]:
        """A window always says who speaks; only the start of a turn has the separator too."""
        if self._opens_turn[position]:
            return [self._separator, *self._names[position]]
        return self._names[position] if position == first else []

    def _cost(self, position: int, first: int) -> int:
        return len(self._heading(position, first)) + len(self._tokens[position])

    def write(self, sentences: range, tokens: Integers, owners: Integers, token_targets: Integers) -> int:
        """Fill one row of each array. Gives the number of cells used."""
        row = [self._opening]
        for slot, position in enumerate(sentences):
            row += self._heading(position, sentences.start)
            cells = slice(len(row), len(row) + len(self._tokens[position]))
            owners[cells], token_targets[cells] = slot, self._token_targets.get(position, NO_TARGET)
            row += self._tokens[position]
        row.append(self._separator)
        tokens[: len(row)] = row
        return len(row)

    def targets(self, positions: Integers) -> Integers:
        return np.where(positions >= 0, self._targets[positions], NO_TARGET)


class Laid(NamedTuple):
    inputs: Windows
    positions: Integers  # (windows, slots): each slot's sentence in its debate
    token_targets: Integers


def lay_out(windows: Sequence[Window], pad_token: int) -> Laid:
    width = windows[0].debate.width
    cells = np.empty((3, len(windows), width), dtype=np.int64)
    cells[0], cells[1], cells[2] = pad_token, np.arange(width), NO_SENTENCE
    owners, token_targets = np.full_like(cells[0], NO_SENTENCE), np.full_like(cells[0], NO_TARGET)
    positions = np.full((len(windows), slots_in(width)), NO_SENTENCE)
    for row, (debate, sentences) in enumerate(windows):
        used = debate.write(sentences, cells[0, row], owners[row], token_targets[row])
        cells[2, row, :used] = 0
        positions[row, : len(sentences)] = sentences
    return Laid(Windows(cells, owners), positions, token_targets)


def output_of(component: str) -> int:
    """A corpus with two labels has `argument` or `not_claim`, which takes an output that it leaves free."""
    return COMPONENTS.index({"argument": "claim", "not_claim": "other"}.get(component, component))


def slots_in(width: int) -> int:
    return width // _TOKENS_PER_SLOT


def _name(speaker: str | None, role: str | None) -> str:
    return f" {speaker.split()[-1] if speaker and role == 'candidate' else (role or 'speaker').title()}:"
