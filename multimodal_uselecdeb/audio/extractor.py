"""Features of many clips: checked, batched by duration and spread over the cores."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import soxr
import torch
from numpy.typing import ArrayLike

from multimodal_uselecdeb.audio.devices import resolve_device
from multimodal_uselecdeb.audio.layout import FFT_SIZE, SAMPLE_RATE, ClipFeatures, Samples, Status
from multimodal_uselecdeb.audio.memory import memory_advice
from multimodal_uselecdeb.audio.spectra import spectra_on
from multimodal_uselecdeb.errors import UselecdebError

_BATCH_SECONDS = {"cpu": 20, "cuda": 1400}
# On a GPU, threads only lay out and copy the next batches.
_MOST_GPU_THREADS = 8
_SAMPLES_AT_ONCE = 300 * SAMPLE_RATE
_SILENCE = 1e-5  # -100 dB, under one step of 16-bit audio
# Far above full scale, even for unscaled 32-bit samples, and below where the power overflows.
_LOUDEST = 1e12


def extract_features(
    clips: Iterable[ArrayLike], sample_rate: int = SAMPLE_RATE, device: str = "cpu"
) -> list[Samples]:
    """A (T, 45) array for each mono clip: the features of Mestre et al., with librosa's values.

    Clips at another rate are resampled to 22,050 Hz. `device` is "cpu", "cuda", "cuda:N" or "auto".
    """
    with memory_advice("Pass fewer or shorter clips at once.", 'Or pass device="cpu".'):
        return [features.frames for features in analyse_clips(clips, sample_rate, device)]


def analyse_clips(
    clips: Iterable[ArrayLike], sample_rate: int = SAMPLE_RATE, device: str = "cpu"
) -> list[ClipFeatures]:
    """As `extract_features`, with each clip's MFCC statistics and its status too."""
    if not 1000 <= sample_rate <= 768_000:
        raise UselecdebError(f"sample_rate must be in hertz, from 1,000 to 768,000, not {sample_rate}.")
    spectra = spectra_on(target := resolve_device(device))
    arrays = [_as_mono(clip, index) for index, clip in enumerate(clips)]

    def analyse(batch: range) -> list[ClipFeatures]:
        samples = [_at_our_rate(arrays[index], sample_rate) for index in batch]
        statuses = list(map(_status, samples, batch))
        # The caller's autocast would otherwise put the matrix products in half precision.
        with torch.inference_mode(), torch.autocast(target.type, enabled=False):
            return [
                ClipFeatures(*pair, status)
                for pair, status in zip(spectra.analyse(samples), statuses, strict=True)
            ]

    batches = list(_by_duration(arrays, _BATCH_SECONDS[target.type] * sample_rate))
    cores = torch.get_num_threads()
    threads = min(cores, len(batches), cores if target.type == "cpu" else _MOST_GPU_THREADS)
    if threads <= 1:
        return [features for batch in batches for features in analyse(batch)]
    # A batch for each core: the steps of one batch are too small to share out.
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return [features for done in pool.map(analyse, batches) for features in done]
    finally:
        torch.set_num_threads(cores)


def features_of(clips: Iterable[tuple[str, Samples]], device: str) -> dict[str, ClipFeatures]:
    """By sentence id. It holds a few minutes of audio at a time, however many clips come."""
    features: dict[str, ClipFeatures] = {}
    waiting: dict[str, Samples] = {}

    def flush() -> None:
        features.update(zip(waiting, analyse_clips(waiting.values(), device=device), strict=True))
        waiting.clear()

    for id_, samples in clips:
        waiting[id_] = samples
        if sum(map(len, waiting.values())) >= _SAMPLES_AT_ONCE:
            flush()
    flush()
    return features


def _as_mono(clip: ArrayLike, index: int) -> np.ndarray:
    array = np.asarray(clip.detach().cpu() if isinstance(clip, torch.Tensor) else clip)
    if array.ndim == 0:
        raise UselecdebError("`clips` is a list of arrays of samples. For one clip, pass [clip].")
    if array.ndim > 1:
        raise UselecdebError(f"Clip {index} has shape {array.shape}. Average its channels to get mono.")
    if array.dtype.kind != "f" and array.dtype not in (np.int16, np.int32):
        raise UselecdebError(f"Clip {index} holds {array.dtype}. Pass floats, or 16-bit or 32-bit PCM.")
    return array


def _at_our_rate(clip: np.ndarray, sample_rate: int) -> Samples:
    """As `librosa.load` would give it."""
    samples = clip.astype(np.float32, copy=False)
    if clip.dtype.kind == "i":
        samples /= -np.iinfo(clip.dtype).min
    if sample_rate == SAMPLE_RATE:
        return samples
    size = int(-(-len(samples) * SAMPLE_RATE // sample_rate))
    resampled = soxr.resample(samples, sample_rate, SAMPLE_RATE)[:size]
    return np.pad(resampled, (0, size - len(resampled)))


def _status(samples: Samples, index: int) -> Status:
    peak = np.maximum(samples.max(initial=0), -samples.min(initial=0))
    if not peak <= _LOUDEST:
        raise UselecdebError(f"Clip {index} holds {peak}, which is not a sample of audio.")
    return "short" if len(samples) < FFT_SIZE else "silent" if peak < _SILENCE else "ok"


def _by_duration(clips: Sequence[np.ndarray], samples_in_batch: int) -> Iterator[range]:
    first = size = 0
    for index, clip in enumerate(clips):
        size += len(clip) + FFT_SIZE
        if size >= samples_in_batch or index == len(clips) - 1:
            yield range(first, index + 1)
            first, size = index + 1, 0
