"""CSV, TSV, JSON Lines and Parquet files as people save them, read into numbered rows of text."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from multimodal_uselecdeb.errors import UselecdebError

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 30
_PARQUET_ROWS = 4096  # at once
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')

IsHeader = Callable[[Sequence[str]], bool]


class Row(NamedTuple):
    number: int  # from 1; in a text file, its line
    names: tuple[str, ...]  # of its columns, in the form of `plain_name`
    values: list[str]


class Limits(NamedTuple):
    rows: int
    bytes: int
    remedy: str


@lru_cache(maxsize=1024)
def plain_name(text: str) -> str:
    """`P(Not claim)` and `pNotClaim` become `p_not_claim`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", "_", text)
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def read_rows(path: Path, is_header: IsHeader, limits: Limits) -> Iterator[Row]:
    """Leaves out blank rows. There are none if a delimited file has no row that `is_header`."""
    check_file(path, limits)
    return (row for row in _READERS[path.suffix.lower()](path, is_header, limits) if any(row.values))


def check_file(path: Path, limits: Limits) -> None:
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise UselecdebError(
            f"{path}: cannot read a {suffix or 'nameless'} file. Give one of {', '.join(_READERS)}."
        )
    if not path.is_file():
        raise UselecdebError(f"{path} is not a file.")
    if path.stat().st_size > limits.bytes:
        raise UselecdebError(f"{path} is over {limits.bytes >> 20} MB. {limits.remedy}")


def _check_size(path: Path, rows: int, limits: Limits) -> None:
    if rows > limits.rows:
        raise UselecdebError(f"{path} has over {limits.rows:,} rows. {limits.remedy}")


def _lines(path: Path, limits: Limits, header: int) -> list[str]:
    import ftfy

    try:
        text = ftfy.guess_bytes(path.read_bytes())[0].lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise UselecdebError(f"{path} is not text ({error.reason}). Save it as UTF-8.") from None
    lines = list(islice(io.StringIO(text, newline=None), limits.rows + header + 1))
    _check_size(path, len(lines) - header, limits)
    return lines


def _delimited(path: Path, is_header: IsHeader, limits: Limits) -> Iterator[Row]:
    lines, number = _lines(path, limits, header=1), 0
    try:
        # The delimiter is the one that splits a line into the expected columns.
        candidates = (
            (at, delimiter, tuple(map(plain_name, next(csv.reader([line], delimiter=delimiter), []))))
            for at, line in enumerate(islice(lines, _MAX_TITLE_ROWS), 1)
            for delimiter in _DELIMITERS
        )
        if not (found := next((each for each in candidates if is_header(each[2])), None)):
            return
        header_at, delimiter, names = found
        number = header_at
        for last, record in _records(lines[header_at:], delimiter, len(names)):
            cells = [cell.strip(_PADDING) for cell in record]
            if any(cells[len(names) :]):
                raise UselecdebError(
                    f"{path}, row {number + 1}: {len(cells)} values under {len(names)} column names. "
                    f"Put quotes around a value that holds {delimiter!r}."
                )
            yield Row(number + 1, names, (cells + [""] * len(names))[: len(names)])
            number = header_at + last
    except csv.Error as error:
        raise UselecdebError(f"{path}, row {number + 1}: {error}. Is a quote left open?") from None


def _records(lines: list[str], delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its last line."""
    if delimiter == "\t" and all(line.count("\t") == width - 1 for line in lines if line.strip()):
        # Many programs quote nothing between tabs, so a quotation mark there may be the sentence's own.
        for number, line in enumerate(lines, 1):
            yield number, list(map(_unquoted, line.split("\t")))
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for record in reader:
        yield reader.line_num, record


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def _json_lines(path: Path, is_header: IsHeader, limits: Limits) -> Iterator[Row]:
    for number, line in enumerate(_lines(path, limits, header=0), 1):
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
        yield Row(
            number, tuple(plain_name(name) for name, _ in record), [_text(value) for _, value in record]
        )


def _parquet(path: Path, is_header: IsHeader, limits: Limits) -> Iterator[Row]:
    try:
        with pq.ParquetFile(path) as file:
            _check_size(path, file.metadata.num_rows, limits)
            names = tuple(map(plain_name, file.schema_arrow.names))
            rows = chain.from_iterable(
                zip(*(column.to_pylist() for column in batch.columns), strict=True)
                for batch in file.iter_batches(_PARQUET_ROWS)
            )
            for number, values in enumerate(rows, 1):
                yield Row(number, names, list(map(_text, values)))
    except (pa.ArrowException, OSError) as error:
        raise UselecdebError(f"{path} is not a readable Parquet file: {error}") from None


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip(_PADDING)


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json_lines,
    ".parquet": _parquet,
}
