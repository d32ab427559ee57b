"""Workers on a Ray cluster. They are sent a trial's data, so they need no corpus, cache or shared disk."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.cluster import Share, import_ray
from multimodal_uselecdeb.harness.contest import Contests, Portion
from multimodal_uselecdeb.harness.entrant import Entrant, Setup, setups_of
from multimodal_uselecdeb.harness.fingerprint import code_of
from multimodal_uselecdeb.harness.protocol import Inputs
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.trial import Outcome, TrialData, attempt
from multimodal_uselecdeb.harness.workers import Place, WorkerLostError, Workers, call_remotely, checked_place

T = TypeVar("T")
Given = TypeVar("Given", bound=Inputs)

# Five replicates, with and without audio: the next model on a config finds them on the nodes.
_PORTIONS_KEPT = 10


class RayWorkers(Workers):
    def __init__(self, contests: Contests, share: Share) -> None:
        super().__init__(contests)
        self.size = share.workers
        self._ray = import_ray()
        self._actor = self._ray.remote(
            num_cpus=share.cpus, num_gpus=share.gpus, scheduling_strategy="SPREAD"
        )(_Actor)
        self._actors: dict[int, Any] = {}
        self._sent = lru_cache(_PORTIONS_KEPT)(lambda portion: self._ray.put(contests.data(portion)))

    def setups(self, specs: Sequence[ModelSpec], imported_earlier: Container[str]) -> list[Setup]:
        """A worker's, since the device and the libraries that count are those that train."""
        setups = self.call(setups_of, specs)
        return [
            setup if code_of(spec.factory, imported_earlier) else setup._replace(code=None)
            for spec, setup in zip(specs, setups, strict=True)
        ]

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        return self.answer(self._submit(0, function, *arguments))

    def greet(self, slot: int, entrants: Sequence[Entrant]) -> Future[Place]:
        return self._submit(slot, checked_place, entrants)

    def attempt(
        self, slot: int, spec: ModelSpec, seed: int, portion: Portion, saves: bool
    ) -> Future[Outcome]:
        return self._submit(slot, attempt_on_copy, spec, seed, self._sent(portion), saves)

    def answer(self, future: Future[T]) -> T:
        errors = self._ray.exceptions
        try:
            return future.result()
        except errors.RayTaskError as error:
            if isinstance(error.cause, UselecdebError):
                raise UselecdebError(str(error.cause)) from error
            raise
        except errors.RayError as error:
            raise WorkerLostError(" ".join(str(error).split())) from error

    def stop(self, slot: int) -> None:
        if actor := self._actors.pop(slot, None):
            self._ray.kill(actor)

    def _submit(self, slot: int, function: Callable[..., T], *arguments: object) -> Future[T]:
        if slot not in self._actors:
            self._actors[slot] = self._actor.remote()
        future: Future[T] = self._actors[slot].call.remote(function, *arguments).future()
        return future


class _Actor:
    def call(self, function: Callable[..., T], *arguments: object) -> T:
        return call_remotely(function, *arguments)


def attempt_on_copy(spec: ModelSpec, seed: int, data: TrialData, saves: bool = False) -> Outcome:
    return attempt(
        spec, seed, TrialData(_own(data.train), _own(data.validation), _own(data.questions)), saves
    )


def _own(given: Given) -> Given:
    """Ray's arrays are read-only. As in a local run, a model may edit all but the audio's."""
    columns = {name: column.copy() for name, column in given.columns.items()}
    others = {name: deepcopy(value) for name, value in vars(given).items() if name != "columns"}
    return replace(given, columns=columns, **others)
