"""What the features are: librosa's defaults, in the order of Mestre et al."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Status = Literal["ok", "short", "silent", "missing"]

# Raise this with any change to the extractor's values: stored features are keyed by it.
EXTRACTOR_VERSION = 1

SAMPLE_RATE = 22050
FFT_SIZE = 2048
HOP = 512
FEATURE_GROUPS = {
    "centroid": slice(0, 1),
    "bandwidth": slice(1, 2),
    "rolloff": slice(2, 3),
    "contrast": slice(3, 10),
    "chroma": slice(10, 22),
    "mfcc": slice(22, 45),
}
FEATURES = 45
SUMMARISED_MFCCS = 16
MFCC_STATISTICS = 4 * SUMMARISED_MFCCS


class ClipFeatures(NamedTuple):
    frames: NDArray[np.float32]  # (T, 45)
    # Lippi & Torroni's: the minima of the first 16 MFCCs, then their maxima, means and standard deviations.
    mfcc_statistics: NDArray[np.float32] | None
    status: Status  # short: under one FFT window


def to_samples(seconds: float) -> int:
    """The one place where times are rounded."""
    return round(seconds * SAMPLE_RATE)


def frame_count(samples: int) -> int:
    return 1 + samples // HOP
