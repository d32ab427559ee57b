"""The best path of a transcript through a hearing, by Viterbi's algorithm within a band.

It is CTC's usual chain of letters and blanks, with a gap after every word. A gap takes any sound at a price
for each letter heard in it, which passes over untranscribed speech. The path may also leap from a gap to a
later one at a price for each letter left out, which passes over text that is not in the sound.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from multimodal_uselecdeb.audio.alignment.anchors import Index
from multimodal_uselecdeb.audio.alignment.hearing import BLANK, Hearing
from multimodal_uselecdeb.audio.alignment.spelling import LETTERS

Scores = NDArray[np.float64]
Indices = NDArray[np.intp]

# Prices, in hundredths of a nat. They are whole, so that sums are exact and the way back can be recomputed.
_WORST_LETTER = 700
# Together these are more than a letter costs in noisy speech, and less than it does in the wrong speech.
_UNTRANSCRIBED, _LEFT_OUT = 120, 130
_SENTENCE_LEAP = 600
# Breaking a sentence open is dear, or its first word would be found in the untranscribed speech before it.
_BREAK = 2500
_WAITING = 2  # a frame, within a sentence, so that a misheard first letter does not drift into the pause
_GAP = BLANK + 1

# The band is constant over a block of frames, and reaches this many letters past the anchors around it.
_BLOCK_FRAMES, _SLACK_LETTERS = 100, 200
# Anchors further apart are joined by a straight line, or the wrong transcript would take quadratic time.
_WIDEST_FRAMES = 3000
_LONGEST_WORD = 40


class Chain:
    """The states of a transcript, given as the words of each sentence."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        columns, sentence_gaps = [_GAP], [0]
        for words in sentences:
            for word in words:
                for first in range(0, len(word), _LONGEST_WORD):
                    for letter in word[first : first + _LONGEST_WORD]:
                        columns += (LETTERS.index(letter), BLANK)
                    columns.append(_GAP)
            if words:
                del columns[-2]  # a sentence's gap follows its last letter at once
            sentence_gaps.append(len(columns) - 1)
        self.letters = "".join(word for words in sentences for word in words)
        self.columns: Indices = np.array(columns)
        self.sentence_gaps: Indices = np.array(sentence_gaps)  # before each sentence, and after the last
        self.is_letter, self.is_gap = self.columns < BLANK, self.columns == _GAP
        self.gaps, self.letters_before = np.flatnonzero(self.is_gap), np.cumsum(self.is_letter)

        is_break = self.is_gap.copy()
        is_break[self.sentence_gaps] = False
        self.step_prices = np.where(is_break, _BREAK, 0.0)
        self.leap_prices = np.where(is_break, _BREAK, float(_SENTENCE_LEAP))
        # A hop of two states passes over a blank between unlike letters, or over the gap between words.
        may_hop = self.is_letter & (self.columns != np.roll(self.columns, 2))
        may_hop &= ~np.roll(self.is_gap & ~is_break, 1)
        self.hop_prices = np.where(may_hop, 0, np.inf)


class _Block(NamedTuple):
    frames: slice
    states: slice  # from a gap to a gap


def best_path(hearing: Hearing, chain: Chain) -> Indices:
    """The state of each frame. Only the scores between blocks are kept; the way back works the rest out."""
    blocks = list(_band(hearing, chain))
    path = np.empty(len(hearing.chances), np.intp)
    if not blocks:
        return path
    entries, scores, first = [], np.zeros(1), blocks[0].states.start
    for block in blocks:
        entries.append(scores[block.states.start - first :].copy())
        scores, first = _forward(hearing, chain, block, entries[-1])[-1], block.states.start
    left_out = _LEFT_OUT * (len(chain.letters) - chain.letters_before[blocks[-1].states])
    may_end = chain.is_gap | np.roll(chain.is_gap, -1)
    state = first + int(np.where(may_end[blocks[-1].states], scores - left_out, -np.inf).argmax())
    for block, entry in zip(reversed(blocks), reversed(entries), strict=True):
        table = _forward(hearing, chain, block, entry)
        for row in reversed(range(len(table) - 1)):
            path[block.frames.start + row] = state
            state = _came_from(chain, block.states.start, table[row], state)
    return path


def _band(hearing: Hearing, chain: Chain) -> Iterator[_Block]:
    heard, frame_of = hearing.likeliest()
    frames = len(hearing.chances)
    anchors = [(frame_of[own], place) for own, place in Index(chain.letters).anchors(heard)] or [(0, 0)]
    # A frame holds a letter at most, so an excerpt is not searched for in the rest of a long transcript.
    points = [(0, max(anchors[0][1] - anchors[0][0], 0))]
    end = (frames, min(anchors[-1][1] + frames - anchors[-1][0], len(chain.letters)))
    for (frame, place), (next_frame, next_place) in pairwise([points[0], *anchors, end]):
        parts = -(-(next_frame - frame) // _WIDEST_FRAMES) or 1
        points += [
            (frame + (next_frame - frame) * part // parts, place + (next_place - place) * part // parts)
            for part in range(1, parts + 1)
        ]
    times, places = np.array(points).T
    gap_places = chain.letters_before[chain.gaps]
    for start in range(0, frames, _BLOCK_FRAMES):
        # A block further on each side, so that the path can overrule a chance anchor.
        before = max(int(times.searchsorted(start - _BLOCK_FRAMES)) - 1, 0)
        after = min(int(times.searchsorted(start + 2 * _BLOCK_FRAMES, "right")), len(times) - 1)
        low = max(int(gap_places.searchsorted(places[before] - _SLACK_LETTERS)) - 1, 0)
        high = min(int(gap_places.searchsorted(places[after] + _SLACK_LETTERS)), len(gap_places) - 1)
        yield _Block(slice(start, start + _BLOCK_FRAMES), slice(chain.gaps[low], chain.gaps[high] + 1))


def _forward(hearing: Hearing, chain: Chain, block: _Block, entry: Scores) -> Scores:
    """The best score of each state before the block, and after each of its frames."""
    states = block.states
    prices = _frame_prices(hearing.chances[block.frames])[:, chain.columns[states]]
    steps, hops = chain.step_prices[states][1:], chain.hop_prices[states][2:]
    gaps = np.flatnonzero(chain.is_gap[states])
    passed = _LEFT_OUT * chain.letters_before[states][gaps].astype(float)
    landing = passed + chain.leap_prices[states][gaps]
    table = np.full((len(prices) + 1, len(steps) + 1), -np.inf)
    table[0, : len(entry)] = entry
    for (before, now), price in zip(pairwise(table), prices, strict=True):
        now[:] = before
        at_gaps = before[gaps]
        now[gaps] = np.maximum(at_gaps, np.maximum.accumulate(at_gaps + passed) - landing)
        np.maximum(now[1:], before[:-1] - steps, out=now[1:])
        np.maximum(now[2:], before[:-2] - hops, out=now[2:])
        now -= price
    return table


def _frame_prices(chances: NDArray[np.float32]) -> Scores:
    """For each letter, the blank and a gap: how much less likely it is than the frame's likeliest."""
    prices = np.minimum(np.round(100 * (chances.max(axis=1, keepdims=True) - chances)), _WORST_LETTER)
    return np.column_stack([prices + _WAITING, np.minimum(prices[:, BLANK], _UNTRANSCRIBED)]).astype(float)


def _came_from(chain: Chain, first: int, before: Scores, state: int) -> int:
    own = state - first
    best, source = before[own], state
    for distance, prices in ((1, chain.step_prices), (2, chain.hop_prices)):
        if own >= distance and (score := before[own - distance] - prices[state]) > best:
            best, source = score, state - distance
    if chain.is_gap[state] and own:
        gaps = chain.gaps[chain.gaps.searchsorted(first) : chain.gaps.searchsorted(state)]
        leaps = before[gaps - first] - _LEFT_OUT * (chain.letters_before[state] - chain.letters_before[gaps])
        if leaps.max() - chain.leap_prices[state] > best:
            return int(gaps[leaps.argmax()])
    return source
