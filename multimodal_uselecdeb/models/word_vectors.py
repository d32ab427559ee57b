"""Pretrained word vectors: GloVe from the Hub or from a file, or a substitute made from a text encoder."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

import huggingface_hub
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from multimodal_uselecdeb.audio.hub import resolve_revision
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.models.pretrained import read_checkpoint

Vector = NDArray[np.float32]
Lookup = Callable[[Sequence[str]], Vector]  # a row for each word, of NaN for an unknown one

GLOVE = "glove"
_REPOSITORY, _ARCHIVE, _MEMBER = "stanfordnlp/glove", "glove.6B.zip", "glove.6B.200d.txt"
_SIZE = 200
_GLOVE_DEVIATION = 0.4


class WordVectors:
    def __init__(self, name: str) -> None:
        self._name = name
        self._file = _glove_archive() if name == GLOVE else Path(name).expanduser()
        is_file = self._file.is_file()
        if not is_file and self._file.suffix in (".txt", ".zip"):
            raise UselecdebError(f"There is no file of word vectors at {name}.")
        self.revision = None if is_file else resolve_revision(name, "main")
        is_glove = is_file and self._file.name in (_ARCHIVE, _MEMBER)
        self.notice = None if is_glove else f"word vectors from {name}, a substitute for GloVe 6B 200d"

    def open(self) -> Lookup:
        if self._file.is_file():
            return _from_file(self._file.resolve(), self._file.stat().st_mtime_ns)
        return (_from_encoder if self.revision else _from_encoder.__wrapped__)(self._name, self.revision)


def _glove_archive() -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, _ARCHIVE))
    except OSError as error:
        raise UselecdebError(
            f"Cannot get GloVe from {_REPOSITORY} on the Hugging Face Hub. Set `embeddings` to your copy of "
            f"{_MEMBER}, or to a text encoder as a substitute, such as google-bert/bert-base-uncased. "
            f"The cause: {error}"
        ) from error


@lru_cache(maxsize=1)
def _from_file(path: Path, modified: int) -> Lookup:
    try:
        table = _read_table(path)
        matrix = np.column_stack([column.cast(pa.float32()).to_numpy() for column in table.columns[1:]])
        if matrix.shape[1] < 2 or not np.isfinite(matrix).all():
            raise ValueError("some numbers are missing")
    except (ValueError, KeyError, pa.ArrowException, zipfile.BadZipFile) as error:
        raise UselecdebError(
            f"{path} is not in GloVe's format, a word and its numbers on each line: {str(error)[:200]}"
        ) from error
    rows = {word: row for row, word in enumerate(table.column(0).to_pylist())}
    matrix = np.pad(matrix, ((0, 1), (0, 0)), constant_values=np.nan)
    return lambda words: matrix[[rows.get(word, -1) for word in words]]


def _read_table(path: Path) -> pa.Table:
    def is_phrase(row: csv.InvalidRow) -> str:
        """The largest GloVe has a few entries with spaces in them, which no token can match."""
        return "skip" if row.actual_columns > row.expected_columns else "error"

    with ExitStack() as stack:
        # Not by its suffix: the Hub's cache names a file by its hash.
        is_archive = zipfile.is_zipfile(path)
        file = stack.enter_context(
            stack.enter_context(zipfile.ZipFile(path)).open(_MEMBER) if is_archive else path.open("rb")
        )
        return csv.read_csv(
            file,
            csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24),
            csv.ParseOptions(delimiter=" ", quote_char=False, invalid_row_handler=is_phrase),
            csv.ConvertOptions(column_types={"f0": pa.string()}),
        )


@lru_cache(maxsize=1)
def _from_encoder(name: str, revision: str | None) -> Lookup:
    """The mean input vector of a word's pieces, on the table's 200 main axes and at GloVe's scale."""
    tokenizer, model, _ = read_checkpoint(name, revision)
    table = model.get_input_embeddings().weight.detach().numpy()
    table = table - table.mean(axis=0)
    table = table @ np.linalg.eigh(table.T @ table).eigenvectors[:, -_SIZE:]
    table *= _GLOVE_DEVIATION / table.std()
    unknown = tokenizer.unk_token_id

    def lookup(words: Sequence[str]) -> Vector:
        vectors = np.full((len(words), table.shape[1]), np.nan, dtype=np.float32)
        spaced = [f" {word}" for word in words]
        for row, pieces in enumerate(
            tokenizer(spaced, add_special_tokens=False)["input_ids"] if words else ()
        ):
            if pieces and unknown not in pieces:
                vectors[row] = table[pieces].mean(axis=0)
        return vectors

    return lookup
