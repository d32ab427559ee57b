"""The results that a folder holds for a cell, whatever code and device made them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.harness.metrics import Scores
from multimodal_uselecdeb.harness.results import Experiment, Result, finished_result
from multimodal_uselecdeb.harness.runner import Cell
from multimodal_uselecdeb.studies.report import Score

_PLACEMENT = ("device", "precision")


@dataclass(frozen=True)
class Runs:
    """The seeds of one experiment. Those of different experiments are never pooled."""

    results: list[Result]

    @property
    def experiment(self) -> Experiment:
        return self.results[0].experiment

    def has_seeds(self, count: int) -> bool:
        return {result.seed for result in self.results} >= set(range(count))

    def score(self, measure: Callable[[Scores], float] = lambda scores: scores.macro.f1) -> Score:
        return Score.of([measure(result.scores) for result in self.results], self.experiment.partial)


class Findings:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._experiments = cache(self._read)

    def runs(self, cell: Cell) -> Runs | None:
        """The experiment with all the audio, then with most seeds, then the newest."""
        wanted = _comparable(cell.settings)
        return max(
            (runs for settings, runs in self._namesakes(cell) if settings == wanted),
            key=lambda runs: (
                not runs.experiment.partial,
                len(runs.results),
                max(result.created for result in runs.results),
            ),
            default=None,
        )

    def has(self, cell: Cell) -> bool:
        """Not if it is partial, since more of the audio may be there by now."""
        runs = self.runs(cell)
        return runs is not None and runs.has_seeds(cell.seeds) and not runs.experiment.partial

    def values_of(self, setting: str, cell: Cell) -> set[str | None]:
        """Each value of the setting, None for its default, with which the cell has otherwise been run."""
        others = _comparable(cell.settings) | {setting: ""}
        return {found.get(setting) for found, _ in self._namesakes(cell) if found | {setting: ""} == others}

    def _namesakes(self, cell: Cell) -> list[tuple[dict[str, str], Runs]]:
        return [
            (_comparable(settings), runs)
            for runs in self._experiments(cell.task, cell.config)
            for model, settings in [parse_name(runs.experiment.model)]
            if model == cell.model and runs.experiment.audio in (None, cell.audio)
        ]

    def _read(self, task: str, config: str) -> list[Runs]:
        by_key: dict[str, dict[int, Result]] = defaultdict(dict)
        for path in sorted((self._out / "results" / task / config).glob("*/seed-*.json")):
            if result := finished_result(path):
                by_key[result.experiment.key][result.seed] = result
        return [Runs([seeds[seed] for seed in sorted(seeds)]) for seeds in by_key.values()]


def model_name(model: str, settings: Mapping[str, Any]) -> str:
    changes = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{model}[{changes}]" if changes else model


def parse_name(name: str) -> tuple[str, dict[str, str]]:
    """The model and the changed settings of a name such as `bert[epochs=3,recipe=paper]`."""
    model, _, changes = name.partition("[")
    _, *parts = re.split(r"(?:^|,)(\w+)=", changes.removesuffix("]"))
    return model, dict(zip(parts[::2], parts[1::2], strict=True))


def _comparable(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items() if name not in _PLACEMENT}
