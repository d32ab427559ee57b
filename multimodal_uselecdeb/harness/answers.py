"""The right answers of a test split, and predictions set against them.

`pa.array`, `to_numpy` and Arrow's scalars are avoided here: they import pandas, which takes 0.2 s.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from multimodal_uselecdeb.corpus.configs import OWN_NAME, SPLITS, Config, get_config, is_table
from multimodal_uselecdeb.corpus.own.answer_key import read_key
from multimodal_uselecdeb.corpus.store import Corpus, corpus_of
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.data import check_fit
from multimodal_uselecdeb.harness.metrics import Scores, score
from multimodal_uselecdeb.harness.protocol import Labels
from multimodal_uselecdeb.harness.results import Dataset, Result, SplitRecord, folder_of, predictions_path
from multimodal_uselecdeb.harness.tasks import Task, get_task
from multimodal_uselecdeb.storage import digest, sha256

Rows = NDArray[np.int64]
_MAX_STORED_BYTES = 1 << 20  # the largest test split takes about 25 kB
_BYTES_A_ROW = 1000  # on top of that for a user's own corpus, whose ids may be long


@dataclass(frozen=True)
class Answers:
    """One replicate of a task on a config. It reads only the columns that are asked for."""

    corpus: Corpus
    config: Config
    task: Task

    def column(self, name: str, split: str = "test") -> NDArray[Any]:
        return _column(self.corpus.file(self.config, split), name)[self._members(split)]

    @cached_property
    def ids(self) -> pa.Array:
        rows = np.flatnonzero(self._members("test")).astype(np.int64)
        indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
        return _arrow_column(self.corpus.file(self.config, "test"), "id").take(indices)

    @cached_property
    def labels(self) -> Labels:
        return self.labels_of("test")

    def labels_of(self, split: str) -> Labels:
        return self._class_of.take(self.column(self.corpus.answer_column, split))

    @cached_property
    def debate_names(self) -> NDArray[np.str_]:
        return np.array(sorted(set(self.column(self.corpus.unit_column))))

    @cached_property
    def debate_codes(self) -> Rows:
        return self.debate_names.searchsorted(self.column(self.corpus.unit_column).astype(str))

    @cached_property
    def splits(self) -> dict[str, SplitRecord]:
        ids = {split: self.column("id", split).tolist() for split in SPLITS}
        return {split: SplitRecord(size=len(each), hash=digest(each)) for split, each in ids.items()}

    @property
    def dataset(self) -> Dataset:
        return Dataset.of(self.config, self.corpus.data_hash)

    def rows_of(self, ids: Sequence[str], place: Callable[[int | None], str], partial: bool = False) -> Rows:
        """Where each id is in the test split. `place` names a row of the file, or with None the file."""
        expected = {id_: row for row, id_ in enumerate(self.column("id"))}
        seen: dict[str, int] = {}
        for index, id_ in enumerate(ids):
            if id_ not in expected:
                raise UselecdebError(f"{place(index)}: {self._why_not(id_)}.")
            if (first := seen.setdefault(id_, index)) != index:
                raise UselecdebError(f"{place(index)}: the id {id_!r} is repeated from {place(first)}.")
        if not seen or (len(seen) < len(expected) and not partial):
            missing = [id_ for id_ in expected if id_ not in seen]
            raise UselecdebError(
                f"{place(None)}: no row for {len(missing):,} of the {len(expected):,} test sentences of "
                f"{self.title}; the first missing id is {missing[0]!r}."
            )
        return np.array([expected[id_] for id_ in ids])

    @property
    def title(self) -> str:
        replicate = f" (replicate {self.config.replicate})" if self.config.replicates > 1 else ""
        return f"{self.task.name} on {self.config.base_name}{replicate}"

    @cached_property
    def _class_of(self) -> Labels:
        return np.array(self.task.classes_of(self.corpus.labels))

    def _members(self, split: str) -> NDArray[np.bool_]:
        file = self.corpus.file(self.config, split)
        in_config: NDArray[np.bool_] = _column(file, self.corpus.member_column(self.config, split))
        return in_config & (self._class_of.take(_column(file, self.corpus.answer_column)) >= 0)

    def _why_not(self, id_: str) -> str:
        if not id_:
            return "the id is empty"
        for split in SPLITS:
            file = self.corpus.file(self.config, split)
            if id_ in _column(file, "id")[_column(file, self.corpus.member_column(self.config, split))]:
                if split == "test":
                    return f"{id_!r} is not part of the task {self.task.name!r} ({self.task.description})"
                return f"{id_!r} is from the {split} split of {self.title}, not from its test split"
        if id_ in self.corpus.sentences(["id"])["id"].to_pylist():
            return f"{id_!r} is an extra id: that sentence is in no split of {self.title}"
        return f"{id_[:60]!r} is an extra id: the corpus has no such sentence"


@dataclass(frozen=True)
class Graded:
    """One run's predicted classes, for these rows of its test split."""

    answers: Answers
    rows: Rows
    predicted: Labels

    @property
    def truth(self) -> Labels:
        return self.answers.labels[self.rows]

    @property
    def scores(self) -> Scores:
        return score(self.truth, self.predicted, self.answers.task.classes)

    @property
    def split(self) -> SplitRecord:
        if len(self.rows) == len(self.answers.ids):
            return self.answers.splits["test"]
        return SplitRecord(size=len(self.rows), hash=digest(self.column("id").tolist()))

    def column(self, name: str) -> NDArray[Any]:
        return self.answers.column(name)[self.rows]

    def only(self, kept: NDArray[np.bool_]) -> "Graded":
        return Graded(self.answers, self.rows[kept], self.predicted[kept])


class Grader:
    """Opens each corpus and each test split once, however many runs it is given."""

    def __init__(self, keys_only: bool = False) -> None:
        """With `keys_only`, a user's corpus is read from beside its results, as on any other machine."""
        self._keys_only = keys_only
        self._configs: dict[str, Config] = {}
        self._corpora: dict[str, Corpus | UselecdebError] = {}
        self._answers: dict[tuple[str, str], Answers] = {}

    def answers(self, task: str, config: str, seed: int) -> Answers:
        """Seed N is tested on replicate N mod 5 of a config that has replicates."""
        base = self._config(config)
        selection = base.with_replicate(seed % base.replicates)
        check_fit("", (), base, get_task(task))
        answers = Answers(self._corpus(base), selection, get_task(task))
        return self._answers.setdefault((task, selection.name), answers)

    def splits_hash(self, task: str, config: str) -> str:
        replicates = [self.answers(task, config, seed) for seed in range(self._config(config).replicates)]
        return digest([[split.hash for split in answers.splits.values()] for answers in replicates])

    def _config(self, name: str) -> Config:
        if name not in self._configs:
            self._configs[name] = get_config(name)
        return self._configs[name]

    def _find_own(self, name: str, result: Path) -> None:
        """The cache's copy has the columns for a breakdown. The key beside the results outlasts it."""
        if not self._keys_only:
            with suppress(UselecdebError):
                self._config(name)
        if name not in self._configs:
            key = read_key(folder_of(result), name)
            self._configs[name], self._corpora[name] = key.config, key

    def _corpus(self, config: Config) -> Corpus:
        """A corpus that cannot be downloaded is tried only once."""
        name = config.name if config.corpus == "own" else config.corpus
        if name not in self._corpora:
            try:
                self._corpora[name] = corpus_of(config)
            except UselecdebError as error:
                self._corpora[name] = error
        if isinstance(corpus := self._corpora[name], UselecdebError):
            raise corpus
        return corpus

    def grade(self, path: Path, result: Result) -> Graded:
        """Read the predictions beside the result file at `path`, taking nothing in them on trust."""
        experiment = result.experiment
        if OWN_NAME.fullmatch(experiment.config):
            self._find_own(experiment.config, path)
        elif is_table(experiment.config):  # a result file must not make this read a file of its choosing
            raise UselecdebError(f"{path} has a path for its config, which no run writes.")
        answers = self.answers(experiment.task, experiment.config, result.seed)
        if experiment.dataset.hash != answers.corpus.data_hash:
            raise UselecdebError(
                f"{path} is of data {experiment.dataset.version} ({experiment.dataset.hash[:8]}), and this "
                f"release builds {answers.corpus.data_hash[:8]}. Use the release that wrote it."
            )
        file = predictions_path(path)
        ids, labels, chances = _stored_columns(file, result.predictions_sha256, answers)

        def place(index: int | None) -> str:
            return str(file) if index is None else f"{file}, row {index + 1}"

        if ids.equals(answers.ids):
            rows = np.arange(len(ids))
        else:
            rows = answers.rows_of(ids.to_pylist(), place, experiment.partial)
        classes, coded = answers.task.classes, labels.dictionary_encode(null_encoding="encode")
        class_of = [classes.index(name) if name in classes else -1 for name in coded.dictionary.to_pylist()]
        predicted = np.array(class_of).take(np.from_dlpack(coded.indices).astype(np.int64))
        if predicted[index := int(predicted.argmin())] < 0:
            raise UselecdebError(f"{place(index)}: unknown label {labels[index].as_py()!r}.")
        if chances is not None:
            # Half precision may round a probability to 0.5 itself, and a bf16 softmax sums to 1 ± 0.01.
            lead = (chances - 0.5) * (2 * predicted - 1)
            if not (is_valid := (lead >= -0.01) & (lead <= 0.51)).all():
                index = int(is_valid.argmin())
                raise UselecdebError(
                    f"{place(index)}: {chances[index]:.3g} is not a probability that gives the label "
                    f"{labels[index].as_py()!r}."
                )
        order = rows.argsort(kind="stable")
        return Graded(answers, rows[order], predicted[order])


def _stored_columns(
    file: Path, checksum: str, answers: Answers
) -> tuple[pa.Array, pa.Array, NDArray[np.float32] | None]:
    classes = answers.task.classes
    most = _MAX_STORED_BYTES + (len(answers.ids) * _BYTES_A_ROW if answers.config.corpus == "own" else 0)
    if not file.is_file():
        raise UselecdebError(f"{file} is missing, so its run cannot be rescored.")
    if file.stat().st_size > most:
        raise UselecdebError(f"{file} is over {most >> 20} MB, which no run's predictions are.")
    content = file.read_bytes()
    if sha256(content) != checksum:
        raise UselecdebError(f"{file} has changed: its SHA-256 is not the one in its result file.")
    columns = {"id": pa.string(), "label": pa.string(), f"p_{classes[1]}": pa.float16()}
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content))
        found = [(field.name, field.type) for field in parquet.schema_arrow]
        if found not in (list(columns.items()), list(columns.items())[:2]):
            raise UselecdebError(
                f"{file} does not have the columns {', '.join(columns)}, as they are stored."
            )
        if parquet.metadata.num_rows > _MAX_STORED_BYTES:
            raise UselecdebError(f"{file} has {parquet.metadata.num_rows:,} rows, which no test split has.")
        ids, labels, *chances = (each.combine_chunks() for each in parquet.read(use_threads=False).columns)
    except (pa.ArrowException, OSError) as error:
        raise UselecdebError(f"{file} is not a readable Parquet file: {error}") from None
    if not chances:
        return ids, labels, None
    filled = chances[0].to_numpy(False) if chances[0].null_count else np.from_dlpack(chances[0])
    return ids, labels, filled.astype(np.float32)


# Safe to keep, because a corpus file is named by its content.
@lru_cache(maxsize=512)
def _arrow_column(file: Path, name: str) -> pa.Array:
    with pq.ParquetFile(file) as parquet:
        if name not in parquet.schema_arrow.names:
            raise UselecdebError(
                f"Results keep no `{name}` of a user's corpus. Give the table as it was then, with --config."
            )
        return parquet.read([name], use_threads=False)[name].combine_chunks()


@lru_cache(maxsize=512)
def _column(file: Path, name: str) -> NDArray[Any]:
    column = _arrow_column(file, name)
    return np.array(column.to_pylist(), dtype=object if column.type == pa.string() else None)
