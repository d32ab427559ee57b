"""Where trials run: in this process, or in long-lived processes on this machine."""

import os
import platform
import sys
from collections.abc import Callable, Container, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from typing import NamedTuple, TypeVar

from multimodal_uselecdeb.audio.processes import Pool, thread_share
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.contest import Contests, Portion
from multimodal_uselecdeb.harness.entrant import Entrant, Setup, setups_of
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.trial import Outcome, attempt

T = TypeVar("T")

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


class Place(NamedTuple):
    machine: str
    gpu: str | None


class WorkerLostError(UselecdebError):
    pass


class Workers:
    """Numbered slots for one trial each. This class has a single one, which is the calling process."""

    size = 1

    def __init__(self, contests: Contests) -> None:
        self._contests = contests

    def setups(self, specs: Sequence[ModelSpec], imported_earlier: Container[str]) -> list[Setup]:
        return setups_of(specs, imported_earlier)

    def greet(self, slot: int, entrants: Sequence[Entrant]) -> Future[Place]:
        """Start the slot's worker if it has none, and have it check that it can run the entrants."""
        return _now(place)

    def attempt(
        self, slot: int, spec: ModelSpec, seed: int, portion: Portion, saves: bool
    ) -> Future[Outcome]:
        return _now(lambda: attempt(spec, seed, self._contests.data(portion), saves))

    def answer(self, future: Future[T]) -> T:
        """Raises the model's own error, or `WorkerLostError`."""
        return future.result()

    def stop(self, slot: int) -> None:
        pass


class LocalWorkers(Workers):
    """Each has a share of the cores and, in turn, one of the visible GPUs. They map the same cache."""

    def __init__(self, contests: Contests, size: int) -> None:
        super().__init__(contests)
        self.size = size
        self._executors: dict[int, Pool] = {}

    def greet(self, slot: int, entrants: Sequence[Entrant]) -> Future[Place]:
        if slot not in self._executors:
            self._executors[slot] = Pool(1, worker_environment(slot, self.size))
        return self._submit(slot, checked_place, entrants)

    def attempt(
        self, slot: int, spec: ModelSpec, seed: int, portion: Portion, saves: bool
    ) -> Future[Outcome]:
        return self._submit(slot, _attempt_from_cache, spec, seed, portion, saves)

    def answer(self, future: Future[T]) -> T:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerLostError(" ".join(str(error).split())) from error

    def stop(self, slot: int) -> None:
        if executor := self._executors.pop(slot, None):
            executor.close()

    def _submit(self, slot: int, function: Callable[..., T], *arguments: object) -> Future[T]:
        future: Future[T] = Future()
        try:
            future = self._executors[slot].submit(call_remotely, function, *arguments)
        except BrokenExecutor as error:  # killed while idle
            future.set_exception(error)
        return future


def worker_environment(slot: int, size: int) -> dict[str, str]:
    environment = thread_share(size)
    if gpus := visible_gpus():
        environment[VISIBLE_GPUS] = gpus[slot % len(gpus)]
    return environment


def visible_gpus() -> list[str]:
    """Asks torch, if a model has imported it."""
    torch = sys.modules.get("torch")
    count = torch.cuda.device_count() if torch else 0
    named = os.environ.get(VISIBLE_GPUS)
    return [name.strip() for name in named.split(",")][:count] if named else list(map(str, range(count)))


def place() -> Place:
    return Place(platform.node(), os.environ.get(VISIBLE_GPUS))


def checked_place(entrants: Sequence[Entrant]) -> Place:
    for entrant, setup in zip(entrants, setups_of([each.spec for each in entrants]), strict=True):
        entrant.check_same(setup, platform.node())
    return place()


def call_remotely(function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except UselecdebError as error:
        # A subclass with arguments of its own would not survive the way back.
        raise UselecdebError(str(error)) from error


def _now(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)
    return future


_own_contests = cache(Contests)


def _attempt_from_cache(spec: ModelSpec, seed: int, portion: Portion, saves: bool) -> Outcome:
    return attempt(spec, seed, _own_contests().data(portion), saves)
