"""A user's table as checked sentences, in the table's order."""

import posixpath
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from multimodal_uselecdeb.corpus.own.labels import (
    NOTHING,
    CellError,
    Scheme,
    folded,
    is_label,
    label_of,
    scheme_of,
)
from multimodal_uselecdeb.corpus.own.times import decimal_mark, seconds_of
from multimodal_uselecdeb.corpus.table_files import Limits, plain_name, read_rows
from multimodal_uselecdeb.errors import UselecdebError

LIMITS = Limits(rows=1_000_000, bytes=500 << 20, remedy="Use a part of it.")
MAX_TEXT = 10_000  # characters
MAX_NAME = 200
MAX_PATH = 1_000
UNUSED = "unused"  # in place of a split

_SECONDS = ("", "_time", "time", "_s", "_sec", "_seconds", "_time_s")
# A column with the role's own name goes before one with another of these.
_NAMES = {
    "text": ("sentence", "utterance", "sentence_text"),
    "label": ("labels", "class", "tag"),
    "component": (),
    "is_argument": (),
    "is_claim": (),
    "id": ("sentence_id",),
    "split": ("set", "partition"),
    "document": tuple(
        f"{name}{end}" for name in ("document", "doc", "debate") for end in ("", "_id", "_name")
    ),
    "speaker": ("speaker_id", "speaker_name"),
    "recording": ("audio", "clip", "file", "path", "audio_file", "audio_path", "file_name", "filename"),
    "start": tuple(f"{name}{unit}" for name in ("start", "begin") for unit in _SECONDS),
    "end": tuple(f"{name}{unit}" for name in ("end", "stop") for unit in _SECONDS),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in (role, *names)}
_LABEL_ROLES = ("label", "component", "is_argument", "is_claim")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    UNUSED: UNUSED,
}
_WHOLE_CELL = re.compile(r"(?<=[,;\t|])\w[\w -]{0,15}(?=[,;\t|\n]|$)|(?<=\n)\w[\w -]{0,15}(?=[,;\t|]\S)")


@dataclass(slots=True)
class Sentence:
    row: int  # as an error names it
    id: str
    text: str
    label: str | None
    split: str = ""
    document: str = ""
    speaker: str = ""
    recording: str = ""  # from the table's folder
    start: float | None = None
    end: float | None = None


class Table(NamedTuple):
    sentences: list[Sentence]
    scheme: Scheme
    ignored: list[str]  # columns


def read_table(path: Path) -> Table:
    sentences: list[Sentence] = []
    times: list[tuple[str, str]] = []
    ignored: dict[str, None] = {}
    names: tuple[str, ...] = ()
    for row in read_rows(path, _is_header, LIMITS):
        try:
            if row.names != names:
                names, places = row.names, _places(row.names)
                if "text" not in places:
                    raise CellError(f"it has no `text`, only {', '.join(names)[:200]}")
                ignored |= {name: None for at, name in enumerate(names) if name and at not in places.values()}
            cells = {role: row.values[at] for role, at in places.items()}
            if sentence := _sentence(row.number, cells):
                sentences.append(sentence)
                times.append((folded(cells.get("start", "")), folded(cells.get("end", ""))))
        except CellError as error:
            raise UselecdebError(f"{path}, row {row.number}: {error}.") from None
    if not sentences:
        raise UselecdebError(
            f"{path}: found no sentences. It needs columns named `text` and `label`, with rows under them."
        )
    try:
        scheme = scheme_of({each.label for each in sentences if each.label})
    except CellError as error:
        raise UselecdebError(f"{path}: {error}.") from None
    _unify_names(sentences)
    _read_times(path, sentences, times)
    _check_filled(path, sentences)
    _give_ids(path, sentences)
    return Table(sentences, scheme, list(ignored))


def _is_header(names: Sequence[str]) -> bool:
    roles = {_ROLES.get(name) for name in names}
    return "text" in roles and not roles.isdisjoint(_LABEL_ROLES)


@lru_cache(maxsize=64)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    places = {}
    for role in _NAMES:
        found = [at for at, name in enumerate(names) if name == role]
        found = found or [at for at, name in enumerate(names) if _ROLES.get(name) == role]
        if len(found) > 1:
            raise CellError(
                f"the columns {names[found[0]]!r} and {names[found[1]]!r} mean the same. "
                f"Name just one of them `{role}`"
            )
        if found:
            places[role] = found[0]
    return places


def _sentence(row: int, cells: dict[str, str]) -> Sentence | None:
    text = cells.get("text", "")
    labels = [cells.get(role) for role in _LABEL_ROLES]
    if len(text) < 20 and _is_header([plain_name(cell) for cell in (text, *labels) if cell]):
        return None  # tables that were joined end to end repeat their header
    label = label_of(*labels)
    if ("\n" in text or not label) and any(map(is_label, _WHOLE_CELL.findall(text))):
        raise CellError("the text runs on into a label. Is a quote left open?")
    if not text:
        if label:
            raise CellError("it has a label but no text")
        return None
    split = folded(cells.get("split", ""))
    if split not in _SPLITS and split not in NOTHING:
        raise CellError(f"unknown split {split[:40]!r}. Write train, validation, test or {UNUSED}")
    return Sentence(
        row,
        unicodedata.normalize("NFKC", _line(cells.get("id", ""), "id", MAX_NAME)),
        _line(text, "text", MAX_TEXT),
        label,
        _SPLITS.get(split, ""),
        _name(cells.get("document", ""), "document"),
        _name(cells.get("speaker", ""), "speaker"),
        _path(cells.get("recording", "")),
    )


def _line(cell: str, role: str, most: int) -> str:
    if len(cell) > most:
        raise CellError(f"the {role} has {len(cell):,} characters, and may have {most:,}")
    line = " ".join(cell.split())
    if not line.isprintable() and (odd := re.search("[\0\ud800-\udfff]", line)):
        raise CellError(f"the {role} holds {odd[0]!r}, which is not a character. Save the table as UTF-8")
    return unicodedata.normalize("NFC", line)


@lru_cache(maxsize=1024)
def _name(cell: str, role: str) -> str:
    is_name = cell in ("Nat", "Nan", "Na")  # no program writes its mark for nothing in this way
    return "" if cell.casefold() in NOTHING and not is_name else sys.intern(_line(cell, role, MAX_PATH))


@lru_cache(maxsize=1024)
def _path(cell: str) -> str:
    """Its spaces and accents stay as they are, since the file system tells them apart."""
    return _name(cell, "recording") and posixpath.normpath(cell.replace("\\", "/"))


def _read_times(path: Path, sentences: list[Sentence], times: list[tuple[str, str]]) -> None:
    mark = decimal_mark(cell for pair in times for cell in pair)
    for sentence, (first, last) in zip(sentences, times, strict=True):
        if not first and not last:
            continue
        try:
            start, end = seconds_of(first, mark), seconds_of(last, mark)
            if (start is None) != (end is None):
                raise CellError("give both `start` and `end`, or neither")
            if start is not None and end is not None and end < start:
                raise CellError(f"it ends at {last}, before it starts at {first}")
        except CellError as error:
            raise UselecdebError(f"{path}, row {sentence.row}: {error}.") from None
        sentence.start, sentence.end = start, end


def _unify_names(sentences: list[Sentence]) -> None:
    """`Bridge` and `bridge.` are one document, or its sentences could land in two splits."""
    for role in ("document", "speaker"):
        names = Counter(getattr(each, role) for each in sentences)
        commonest: dict[str, str] = {}
        spelling = {name: commonest.setdefault(folded(name) or name, name) for name, _ in names.most_common()}
        if len(commonest) < len(names):
            for sentence in sentences:
                setattr(sentence, role, spelling[getattr(sentence, role)])


def _check_filled(path: Path, sentences: list[Sentence]) -> None:
    """A gap may mean "as above" or "none", and a wrong guess would leak between the splits."""
    labelled = [each for each in sentences if each.label]
    for role, needing in (("document", sentences), ("split", labelled), ("id", labelled)):
        empty = [each.row for each in needing if not getattr(each, role)]
        if 0 < len(empty) < len(needing):
            raise UselecdebError(f"{path}, row {empty[0]}: it has no {role}, though other rows have one.")


def _give_ids(path: Path, sentences: list[Sentence]) -> None:
    rows: dict[str, int] = {}
    for number, sentence in enumerate(sentences, 1):
        sentence.id = sentence.id or f"s{number}"
        if (first := rows.setdefault(sentence.id, sentence.row)) != sentence.row:
            raise UselecdebError(
                f"{path}, row {sentence.row}: the id {sentence.id!r} is repeated from row {first}. "
                "Give each row its own, or remove the column."
            )
