"""CSV, TSV, JSON Lines and Parquet files as people save them, read into numbered rows of text."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import ftfy
import pyarrow as pa
import pyarrow.parquet as pq

from multimodal_uselecdeb.errors import UselecdebError

MAX_BYTES = 50 << 20
MAX_ROWS = 100_000
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 30
_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$")

IsHeader = Callable[[Sequence[str]], bool]


class Row(NamedTuple):
    number: int  # from 1; in a text file, its line
    cells: list[tuple[str, str]]  # by column, in the form of `plain_name`


def plain_name(text: str) -> str:
    """`P(Not claim)` and `pNotClaim` become `p_not_claim`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text).casefold()).strip("_")


def read_rows(path: Path, is_header: IsHeader) -> list[Row]:
    """Leaves out blank rows. The result is empty if a delimited file has no row that `is_header`."""
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise UselecdebError(
            f"{path}: cannot read a {suffix or 'nameless'} file. Give one of {', '.join(_READERS)}."
        )
    if not path.is_file():
        raise UselecdebError(f"{path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise UselecdebError(f"{path} is over {MAX_BYTES >> 20} MB. Keep only the ids and the predictions.")
    rows = list(islice(_READERS[suffix](path, is_header), MAX_ROWS + 1))
    _check_size(path, len(rows))
    return [row for row in rows if any(value for _, value in row.cells)]


def _check_size(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UselecdebError(f"{path} has over {MAX_ROWS:,} rows, far more than any test split.")


def _lines(path: Path) -> io.StringIO:
    try:
        return io.StringIO(ftfy.guess_bytes(path.read_bytes())[0].lstrip("\ufeff"), newline=None)
    except UnicodeDecodeError as error:
        raise UselecdebError(f"{path} is not text ({error.reason}). Save it as UTF-8.") from None


def _delimited(path: Path, is_header: IsHeader) -> Iterator[Row]:
    lines, number = _lines(path), 0
    try:
        # The delimiter is the one that splits a line into the expected columns.
        candidates = (
            (at, delimiter, [plain_name(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])])
            for at, line in enumerate(islice(lines, _MAX_TITLE_ROWS), 1)
            for delimiter in _DELIMITERS
        )
        if not (found := next((each for each in candidates if is_header(each[2])), None)):
            return
        header_at, delimiter, names = found
        number = header_at
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for record in reader:
            cells = list(map(_text, record))
            if any(cells[len(names) :]):
                raise UselecdebError(
                    f"{path}, row {number + 1}: {len(cells)} values under {len(names)} column names. "
                    f"Put quotes around a value that holds {delimiter!r}."
                )
            yield Row(number + 1, list(zip(names, cells + [""] * len(names), strict=False)))
            number = header_at + reader.line_num
    except csv.Error as error:
        raise UselecdebError(f"{path}, row {number + 1}: {error}. Is a quote left open?") from None


def _json_lines(path: Path, is_header: IsHeader) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if not (text := _text(line)):
            continue
        try:
            # As pairs, so that a repeated key is seen.
            record = json.loads(text, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            raise UselecdebError(
                f"{path}, row {number}: not JSON ({cause}). Write one object a line."
            ) from None
        if not isinstance(record, tuple):
            raise UselecdebError(f"{path}, row {number}: not a JSON object. Write one object a line.")
        yield Row(number, [(plain_name(name), _text(value)) for name, value in record])


def _parquet(path: Path, is_header: IsHeader) -> Iterator[Row]:
    try:
        with pq.ParquetFile(path) as file:
            _check_size(path, file.metadata.num_rows)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise UselecdebError(f"{path} is not a readable Parquet file: {error}") from None
    names = list(map(plain_name, table.column_names))
    for number, values in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
        yield Row(number, list(zip(names, map(_text, values), strict=True)))


def _text(value: Any) -> str:
    return "" if value is None else _PADDING.sub("", unicodedata.normalize("NFKC", str(value)[:1000]))


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json_lines,
    ".parquet": _parquet,
}
