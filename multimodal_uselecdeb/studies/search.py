"""Search a model's settings on the validation split."""

import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from multimodal_uselecdeb.audio.sources import without_source
from multimodal_uselecdeb.corpus.configs import DEFAULT_CONFIG, ConfigName, get_config
from multimodal_uselecdeb.errors import UselecdebError, needing_extra
from multimodal_uselecdeb.harness.cluster import PRIVATE, connected, import_ray
from multimodal_uselecdeb.harness.contest import Contests
from multimodal_uselecdeb.harness.entrant import Entrant
from multimodal_uselecdeb.harness.protocol import Factory
from multimodal_uselecdeb.harness.ray_workers import RayWorkers
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.results import Experiment
from multimodal_uselecdeb.harness.runner import Cell, check_jobs, contest_of, spec_of
from multimodal_uselecdeb.harness.settings_file import SettingsFile
from multimodal_uselecdeb.harness.trial import as_json, trial_data
from multimodal_uselecdeb.progress import showing_progress
from multimodal_uselecdeb.storage import check_writable, digest, try_lock, write_atomically

TRIALS = 50
MOST_TRIALS = 10_000
SEED = 0  # of every trial, and so replicate 0 of a config that has replicates


class Best(NamedTuple):
    file: Path
    chosen: SettingsFile
    macro_f1: float  # on the validation split
    failed: int  # trials


def tune(
    model: str | Factory,
    *,
    task: str | None = None,
    config: ConfigName = DEFAULT_CONFIG,
    audio: str | None = None,
    trials: int = TRIALS,
    out: str | Path = "runs",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    jobs: int | None = None,
    ray: str | None = None,
) -> Best:
    """TPE over the model's `search_space`, less the given settings. Finished trials are not repeated."""
    with needing_extra("ray", "A search"):
        import_ray("A search")
        from multimodal_uselecdeb.studies.journal import Journal, distributions_of
        from multimodal_uselecdeb.studies.ray_search import run_trials
    if not 1 <= trials <= MOST_TRIALS:
        raise UselecdebError(f"The number of trials must be 1 to {MOST_TRIALS:,}, not {trials}.")
    check_jobs(jobs)
    check_writable(Path(out).expanduser())
    (given,), audio = without_source([config], audio)
    selection = get_config(given)
    imported_earlier = set(sys.modules)
    cell = Cell(model, settings or {}, task or selection.tasks[0], selection.handle, audio)
    spec, contests = spec_of(cell), Contests()
    with (
        showing_progress() if progress else nullcontext(),
        connected(PRIVATE if ray is None else ray, [spec], jobs) as share,
    ):
        workers = RayWorkers(contests, share)
        entrant = Entrant(spec, workers.setups([spec], imported_earlier)[0])
        space = {
            name: each for name, each in workers.call(_space_of, spec).items() if name not in cell.settings
        }
        workers.stop(0)
        if not space:
            raise UselecdebError(f"Model {spec.name!r} has no `search_space`, or no setting is left in it.")
        distributions_of(space)
        contest = contests.get(contest_of(cell, spec.name, entrant.setup.modalities))
        key = digest([Experiment(**entrant.identity, **contest.identity).key, as_json(space)])[:12]
        name = re.sub(r"\W+", "-", spec.base_name, flags=re.ASCII)[:60]
        folder = Path(out).expanduser() / "searches" / cell.task / selection.name / f"{name}-{key}"
        if not (lock := try_lock(Path(out).expanduser() / ".locks" / f"search-{key}")):
            raise UselecdebError(f"This search is running already, in {folder}.")
        with ExitStack() as stack:
            stack.callback(lock.release)
            journal = Journal(folder, space)
            data = trial_data(contest.replicates[SEED], entrant.setup.modalities, asked="validation")
            run_trials(journal, trials, spec, SEED, data, share)
            best = journal.best()
            origin = {
                "validation_macro_f1": best.macro_f1,
                "trial": best.number,
                "trials": len(journal.trials),
            }
            chosen = SettingsFile(
                model=spec.base_name,
                settings=as_json(spec.changes) | best.settings,
                origin=contest.name._asdict() | {"config": selection.name} | origin,
            )
            write_atomically(folder / "best.json", chosen.model_dump_json(indent=1).encode() + b"\n")
    return Best(
        folder / "best.json", chosen, best.macro_f1, sum(bool(each.error) for each in journal.trials.values())
    )


def _space_of(spec: ModelSpec) -> dict[str, Any]:
    space = dict(getattr(spec.create(SEED), "search_space", {}))
    if unknown := space.keys() - spec.parameters.keys():
        raise UselecdebError(
            f"The `search_space` of {spec.name!r} has {min(unknown)!r}, which is not a setting."
        )
    return space
