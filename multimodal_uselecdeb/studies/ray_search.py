"""A search's trials under Ray Tune. The journal is the only state: Tune's own files are thrown away."""

import logging
import time
from typing import Any

from ray import tune

from multimodal_uselecdeb.harness.cluster import Share
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.ray_workers import attempt_on_copy
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.schedule import ATTEMPTS
from multimodal_uselecdeb.harness.trial import TrialData, check_probabilities
from multimodal_uselecdeb.storage import WriteError, scratch_folder
from multimodal_uselecdeb.studies.journal import Journal, Trial

_METRIC = "macro_f1"


def run_trials(
    journal: Journal, trials: int, spec: ModelSpec, seed: int, data: TrialData, share: Share
) -> None:
    """Those of the first `trials` that the journal lacks. `data` asks about its validation split."""
    numbers = [number for number in range(trials) if number not in journal.trials]
    if not numbers:
        return
    # It would log a traceback for each lost worker; the journal reports the trials.
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    trainable = tune.with_parameters(_Trainable, spec=spec, seed=seed, data=data)
    searcher = _Searcher(journal, numbers)
    with scratch_folder() as scratch:
        tune.Tuner(
            tune.with_resources(trainable, {"cpu": share.cpus, "gpu": share.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=len(numbers),
                max_concurrent_trials=share.workers,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(scratch),
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=ATTEMPTS - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.failure:
        raise searcher.failure


class _Searcher(tune.search.Searcher):
    def __init__(self, journal: Journal, numbers: list[int]) -> None:
        super().__init__(_METRIC, "max")
        self._journal, self._numbers = journal, list(numbers)
        self._running: dict[str, tuple[int, dict[str, Any]]] = {}
        self.failure: WriteError | None = None

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        if self.failure:
            return str(self.FINISHED)
        number = self._numbers.pop(0)
        settings = self._journal.propose(number)
        self._running[trial_id] = number, settings
        return {"settings": tuple(settings.items())}  # Tune takes a nested dictionary for a space of its own

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        number, settings = self._running.pop(trial_id)
        if error or not result:
            result = {_METRIC: 0, "seconds": 0, "error": f"it brought down its worker {ATTEMPTS} times"}
        outcome = {name: result[name] for name in (_METRIC, "seconds", "error")}
        try:
            self._journal.add(Trial(number=number, settings=settings, **outcome))
        except WriteError as failure:  # Tune would take it for the trial's own
            self.failure = failure

    def save(self, checkpoint_path: str) -> None:
        pass


class _Trainable(tune.Trainable):
    def setup(self, config: dict[str, Any], spec: ModelSpec, seed: int, data: TrialData) -> None:
        self._spec, self._seed, self._data = spec, seed, data

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        started = time.perf_counter()
        try:
            macro_f1, cause = self._validation_f1(), None
        except Exception as error:
            if "CUDA error" in str(
                error
            ):  # this process would fail every later trial, so Tune must replace it
                raise
            macro_f1, cause = 0.0, " ".join(f"{type(error).__name__}: {error}".split())
        seconds = round(time.perf_counter() - started, 3)
        return {_METRIC: macro_f1, "seconds": seconds, "error": cause, "done": True}

    def _validation_f1(self) -> float:
        spec = self._spec.with_settings(self._spec.changes | dict(self.config["settings"]))
        validation = self._data.validation
        probabilities = attempt_on_copy(spec, self._seed, self._data).probabilities
        rows = [f"validation row {row}" for row in range(len(validation))]
        check_probabilities(probabilities, rows, validation.classes, spec.base_name)
        return score(validation.labels, probabilities.argmax(axis=1), validation.classes).macro.f1
