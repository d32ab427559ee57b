"""Short stretches of a recording, and how far each is from where a sync map has its words."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from multimodal_uselecdeb.audio.alignment.anchors import Index
from multimodal_uselecdeb.audio.alignment.ctc import place
from multimodal_uselecdeb.audio.alignment.hearing import Hearing
from multimodal_uselecdeb.audio.alignment.spelling import spoken_letters
from multimodal_uselecdeb.audio.decoding import cut, decode
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples, to_samples

Listen = Callable[[Iterable[Samples]], Hearing]

SECONDS = 13.9  # one window of the listener
_LEAD_SECONDS = 1.5
_EDGE_SECONDS = 0.3  # a sentence this near the end of a stretch may go on beyond it
_LEAST_EXPLAINED = 0.3  # of the letters heard. A stock phrase from another debate explains less


class Mapped(NamedTuple):
    """A sentence, with the times at which the recording should have it."""

    id: str
    text: str
    start: float
    end: float
    is_needed: bool = True


class Probe(NamedTuple):
    """Lags are in seconds, and positive where the recording runs later than the map."""

    sentence: int
    heard: str
    is_whole: bool  # the recording has all of the stretch
    rough_lag: float | None = None  # None if the words are not in the transcript
    lags: tuple[float, ...] = ()  # of the start and the end of each whole sentence

    @property
    def lag(self) -> float | None:
        return float(np.median(self.lags)) if self.lags else None


class Prober:
    def __init__(self, path: Path, sentences: Sequence[Mapped], listen: Listen) -> None:
        self._path, self._sentences, self._listen = path, sentences, listen
        self._letters = [spoken_letters(sentence.text) for sentence in sentences]
        self._index = Index("".join(self._letters))
        self._firsts = np.array([0, *accumulate(map(len, self._letters))])
        self._starts = np.array([sentence.start for sentence in sentences])
        ends = np.array([sentence.end for sentence in sentences])
        reach = self._starts + SECONDS - 2 * _LEAD_SECONDS
        self._whole = ends.searchsorted(reach) - np.arange(len(sentences))

    def best_between(self, earliest: float, latest: float) -> int | None:
        """Of the sentences that start then, the one whose stretch holds most whole sentences."""
        first, last = self._starts.searchsorted(earliest), self._starts.searchsorted(latest, "right")
        return int(first + self._whole[first:last].argmax()) if first < last else None

    def probe(self, sentences: Iterable[int], lag: float) -> dict[int, Probe]:
        """The stretch from just before each of these sentences, in one pass over the file."""
        starts = {index: self._starts[index] + lag - _LEAD_SECONDS for index in sorted(set(sentences))}
        bounds = [(to_samples(max(at, 0)), to_samples(max(at + SECONDS, 0))) for at in starts.values()]
        with self._path.open("rb") as file:
            clips = cut(decode(file, str(self._path)), bounds, 0)
            return {
                index: self._located(index, clip, first / SAMPLE_RATE)
                for index, clip, (first, _) in zip(starts, clips, bounds, strict=True)
            }

    def _located(self, index: int, clip: Samples, at: float) -> Probe:
        hearing, seconds = self._listen([clip]), len(clip) / SAMPLE_RATE
        heard, frames = hearing.likeliest()
        unknown = Probe(index, heard, is_whole=seconds > SECONDS - 2 * _LEAD_SECONDS)
        if not (anchors := self._index.anchors(heard)):
            return unknown
        own, letter = anchors[len(anchors) // 2]
        first, middle, last = (
            self._firsts.searchsorted(letter + np.array([-2, 0, 2]) * len(heard), "right") - 1
        )
        near = slice(max(first, 0), last + 1)
        timings = place(hearing, [sentence.text for sentence in self._sentences[near]])
        explained, lags = 0.0, list[float]()
        for sentence, letters, timing in zip(
            self._sentences[near], self._letters[near], timings, strict=True
        ):
            explained += len(letters) * (timing.confidence or 0)
            if (
                (bounds := timing.bounds)
                and bounds[0] > _EDGE_SECONDS
                and bounds[1] < seconds - _EDGE_SECONDS
            ):
                lags += [at + bounds[0] - sentence.start, at + bounds[1] - sentence.end]
        if explained < _LEAST_EXPLAINED * len(heard):
            return unknown
        due = np.interp(letter, self._firsts[middle : middle + 2], self._sentences[middle][2:4])
        return unknown._replace(rough_lag=at + frames[own] * hearing.frame_seconds - due, lags=tuple(lags))
