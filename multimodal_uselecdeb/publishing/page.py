"""The leaderboard as a page: one file that loads nothing, with its data beside it for download."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from multimodal_uselecdeb.corpus.configs import CONFIGS, DEFAULT_CONFIG, OWN_NAME, get_config
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.answers import Graded, Grader
from multimodal_uselecdeb.harness.leaderboard import (
    LEADERBOARD,
    SEEDS_TO_RANK,
    Entry,
    Leaderboard,
    encode_leaderboard,
    spread,
)
from multimodal_uselecdeb.harness.results import result_files
from multimodal_uselecdeb.harness.statistics import interval_of
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK, TASKS
from multimodal_uselecdeb.pages import policy_hash
from multimodal_uselecdeb.publishing.remarks import SHARED_HARDWARE, is_shared, label_of, remarks_on
from multimodal_uselecdeb.publishing.schemas import write_schemas
from multimodal_uselecdeb.publishing.sheets import as_csv
from multimodal_uselecdeb.storage import write_atomically

_ASSETS = Path(__file__).with_name("page_assets")
_MARK = 'name="generator" content="uselecdeb"'


def write_page(board: Leaderboard, folder: Path) -> Path:
    page = folder / "index.html"
    if page.exists() and _MARK.encode() not in page.read_bytes():
        raise UselecdebError(f"{page} is another page than the leaderboard. Name another folder.")
    if not board.scored:
        raise UselecdebError("There are no entries to put on a page.")
    template, style, script = (
        (_ASSETS / name).read_text(encoding="utf-8") for name in ("page.html.jinja", "page.css", "page.js")
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["fingerprint"] = policy_hash
    html = environment.from_string(template).render(style=style, script=script, data=_data(board))
    # A folder of results keeps its own leaderboard.json, which has the entries that a filter left out.
    if not result_files(folder):
        write_atomically(folder / LEADERBOARD, encode_leaderboard(board))
    write_atomically(folder / "leaderboard.csv", as_csv(board))
    write_schemas(folder)
    write_atomically(page, html.encode())
    return page


def _data(board: Leaderboard) -> dict[str, Any]:
    grader, contests = Grader(), []
    for (task, config, _), group in groupby(board.scored, key=lambda entry: entry.contest):
        entries = list(group)
        if task not in TASKS or not (config in CONFIGS or OWN_NAME.fullmatch(config)):
            raise UselecdebError(
                f"This release does not know {task!r} on {config!r}. Use the one that ran it."
            )
        own = board.only(lambda *contest: contest == (task, config))  # noqa: B023
        rows, known = list(map(_row, entries)), CONFIGS.get(config)
        if not any(row["is_majority"] for row in rows):
            with suppress(UselecdebError):  # the corpus may not be at hand
                rows += _majority_row(entries[0], grader)
        contests.append(
            {
                "task": task,
                "config": config,
                "family": config.removesuffix(f"_{known.percent}") if known else config,
                "about": f"{TASKS[task].description.capitalize()}: {known.description if known else config}.",
                "data": entries[0].data_title,
                "notice": entries[0].dataset.notice,
                "rows": rows,
                "published": [row.model_dump() | {"label": label_of(row)} for row in own.published],
                "other_published": [figure.model_dump() for figure in own.other_published],
            }
        )
    configs = [*CONFIGS, *(each["config"] for each in contests)]
    contests.sort(key=lambda each: (list(TASKS).index(each["task"]), configs.index(each["config"])))
    return {
        "contests": contests,
        "defaults": {"task": DEFAULT_TASK, "config": DEFAULT_CONFIG},
        "seeds_to_rank": SEEDS_TO_RANK,
        "shared_hardware": SHARED_HARDWARE,
    }


def _row(entry: Entry) -> dict[str, Any]:
    unused = {"dataset", "macro_f1_by_seed", "class_f1", "checksum", "results"}
    return entry.model_dump(mode="json", exclude=unused) | {
        "label": label_of(entry),
        "remarks": remarks_on(entry),
        "is_shared": is_shared(entry),
        "is_majority": entry.model == "majority" and not entry.submission,
    }


def _majority_row(entry: Entry, grader: Grader) -> list[dict[str, Any]]:
    """Where nobody ran that model, its score follows from the labels."""
    runs = []
    for seed in range(get_config(entry.config).replicates):
        answers = grader.answers(entry.task, entry.config, seed)
        if answers.dataset != entry.dataset:
            return []
        size = len(answers.ids)
        commonest = np.bincount(answers.labels_of("train")).argmax()
        runs.append(Graded(answers, np.arange(size), np.full(size, commonest)))
    return [
        {
            "model": "majority",
            "label": "majority",
            "status": "from the labels",
            "macro_f1": spread([run.scores.macro.f1 for run in runs]).model_dump(),
            "interval": interval_of(runs).model_dump(),
            "train_size": answers.splits["train"].size,
            "is_majority": True,
        }
    ]
