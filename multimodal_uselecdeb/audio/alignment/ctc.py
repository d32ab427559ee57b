"""The default aligner: forced alignment on the letters that a wav2vec2 model hears."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from multimodal_uselecdeb.audio.alignment.edges import Marks, sound_bounds
from multimodal_uselecdeb.audio.alignment.hearing import Hearing
from multimodal_uselecdeb.audio.alignment.spelling import spoken_words
from multimodal_uselecdeb.audio.alignment.timing import Timing
from multimodal_uselecdeb.audio.alignment.trellis import Chain, best_path
from multimodal_uselecdeb.audio.layout import Samples

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"

_LEAST_SHARE = 1 / 3  # of its letters, for a sentence to count as found
_DOUBTFUL_BELOW = 0.6


class CtcAligner:
    """`model` is on the Hugging Face Hub or a folder. `device` is "cpu", "cuda", "cuda:N" or "auto"."""

    def __init__(self, model: str = DEFAULT_MODEL, device: str = "auto") -> None:
        from multimodal_uselecdeb.audio.alignment.listener import Listener

        self.listen = Listener(model, device)

    def __call__(self, blocks: Iterable[Samples], texts: Sequence[str]) -> list[Timing]:
        return place(self.listen(blocks), texts)


def place(hearing: Hearing, texts: Sequence[str]) -> list[Timing]:
    """Confidence is the mean probability of a sentence's letters, each at its best frame or 0 if left out."""
    chain = Chain([spoken_words(text) for text in texts])
    path = best_path(hearing, chain)
    frames = np.flatnonzero(chain.is_letter[path])
    states = path[frames]
    chances, is_reached = np.zeros(len(chain.columns)), np.zeros(len(chain.columns), bool)
    np.maximum.at(chances, states, np.exp(hearing.chances[frames, chain.columns[states]]))
    is_reached[path] = True
    timings, marks = [], {}
    for index, (before, after) in enumerate(pairwise(chain.sentence_gaps)):
        own = slice(before + 1, after)
        letters = chances[own][chain.is_letter[own]]
        found = np.flatnonzero(is_reached[own][chain.is_letter[own]])
        confidence = round(float(letters.mean()), 3) if len(letters) else 0.0
        if len(found) <= _LEAST_SHARE * len(letters):
            timings.append(Timing("missing", confidence=confidence))
            continue
        is_broken = (is_reached[own] & chain.is_gap[own]).any()
        is_sure = confidence >= _DOUBTFUL_BELOW and not is_broken
        timings.append(Timing("ok" if is_sure else "doubtful", confidence=confidence))
        first, last = frames[states.searchsorted([before, after]) - (0, 1)]
        start, end = first * hearing.frame_seconds, (last + 1) * hearing.frame_seconds
        marks[index] = Marks(start, end, int(found[0]), len(letters) - 1 - int(found[-1]))
    for index, (start, end) in zip(marks, sound_bounds(list(marks.values()), hearing.levels), strict=True):
        timings[index] = timings[index]._replace(start=start, end=end)
    return timings
