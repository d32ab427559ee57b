"""All features of a batch of clips from one STFT, in torch, on any device.

The clips lie end to end with a window's worth of zeros between them, so no frame is padding and none sees
two clips. What librosa decides for a whole clip (the tuning, the floor in dB) is reduced by frame owner.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from multimodal_uselecdeb.audio import filters
from multimodal_uselecdeb.audio.layout import (
    FFT_SIZE,
    HOP,
    SAMPLE_RATE,
    SUMMARISED_MFCCS,
    Samples,
    frame_count,
)

_GAP_FRAMES = FFT_SIZE // HOP // 2
_ROLLOFF_SHARE = 0.85
_FLOOR_DB = 80
_TINY = torch.finfo(torch.float32).tiny
_PITCH_BINS = slice(*np.searchsorted(filters.FREQUENCIES, [150, 4000]).tolist())
_MELS_AT_ONCE = 32
# On a CPU, what a block's steps read and write stays in the cache. On a GPU it takes 0.4 GB.
_BLOCK_FRAMES = {"cpu": 128, "cuda": 8192}


class _Measures(NamedTuple):
    """What needs only its own frame."""

    shape: Tensor  # centroid, bandwidth, roll-off
    peaks: Tensor
    valleys: Tensor


class Spectra:
    def __init__(self, device: torch.device) -> None:
        def table(values: filters.Table) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self._device = device
        self._window = torch.hann_window(FFT_SIZE, dtype=torch.float64, device=device)
        self._frequencies = table(filters.FREQUENCIES)
        self._bands = filters.contrast_bands()
        self._cosines = table(filters.cosine_transform())
        self._chroma_banks = table(filters.chroma_banks())
        # Neighbouring mel filters cover few bins, so the product skips the zeros around them.
        self._mel_parts = []
        for part in np.hsplit(filters.mel_bank(), filters.MELS // _MELS_AT_ONCE):
            used = np.flatnonzero(part.any(axis=1))
            self._mel_parts.append((slice(used[0], used[-1] + 1), table(part[used[0] : used[-1] + 1])))

    def analyse(self, clips: Sequence[Samples]) -> list[tuple[Samples, Samples]]:
        """For each clip, its (T, 45) frames and its MFCC statistics."""
        counts = np.array([frame_count(len(clip)) for clip in clips])
        firsts = np.cumsum(counts + _GAP_FRAMES) - counts - _GAP_FRAMES
        # Pinned memory is reused from batch to batch, and a GPU reads it several times as fast.
        samples = (firsts[-1] + counts[-1] - 1) * HOP + FFT_SIZE
        staged = torch.zeros(samples, dtype=torch.float32, pin_memory=self._device.type == "cuda")
        signal = staged.numpy()
        owners = np.full(firsts[-1] + counts[-1], len(clips))  # the frames between clips have an owner too
        for index, (clip, first, count) in enumerate(zip(clips, firsts, counts, strict=True)):
            signal[first * HOP + FFT_SIZE // 2 :][: len(clip)] = clip
            owners[first : first + count] = index
        spans = [
            slice(first, first + count) for first, count in zip(firsts.tolist(), counts.tolist(), strict=True)
        ]

        windows = staged.to(self._device, non_blocking=True).unfold(0, FFT_SIZE, HOP)
        owner = torch.from_numpy(owners).to(self._device)
        power = torch.empty(len(windows), len(self._frequencies), device=self._device)
        size = _BLOCK_FRAMES[self._device.type]
        blocks = map(self._measure, windows.split(size), power.split(size))
        shape, peaks, valleys = map(torch.cat, zip(*blocks, strict=True))

        def decibels(values: Tensor) -> Tensor:
            levels = values.clamp(min=1e-10).log10_().mul_(10)
            tops = levels.new_full((len(clips) + 1,), -torch.inf).scatter_reduce_(
                0, owner, levels.amax(1), "amax"
            )
            return torch.maximum(levels, tops[owner, None] - _FLOOR_DB)

        mfccs = (
            decibels(torch.cat([power[:, bins] @ part for bins, part in self._mel_parts], 1)) @ self._cosines
        )
        chroma = power.new_zeros(len(power), 12)
        for span, tuning in zip(spans, _tunings(power, owner, len(clips) + 1), strict=False):
            torch.mm(power[span], self._chroma_banks[tuning], out=chroma[span])
        chroma /= _unless_tiny(chroma.amax(1, keepdim=True))

        frames = (
            torch.cat([shape, decibels(peaks) - decibels(valleys), chroma, mfccs[:, 2:]], 1).cpu().numpy()
        )
        summarised = mfccs[:, :SUMMARISED_MFCCS].cpu().numpy()
        return [(frames[span].copy(), _statistics(summarised[span])) for span in spans]

    def _measure(self, windows: Tensor, power: Tensor) -> _Measures:
        """Also fills `power`."""
        spectrum = torch.fft.rfft(windows * self._window).to(torch.complex64)
        torch.addcmul(spectrum.real * spectrum.real, spectrum.imag, spectrum.imag, out=power)
        magnitude = power.sqrt()

        running = magnitude.cumsum(1)
        total = _unless_tiny(running[:, -1:])
        rolloff = self._frequencies[torch.searchsorted(running, _ROLLOFF_SHARE * running[:, -1:])]
        centroid = (magnitude @ self._frequencies)[:, None] / total
        spread = (self._frequencies - centroid).square_().mul_(magnitude).sum(1, keepdim=True)

        peaks, valleys = [], []
        for bins, count in self._bands:
            if count == 1:
                peaks.append(magnitude[:, bins].amax(1))
                valleys.append(magnitude[:, bins].amin(1))
            else:
                ordered = _sorted(magnitude[:, bins])
                peaks.append(ordered[:, -count:].mean(1))
                valleys.append(ordered[:, :count].mean(1))
        shape = torch.cat([centroid, (spread / total).sqrt_(), rolloff], 1)
        return _Measures(shape, torch.stack(peaks, 1), torch.stack(valleys, 1))


@cache
def spectra_on(device: torch.device) -> Spectra:
    return Spectra(device)


def _tunings(power: Tensor, owner: Tensor, owners: int) -> list[int]:
    """For each clip, the commonest offset from equal temperament among the stronger half of its peaks."""
    low, high = _PITCH_BINS.start, _PITCH_BINS.stop
    below, level, above = (power[:, low + step : high + step] for step in (-1, 0, 1))
    bar = torch.maximum(below, 0.1 * power.amax(1, keepdim=True))
    frame, column = ((level > bar) & (level >= above)).nonzero(as_tuple=True)
    below, level, above = (values[frame, column] for values in (below, level, above))

    # The top of the parabola through each peak and its neighbours.
    slope, curvature = (above - below) / 2, above + below - 2 * level
    shift = torch.where(slope.abs() < curvature.abs(), -slope / curvature, 0)
    strength = level + 0.5 * slope * shift
    pitch = ((column + low + shift.double()) * SAMPLE_RATE / FFT_SIZE).float()
    offset = (12 * torch.log2(pitch / filters.A0_HERTZ) % 1).double()
    step = ((offset + 0.5) * filters.TUNINGS).long() % filters.TUNINGS

    # Positive floats sort as their bits do, so one sort finds every clip's median.
    clip = owner[frame]
    keys = clip << 32 | strength.view(torch.int32)
    counts = torch.bincount(clip, minlength=owners)
    middles = counts.cumsum(0) - counts + counts // 2
    is_strong = keys >= _sorted(keys)[middles[clip]]
    votes = torch.bincount((clip * filters.TUNINGS + step)[is_strong], minlength=owners * filters.TUNINGS)
    return torch.where(counts > 0, votes.view(owners, -1).argmax(1), filters.TUNINGS // 2).tolist()


def _sorted(values: Tensor) -> Tensor:
    """Along the last axis. On a CPU, NumPy's vectorised sort is much faster than torch's."""
    return values.sort().values if values.is_cuda else torch.from_numpy(np.sort(values.numpy()))


def _unless_tiny(divisors: Tensor) -> Tensor:
    return divisors.masked_fill(divisors < _TINY, 1)


def _statistics(mfccs: Samples) -> Samples:
    columns = mfccs.T.astype(np.float64, order="C")
    return np.concatenate([columns.min(1), columns.max(1), columns.mean(1), columns.std(1)], dtype=np.float32)
