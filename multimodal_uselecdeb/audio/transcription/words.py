"""Words with their times, from Whisper's tokens and attention, and the sentences that they make."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from multimodal_uselecdeb.audio.alignment.transcript import is_spoken, sentence_slices
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.transcription.greedy import Decoded
from multimodal_uselecdeb.audio.transcription.stretches import FRAME_SECONDS, Stretch

_ATTENTION_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 5  # within a sentence
# Whisper sometimes leaves out all punctuation.
_MOST_WORDS = 100


class Words(NamedTuple):
    """A word or a sentence."""

    text: str
    start: float
    end: float


def timed_words(decoded: Decoded, stretch: Stretch, tokenizer: Any) -> tuple[list[Words], int]:
    """Also the frame of the stretch at which the text ends."""
    tokens = decoded.tokens
    frames = max(round(len(stretch) * FRAME_SECONDS / _ATTENTION_SECONDS), 1)
    entered = _entries(decoded.attention[:, :, :frames]) * _ATTENTION_SECONDS / FRAME_SECONDS
    entered = entered.round().astype(int).clip(max=len(stretch) - 1)
    pieces = [tokenizer.decode([token]) for token in tokens]
    firsts = [index for index, piece in enumerate(pieces) if index == 0 or piece.startswith(" ")]
    words = []
    for first, after in pairwise([*firsts, len(tokens)]):
        if text := "".join(tokenizer.decode(tokens[first:after]).split()):
            words.append(Words(text, *_bounds(stretch, entered[first], entered[after])))
    return words, int(entered[-1])


def _entries(attention: Samples) -> NDArray[np.int64]:
    """The frame at which each token starts, on the rising path that gathers the most attention."""
    standard = (attention - attention.mean(1, keepdims=True)) / (attention.std(1, keepdims=True) + 1e-9)
    gains = uniform_filter1d(standard.mean(axis=0), 5, axis=1)
    gathered = np.pad(gains.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    # offers[token, frame]: the best path on which the token starts at that frame, less its own gain so far
    offers = np.empty(gathered.shape)
    best = np.where(np.arange(gathered.shape[1]), -np.inf, 0)
    for token, own in enumerate(gathered):
        offers[token] = best - own
        best = own + np.maximum.accumulate(offers[token])
    entries = [gathered.shape[1] - 1]
    for own in offers[::-1]:
        entries.append(int(own[: entries[-1] + 1].argmax()))
    return np.array(entries[:0:-1])


def _bounds(stretch: Stretch, first: int, after: int) -> tuple[float, float]:
    """Attention shares a pause out between the words beside it. A word is its longest run of speech."""
    edges = np.flatnonzero(np.diff(stretch.is_speech[first:after], prepend=False, append=False))
    if len(runs := first + edges.reshape(-1, 2)):
        first, after = runs[np.diff(runs).argmax()]
    start = int(stretch.places[first])
    return round(start * FRAME_SECONDS, 3), round((start + int(after - first)) * FRAME_SECONDS, 3)


def as_sentences(stretches: Iterable[Sequence[Words]]) -> list[Words]:
    """From the words of each stretch in turn."""
    words: list[Words] = []
    for own in filter(None, stretches):
        # Whisper ends a stretch with a stop even in mid-sentence, but then opens the next in small letters.
        if words and own[0].text[0].islower() and own[0].start - words[-1].end <= _LONGEST_PAUSE_SECONDS:
            words[-1] = words[-1]._replace(text=words[-1].text.rstrip(".") or words[-1].text)
        words += own
    pauses = [
        at for at in range(1, len(words)) if words[at].start - words[at - 1].end > _LONGEST_PAUSE_SECONDS
    ]
    sentences = [
        Words(" ".join(word.text for word in part), part[0].start, part[-1].end)
        for first, after in pairwise([0, *pauses, len(words)])
        for own in [words[first:after]]
        for sentence in sentence_slices([word.text for word in own])
        for part in _short_enough(own[sentence])
    ]
    return [sentence for sentence in sentences if is_spoken(sentence.text)]


def _short_enough(words: Sequence[Words]) -> Iterator[Sequence[Words]]:
    first = 0
    while len(words) - first > _MOST_WORDS:
        choices = range(first + _MOST_WORDS // 10, first + _MOST_WORDS * 9 // 10)
        cut = max(choices, key=lambda at: words[at].start - words[at - 1].end)
        yield words[first:cut]
        first = cut
    yield words[first:]
