"""Fill the store, a debate at a time on each core. A debate that fails does not stop the others."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import joblib
from filelock import FileLock

from multimodal_uselecdeb.audio.layout import ClipFeatures, Samples
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import note, track

Features = Mapping[str, ClipFeatures]  # by sentence id
Clips = Iterable[tuple[str, Samples]]  # with their sentence ids
Problems = dict[str, str]  # by debate

# Each worker takes up to 0.9 GB.
_MOST_WORKERS = 8


class Job(NamedTuple):
    slot: Slot
    origin: dict[str, Any]  # all that decides the features, besides the sentences and the extractor
    produce: Callable[[], Features]
    clips: Callable[[Container[str]], Clips] | None = None  # the sound of these sentences, where there is any


def run_jobs(store: FeatureStore, jobs: Sequence[Job], workers: int | None = None) -> Problems:
    """Do the jobs whose result is not in the store yet."""
    with FileLock(store.folder / "jobs.lock"):
        for leftover in store.folder.glob(".*.arrow.*.partial"):
            leftover.unlink(missing_ok=True)
        todo = [
            job for job in jobs if not (part := job.slot.part(thorough=True)) or part.origin != job.origin
        ]
        workers = min(workers or min(joblib.cpu_count(), _MOST_WORKERS), len(todo) or 1)
        outcomes = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)(
            joblib.delayed(_do)(job) for job in todo
        )
        problems = {}
        for (debate, problem), _ in zip(outcomes, track(todo, store.source.name), strict=True):
            note(f"{store.source.name}, {debate}: {'failed' if problem else 'stored'}")
            if problem:
                problems[debate] = problem
    return problems


def _do(job: Job) -> tuple[str, str | None]:
    try:
        job.slot.write(job.origin, job.produce())
    except UselecdebError as error:
        return job.slot.debate, str(error)
    return job.slot.debate, None
