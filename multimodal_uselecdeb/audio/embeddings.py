"""A pretrained speech encoder's last hidden states, pooled to five frames a second."""

from collections.abc import Sequence

import numpy as np
import transformers
from numpy.typing import NDArray

from multimodal_uselecdeb.audio.cpu_linear import fast_linear
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.audio.speech_models import WINDOW_SECONDS, SpeechModel
from multimodal_uselecdeb.errors import UselecdebError

Embeddings = NDArray[np.float16]

FRAMES_A_SECOND = 5


class SpeechEncoder:
    """`name` is on the Hugging Face Hub or a folder. `device` is "cpu", "cuda", "cuda:N" or "auto"."""

    def __init__(self, name: str, revision: str | None = None, device: str = "auto") -> None:
        self._name = name
        self._speech = speech = SpeechModel(transformers.AutoModel, "speech encoder", name, revision, device)
        self._encoder = speech.model.get_encoder() if speech.model.config.is_encoder_decoder else speech.model
        self._step = speech.rate // FRAMES_A_SECOND
        # Whisper's extractor pads every clip to this many samples.
        self._padded_to: int | None = getattr(speech.extractor, "n_samples", None)
        with speech.running():
            silences = (np.zeros(seconds * speech.rate, np.float32) for seconds in (1, 2))
            shapes = {speech.inputs([each])[self._encoder.main_input_name].shape for each in silences}
        if len(shapes) == 1 and not self._padded_to:
            raise UselecdebError(
                f"{name!r} pads or cuts every clip to one size, so its frames have no times."
            )

    def __call__(self, clips: Sequence[Samples], sample_rate: int = SAMPLE_RATE) -> list[Embeddings]:
        """A (T, D) array for each mono clip of floats, of any length. T is at least 1."""
        windows = [
            (index, window)
            for index, clip in enumerate(clips)
            for window in self._windows(self._speech.resampled(clip, sample_rate))
        ]
        # wav2vec2 normalises over its whole input, so padding to a batch's longest clip would change the
        # values. Each window is filled up to a whole frame instead, and only equal lengths share a batch.
        lengths = [self._padded_to or self._steps(window) * self._step for _, window in windows]
        pooled = {}
        with self._speech.running(), fast_linear(self._speech.device):
            for batch in self._speech.batches(lengths, equal=True):
                length, own = lengths[batch[0]], [windows[place][1] for place in batch]
                inputs = self._speech.inputs([np.pad(window, (0, length - len(window))) for window in own])
                states = self._encoder(**inputs).last_hidden_state
                for place, window, frames in zip(batch, own, states, strict=True):
                    pooled[place] = self._pooled(frames.cpu().numpy(), length, window)
        parts: list[list[Embeddings]] = [[] for _ in clips]
        for place, (index, _) in enumerate(windows):
            parts[index].append(pooled[place])
        return [np.concatenate(each) for each in parts]

    def _steps(self, samples: Samples) -> int:
        return max(-(-len(samples) // self._step), 1)

    def _windows(self, clip: Samples) -> list[Samples]:
        """Of equal length, so that the last is never a scrap without context."""
        longest = (self._padded_to or WINDOW_SECONDS * self._speech.rate) // self._step
        count = -(-self._steps(clip) // longest)
        size = -(-self._steps(clip) // count) * self._step
        return [clip[first : first + size] for first in range(0, max(len(clip), 1), size)]

    def _pooled(self, frames: Samples, length: int, window: Samples) -> Embeddings:
        """`frames` span `length` samples. Only those that hold `window` count."""
        step_of_frame = np.arange(len(frames)) * (length // self._step) // len(frames)
        starts = np.searchsorted(step_of_frame, np.arange(self._steps(window)))
        if starts[-1] == len(frames) or not np.diff(starts).all():
            raise UselecdebError(f"{self._name!r} gives fewer than {FRAMES_A_SECOND} frames a second.")
        end = max(-(-len(frames) * len(window) // length), starts[-1] + 1)
        means = np.add.reduceat(frames[:end], starts) / np.diff(starts, append=end)[:, None]
        if not abs(means).max() <= np.finfo(np.float16).max:
            raise UselecdebError(f"{self._name!r} gave values that half precision cannot hold.")
        pooled: Embeddings = means.astype(np.float16)
        return pooled
