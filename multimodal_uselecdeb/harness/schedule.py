"""Hand trials to workers, in order. Only this process writes results, each under a lock and once."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.contest import Contest
from multimodal_uselecdeb.harness.entrant import Entrant
from multimodal_uselecdeb.harness.results import Experiment, Result, finished_result, result_path, save_result
from multimodal_uselecdeb.harness.saved import reuse_saved, save_model
from multimodal_uselecdeb.harness.trial import Outcome, result_of
from multimodal_uselecdeb.harness.workers import Place, WorkerLostError, Workers
from multimodal_uselecdeb.progress import note
from multimodal_uselecdeb.storage import check_writable, try_lock

ATTEMPTS = 3
_POLL_SECONDS = 0.2


@dataclass(eq=False)
class Job:
    entrant: Entrant
    contest: Contest
    seed: int
    losses: int = 0
    runs_at_once: int = 1

    def __post_init__(self) -> None:
        self.experiment = Experiment(**self.entrant.identity, **self.contest.identity)
        self.portion = self.contest.portion(self.seed, self.entrant.setup.modalities)

    def __str__(self) -> str:
        return f"{self.experiment.model}, {self.contest.name}, seed {self.seed}"


class Schedule:
    """A failed experiment does not stop the others: the first error is raised at the end."""

    def __init__(
        self, jobs: Iterable[Job], entrants: Sequence[Entrant], workers: Workers, out: Path, save: Path | None
    ) -> None:
        self._save = save
        self._unseen, self._entrants, self._workers, self._out = iter(jobs), entrants, workers, out
        self._locks: dict[Job, BaseFileLock] = {}  # of the jobs that are ready or running
        self._ready: deque[Job] = deque()
        self._elsewhere: deque[Job] = deque()  # another run has their locks
        self._unstarted = deque(range(workers.size))
        self._idle: deque[int] = deque()
        self._greeting: dict[Future[Place], int] = {}
        self._running: dict[Future[Outcome], tuple[int, Job]] = {}
        self._places: dict[int, Place] = {}
        self._lost_greetings = 0
        self._errors: dict[str, Exception] = {}  # by experiment key

    def results(self) -> Generator[Result]:
        try:
            while True:
                yield from self._claim()
                if not self._locks and not self._elsewhere:
                    break
                self._dispatch()
                yield from self._collect()
        finally:
            for slot in range(self._workers.size):
                self._workers.stop(slot)
            for lock in self._locks.values():
                lock.release()
        if self._errors:
            raise next(iter(self._errors.values()))

    def _claim(self) -> Iterator[Result]:
        """Lock a job for each slot, passing on the results that exist."""
        candidates = chain((self._elsewhere.popleft() for _ in range(len(self._elsewhere))), self._unseen)
        while len(self._locks) < self._workers.size and (job := next(candidates, None)):
            if job.experiment.key in self._errors:
                continue
            if not (lock := try_lock(self._out / ".locks" / f"{job.experiment.key}-{job.seed}")):
                self._elsewhere.append(job)
                continue
            self._locks[job] = lock
            result = finished_result(path := result_path(self._out, job.experiment, job.seed))
            if result and (not self._save or reuse_saved(self._save, result)):
                self._locks.pop(job).release()
                note(f"{job}: macro-F1 {result.scores.macro.f1:.3f} (already done)")
                yield result
            else:
                check_writable(path.parent)
                self._ready.append(job)

    def _dispatch(self) -> None:
        # A job waits for whichever worker is ready first, since a cluster may never start another.
        while self._ready and self._idle:
            slot, job = self._idle.popleft(), self._ready.popleft()
            future = self._workers.attempt(slot, job.entrant.spec, job.seed, job.portion, bool(self._save))
            self._running[future] = slot, job
            self._count_sharing(slot, job)
        while self._unstarted and len(self._greeting) < len(self._ready):
            self._greet(self._unstarted.popleft())

    def _greet(self, slot: int) -> None:
        self._greeting[self._workers.greet(slot, self._entrants)] = slot

    def _count_sharing(self, slot: int, job: Job) -> None:
        def hardware(slot: int, job: Job) -> Place:
            return (
                self._places[slot]._replace(gpu=None)
                if job.experiment.device == "cpu"
                else self._places[slot]
            )

        sharing = [
            other for at, other in self._running.values() if hardware(at, other) == hardware(slot, job)
        ]
        for other in sharing:
            other.runs_at_once = max(other.runs_at_once, len(sharing))

    def _collect(self) -> Iterator[Result]:
        futures: list[Future[Any]] = [*self._greeting, *self._running]
        if not futures:
            time.sleep(_POLL_SECONDS)
        for future in wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done:
            if future in self._greeting:
                self._greeted(future)
            elif result := self._finished(future):
                yield result

    def _greeted(self, future: Future[Place]) -> None:
        slot = self._greeting.pop(future)
        try:
            self._places[slot] = self._workers.answer(future)
        except WorkerLostError as error:
            self._lost_greetings += 1
            if self._lost_greetings >= ATTEMPTS * self._workers.size:
                raise UselecdebError(f"The workers die as they start. {error}") from error
            self._retire(slot)
        else:
            self._lost_greetings = 0
            self._idle.append(slot)

    def _finished(self, future: Future[Outcome]) -> Result | None:
        slot, job = self._running.pop(future)
        splits = job.contest.replicates[job.portion.replicate]
        try:
            outcome = self._workers.answer(future)
            result, predictions = result_of(
                outcome,
                job.experiment,
                splits,
                seed=job.seed,
                replicate=job.portion.replicate,
                runs_at_once=job.runs_at_once,
            )
        except Exception as error:
            # A process that has met a GPU error fails everything after it.
            self._retire(slot)
            if isinstance(error, WorkerLostError):
                self._lost(job, error)
            else:
                self._failed(job, error)
            return None
        self._idle.append(slot)
        save_result(result_path(self._out, job.experiment, job.seed), result, predictions)
        seconds = result.fit_seconds + result.predict_seconds
        note(f"{job}: macro-F1 {result.scores.macro.f1:.3f} ({seconds:.1f} s)")
        if isinstance(outcome.saved, str):
            self._failed(job, UselecdebError(f"{job} has its result, but cannot be saved. {outcome.saved}"))
            return result
        if self._save and outcome.saved:
            save_model(self._save, result, splits["test"].classes, outcome.saved)
        self._locks.pop(job).release()
        return result

    def _lost(self, job: Job, error: WorkerLostError) -> None:
        # Idle workers may have gone with it, and must not use up the job's attempts.
        while self._idle:
            self._greet(self._idle.popleft())
        job.losses += 1
        if job.losses == ATTEMPTS:
            self._failed(job, UselecdebError(f"{job} lost its worker {ATTEMPTS} times. {error}"))
            return
        note(f"{job}: its worker died, so it starts again")
        job.runs_at_once = 1
        self._ready.appendleft(job)

    def _failed(self, job: Job, error: Exception) -> None:
        note(f"{job}: failed ({type(error).__name__}: {error})")
        if self._errors:
            error = error.with_traceback(None)  # whose frames hold the model's memory
        self._errors.setdefault(job.experiment.key, error)
        self._locks.pop(job).release()

    def _retire(self, slot: int) -> None:
        self._workers.stop(slot)
        self._unstarted.append(slot)
