"""Sound of any length as overlapping windows at a model's own rate."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import soxr

from multimodal_uselecdeb.audio.decoding import joined
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.errors import UselecdebError


def overlapping_windows(
    blocks: Iterable[Samples], rate: int, step: int, margin: int, shortest: int
) -> Iterator[Samples]:
    """Each is `step` samples between two margins. The last has fewer, but no fewer than `shortest`."""
    resampler = soxr.ResampleStream(SAMPLE_RATE, rate, 1)
    held = padding = np.zeros(margin, np.float32)
    size = step + 2 * margin
    for block in chain(blocks, [None]):
        if block is None:
            held = joined([held, resampler.resample_chunk(held[:0], last=True), padding])
        elif np.isfinite(block).all():
            held = joined([held, resampler.resample_chunk(block)])
        else:
            raise UselecdebError("The recording is damaged: some of its samples are not numbers.")
        while len(held) >= size:
            yield held[:size]
            held = held[step:]
    if len(held) >= 2 * margin + shortest:
        yield held
