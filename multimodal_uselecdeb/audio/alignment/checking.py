"""Whether a recording has a sync map's sentences where the map says and, if not, where it has them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.ndimage import median_filter

from multimodal_uselecdeb.audio.alignment.anchors import runs_of
from multimodal_uselecdeb.audio.alignment.ctc import place
from multimodal_uselecdeb.audio.alignment.probes import SECONDS, Listen, Mapped, Probe, Prober
from multimodal_uselecdeb.audio.alignment.spelling import spoken_letters
from multimodal_uselecdeb.audio.alignment.timing import Timing
from multimodal_uselecdeb.audio.decoding import decode
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import note

# Raise this with any change that can alter a verdict: stored ones are keyed by it.
VERSION = 1

_PROBES = 10
# A sync map's own boundaries are this uncertain, over a whole debate and at one place.
_SMALLEST_OFFSET, _TOLERANCE = 0.2, 0.5
_ROUGH_TOLERANCE = 1.0
_SECOND_LOOK = (20, 60)  # seconds before and after a stretch that does not fit
_MOST_LOST = 0.25
_NEARLY_WHOLE = 0.8  # as a confidence
_BRIEF_SECONDS = 3  # a longer sentence would have been heard
_IN_A_ROW = 9  # aeneas goes astray for fewer sentences than half of this


class Verdict(BaseModel):
    format_version: Literal[1] = 1
    offset: float = 0  # to add to the map's times
    realigned: dict[str, tuple[float, float]] | None = None  # or new times, for the sentences that are there
    finding: str = ""
    model: str = ""


def check_recording(
    path: Path,
    sentences: Sequence[Mapped],
    listen: Listen,
    may_realign: bool = True,
    transcripts: Callable[[], Mapping[str, str]] = dict,
) -> Verdict:
    """`transcripts` are those of other recordings, by name, so that a refusal can say which this is."""
    prober = Prober(path, sentences, listen)
    chosen = _spread(prober, [sentence for sentence in sentences if sentence.is_needed])
    probes = list(prober.probe(chosen, 0).values())
    rough = [probe.rough_lag for probe in probes if probe.rough_lag is not None]
    if len(rough) * 3 < max(sum(probe.is_whole for probe in probes), 1):
        raise UselecdebError(_not_this_debate(path, probes, len(rough), transcripts()))
    lag = float(np.quantile(rough, 0.5, method="lower"))
    if abs(lag) > _ROUGH_TOLERANCE:
        probes = list(prober.probe(chosen, lag).values())
    if measured := [probe.lag for probe in probes if probe.lag is not None]:
        lag = float(np.quantile(measured, 0.5, method="lower"))
    if lags := [each for probe in probes if _fits(probe, lag) for each in probe.lags]:
        lag = float(np.median(lags))
    misfit = _first_misfit(prober, sentences, probes, lag) if lags else probes[0]
    if not misfit:
        return _constant(lag)
    cause = _cause(sentences, probes, misfit)
    if not may_realign:
        raise UselecdebError(f"{path} is cut differently from the authors' copy: {cause}.")
    note(f"{path.name}: {cause}. Aligning all of it anew.")
    with path.open("rb") as file:
        timings = place(listen(decode(file, str(path))), [sentence.text for sentence in sentences])
    return _realigned(path, sentences, timings, cause)


def _spread(prober: Prober, needed: Sequence[Mapped]) -> list[int]:
    """The outermost stretches reach the first and last sentences, so that any cut has one on each side."""
    first, last = needed[0].start, needed[-1].start
    # Every second part is passed over, or the stretches could bunch.
    parts = list(pairwise(np.linspace(first, last, 2 * _PROBES - 2)))[1::2]
    chosen = (prober.best_between(*part) for part in [(first, first), *parts, (last, last)])
    return [index for index in chosen if index is not None]


def _fits(probe: Probe, lag: float) -> bool:
    if probe.lag is not None:
        return abs(probe.lag - lag) <= _TOLERANCE
    return probe.rough_lag is not None and abs(probe.rough_lag - lag) <= _ROUGH_TOLERANCE


def _first_misfit(
    prober: Prober, sentences: Sequence[Mapped], probes: list[Probe], lag: float
) -> Probe | None:
    """One stretch may be noisy, or wrong in the map itself. It is forgiven if those on both sides fit."""
    # Where the recording stops early, cutting its clips says so.
    doubts = [probe for probe in probes if not _fits(probe, lag) and (probe.is_whole or probe.lags)]
    located = [probe for probe in doubts if probe.lags]
    if len(located) * 4 > len(probes) or not doubts:
        return next(iter(located), None)
    near, far = _SECOND_LOOK
    sides = []
    for probe in doubts:
        at = sentences[probe.sentence].start
        sides.append([prober.best_between(at - far, at - near), prober.best_between(at + near, at + far)])
    looks = prober.probe((index for pair in sides for index in pair if index is not None), lag)
    for probe, pair in zip(doubts, sides, strict=True):
        seen = [looks[index] for index in pair if index is not None and looks[index].rough_lag is not None]
        if len(seen) < (1 if probe.rough_lag is None else 2) or not all(_fits(look, lag) for look in seen):
            return probe
    return None


def _constant(lag: float) -> Verdict:
    if abs(lag) < _SMALLEST_OFFSET:
        return Verdict(finding="matches its sync map")
    direction = "later" if lag > 0 else "earlier"
    return Verdict(
        offset=round(lag, 2), finding=f"runs {abs(lag):.2f} s {direction} than expected; corrected"
    )


def _cause(sentences: Sequence[Mapped], probes: list[Probe], misfit: Probe) -> str:
    lags = [(sentences[probe.sentence].start, probe.lag) for probe in probes if probe.lag is not None]
    if misfit.lag is None or len(lags) < 2:
        return f"the sentences due at {sentences[misfit.sentence].start:.0f} s are not heard there"
    (before, old), (after, new) = max(pairwise(lags), key=lambda pair: abs(pair[1][1] - pair[0][1]))
    where = f"between {before:.0f} s and {after + SECONDS:.0f} s"
    return f"its offset goes from {old:+.1f} s to {new:+.1f} s {where}"


def _realigned(path: Path, sentences: Sequence[Mapped], timings: list[Timing], cause: str) -> Verdict:
    sure = {
        index: timing.bounds
        for index, timing in enumerate(timings)
        if timing.status == "ok" and timing.bounds
    }
    places = np.array(list(sure), int)
    lags = np.array([np.subtract(bounds, sentences[index][2:4]) for index, bounds in sure.items()])
    times = {}
    for index, (sentence, timing) in enumerate(zip(sentences, timings, strict=True)):
        after = int(places.searchsorted(index))
        if timing.bounds and (index in sure or (timing.confidence or 0) >= _NEARLY_WHOLE):
            times[sentence.id] = timing.bounds
        elif 0 < after < len(places) and (timing.bounds or sentence.end - sentence.start < _BRIEF_SECONDS):
            # Drowned out, not cut out, if the sure sentences around it have moved alike.
            old, new = lags[after - 1].mean(), lags[after].mean()
            if abs(new - old) < min(_ROUGH_TOLERANCE, (sentence.end - sentence.start) / 2):
                start, end = np.round(np.add(sentence[2:4], (old + new) / 2), 3).tolist()
                times[sentence.id] = (start, end)
    needed = [sentence.id for sentence in sentences if sentence.is_needed]
    kept = {id_: times[id_] for id_ in needed if id_ in times}
    lost = f"{len(needed) - len(kept):,} of its {len(needed):,} labelled sentences"
    if len(kept) < (1 - _MOST_LOST) * len(needed):
        raise UselecdebError(f"{path} lacks {lost}: {cause}.")
    if len(kept) == len(needed) and len(lags):
        local = median_filter(lags.mean(axis=1), _IN_A_ROW, mode="mirror")
        if abs(local - (lag := float(np.median(lags)))).max() <= _TOLERANCE:  # a false alarm
            return _constant(lag)
    return Verdict(realigned=kept, finding=f"was aligned anew, since {cause}; {lost} are not in it")


def _not_this_debate(path: Path, probes: list[Probe], found: int, transcripts: Mapping[str, str]) -> str:
    heard = {run for probe in probes for run in runs_of(probe.heard)}
    shared = {
        name: len(heard.intersection(runs_of(spoken_letters(text)))) for name, text in transcripts.items()
    }
    best, second = [*sorted(shared.values(), reverse=True), 0, 0][:2]
    cause = f"{path} does not seem to be this debate: {found} of {len(probes)} stretches have its words."
    if best > 2 * second + len(heard) / 20:
        return f"{cause} It sounds like {max(shared, key=shared.__getitem__)}."
    return f"{cause} If it is, give --offset for a very long lead-in, or --no-check for very poor sound."
