"""The features of a user's table, kept by the table's place so that an edit redoes only what it touches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from multimodal_uselecdeb.audio.sources import VOICES, AudioSource
from multimodal_uselecdeb.audio.store import FeatureStore, Part, Slot
from multimodal_uselecdeb.corpus.configs import Config
from multimodal_uselecdeb.corpus.own.store import manifest_of, open_own
from multimodal_uselecdeb.corpus.schema import SCHEMA, Row
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import digest, home, remembered_checksums

LONGEST_CLIP_SECONDS = 600
# A document may have one sentence or a million, so files are cut by size, if possible at a recording's end.
_FEWEST_IN_A_PART, _MOST_IN_A_PART = 200, 2000


class OwnStore(FeatureStore):
    def __init__(self, config: Config, source: AudioSource) -> None:
        self.corpus, self.source = config.corpus, source
        self.table = manifest_of(config).table
        self.folder = home() / "features" / "own" / digest(str(self.table))[:16] / source.name
        table = open_own(config).sentences([*SCHEMA.names, "row", "recording"])
        table = table.filter(table["label"].is_valid())
        self._is_spoken = source.kind in VOICES
        rows = table.select(["id", "text"] if self._is_spoken else ["id", "text", "start", "end"]).to_pylist()
        recordings = [None] * len(rows) if self._is_spoken else table["recording"].to_pylist()
        groups = {f"part{number}": group for number, group in enumerate(_parts(recordings), 1)}
        self.slots = {
            name: Slot(self.folder, name, [rows[at] for at in group]) for name, group in groups.items()
        }
        self._rows = table.take(pa.array([at for group in groups.values() for at in group]))
        self.sentences = self._rows.select(SCHEMA.names)

    def parts(self) -> dict[str, Part]:
        """Only those of the recordings as they are now."""
        parts = super().parts()
        return {
            name: part for name, part in parts.items() if self._is_spoken or part.origin == self.origins[name]
        }

    def explained(self, slot: str, problem: str) -> str:
        """A part's name means nothing to the user, and the problem names its file."""
        return problem

    @cached_property
    def recordings(self) -> dict[str, Path]:
        """By sentence id, for those that have one."""
        rows = self._rows.select(["id", "row", "recording", "start", "end"]).to_pylist()
        rows = [row for row in rows if row["recording"]]
        if not rows:
            raise UselecdebError(
                f"{self.table} has no original audio. Name each sentence's file in a `recording` column."
            )
        paths: dict[str, Path] = {}
        firsts: dict[str, Row] = {}
        for row in rows:
            first = firsts.setdefault(name := row["recording"], row)
            if first is row:
                paths[name] = self.table.parent / name
            if problem := _problem(row, first, paths[name]):
                raise UselecdebError(f"{self.table}, row {row['row']}: {problem}.")
        return {row["id"]: paths[row["recording"]] for row in rows}

    @cached_property
    def origins(self) -> dict[str, dict[str, Any]]:
        checksums = remembered_checksums(set(self.recordings.values()), self.folder / "recordings.checksums")
        of_sentence = {id_: checksums[path] for id_, path in self.recordings.items()}
        return {
            name: {"clips": digest([of_sentence.get(row["id"]) for row in slot.sentences])}
            for name, slot in self.slots.items()
        }


def _parts(recordings: list[str | None]) -> Iterator[list[int]]:
    by_recording = defaultdict(list)
    for at, recording in enumerate(recordings):
        by_recording[recording].append(at)
    part: list[int] = []
    for recording, rows in by_recording.items():
        # Each further part of a recording decodes it from its start again.
        most = _MOST_IN_A_PART if recording else _FEWEST_IN_A_PART
        for first in range(0, len(rows), most):
            part += rows[first : first + most]
            if len(part) >= _FEWEST_IN_A_PART:
                yield part
                part = []
    if part:
        yield part


def _problem(row: Row, first: Row, path: Path) -> str | None:
    if row is first and not path.is_file():
        return f"there is no file {str(path)[:300]}. A recording's path starts from the table's folder"
    if row is not first and None in (row["start"], first["start"]):
        return f"it shares {path.name} with row {first['row']}, so both need a `start` and an `end`"
    if row["start"] is not None and (seconds := row["end"] - row["start"]) > LONGEST_CLIP_SECONDS:
        return (
            f"it lasts {seconds:,.0f} s, over the {LONGEST_CLIP_SECONDS} allowed. Give the times in seconds"
        )
    return None
