"""Pretrained word vectors: GloVe from the Hub or from a file, or a substitute made from a text encoder."""

import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import pyarrow as pa
import transformers
from numpy.typing import NDArray
from pyarrow import csv

from multimodal_uselecdeb.audio.hub import loading, resolve_revision
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.models.pretrained import read_checkpoint
from multimodal_uselecdeb.models.state import has_state, read_state, write_state

Vector = NDArray[np.float32]

GLOVE = "glove"
_REPOSITORY, _ARCHIVE, _MEMBER = "stanfordnlp/glove", "glove.6B.zip", "glove.6B.200d.txt"
_SIZE = 200
_GLOVE_DEVIATION = 0.4


class Lookup:
    """A table with a row for each of some words, or for each piece that a tokenizer knows."""

    def __init__(self, table: Vector, words: Sequence[str] = (), tokenizer: Any = None) -> None:
        self._table, self._words, self._tokenizer = table, words, tokenizer
        self._rows = {word: [row] for row, word in enumerate(words)}

    def __call__(self, words: Sequence[str]) -> Vector:
        """The mean row of each word's pieces, or NaN for an unknown word."""
        vectors = np.full((len(words), self._table.shape[1]), np.nan, dtype=np.float32)
        for row, pieces in enumerate(self._pieces(words)):
            if pieces:
                vectors[row] = self._table[pieces].mean(axis=0)
        return vectors

    def _pieces(self, words: Sequence[str]) -> list[list[int]]:
        if self._tokenizer is None or not words:
            return [self._rows.get(word, []) for word in words]
        split = self._tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
        unknown = self._tokenizer.unk_token_id
        return [[] if unknown in pieces else pieces for pieces in split]

    def save_to(self, folder: Path) -> Path:
        """All of it, since a saved model will meet words that it was not trained on."""
        write_state(folder, {"table": self._table, "words": self._words})
        if self._tokenizer is not None:
            self._tokenizer.save_pretrained(folder)
        return folder


class WordVectors:
    def __init__(self, name: str) -> None:
        self._name = name
        self._file = _glove_archive() if name == GLOVE else Path(name).expanduser()
        is_file = self._file.is_file()
        if not is_file and self._file.suffix in (".txt", ".zip"):
            raise UselecdebError(f"There is no file of word vectors at {name}.")
        self.revision = None if is_file or has_state(self._file) else resolve_revision(name, "main")
        is_glove = is_file and self._file.name in (_ARCHIVE, _MEMBER)
        self.notice = None if is_glove else f"word vectors from {name}, a substitute for GloVe 6B 200d"

    def open(self) -> Lookup:
        if has_state(self._file):
            return _from_saved(self._file)
        if self._file.is_file():
            return _from_file(self._file.resolve(), self._file.stat().st_mtime_ns)
        return (_from_encoder if self.revision else _from_encoder.__wrapped__)(self._name, self.revision)


def _glove_archive() -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, _ARCHIVE))
    except Exception as error:  # a download that breaks off raises its transport's own error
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
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UselecdebError(f"{path} is damaged: {error}. Delete it and download it again.") from error
    except (ValueError, KeyError, pa.ArrowException) as error:
        raise UselecdebError(
            f"{path} is not in GloVe's format, a word and its numbers on each line: {str(error)[:200]}"
        ) from error
    return Lookup(matrix, table.column(0).to_pylist())


def _from_saved(folder: Path) -> Lookup:
    state = read_state(folder)
    if state["words"]:
        return Lookup(state["table"], state["words"])
    with loading(str(folder)):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return Lookup(state["table"], tokenizer=tokenizer)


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
    return Lookup(table, tokenizer=tokenizer)
