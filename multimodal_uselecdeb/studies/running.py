"""Fill several suites in one run, the cheapest cells first."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.errors import UnknownNameError
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK
from multimodal_uselecdeb.harness.results import Result
from multimodal_uselecdeb.harness.runner import Cell, check_jobs, check_seeds, run_cells, share_settings
from multimodal_uselecdeb.studies.catalogue import get_suite
from multimodal_uselecdeb.studies.findings import Findings
from multimodal_uselecdeb.studies.suite import DEFAULT_AUDIO, Request

# Rough costs of a run on all the data, with the tuned recipe and with the paper's. They only set the order.
_COSTS = {
    **dict.fromkeys(("random", "duration", "svm", "svm-audio"), (0.1, 0.1)),
    "light": (5, 5),
    "bilstm": (2, 10),
    "audio": (4, 200),
    "bilstm-audio": (6, 50),
    "bert": (10, 300),
    "bert-audio": (14, 3000),
    "context": (30, 30),
}
_BALANCED_SHARE = 0.47


def requests_for(
    names: Sequence[str],
    out: Path,
    audio: str | None = None,
    seeds: int = SEEDS_TO_RANK,
    settings: Mapping[str, Any] | None = None,
) -> list[Request]:
    """Each suite gets the settings that one of its models has."""
    check_seeds(seeds)
    suites = {name: get_suite(name) for name in names}
    models = [model for suite in suites.values() for model in suite.models]
    shares = dict(zip(models, share_settings(models, settings), strict=True)) if settings else {}
    source = get_source(DEFAULT_AUDIO if audio is None else audio).name
    return [
        Request(
            name,
            out.expanduser(),
            source,
            seeds,
            {key: value for model in suite.models for key, value in shares.get(model, {}).items()},
        )
        for name, suite in suites.items()
    ]


def cells_of(
    requests: Sequence[Request], models: Sequence[str] = (), configs: Sequence[str] = ()
) -> list[Cell]:
    """Cheapest first, and only of these models and configs if any are named."""
    cells = [cell for request in requests for cell in get_suite(request.suite).cells(request)]
    for kind, wanted in (("model", models), ("config", configs)):
        known = dict.fromkeys(getattr(cell, kind) for cell in cells)
        for name in wanted:
            if name not in known:
                raise UnknownNameError(f"suite's {kind}", name, known)
        cells = [cell for cell in cells if not wanted or getattr(cell, kind) in wanted]
    return sorted(cells, key=_cost)


def fill(
    requests: Sequence[Request],
    models: Sequence[str] = (),
    configs: Sequence[str] = (),
    *,
    jobs: int | None = None,
    ray: str | None = None,
    save: Path | None = None,
    present_code: bool = False,
) -> list[Result]:
    """Run what is missing. With `present_code` or `save`, results of other code or devices do not count."""
    check_jobs(jobs)
    out = requests[0].out
    findings = Findings(out)
    wanted = cells_of(requests, models, configs)
    cells = wanted if present_code or save else [cell for cell in wanted if not findings.has(cell)]
    return run_cells(cells, out, jobs=jobs, ray=ray, save=save) if cells else []


def _cost(cell: Cell) -> float:
    config = get_config(cell.config)
    tuned, paper = _COSTS.get(str(cell.model), (1, 1))
    cost = paper if cell.settings.get("recipe") == "paper" else tuned
    if cell.settings.get("patience") == 0:
        cost *= 5
    return cost * config.percent * (_BALANCED_SHARE if config.balanced else 1)
