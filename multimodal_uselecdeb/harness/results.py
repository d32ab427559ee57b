"""What a run leaves on disk: `seed-N.json` and, beside it, its predictions in `seed-N.parquet`."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from multimodal_uselecdeb.corpus.configs import DATASET_VERSION, Config
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.metrics import Scores
from multimodal_uselecdeb.harness.protocol import Labels, Probabilities
from multimodal_uselecdeb.harness.usage import PeakMemory
from multimodal_uselecdeb.storage import (
    digest,
    file_sha256,
    parquet_bytes,
    read_record,
    write_atomically,
    write_record,
)

RESULTS = "results"  # of runs that the harness made
SUBMISSIONS = "submissions"  # of predictions that were handed in
NO_EXTRA_DATA = "none"
# One line, with nothing that a terminal obeys or that turns the text around it.
Line = Annotated[str, Field(max_length=300, pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+$")]


class DamagedResultError(UselecdebError):
    pass


class Dataset(BaseModel):
    corpus: str
    version: str
    hash: str
    notice: str | None  # set when the data is not the benchmark's

    @classmethod
    def of(cls, config: Config, data_hash: str) -> "Dataset":
        version = "own" if config.corpus == "own" else DATASET_VERSION
        return cls(corpus=config.corpus, version=version, hash=data_hash, notice=config.notice)


class Submission(BaseModel):
    """What a submitter declares. None of it can be checked."""

    extra_data: Line | None = None  # any training data besides the config's, or "none"; None if not declared
    description: Line | None = None
    url: Annotated[str, Field(max_length=300, pattern=r"^https?://[!-~]+$")] | None = None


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
    submission: Submission | None = None  # set when the predictions were handed in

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
    hardware: str  # empty, and the times 0, where predictions were handed in alone
    runs_at_once: int = 1  # sharing that hardware; the times above are then longer than a lone run's
    package_version: str
    created: datetime.datetime


def result_path(out: Path, experiment: Experiment, seed: int) -> Path:
    model = re.sub(r"[^A-Za-z0-9_]+", "-", experiment.model)[:60].strip("-")
    if experiment.submission:
        # A name has one entry for each task, config and audio source, so the key is no part of the path.
        is_plain = model and experiment.model.isascii()
        name = model.lower() if is_plain else f"{model.lower()}-{digest(experiment.model)[:8]}".strip("-")
        config = experiment.config + (f"-{experiment.audio}" if experiment.audio else "")
        folder = Path(SUBMISSIONS, name, experiment.task, config)
    else:
        folder = Path(RESULTS, experiment.task, experiment.config, f"{model}-{experiment.key}")
    return out / folder / f"seed-{seed}.json"


def folder_of(result: Path) -> Path:
    """The `out` of `result_path`."""
    return result.joinpath(*[".."] * 5).resolve()


def predictions_path(result: Path) -> Path:
    return result.with_suffix(".parquet")


def encode_predictions(ids: pa.ChunkedArray, probabilities: Probabilities, classes: Sequence[str]) -> bytes:
    return encode_labels(ids, probabilities.argmax(axis=1), probabilities[:, 1], classes)


def encode_labels(
    ids: pa.ChunkedArray, labels: Labels, chances: Probabilities | None, classes: Sequence[str]
) -> bytes:
    """`label` is what gets scored. One half-precision probability keeps many runs small enough for git."""
    columns = {"id": ids, "label": pa.array(classes).take(labels)}
    encodings = {"id": "DELTA_BYTE_ARRAY"}
    if chances is not None:
        columns[f"p_{classes[1]}"] = chances.astype(np.float16)
        encodings[f"p_{classes[1]}"] = "BYTE_STREAM_SPLIT"
    return parquet_bytes(
        pa.table(columns),
        use_dictionary=["label"],
        column_encoding=encodings,
        write_statistics=False,
        store_schema=False,
    )


def save_result(path: Path, result: Result, predictions: bytes) -> None:
    write_atomically(predictions_path(path), predictions)
    # Written last: a run counts only once this file is there.
    write_record(path, result)


def read_result(path: Path, *, check_seal: bool = True) -> Result:
    try:
        return read_record(path, Result, "schema_version", check_seal=check_seal)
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


def result_files(out: Path) -> list[Path]:
    return [
        path
        for kind in (RESULTS, SUBMISSIONS)
        for path in sorted(out.glob(f"{kind}/*/*/*/seed-*.json"), key=str)
    ]


def read_result_in(out: Path, path: Path, *, check_seal: bool = True) -> Result:
    result = read_result(path, check_seal=check_seal)
    if not result.experiment.submission and path.is_relative_to(out / SUBMISSIONS):
        raise UselecdebError(
            f"{path} is among the submissions but claims to be a run of the harness. "
            "Move its folder away and enter it with `uselecdeb submit FOLDER`."
        )
    return result


def read_results(out: Path) -> list[Result]:
    return [read_result_in(out, path) for path in result_files(out)]


def read_entry_folder(folder: Path) -> dict[Path, Result]:
    results = {path: read_result(path) for path in sorted(folder.glob("seed-*.json"))}
    if len({result.experiment.key for result in results.values()}) != 1:
        raise UselecdebError(f"{folder} is not the folder of one entry, with its seed-N.json files.")
    return results


def require_results(out: Path) -> None:
    if not any((out / kind).is_dir() for kind in (RESULTS, SUBMISSIONS)):
        raise UselecdebError(f"{out} has no results. Name a folder that `uselecdeb run --out` wrote.")
