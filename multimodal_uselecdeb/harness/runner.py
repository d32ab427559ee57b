"""Run models on tasks and configs, skipping what is already done."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.sources import SOURCES, get_source, without_source
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, ConfigName, get_config
from multimodal_uselecdeb.corpus.own.answer_key import keep_key
from multimodal_uselecdeb.corpus.own.store import describe
from multimodal_uselecdeb.corpus.store import corpus_of
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.contest import ContestName, Contests
from multimodal_uselecdeb.harness.data import check_fit
from multimodal_uselecdeb.harness.entrant import Entrant
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK, Entry, entries_of, write_leaderboard
from multimodal_uselecdeb.harness.protocol import Factory, listens
from multimodal_uselecdeb.harness.registry import ModelSpec, find_model
from multimodal_uselecdeb.harness.results import Result
from multimodal_uselecdeb.harness.schedule import Job, Schedule
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK, get_task
from multimodal_uselecdeb.harness.workers import LocalWorkers, Workers
from multimodal_uselecdeb.progress import note, showing_progress, track
from multimodal_uselecdeb.storage import check_writable

MOST_JOBS = 1024


@dataclass(frozen=True)
class Cell:
    """The seeds of one model on one task and config. A model that reads no audio ignores the source."""

    model: str | Factory
    settings: Mapping[str, Any] = field(default_factory=dict)
    task: str = DEFAULT_TASK
    config: str = DEFAULT_CONFIG
    audio: str | None = None
    seeds: int = SEEDS_TO_RANK


def run(
    models: str | Factory | Sequence[str | Factory],
    *,
    task: str | Sequence[str] | None = None,
    config: ConfigName | Sequence[ConfigName] = DEFAULT_CONFIG,
    audio: str | None = None,
    seeds: int = SEEDS_TO_RANK,
    out: str | Path = "runs",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    jobs: int | None = None,
    ray: str | None = None,
    save: str | Path | None = None,
) -> list[Entry]:
    """Train and score each model on each task and config, and update `out/leaderboard.json`.

    A config may be the path of your own table. Seeds count from 0, and they take the replicates or folds
    of a config in turn. The task is `asd` by default, or the one that a config's labels can set.
    `audio` names the source for the models that read audio.
    `jobs` runs are made at once, on this machine or on the Ray cluster at the address `ray`.
    `save` is a folder for the trained models, which `load_model` reads.
    Returns the leaderboard entries of these runs.
    """
    names, audio = without_source(_several(config), audio)
    imported_earlier = set(sys.modules)
    models = _several(models)
    shares = share_settings(models, settings or {})
    cells = [
        Cell(model, share, each_task, name, audio, seeds)
        for name in [get_config(given).handle for given in names]
        for each_task in _several(task or default_task(name))
        for model, share in zip(models, shares, strict=True)
    ]
    results = run_cells(
        cells, out, jobs=jobs, ray=ray, save=save, progress=progress, imported_earlier=imported_earlier
    )
    return entries_of(results, Path(out).expanduser())


def run_cells(
    cells: Sequence[Cell],
    out: str | Path,
    *,
    jobs: int | None = None,
    ray: str | None = None,
    save: str | Path | None = None,
    progress: bool = True,
    imported_earlier: set[str] | None = None,
) -> list[Result]:
    """Start the cells in their order. Everything is checked before anything trains."""
    check_jobs(jobs)
    for cell in cells:
        check_seeds(cell.seeds)
        get_task(cell.task)
        get_config(cell.config)
    imported_earlier = imported_earlier or set(sys.modules)
    cell_specs = [spec_of(cell) for cell in cells]
    specs = [spec for index, spec in enumerate(cell_specs) if spec not in cell_specs[:index]]
    folder = Path(out).expanduser()
    if isinstance(save, bool):
        raise UselecdebError('`save` is the folder for the models, as in save="models".')
    models_folder = None if save is None else Path(save).expanduser()
    for target in filter(None, (folder, models_folder)):
        check_writable(target)
    contests = Contests()
    results: list[Result] = []
    with ExitStack() as stack:
        workers = stack.enter_context(_workers(contests, specs, jobs, ray))
        entrants = list(map(Entrant, specs, workers.setups(specs, imported_earlier)))
        # A dictionary, so that a seed which two cells share is run and returned once.
        plan = {
            (entrant, name, seed): None
            for cell, spec in zip(cells, cell_specs, strict=True)
            for entrant in [entrants[specs.index(spec)]]
            for name in [contest_of(cell, spec.name, entrant.setup.modalities)]
            for seed in range(cell.seeds)
        }
        names = dict.fromkeys(name for _, name, _ in plan)
        configs = {name.config: get_config(name.config) for name in names}
        # One config of each corpus, but every one of a user's tables.
        corpora = {config.copy or config.corpus: config for config in configs.values()}
        opened = list(map(corpus_of, corpora.values()))
        if progress:
            stack.enter_context(showing_progress())
        for config in corpora.values():
            if config.corpus == "own":
                note(describe(config))
        for name in names:
            if name.audio:
                contests.sound(configs[name.config], name.audio)
            if configs[name.config].corpus == "own":
                contests.get(name)  # refuses a task that the splits have too few labels for
        for corpus in opened:
            keep_key(corpus, folder)

        stack.callback(lambda: results and write_leaderboard(folder))
        waiting = (Job(entrant, contests.get(name), seed) for entrant, name, seed in plan)
        schedule = Schedule(waiting, entrants, workers, folder, models_folder)
        finished = stack.enter_context(closing(schedule.results()))
        for _ in track(range(len(plan)), "runs"):
            results.append(next(finished))
        results += finished  # no more come, but a model that could not be saved raises here
    return results


def contest_of(cell: Cell, model: str, modalities: Sequence[str]) -> ContestName:
    check_fit(model, modalities, get_config(cell.config), get_task(cell.task))
    audio = None if cell.audio is None else get_source(cell.audio).name
    if listens(modalities) and not audio:
        raise UselecdebError(f"Model {model!r} reads audio. Name a source: {', '.join(SOURCES)}.")
    return ContestName(cell.task, cell.config, audio if listens(modalities) else None)


def default_task(config: str) -> str:
    return get_config(config).tasks[0]


def share_settings(models: Sequence[str | Factory], settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each model, the settings that it has. One that none of them has is refused."""
    if not models:
        raise UselecdebError("Name at least one model.")
    parameters = [find_model(model).parameters for model in models]
    known = dict.fromkeys(name for each in parameters for name in each)
    for name in settings:
        if name not in known:
            raise UnknownNameError("setting", name, known)
    return [{name: value for name, value in settings.items() if name in each} for each in parameters]


def check_seeds(seeds: int) -> None:
    if seeds < 1:
        raise UselecdebError(f"The number of seeds must be at least 1, not {seeds}.")


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise UselecdebError(f"The number of jobs must be 1 to {MOST_JOBS}, not {jobs}.")


def spec_of(cell: Cell) -> ModelSpec:
    (settings,) = share_settings([cell.model], cell.settings)
    return find_model(cell.model).with_settings(settings)


@contextmanager
def _workers(
    contests: Contests, specs: Sequence[ModelSpec], jobs: int | None, ray: str | None
) -> Iterator[Workers]:
    if ray is None:
        yield Workers(contests) if jobs in (None, 1) else LocalWorkers(contests, jobs)
        return
    from multimodal_uselecdeb.harness.cluster import connected
    from multimodal_uselecdeb.harness.ray_workers import RayWorkers

    with connected(ray, specs, jobs) as share:
        yield RayWorkers(contests, share)


def _several(given: object) -> list[Any]:
    """One value or many, without repeats."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(dict.fromkeys(given))
    return [given]
