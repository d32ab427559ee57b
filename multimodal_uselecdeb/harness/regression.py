"""The gate of `run --check-against`: has macro-F1 fallen further than seeds explain?"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.leaderboard import Entry, read_entries

STANDARD_DEVIATIONS = 2
# A model with no randomness has no spread, yet another processor or library flips a few close sentences.
LEAST_ALLOWANCE = 0.002


@dataclass(frozen=True)
class Regression:
    entry: Entry
    reference: Entry | None  # None where there is nothing to check the entry against
    cause: str

    def __str__(self) -> str:
        audio = f" with {self.entry.audio}" if self.entry.audio else ""
        return f"{self.entry.model}{audio}, {self.entry.task} on {self.entry.config}: {self.cause}."


def read_reference(path: Path) -> list[Entry]:
    """From a results folder or its leaderboard.json. Read it before the run, which may write there."""
    entries = read_entries(path)
    if not entries:
        raise UselecdebError(f"{path} has no results to check against.")
    return entries


def find_regressions(entries: Iterable[Entry], reference: Path | list[Entry]) -> list[Regression]:
    """Empty when all is well. An entry's counterpart has the same model name, audio, task, config and data.

    Of several counterparts, such as one for each version of the code, the best counts, so that small falls
    do not add up unseen.
    """
    known = read_reference(reference) if isinstance(reference, Path) else reference
    found = []
    for entry in entries:
        counterparts = [
            each for each in known if _identity(each) == _identity(entry) and _shared_seeds(each, entry)
        ]
        if not counterparts:
            found.append(Regression(entry, None, "the reference has no such entry to check it against"))
            continue
        best = max(counterparts, key=lambda each: (len(_shared_seeds(each, entry)), each.macro_f1.mean))
        # On the same seeds, since on a `paper_` config each has another test set.
        before, now = (
            mean(each.macro_f1_by_seed[seed] for seed in _shared_seeds(best, entry)) for each in (best, entry)
        )
        # The reference's spread alone: a fault that makes training unstable must not widen its own gate.
        allowance = max(STANDARD_DEVIATIONS * (best.macro_f1.std or 0), LEAST_ALLOWANCE)
        if (fall := before - now) > allowance:
            cause = (
                f"macro-F1 fell from {before:.4f} to {now:.4f}, "
                f"by {fall:.4f} where the seed spread allows {allowance:.4f}"
            )
            found.append(Regression(entry, best, cause))
    return found


def _identity(entry: Entry) -> tuple[object, ...]:
    return entry.model, entry.audio, entry.partial, entry.status, entry.contest


def _shared_seeds(one: Entry, other: Entry) -> set[int]:
    return one.macro_f1_by_seed.keys() & other.macro_f1_by_seed.keys()
