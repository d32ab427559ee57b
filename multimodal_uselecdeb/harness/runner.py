"""Run models on tasks and configs, skipping what is already done."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from multimodal_uselecdeb.corpus.configs import (
    DATASET_VERSION,
    DEFAULT_CONFIG,
    SAMPLE_NOTICE,
    Config,
    get_config,
)
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.data import check_fit, read_splits
from multimodal_uselecdeb.harness.fingerprint import Code, code_of, files_named_by
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK, Entry, summarise, write_leaderboard
from multimodal_uselecdeb.harness.progress import note, showing_progress, track
from multimodal_uselecdeb.harness.protocol import Factory
from multimodal_uselecdeb.harness.registry import ModelSpec, find_model
from multimodal_uselecdeb.harness.results import (
    Dataset,
    Experiment,
    Result,
    finished_result,
    result_path,
    save_result,
)
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK, Task, get_task
from multimodal_uselecdeb.harness.trial import as_json, modalities_of, run_trial
from multimodal_uselecdeb.storage import digest


def run(
    models: str | Factory | Sequence[str | Factory],
    *,
    task: str | Sequence[str] | None = None,
    config: str | Sequence[str] = DEFAULT_CONFIG,
    seeds: int = SEEDS_TO_RANK,
    out: str | Path = "runs",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> list[Entry]:
    """Train and score each model on each task and config, and update `out/leaderboard.json`.

    Seeds count from 0, and seed N uses replicate N mod 5 of a config that has replicates. The task is
    `asd` by default, or `claim` on `uk2015`. Returns the leaderboard entries of these runs.
    """
    if seeds < 1:
        raise UselecdebError(f"The number of seeds must be at least 1, not {seeds}.")
    contests = [
        (selection, get_task(name))
        for selection in map(get_config, _several(config))
        for name in _several(task or ("claim" if selection.corpus == "uk" else DEFAULT_TASK))
    ]
    entrants = [_Entrant(spec) for spec in _specs(_several(models), settings or {})]
    # Everything is checked before anything trains.
    for entrant, (selection, each_task) in product(entrants, contests):
        check_fit(entrant.spec.name, entrant.modalities, selection, each_task)
        open_corpus(selection.corpus)

    folder = Path(out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    try:
        with showing_progress() if progress else nullcontext():
            for selection, each_task in track(contests, "configs"):
                results += _run_contest(entrants, selection, each_task, seeds, folder)
    finally:
        if results:
            write_leaderboard(folder)
    return summarise(results)


class _Entrant:
    """A model's share of an experiment's identity, worked out once."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        model = spec.create(seed=0)
        self.modalities = modalities_of(model)
        settings = as_json(spec.settings | getattr(model, "resolved", {}))
        # Code that cannot be read cannot be shown to be unchanged, so its results are never reused.
        code = code_of(spec.factory) or Code(f"unread-{uuid.uuid4().hex}", {})
        revision = settings.get("revision")
        self.identity: dict[str, Any] = {
            "model": spec.name,
            "settings": settings,
            "revision": None if revision is None else str(revision),
            "device": str(settings.get("device", "cpu")),
            "code_hash": code.hash,
            "libraries": code.libraries,
            "files": files_named_by(spec.settings),
        }


def _run_contest(
    entrants: list[_Entrant], config: Config, task: Task, seeds: int, out: Path
) -> Iterator[Result]:
    corpus = open_corpus(config.corpus)
    replicates = [
        read_splits(corpus, config.with_replicate(index), task) for index in range(config.replicates)
    ]
    notice = SAMPLE_NOTICE if config.corpus == "sample" else None
    contest: dict[str, Any] = {
        "task": task.name,
        "config": config.name,
        "audio": None,
        "dataset": Dataset(
            corpus=config.corpus, version=DATASET_VERSION, hash=corpus.data_hash, notice=notice
        ),
        "splits_hash": digest([[split.hash for split in splits.values()] for splits in replicates]),
    }
    for entrant, seed in track(list(product(entrants, range(seeds))), f"{task.name} on {config.name}"):
        experiment = Experiment(**entrant.identity, **contest)
        path = result_path(out, experiment, seed)
        with FileLock(out / ".locks" / f"{experiment.key}-{seed}"):
            result = finished_result(path)
            outcome = "already done"
            if result is None:
                replicate = seed % len(replicates)
                result, predictions = run_trial(
                    entrant.spec, experiment, replicates[replicate], seed, replicate
                )
                save_result(path, result, predictions)
                outcome = f"{result.fit_seconds + result.predict_seconds:.1f} s"
        name = f"{experiment.model}, {task.name} on {config.name}, seed {seed}"
        note(f"{name}: macro-F1 {result.scores.macro.f1:.3f} ({outcome})")
        yield result


def _specs(models: list[str | Factory], settings: Mapping[str, Any]) -> list[ModelSpec]:
    if not models:
        raise UselecdebError("Name at least one model.")
    specs = [find_model(model) for model in models]
    known = [name for spec in specs for name in spec.parameters]
    for name in settings:
        if name not in known:
            raise UnknownNameError("setting", name, known)
    return [spec.with_settings(settings) for spec in specs]


def _several(given: object) -> list[Any]:
    """One value or many, without repeats."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(dict.fromkeys(given))
    return [given]
