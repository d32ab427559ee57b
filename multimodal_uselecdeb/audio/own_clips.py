"""Original audio of a user's table: stretches of recordings, or a file for each sentence."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.audio.decoding import TooShortError, cut, decode
from multimodal_uselecdeb.audio.jobs import Clips
from multimodal_uselecdeb.audio.layout import to_samples
from multimodal_uselecdeb.audio.own_store import LONGEST_CLIP_SECONDS, OwnStore
from multimodal_uselecdeb.audio.store import Slot
from multimodal_uselecdeb.corpus.schema import Row
from multimodal_uselecdeb.errors import UselecdebError

# Encoders trim a little from the end, and times that are typed in are rounded to the second.
_OVERRUN_SECONDS = 1


def own_sounds(store: OwnStore) -> Iterator[tuple[Slot, dict[str, Any], Callable[[Container[str]], Clips]]]:
    """Each slot, with the origin of its sound and a way to hear its sentences."""
    for name, slot in store.slots.items():
        rows = defaultdict(list)
        for row in slot.sentences:
            if path := store.recordings.get(row["id"]):
                rows[path].append(row)
        yield slot, store.origins[name], partial(_clips, dict(rows))


def _clips(rows: Mapping[Path, Sequence[Row]], ids: Container[str]) -> Clips:
    for path, own in rows.items():
        if wanted := [row for row in own if row["id"] in ids]:
            yield from (
                _whole(path, wanted[0]["id"]) if wanted[0]["start"] is None else _stretches(path, wanted)
            )


def _whole(path: Path, id_: str) -> Clips:
    most = to_samples(LONGEST_CLIP_SECONDS)
    with path.open("rb") as file:
        (clip,) = cut(decode(file, str(path)), [(0, most + 1)], 0)
    if len(clip) > most:
        raise UselecdebError(
            f"{path} lasts over {LONGEST_CLIP_SECONDS} s. Give the sentence's `start` and `end` in it."
        )
    yield id_, clip


def _stretches(path: Path, rows: Sequence[Row]) -> Clips:
    rows = sorted(rows, key=lambda row: row["start"])
    last = max(rows, key=lambda row: row["end"])
    bounds = [(to_samples(row["start"]), to_samples(row["end"])) for row in rows]
    needed = to_samples(max(last["end"] - _OVERRUN_SECONDS, rows[-1]["start"]))
    try:
        with path.open("rb") as file:
            yield from zip(
                (row["id"] for row in rows), cut(decode(file, str(path)), bounds, needed), strict=True
            )
    except TooShortError as error:
        raise UselecdebError(
            f"{path} lasts {error.seconds:.1f} s, and the sentence {last['id']} ends at {last['end']:.1f} s."
        ) from None
