"""How far a macro-F1 can be trusted: its 95% interval, and the paired test of two entries.

The sentences of one debate are not independent, so whole debates are resampled, or sentences where the test
data is a single debate. A draw is shared by all seeds, whose test sets may overlap. With a dozen debates a
percentile interval is too narrow, so the bootstrap gives a standard error and Student's t the width.

The figures are the same on every machine: draws come from a hash, counts are whole numbers, and every
other sum is exact or in a fixed order.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from multimodal_uselecdeb.corpus.store import Unit
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.answers import Graded, Grader
from multimodal_uselecdeb.harness.metrics import class_measures
from multimodal_uselecdeb.harness.results import Result, result_path

METHOD_VERSION = 1  # a new one has the intervals in every leaderboard.json worked out again
ENTRY_RESAMPLES = 2_000
COMPARISON_RESAMPLES = 10_000
_RESAMPLES = range(100, 100_001)
_MOST_UNITS = 2_000  # to resample; only a user's own corpus has more

Floats = NDArray[np.float64]


class Interval(BaseModel):
    low: float
    high: float
    unit: Unit  # what was resampled
    units: int


class Comparison(BaseModel):
    """`difference` is `first` less `second`: mean macro-F1s over the seeds and sentences that both have."""

    first: float
    second: float
    difference: float
    interval: Interval
    p_value: float  # two-sided; under 0.05 just when the interval leaves out 0
    seeds: list[int]
    resamples: int


def interval(results: Iterable[Result], folder: Path) -> Interval:
    """The 95% interval of an entry's mean macro-F1. `folder` is the `out` of its runs."""
    return interval_of(list(graded_runs(results, folder, Grader()).values()))


def compare(
    first: Iterable[Result],
    second: Iterable[Result],
    folder: Path,
    second_folder: Path | None = None,
    *,
    resamples: int = COMPARISON_RESAMPLES,
) -> Comparison:
    """Test whether two entries differ, counting the chance in both the debates and the seeds."""
    grader = Grader()
    return comparison_of(
        graded_runs(first, folder, grader), graded_runs(second, second_folder or folder, grader), resamples
    )


def graded_runs(results: Iterable[Result], folder: Path, grader: Grader) -> dict[int, Graded]:
    runs = sorted(results, key=lambda result: result.seed)
    if (experiments := len({run.experiment.key for run in runs})) != 1:
        raise UselecdebError(f"An entry is the runs of one experiment, not of {experiments}.")
    return {run.seed: grader.grade(result_path(folder, run.experiment, run.seed), run) for run in runs}


def interval_of(runs: Sequence[Graded]) -> Interval:
    unit, counts = _counts(runs)
    units = len(counts)
    mean = math.fsum(_macro_f1(counts.sum(axis=0))) / len(runs)
    resampled = sum(_resampled(counts, ENTRY_RESAMPLES).T, np.zeros(ENTRY_RESAMPLES)) / len(runs)
    reach = _reach(_variance(resampled) * _small_sample(units), units - 1)
    low, high = max(0.0, mean - reach), min(1.0, mean + reach)
    return Interval(low=round(low, 6), high=round(high, 6), unit=unit, units=units)


def comparison_of(
    first: Mapping[int, Graded], second: Mapping[int, Graded], resamples: int = COMPARISON_RESAMPLES
) -> Comparison:
    """Takes each entry's runs by seed."""
    from scipy.special import stdtr

    if resamples not in _RESAMPLES:
        raise UselecdebError(f"Resamples must be {_RESAMPLES[0]} to {_RESAMPLES[-1]:,}, not {resamples:,}.")
    pairs = paired(first, second)
    seeds = len(pairs)
    unit, counts = _counts([run for side in zip(*pairs.values(), strict=True) for run in side])
    units = len(counts)
    scores = _macro_f1(counts.sum(axis=0)).reshape(2, seeds)
    gaps = scores[0] - scores[1]
    resampled = np.subtract(*np.split(_resampled(counts, resamples), 2, axis=1))

    of_units = _variance(resampled.mean(axis=1)) * _small_sample(units)
    of_seeds = 0.0
    if seeds > 1:
        # Seeds would differ by this much through the test data alone, which is counted already.
        counted = float((resampled - gaps).var(axis=1, ddof=1).mean()) * _small_sample(units)
        of_seeds = max(0.0, _variance(gaps) - counted) / seeds
    variance = of_units + of_seeds
    means = [math.fsum(side) / seeds for side in scores]
    difference = means[0] - means[1]
    if variance:
        # Welch and Satterthwaite.
        freedom = variance**2 / (of_units**2 / max(1, units - 1) + of_seeds**2 / max(1, seeds - 1))
        reach = _reach(variance, freedom)
        p_value = 2 * float(stdtr(freedom, -abs(difference) / math.sqrt(variance)))
    else:
        reach, p_value = (2.0, 1.0) if units == 1 else (0.0, float(not difference))
    return Comparison(
        first=means[0],
        second=means[1],
        difference=difference,
        interval=Interval(
            low=max(-1.0, difference - reach), high=min(1.0, difference + reach), unit=unit, units=units
        ),
        p_value=p_value,
        seeds=list(pairs),
        resamples=resamples,
    )


def paired(first: Mapping[int, Graded], second: Mapping[int, Graded]) -> dict[int, tuple[Graded, Graded]]:
    """For each seed that both have, both runs on the sentences that both have."""
    pairs = {}
    for seed in sorted(first.keys() & second.keys()):
        one, other = first[seed], second[seed]
        same_data = one.answers.corpus.data_hash == other.answers.corpus.data_hash
        if one.answers.task != other.answers.task or not (
            same_data and one.answers.ids.equals(other.answers.ids)
        ):
            raise UselecdebError(
                f"A paired test needs one task and one test set, and {one.answers.title} does not share "
                f"them with {other.answers.title}."
            )
        if (shared := np.isin(one.rows, other.rows)).any():
            pairs[seed] = one.only(shared), other.only(np.isin(other.rows, one.rows))
    if not pairs:
        raise UselecdebError("The two entries have no seed and test sentence in common.")
    return pairs


def _counts(runs: Sequence[Graded]) -> tuple[Unit, Floats]:
    """Confusion matrices as (unit, run, true, predicted)."""
    unit = runs[0].answers.corpus.unit
    found = [(run.answers.debate_names, run.answers.debate_codes[run.rows]) for run in runs]
    names = _used(found)
    if len(names) == 1:
        unit, found = "sentence", [(run.answers.column("id").astype(str), run.rows) for run in runs]
        names = _used(found)
    size = len(runs[0].answers.task.classes)
    counts = [
        np.bincount(
            (names.searchsorted(own)[codes] * size + run.truth) * size + run.predicted,
            minlength=len(names) * size**2,
        ).reshape(len(names), size, size)
        for run, (own, codes) in zip(runs, found, strict=True)
    ]
    return unit, np.stack(counts, axis=1).astype(np.float64)


def _used(found: Sequence[tuple[NDArray[np.str_], NDArray[np.int64]]]) -> NDArray[np.str_]:
    return np.unique(np.concatenate([names[np.bincount(codes).nonzero()] for names, codes in found]))


def _resampled(counts: Floats, resamples: int) -> Floats:
    """Macro-F1 as (resample, run)."""
    if len(counts) > _MOST_UNITS:
        # Random pools of units vary as the units do, and the weights stay small.
        stream = hashlib.shake_128(b"uselecdeb/pool").digest(4 * len(counts))
        pooled = np.zeros((_MOST_UNITS, *counts.shape[1:]))
        np.add.at(pooled, np.frombuffer(stream, "<u4") % _MOST_UNITS, counts)
        counts = pooled
    totals = _weights(len(counts), resamples) @ counts.reshape(len(counts), -1)
    return _macro_f1(totals.reshape(resamples, *counts.shape[1:]))


@lru_cache(maxsize=8)
def _weights(units: int, resamples: int) -> Floats:
    """How often each resample draws each unit."""
    stream = hashlib.shake_128(f"uselecdeb/resample/{units}".encode()).digest(4 * units * resamples)
    drawn = (np.frombuffer(stream, "<u4") % units).astype(np.int64).reshape(resamples, units)
    drawn += np.arange(resamples)[:, None] * units
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def _macro_f1(confusion: Floats) -> Floats:
    macro: Floats = class_measures(confusion)[2].mean(axis=-1)
    return macro


def _variance(values: Floats) -> float:
    deviations = values - math.fsum(values.tolist()) / len(values)
    return math.fsum((deviations * deviations).tolist()) / (len(values) - 1)


def _small_sample(units: int) -> float:
    """A bootstrap's variance falls short by this factor."""
    return units / max(1, units - 1)


def _reach(variance: float, freedom: float) -> float:
    from scipy.special import stdtrit

    # Rounded, since SciPy's releases differ in the last digits.
    return round(float(stdtrit(freedom, 0.975)), 4) * math.sqrt(variance) if freedom else 1.0
