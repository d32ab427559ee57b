"""A user's table as it was read, with its ids and splits: a table that can be given in its place."""

import csv
import io
import os
from pathlib import Path

from multimodal_uselecdeb.corpus.configs import SPLITS, Config
from multimodal_uselecdeb.corpus.own.reading import UNUSED
from multimodal_uselecdeb.corpus.own.store import manifest_of, open_own
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.pages import FORMULA_STARTS
from multimodal_uselecdeb.storage import write_atomically

_COPIED = ("speaker", "recording", "start", "end", "text")


def write_table(config: Config, path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise UselecdebError(f"{path} must end in .csv.")
    if path.exists():
        raise UselecdebError(f"{path} exists. Name a new file.")
    corpus, members = open_own(config), [f"in_{split}" for split in SPLITS]
    read = corpus.sentences(["id", "answer", "debate", "row", *members, *_COPIED]).sort_by("row").to_pydict()
    labels = [None if answer < 0 else corpus.labels[answer] for answer in read["answer"]]
    splits = [
        SPLITS[flags.index(True)] if any(flags) else label and UNUSED
        for label, flags in zip(labels, zip(*map(read.get, members), strict=True), strict=True)
    ]
    old, new = manifest_of(config).table.parent, path.parent.resolve()
    moved = {
        name: Path(os.path.relpath(old / name, new)).as_posix() for name in set(read["recording"]) if name
    }
    read["recording"] = list(map(moved.get, read["recording"]))
    columns = {"id": read["id"], "split": splits, "label": labels, "document": read["debate"]}
    columns |= {name: read[name] for name in _COPIED}
    columns = {name: values for name, values in columns.items() if any(each is not None for each in values)}
    text = io.StringIO()
    # All in quotes, so that a spreadsheet which splits at semicolons starts no cell within a sentence.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(map(_guarded, row) for row in zip(*columns.values(), strict=True))
    write_atomically(path, text.getvalue().encode("utf-8-sig"))  # without the mark, Excel misreads accents


def _guarded(value: object) -> object:
    """A space keeps a spreadsheet from running the text as a formula, and is dropped when it is read."""
    return f" {value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
