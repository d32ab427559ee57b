"""Run models on tasks and configs, skipping what is already done."""

import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from multimodal_uselecdeb.audio.sources import SOURCES, AudioSource, get_source, without_source
from multimodal_uselecdeb.corpus.configs import (
    DEFAULT_CONFIG,
    get_config,
)
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.contest import Contest
from multimodal_uselecdeb.harness.data import check_fit
from multimodal_uselecdeb.harness.fingerprint import Code, code_of, files_named_by
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK, Entry, summarise, write_leaderboard
from multimodal_uselecdeb.harness.protocol import Factory, listens
from multimodal_uselecdeb.harness.registry import ModelSpec, find_model
from multimodal_uselecdeb.harness.results import (
    Experiment,
    Result,
    finished_result,
    result_path,
    save_result,
)
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK, get_task
from multimodal_uselecdeb.harness.trial import as_json, modalities_of, run_trial
from multimodal_uselecdeb.progress import note, showing_progress, track


def run(
    models: str | Factory | Sequence[str | Factory],
    *,
    task: str | Sequence[str] | None = None,
    config: str | Sequence[str] = DEFAULT_CONFIG,
    audio: str | None = None,
    seeds: int = SEEDS_TO_RANK,
    out: str | Path = "runs",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> list[Entry]:
    """Train and score each model on each task and config, and update `out/leaderboard.json`.

    Seeds count from 0, and seed N uses replicate N mod 5 of a config that has replicates. The task is
    `asd` by default, or `claim` on `uk2015`. `audio` names the source for the models that read audio.
    Returns the leaderboard entries of these runs.
    """
    if seeds < 1:
        raise UselecdebError(f"The number of seeds must be at least 1, not {seeds}.")
    names, audio = without_source(_several(config), audio)
    wanted = [
        (selection, get_task(name))
        for selection in map(get_config, names)
        for name in _several(task or ("claim" if selection.corpus == "uk" else DEFAULT_TASK))
    ]
    imported_earlier = set(sys.modules)
    entrants = [_Entrant(spec, imported_earlier) for spec in _specs(_several(models), settings or {})]
    source = _source_for(entrants, audio)
    # Everything is checked before anything trains.
    for entrant, (selection, each_task) in product(entrants, wanted):
        check_fit(entrant.spec.name, entrant.modalities, selection, each_task)
    corpora = {selection.corpus: selection for selection, _ in wanted}
    for corpus in corpora:
        open_corpus(corpus)

    folder = Path(out).expanduser()
    results: list[Result] = []
    try:
        with showing_progress() if progress else nullcontext():
            sounds = {corpus: Sound(selection, source) for corpus, selection in corpora.items() if source}
            for selection, each_task in track(wanted, "configs"):
                contests = {
                    listens: Contest(selection, each_task, sounds[selection.corpus] if listens else None)
                    for listens in {entrant.listens for entrant in entrants}
                }
                results += _run_contest(entrants, contests, seeds, folder)
    finally:
        if results:
            write_leaderboard(folder)
    return summarise(results)


class _Entrant:
    """A model's share of an experiment's identity, worked out once."""

    def __init__(self, spec: ModelSpec, imported_earlier: set[str]) -> None:
        self.spec = spec
        model = spec.create(seed=0)
        self.modalities = modalities_of(model)
        self.listens = listens(self.modalities)
        settings = as_json(spec.settings | getattr(model, "resolved", {}))
        # Code that cannot be read cannot be shown to be unchanged, so its results are never reused.
        code = code_of(spec.factory, imported_earlier) or Code(f"unread-{uuid.uuid4().hex}", {})
        revision = settings.get("revision")
        self.identity: dict[str, Any] = {
            "model": spec.name,
            "settings": settings,
            "revision": None if revision is None else str(revision),
            "device": str(settings.get("device", "cpu")),
            "code_hash": code.hash,
            "libraries": code.libraries,
            "files": files_named_by(spec.settings | {"revision": None}),
        }


def _run_contest(
    entrants: list[_Entrant], contests: dict[bool, Contest], seeds: int, out: Path
) -> Iterator[Result]:
    title = contests[entrants[0].listens].title
    for entrant, seed in track(list(product(entrants, range(seeds))), title):
        contest = contests[entrant.listens]
        experiment = Experiment(**entrant.identity, **contest.identity)
        path = result_path(out, experiment, seed)
        with FileLock(out / ".locks" / f"{experiment.key}-{seed}"):
            result = finished_result(path)
            outcome = "already done"
            if result is None:
                replicate = seed % len(contest.replicates)
                result, predictions = run_trial(
                    entrant.spec, experiment, contest.replicates[replicate], seed, replicate
                )
                save_result(path, result, predictions)
                outcome = f"{result.fit_seconds + result.predict_seconds:.1f} s"
        name = f"{experiment.model}, {contest.title}, seed {seed}"
        note(f"{name}: macro-F1 {result.scores.macro.f1:.3f} ({outcome})")
        yield result


def _source_for(entrants: list[_Entrant], audio: str | None) -> AudioSource | None:
    source = None if audio is None else get_source(audio)
    listeners = [entrant.spec.name for entrant in entrants if entrant.listens]
    if listeners and not source:
        raise UselecdebError(f"Model {listeners[0]!r} reads audio. Name a source: {', '.join(SOURCES)}.")
    return source if listeners else None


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
