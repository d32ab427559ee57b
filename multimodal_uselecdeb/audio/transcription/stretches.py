"""The speech in a recording, in stretches that fit Whisper's window.

Whisper makes words up for silence, noise and music, so it gets only what Silero's detector takes for speech.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.speech_models import WINDOW_SECONDS
from multimodal_uselecdeb.audio.windows import overlapping_windows

RATE, FRAME = 16000, 512
FRAME_SECONDS = FRAME / RATE

# Lengths are in frames.
_LONGEST = WINDOW_SECONDS * RATE // FRAME
_STEP, _MARGIN = 1875, 32  # a minute, and a second for the detector to settle
_AROUND_SPEECH = 16  # kept on each side, so a pause of up to a second stays whole
_LONG_PAUSE = 25
# Speech starts where its chance passes a half. Under music it then sinks far, so it ends only below this.
_STILL_SPEECH = 0.15
_LEAST_PEAK, _MOST_GAIN = 0.2, 300


@dataclass(frozen=True)
class Stretch:
    """Frames of sound, from which long pauses are left out."""

    sound: Samples  # (frames, FRAME)
    places: NDArray[np.int64]  # of each frame in the recording
    chances: Samples  # that it is speech
    is_speech: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, frames: slice | NDArray[np.bool_]) -> "Stretch":
        return Stretch(*(column[frames] for column in vars(self).values()))

    def __add__(self, later: "Stretch") -> "Stretch":
        return Stretch(*map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True)))

    def pause_within(self, first: int, last: int) -> int:
        """The middle of the longest pause, where a sentence most likely ends, or the faintest spot."""
        loudness = self.sound.std(axis=1)
        sounding = self.chances + 0.1 * loudness / (loudness.max() + 1e-9)
        around = uniform_filter1d(sounding, _LONG_PAUSE) + uniform_filter1d(sounding, 5)
        return first + int(around[first:last].argmin())


class SpeechDetector:
    def __init__(self) -> None:
        threads = torch.get_num_threads()
        import silero_vad

        torch.set_num_threads(threads)  # the import sets it to 1
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._model = silero_vad.load_silero_vad(sequence=True)
        self._spans = silero_vad.get_speech_timestamps_from_probs

    def __call__(self, blocks: Iterable[Samples]) -> Iterator[Stretch]:
        """`blocks` are mono, at 22,050 Hz."""
        held = None
        for number, window in enumerate(
            overlapping_windows(blocks, RATE, _STEP * FRAME, _MARGIN * FRAME, FRAME)
        ):
            found = self._speech_in(window[: len(window) // FRAME * FRAME], number * _STEP - _MARGIN)
            held = held + found if held else found
            while len(held) > _LONGEST:
                end = held[: _LONGEST + _LONG_PAUSE].pause_within(_LONGEST * 3 // 4, _LONGEST)
                yield held[:end]
                held = held[end:]
        if held and held.is_speech.any():
            yield held

    def _speech_in(self, window: Samples, place: int) -> Stretch:
        # Both models miss faint speech, so it is turned up, whatever click or constant offset lies over it.
        own = window[_MARGIN * FRAME : -_MARGIN * FRAME]
        offset = np.median(own)
        gain = np.clip(_LEAST_PEAK / (np.quantile(abs(own - offset), 0.999) + 1e-9), 1, _MOST_GAIN)
        window = ((window - offset) * gain).astype(np.float32).clip(-1, 1)
        chances = self._model.audio_forward(window)
        is_speech = np.zeros(len(chances), bool)
        for span in self._spans(chances.tolist(), neg_threshold=_STILL_SPEECH, speech_pad_ms=0):
            is_speech[span["start"] // FRAME : span["end"] // FRAME] = True
        is_kept = maximum_filter1d(is_speech, 2 * _AROUND_SPEECH + 1)
        is_kept[:_MARGIN] = is_kept[-_MARGIN:] = False
        return Stretch(window.reshape(-1, FRAME), place + np.arange(len(chances)), chances, is_speech)[
            is_kept
        ]
