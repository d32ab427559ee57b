"""Other people's figures, to stand beside ours. None of them has predictions to rescore."""

import tomllib
from functools import cache
from importlib import resources
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

MESTRE = "Mestre et al. 2023"
LIPPI = "Lippi & Torroni 2016"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Figure(_Frozen):
    mean: float
    std: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, given: Any) -> Any:
        return dict(zip(("mean", "std"), given, strict=False)) if isinstance(given, list) else given


class PublishedMeasures(_Frozen):
    precision: Figure | None = None
    recall: Figure | None = None
    f1: Figure


class PublishedRow(_Frozen):
    """What a paper does not give is None."""

    paper: str
    table: str | None = None
    model: str  # our name for the same system, where we have one
    task: str
    config: str
    audio: str | None = None  # `original`, or the paper's own artificial voice, which is never one of ours
    speaker: str | None = None  # set where the figure is for one speaker's sentences
    seeds: int | None = None
    same_protocol: bool = True  # False where the data or folds are not the config's; the note says how
    note: str | None = None
    macro: PublishedMeasures | None = None
    weighted: PublishedMeasures | None = None
    accuracy: Figure | None = None
    per_class: dict[str, PublishedMeasures] = {}

    @property
    def source(self) -> str:
        return f"{self.paper}, Table {self.table}" if self.table else self.paper


def published_rows() -> list[PublishedRow]:
    return list(_rows())


@cache
def _rows() -> tuple[PublishedRow, ...]:
    text = resources.files(__package__).joinpath("published.toml").read_text(encoding="utf-8")
    return tuple(map(PublishedRow.model_validate, tomllib.loads(text)["rows"]))
