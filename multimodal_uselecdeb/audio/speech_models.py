"""What the recogniser and the speech encoders share: loading, resampling and batches."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import soxr
import torch
import transformers

from multimodal_uselecdeb.audio.devices import resolve_device
from multimodal_uselecdeb.audio.hub import loading
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.memory import memory_advice
from multimodal_uselecdeb.errors import UselecdebError

# Whisper's window. Other encoders keep to it too, since attention grows with the square of the length.
WINDOW_SECONDS = 30
_BATCH_SIZES = {"cpu": 8, "cuda": 32}
# Used only to mask frames in training, so many checkpoints leave it out.
_UNUSED_WEIGHT = "masked_spec_embed"


class SpeechModel:
    """A pretrained model with its feature extractor, in fp32 whatever the checkpoint holds."""

    def __init__(self, kind: Any, role: str, name: str, revision: str | None, device: str) -> None:
        self.device = resolve_device(device)
        self._memory_advice = partial(
            memory_advice, f"Use a smaller {role} than {name!r}.", "Or use --device cpu."
        )
        options = {"revision": revision, "trust_remote_code": False}
        with self._memory_advice(), loading(name, role), _random_state_kept():
            self.extractor = transformers.AutoFeatureExtractor.from_pretrained(name, **options)
            model, report = kind.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, **options
            )
        if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_UNUSED_WEIGHT)):
            raise UselecdebError(
                f"The checkpoint of {name!r} lacks {len(missing)} weights, such as {missing[0]}."
            )
        with self._memory_advice():
            self.model = model.to(self.device).eval()
        self.rate: int = self.extractor.sampling_rate

    def resampled(self, clip: Samples, sample_rate: int) -> Samples:
        given = np.asarray(clip)
        # The models would give text or numbers for these too, and they would mean nothing.
        if given.ndim != 1 or given.dtype.kind != "f" or not np.isfinite(given).all():
            raise UselecdebError(
                f"A clip must be mono, finite floats, not {given.dtype} of shape {given.shape}. "
                "For one clip, pass [clip]."
            )
        samples = given.astype(np.float32, copy=False)
        return samples if sample_rate == self.rate else soxr.resample(samples, sample_rate, self.rate)

    def inputs(self, windows: Sequence[Samples]) -> Any:
        return self.extractor(
            list(windows), sampling_rate=self.rate, return_tensors="pt", device=str(self.device)
        ).to(self.device)

    def batches(self, lengths: Sequence[int], *, equal: bool) -> Iterator[list[int]]:
        """Indices, grouped by similar lengths or by equal ones."""
        order, size = sorted(range(len(lengths)), key=lengths.__getitem__), _BATCH_SIZES[self.device.type]
        for _, group in groupby(order, lambda index: lengths[index] if equal else 0):
            indices = list(group)
            yield from (indices[first : first + size] for first in range(0, len(indices), size))

    @contextmanager
    def running(self) -> Iterator[None]:
        # The caller's autocast would otherwise decide what gets stored.
        with (
            self._memory_advice(),
            torch.inference_mode(),
            torch.autocast(self.device.type, enabled=False),
            _random_state_kept(),
        ):
            yield


def _random_state_kept() -> AbstractContextManager[None]:
    """Loading draws from torch's generator, as does wav2vec2 at every layer, even when it is not training.

    A run would then differ with whether its inputs were stored already.
    """
    kept: AbstractContextManager[None] = torch.random.fork_rng(devices=[])
    return kept
