"""The fixed tables of the extractor, by the same definitions as librosa's."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from multimodal_uselecdeb.audio.layout import FFT_SIZE, SAMPLE_RATE

Table = NDArray[np.floating]

FREQUENCIES = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
MELS = 128
MFCCS = 25
TUNINGS = 100  # steps from -0.5 to 0.49 of a semitone
A0_HERTZ = 27.5


class Band(NamedTuple):
    bins: slice
    extremes: int  # how many bins make its peak, and how many its valley


def contrast_bands() -> list[Band]:
    """Below 200 Hz, five octaves, and the rest. Each edge lies one bin below its frequency."""
    starts = [0, *(np.searchsorted(FREQUENCIES, 200 * 2 ** np.arange(6)) - 1).tolist()]
    ends = [*starts[1:], len(FREQUENCIES)]
    sizes = [end - start + (end < len(FREQUENCIES)) for start, end in zip(starts, ends, strict=True)]
    return [
        Band(slice(a, b), max(round(0.02 * size), 1)) for a, b, size in zip(starts, ends, sizes, strict=True)
    ]


def mel_bank() -> Table:
    """(bins, 128) triangles of equal area on Slaney's scale, linear to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / step, MELS + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    triangles = [np.interp(FREQUENCIES, corners[mel : mel + 3], [0, 1, 0]) for mel in range(MELS)]
    return np.asarray(np.column_stack(triangles) * 2 / (corners[2:] - corners[:-2]))


def cosine_transform() -> Table:
    """(128, 25)"""
    return np.asarray(scipy.fft.dct(np.eye(MELS), norm="ortho")[:, :MFCCS])


def chroma_banks() -> Table:
    """(tunings, bins, 12): a Gaussian around each pitch class from C, weighted towards the fifth octave."""
    tunings = np.arange(TUNINGS)[:, None] / TUNINGS - 0.5
    semitones = 12 * np.log2(FREQUENCIES[1:] / A0_HERTZ) - tunings
    semitones = np.column_stack(
        [semitones[:, 0] - 18, semitones]
    )  # 0 Hz stands 1.5 octaves below the next bin
    widths = np.maximum(np.diff(semitones, append=semitones[:, -1:]), 1)
    distances = (semitones[..., None] - np.arange(3, 15) + 6) % 12 - 6
    banks = np.exp(-2 * (distances / widths[..., None]) ** 2)
    banks /= np.linalg.norm(banks, axis=-1, keepdims=True)
    return np.asarray(banks * np.exp(-0.5 * ((semitones[..., None] / 12 - 5) / 2) ** 2))
