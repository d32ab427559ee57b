"""What a run leaves on disk: `seed-N.json` and, beside it, its predictions in `seed-N.parquet`."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.metrics import Scores
from multimodal_uselecdeb.harness.protocol import Probabilities
from multimodal_uselecdeb.harness.usage import PeakMemory
from multimodal_uselecdeb.storage import digest, file_sha256, parquet_bytes, read_record, write_atomically


class DamagedResultError(UselecdebError):
    pass


class Dataset(BaseModel):
    corpus: str
    version: str
    hash: str
    notice: str | None  # set when the data is not real


class Experiment(BaseModel):
    """All that decides a result, but for the seed. Runs of equal experiments make one leaderboard entry."""

    model: str
    task: str
    config: str
    audio: str | None
    dataset: Dataset
    splits_hash: str  # of every split of every replicate
    settings: dict[str, Any]
    revision: str | None
    device: str
    code_hash: str
    libraries: dict[str, str]
    files: dict[str, str]
    audio_hash: str | None = None
    audio_notice: str | None = None  # set when the voice is artificial
    partial: bool = False  # some sentences were left out for want of audio

    @property
    def key(self) -> str:
        # Without defaults, so that a field added in a later release leaves stored keys as they are.
        return digest(self.model_dump(exclude_defaults=True))[:12]


class SplitRecord(BaseModel):
    size: int
    hash: str


class Result(BaseModel):
    schema_version: Literal[1] = 1
    experiment: Experiment
    seed: int
    replicate: int
    splits: dict[str, SplitRecord]
    scores: Scores  # on the test split
    predictions_sha256: str
    details: dict[str, Any]
    fit_seconds: float
    predict_seconds: float
    peak_memory: PeakMemory
    hardware: str
    runs_at_once: int = 1  # sharing that hardware; the times above are then longer than a lone run's
    package_version: str
    created: datetime.datetime


def result_path(out: Path, experiment: Experiment, seed: int) -> Path:
    model = re.sub(r"[^A-Za-z0-9_]+", "-", experiment.model)[:60].strip("-")
    return (
        out
        / "results"
        / experiment.task
        / experiment.config
        / f"{model}-{experiment.key}"
        / f"seed-{seed}.json"
    )


def predictions_path(result: Path) -> Path:
    return result.with_suffix(".parquet")


def encode_predictions(ids: pa.ChunkedArray, probabilities: Probabilities, classes: Sequence[str]) -> bytes:
    """`label` is what gets scored. One half-precision probability keeps many runs small enough for git."""
    column = f"p_{classes[1]}"
    labels = pa.array(classes).take(probabilities.argmax(axis=1))
    return parquet_bytes(
        pa.table({"id": ids, "label": labels, column: probabilities[:, 1].astype(np.float16)}),
        use_dictionary=["label"],
        column_encoding={"id": "DELTA_BYTE_ARRAY", column: "BYTE_STREAM_SPLIT"},
        write_statistics=False,
        store_schema=False,
    )


def save_result(path: Path, result: Result, predictions: bytes) -> None:
    write_atomically(predictions_path(path), predictions)
    # Written last: a run counts only once this file is there.
    write_atomically(path, result.model_dump_json(indent=1).encode() + b"\n")


def read_result(path: Path) -> Result:
    try:
        return read_record(path, Result, "schema_version")
    except ValidationError as error:
        raise damaged(path, error, "Repeat that run, or move the file away.") from None


def damaged(path: Path, error: ValidationError, remedy: str) -> DamagedResultError:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "file"
    return DamagedResultError(f"{path} is damaged ({where}: {first['msg']}). {remedy}")


def finished_result(path: Path) -> Result | None:
    """The stored result, unless it or its predictions are missing or damaged."""
    try:
        result = read_result(path)
        return result if file_sha256(predictions_path(path)) == result.predictions_sha256 else None
    except (FileNotFoundError, DamagedResultError):
        return None


def read_results(out: Path) -> list[Result]:
    return [read_result(path) for path in sorted(out.glob("results/*/*/*/seed-*.json"))]
