"""A search's finished trials, a file each, and what TPE proposes from them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.trial import as_json
from multimodal_uselecdeb.progress import note
from multimodal_uselecdeb.storage import read_record, write_record


class Trial(BaseModel):
    schema_version: Literal[1] = 1
    number: int
    settings: dict[str, Any]
    macro_f1: float  # on the validation split; 0 if it failed, which turns TPE away from such settings
    seconds: float
    error: str | None = None


class Journal:
    def __init__(self, folder: Path, space: Mapping[str, Any]) -> None:
        self._folder, self._distributions = folder, distributions_of(space)
        self._choices = as_json({name: each for name, each in space.items() if isinstance(each, list)})
        self.trials = {
            trial.number: trial for trial in map(_read, sorted(folder.glob("trial-*.json"))) if trial
        }
        # If nothing worked, the cause was not the settings, and it may have been put right since.
        if all(trial.error for trial in self.trials.values()):
            self.trials = {}

    def propose(self, number: int) -> dict[str, Any]:
        """It depends on the number and the earlier trials alone, so neither a kill nor damage changes it."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=number))
        for trial in (self.trials[earlier] for earlier in sorted(self.trials) if earlier < number):
            drawn = {
                name: self._choices[name].index(value) if name in self._choices else value
                for name, value in trial.settings.items()
            }
            study.add_trial(
                optuna.trial.create_trial(
                    params=drawn, distributions=self._distributions, value=trial.macro_f1
                )
            )
        drawn = study.ask(self._distributions).params
        return {
            name: self._choices[name][value] if name in self._choices else value
            for name, value in drawn.items()
        }

    def add(self, trial: Trial) -> None:
        write_record(self._folder / f"trial-{trial.number}.json", trial)
        self.trials[trial.number] = trial
        outcome = f"failed ({trial.error})" if trial.error else f"validation macro-F1 {trial.macro_f1:.3f}"
        note(f"trial {trial.number}: {outcome} ({trial.seconds:.1f} s)")

    def best(self) -> Trial:
        worked = [trial for trial in self.trials.values() if not trial.error]
        if not worked:
            raise UselecdebError(f"Every trial failed. The first: {self.trials[min(self.trials)].error}")
        return max(worked, key=lambda trial: (trial.macro_f1, -trial.number))


def distributions_of(space: Mapping[str, Any]) -> dict[str, Any]:
    """Choices are drawn by their index, so that they may be any JSON values."""
    distributions: dict[str, Any] = {}
    for name, each in space.items():
        match each:
            case list([_, *_]):
                distributions[name] = CategoricalDistribution(range(len(each)))
            case (int() | float() as low, int() | float() as high) if 0 < low <= high < math.inf:
                distributions[name] = FloatDistribution(low, high, log=True)
            case _:
                raise UselecdebError(
                    f"`search_space` gives {name!r} as {each!r}. Give a list of choices, or a (low, high) "
                    "tuple with 0 < low <= high."
                )
    return distributions


def _read(path: Path) -> Trial | None:
    try:
        return read_record(path, Trial, "schema_version")
    except ValidationError:
        note(f"{path} is damaged, so that trial is repeated.")
        return None
