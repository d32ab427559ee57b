"""Fill the store, a debate at a time on each core. A debate that fails does not stop the others."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import psutil

from multimodal_uselecdeb.audio.layout import ClipFeatures, Samples
from multimodal_uselecdeb.audio.memory import OutOfMemoryError, memory_advice
from multimodal_uselecdeb.audio.processes import Pool, thread_share
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import note, track
from multimodal_uselecdeb.storage import WriteError, check_writable, locked

Features = Mapping[str, ClipFeatures]  # by sentence id
Clips = Iterable[tuple[str, Samples]]  # with their sentence ids
Problems = dict[str, str]  # by debate

_MOST_WORKERS, _WORKER_BYTES = 8, 900 * 10**6
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Job(NamedTuple):
    slot: Slot
    origin: dict[str, Any]  # all that decides the features, besides the sentences and the extractor
    produce: Callable[[], Features]
    clips: Callable[[Container[str]], Clips] | None = None  # the sound of these sentences, where there is any


def run_jobs(store: FeatureStore, jobs: Sequence[Job], workers: int | None = None) -> Problems:
    """Do the jobs whose result is not in the store yet."""
    with locked(store.folder / "jobs.lock"), ExitStack() as stack:
        todo = [
            job for job in jobs if not (part := job.slot.part(thorough=True)) or part.origin != job.origin
        ]
        if todo:
            check_writable(store.folder)
        workers = min(workers or default_workers(), len(todo) or 1)
        problems = {}
        try:
            outcomes = _outcomes(todo, workers, stack)
            for (debate, problem), _ in zip(outcomes, track(todo, store.source.name), strict=True):
                note(f"{store.source.name}, {debate}: {'failed' if problem else 'stored'}")
                if problem:
                    problems[debate] = problem
        except BrokenExecutor as error:
            raise UselecdebError(
                f"One of {workers} workers was killed, most likely for want of memory. What is finished is "
                "kept: run `uselecdeb features` again with a lower --jobs."
            ) from error
    return problems


def _outcomes(todo: Sequence[Job], workers: int, stack: ExitStack) -> Iterator[tuple[str, str | None]]:
    if workers == 1:
        return map(_do, todo)
    pool = stack.enter_context(closing(Pool(workers, thread_share(workers))))
    return (future.result() for future in as_completed([pool.submit(_do, job) for job in todo]))


def default_workers() -> int:
    """One for each core, as far as memory goes. The calling process takes as much as a worker."""
    memory: int = min([psutil.virtual_memory().available, *_memory_limits()])
    return max(min(int(joblib.cpu_count()), _MOST_WORKERS, memory // _WORKER_BYTES - 1), 1)


def _memory_limits() -> Iterator[int]:
    """Those that a container or a batch system sets through Linux's cgroups, which psutil does not see."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        for group in (Path(own), *Path(own).parents) if controller in ("", "memory") else ():
            name = "memory.limit_in_bytes" if controller else "memory.max"
            with suppress(OSError, ValueError):  # no limit
                yield int((_GROUPS / controller / group.relative_to("/") / name).read_text())


def _do(job: Job) -> tuple[str, str | None]:
    try:
        with memory_advice("Run `uselecdeb features` with a lower --jobs.", "Or give it --device cpu."):
            job.slot.write(job.origin, job.produce())
    except (OutOfMemoryError, WriteError):  # no fault of this debate
        raise
    except UselecdebError as error:
        return job.slot.debate, str(error)
    return job.slot.debate, None
