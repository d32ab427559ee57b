"""What a pretrained model made of each sentence's sound, beside that source's features.

A debate has a folder, named for its sentences and the origin of its audio, so that nothing made from other
sound can be read for it. Sentences are added a few at a time, in Arrow files named for their own content.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from multimodal_uselecdeb.audio.makers import Maker
from multimodal_uselecdeb.audio.store import FeatureStore, Part
from multimodal_uselecdeb.storage import (
    digest,
    file_sha256,
    read_record,
    remove,
    sha256,
    write_atomically,
    write_record,
)

Made = dict[str, Any]  # by sentence id: a text, or a read-only (T, D) array mapped from disk


class MadeStore:
    def __init__(self, store: FeatureStore, parts: Mapping[str, Part], maker: Maker) -> None:
        self.features, self.parts, self.maker = store, parts, maker
        self.folder = store.folder / f"{maker.kind}-{maker.key}"
        self._record_path = self.folder / "maker.json"
        self._files: dict[Path, Made] = {}
        with suppress(FileNotFoundError, ValidationError):  # only another format is refused
            read_record(self._record_path, Maker, "format_version")

    def read(self, debates: Iterable[str]) -> Made:
        """A damaged file is left out, and so its sentences are made again."""
        made: Made = {}
        for debate in debates:
            for path in sorted(self._folder_of(debate).glob("*.arrow")):
                if path not in self._files and file_sha256(path).startswith(path.stem):
                    self._files[path] = _values(
                        pa.ipc.open_stream(pa.memory_map(str(path))).read_next_batch()
                    )
                made |= self._files.get(path, {})
        return made

    def add(self, debate: str, made: Made) -> None:
        batch = pa.record_batch({"id": list(made), "value": _column(list(made.values()))})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        content = sink.getvalue().to_pybytes()
        write_record(self._record_path, self.maker)
        write_atomically(self._folder_of(debate) / f"{sha256(content)[:32]}.arrow", content)

    def tidy(self, debate: str) -> None:
        """Remove what was made from this debate's earlier sound, and what is damaged or half written."""
        self.read([debate])
        folder = self._folder_of(debate)
        remove(set(self.folder.glob(f"{debate}-*")) - {folder})
        remove(set(folder.glob("*")) - set(self._files))

    def _folder_of(self, debate: str) -> Path:
        part = self.parts[debate]
        return self.folder / f"{debate}-{digest([part.sentences_hash, part.origin])[:16]}"


def _column(values: list[Any]) -> pa.Array:
    if isinstance(values[0], str):
        return pa.array(values, pa.string())
    frames = pa.FixedSizeListArray.from_arrays(np.concatenate(values).ravel(), values[0].shape[1])
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, values)], dtype=np.int32), frames)


def _values(batch: pa.RecordBatch) -> Made:
    column = batch["value"]
    if pa.types.is_string(column.type):
        values = column.to_pylist()
    else:
        frames = column.values.values.to_numpy().reshape(len(column.values), -1)
        values = [frames[start:end] for start, end in pairwise(column.offsets.to_pylist())]
    return dict(zip(batch["id"].to_pylist(), values, strict=True))
