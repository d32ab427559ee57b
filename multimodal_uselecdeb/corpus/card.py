"""The dataset card. Its figures are computed from the built corpus."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from multimodal_uselecdeb.corpus.assemble import US_ROSTER
from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS, CONFIGS, DATASET_VERSION, SPLITS, Config
from multimodal_uselecdeb.corpus.roster import read_roster
from multimodal_uselecdeb.corpus.schema import COMPONENTS, Row
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.corpus.text import count_words

_TEMPLATE = Path(__file__).with_name("card.md.jinja")


def render_card(usage: str | None = None) -> str:
    """`usage` takes the place of the lines on loading with this package, in a copy that holds the data."""
    corpus = open_corpus("us")
    sentences = corpus.read(CONFIGS["transcripts"], "train").to_pylist()
    labelled = [row for row in sentences if row["label"] is not None]
    debates = read_roster(US_ROSTER)
    annotated = {debate.name for debate in debates if debate.split}
    seconds = np.array([row["end"] - row["start"] for row in labelled]).round(3)
    added = (
        row
        for row in sentences
        if row["debate"] in annotated and not row["role"] and count_words(row["text"])
    )
    doubted = [row for row in labelled if row["debate"] == "42_2016"]

    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True, autoescape=False
    )
    environment.filters |= {"n": "{:,}".format, "percent": "{:.1%}".format}
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        usage=usage,
        version=DATASET_VERSION,
        data_hash=corpus.data_hash,
        sentences=len(sentences),
        labelled=len(labelled),
        components=Counter(COMPONENTS[row["component"]] for row in labelled),
        arguments=_argument_share(labelled),
        speakers=len({row["speaker"] for row in labelled}),
        parties=Counter(row["party"] for row in labelled).most_common(),
        hours=seconds.sum() / 3600,
        median=np.median(seconds),
        percentile_99=np.quantile(seconds, 0.99),
        very_short=int((seconds < 0.1).sum()),
        doubtful=sum(row["timing_quality"] == "doubtful" for row in labelled),
        other_with_spans=sum(not row["label"] and bool(row["spans"]) for row in labelled),
        added=Counter(row["debate"] for row in added).most_common(),
        doubted_share=_argument_share(doubted),
        doubted_run=max(
            len(list(run)) for tagged, run in groupby(bool(r["spans"]) for r in doubted) if not tagged
        ),
        neighbours=_share_with_neighbour_in_training(CONFIGS["paper_full"]),
        configs=[_describe(config) for config in BASE_CONFIGS],
        debates={
            split: [each.name.split("_")[0] for each in debates if each.split == split] for split in SPLITS
        },
    )


def _rows(config: Config, split: str) -> list[Row]:
    rows: list[Row] = (
        open_corpus(config.corpus).read(config, split).select(["debate", "position", "label"]).to_pylist()
    )
    return rows


def _describe(config: Config) -> dict[str, Any]:
    splits = {split: _rows(config, split) for split in config.splits}
    labelled = [row for rows in splits.values() for row in rows if row["label"] is not None]
    sizes = [f"{len(splits[split]):,}" if split in splits else "" for split in SPLITS]
    return {"name": config.name, "sizes": sizes, "arguments": _argument_share(labelled)}


def _argument_share(rows: list[Row]) -> float:
    return float(np.mean([row["label"] for row in rows]))


def _share_with_neighbour_in_training(config: Config) -> float:
    train = {(row["debate"], row["position"]) for row in _rows(config, "train")}
    test = _rows(config, "test")
    return sum(
        any((row["debate"], row["position"] + step) in train for step in (-1, 1)) for row in test
    ) / len(test)
