"""Sentences as words, and the table of their vectors."""

import re
import zlib
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.models.batches import Integers
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.ragged import Ragged, RaggedFeed
from multimodal_uselecdeb.models.word_vectors import Lookup, Vector

# Clitics stand alone, as in GloVe's vocabulary. "3.5" stays whole.
_WORD = r"\w+(?=n't)|n't|'(?:s|m|re|ve|ll|d)\b|\d+(?:[.,]\d+)+|\w+"
_WORDS, _WORDS_AND_MARKS = re.compile(_WORD), re.compile(rf"{_WORD}|--|[^\w\s]")


class Words(NamedTuple):
    tokens: Ragged
    unseen: torch.Tensor  # the vectors of words that training lacks, numbered on from the table's rows


class WordTable(nn.Module):
    def __init__(self, vectors: Vector, trainable: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.from_numpy(vectors), requires_grad=trainable)

    def forward(self, words: Words) -> Ragged:
        table = torch.cat([self.weight, words.unseen]) if len(words.unseen) else self.weight
        tokens, _ = words.tokens.padded()
        starts = torch.arange(len(tokens), device=tokens.device) * tokens.shape[1]
        return words.tokens._replace(values=nn.functional.embedding(tokens.flatten(), table), starts=starts)


class Lexicon(NamedTuple):
    words: list[str]  # the padding first
    longest: int  # sentences are cut to this many


def lexicon_of(texts: Sequence[str], *, as_in_paper: bool) -> Lexicon:
    sentences = _split(texts, as_in_paper)
    longest = max(round(np.percentile([len(words) for words in sentences], 99)), 1)
    return Lexicon(list(dict.fromkeys(chain([""], *sentences))), longest)


def _split(texts: Sequence[str], as_in_paper: bool) -> list[list[str]]:
    pattern = _WORDS if as_in_paper else _WORDS_AND_MARKS
    return [pattern.findall(spoken_text(text).lower().replace("’", "'")) for text in texts]


class Vocabulary:
    """The training words. `as_in_paper` drops marks, and gives a word with no vector a random one."""

    def __init__(self, lexicon: Lexicon, lookup: Lookup, *, as_in_paper: bool) -> None:
        self._lookup, self._as_in_paper = lookup, as_in_paper
        self._rows, self._longest = {word: row for row, word in enumerate(lexicon.words)}, lexicon.longest
        self.vectors = self._vectors(list(self._rows))
        self.vectors[0] = 0

    def feed(self, texts: Sequence[str], placement: Placement) -> "WordFeed":
        rows = self._rows.copy()
        numbered = [
            np.array([rows.setdefault(word, len(rows)) for word in words or [""]])
            for words in _split(texts, self._as_in_paper)
        ]
        unseen = torch.from_numpy(self._vectors(list(rows)[len(self._rows) :])).to(placement.device)
        return WordFeed(RaggedFeed(numbered, self._longest, placement, fixed=self._as_in_paper), unseen)

    def _vectors(self, words: Sequence[str]) -> Vector:
        vectors = self._lookup(words)
        for row in np.flatnonzero(np.isnan(vectors[:, 0])).tolist():
            generator = np.random.default_rng(zlib.crc32(words[row].encode()))
            vectors[row] = generator.random(vectors.shape[1]) if self._as_in_paper else 0
        return vectors


class WordFeed:
    def __init__(self, tokens: RaggedFeed, unseen: torch.Tensor) -> None:
        self._tokens, self._unseen = tokens, unseen
        self.lengths = tokens.lengths

    def layout(self, examples: Integers) -> Words:
        return Words(self._tokens.layout(examples), self._unseen)
