"""From the instants at which a model marks a sentence's letters to where its sound starts and stops."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from multimodal_uselecdeb.audio.alignment.hearing import LEVELS_A_SECOND
from multimodal_uselecdeb.audio.layout import Samples

# Lengths are in levels, which are hundredths of a second.
_MOST_EARLIER, _USUALLY_LATER, _MOST_LATER = 20, 13, 35
_LONGEST_DIP = 8  # the silence within a final "t" or "k"
_A_LETTER = 7
# In some band, sound is this far above the quiet of the seconds around it, and near enough to their peak.
_ABOVE_QUIET_DB, _UNDER_PEAK_DB, _AROUND = 7, 42, 150


class Marks(NamedTuple):
    start: float
    end: float
    unheard_before: int  # letters of the sentence
    unheard_after: int


def sound_bounds(marks: Sequence[Marks], levels: Samples) -> list[tuple[float, float]]:
    """In seconds, and never overlapping. Words that noise hid at either end get room, if there is any."""
    starts = [min(round(each.start * LEVELS_A_SECOND), len(levels)) for each in marks]
    ends = [min(round(each.end * LEVELS_A_SECOND), len(levels)) for each in marks]
    for index, each in enumerate(marks):
        starts[index] = max(starts[index] - each.unheard_before * _A_LETTER, ends[index - 1] if index else 0)
        following = starts[index + 1] if index + 1 < len(marks) else len(levels)
        ends[index] = min(ends[index] + each.unheard_after * _A_LETTER, following)
    bounds: list[list[int]] = []
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        before = ends[index - 1] if index else 0
        after = starts[index + 1] if index + 1 < len(marks) else len(levels)
        earlier, _ = _still_sounding(levels, start, levels[before:start][::-1][:_MOST_EARLIER])
        later, hidden_db = _still_sounding(levels, end, levels[end:after][:_MOST_LATER])
        # Speech dies away by about 1 dB a level, so noise that hides its last dB also hides its end.
        later = max(later, min(round(hidden_db), _USUALLY_LATER, after - end))
        bounds.append([start - earlier, end + later])
    for first, second in pairwise(bounds):
        if first[1] > second[0]:  # no pause: they part where it is quietest
            first[1] = second[0] = second[0] + int(levels[second[0] : first[1]].max(axis=1).argmin())
    return [(start / LEVELS_A_SECOND, end / LEVELS_A_SECOND) for start, end in bounds]


def _still_sounding(levels: Samples, mark: int, outward: Samples) -> tuple[int, float]:
    """For how many levels of `outward`, and how many dB of the speech lie under the noise."""
    around = levels[max(mark - _AROUND, 0) : mark + _AROUND]
    faintest = around.max() - _UNDER_PEAK_DB
    thresholds = np.maximum(np.quantile(around, 0.1, axis=0) + _ABOVE_QUIET_DB, faintest)
    reach = 0
    for loud in np.flatnonzero((outward > thresholds).any(axis=1)):
        if loud - reach > _LONGEST_DIP:
            break
        reach = int(loud) + 1
    return reach, float(thresholds.mean() - faintest)
