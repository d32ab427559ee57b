"""What a CTC model makes of a sound."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from multimodal_uselecdeb.audio.alignment.spelling import LETTERS

BLANK = len(LETTERS)  # the column for everything that is no letter, spaces included
LEVELS_A_SECOND = 100
BAND_EDGES_HZ = (100, 500, 1500, 3500, 8000)


@dataclass(frozen=True)
class Hearing:
    chances: NDArray[np.float32]  # log-probabilities, (frames, 27)
    frame_seconds: float
    levels: NDArray[np.float32]  # loudness in dB, (hundredths of a second, bands)

    def likeliest(self) -> tuple[str, NDArray[np.intp]]:
        """The letters that the model would write down, and the frame of each."""
        best = self.chances.argmax(axis=1)
        frames = np.flatnonzero((best != BLANK) & (np.diff(best, prepend=BLANK) != 0))
        return "".join(LETTERS[column] for column in best[frames]), frames
