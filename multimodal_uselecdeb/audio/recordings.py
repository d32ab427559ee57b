"""Original audio from the user's recordings of whole debates. The files are only ever read."""

import re
from collections.abc import Container, Mapping
from functools import partial
from pathlib import Path

from filelock import FileLock

from multimodal_uselecdeb.audio import videos
from multimodal_uselecdeb.audio.decoding import SUFFIXES, TooShortError, cut, decode
from multimodal_uselecdeb.audio.jobs import Clips, Job, Problems
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.sound_jobs import sound_job
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.progress import note, track
from multimodal_uselecdeb.storage import file_sha256, home

# Encoders trim a little from the end.
_END_TOLERANCE_SECONDS = 0.25
# The edits took out 27 minutes or more, so a recording this much too long has not had them.
_UNEDITED_SECONDS = 900


def recording_jobs(
    store: FeatureStore, folder: Path | None, download: bool, offsets: Mapping[str, float], device: str
) -> tuple[list[Job], Problems]:
    """A job for each debate with a recording in `folder` or, with `download`, at its link."""
    for debate in offsets:
        if debate not in store.slots:
            raise UnknownNameError("debate", debate, store.slots)
    if folder and not folder.is_dir():
        raise UselecdebError(f"{folder} is not a folder.")
    links = videos.video_links() if download else {}
    ends = open_corpus(store.corpus).speech_ends()
    jobs: dict[str, Job] = {}
    files: dict[str, Path] = {}
    problems = {}
    for debate, slot in track(list(store.slots.items()), "finding recordings"):
        half, stored = videos.SECOND_HALVES.get(debate), slot.part()
        earlier = stored.origin if stored and "recording" in stored.origin else None
        try:
            own = folder and _find(folder, debate)
            first_half = jobs.get(half.first_half) if half and not own else None
            path = own or (files[first_half.slot.debate] if first_half else None)
            if not path and debate in links:
                path = _find(_downloads(), debate) if earlier else _downloaded(links[debate], debate)
            checksum = file_sha256(path) if path else None
        except (UselecdebError, OSError) as error:
            problems[debate] = str(error)
            continue
        is_same = earlier is not None and earlier["recording"] == checksum
        # Only a file given for the debate itself replaces features from another recording.
        if not path or (earlier and not is_same and not own):
            if debate in offsets:
                problems[debate] = "It has an offset, but no recording was found."
            continue
        if debate in offsets:
            offset = offsets[debate]
        elif first_half and (first_half.slot.debate in offsets or not is_same):
            offset = first_half.origin["offset"]  # the halves of one file move together
        else:
            offset = earlier["offset"] if earlier and is_same else 0.0  # a recording keeps its offset
        origin = {
            "recording": checksum,
            "offset": offset,
            "edit": [*(half or ()), *videos.CUTS.get(debate, ())],
        }
        clips = partial(_clips, slot, path, offset, ends[debate], bool(first_half))
        jobs[debate], files[debate] = sound_job(slot, origin, clips, device), path
    return list(jobs.values()), problems


def _find(folder: Path, debate: str) -> Path | None:
    number, year = debate.split("_")
    found = sorted(
        path
        for path in folder.glob("*")
        if re.match(rf"0*{number}[-_ ]{year}(?!\d)", path.name) and path.suffix.lower() in SUFFIXES
    )
    if len(found) > 1:
        raise UselecdebError(
            f"Keep one recording of it in {folder}, not {' and '.join(path.name for path in found)}."
        )
    return found[0] if found else None


def _downloads() -> Path:
    return home() / "recordings"


def _downloaded(url: str, debate: str) -> Path:
    folder = _downloads()
    with FileLock(folder / "download.lock"):
        if not _find(folder, debate):
            note(f"{debate}: downloading {url}")
            videos.download(url, folder, debate)
    if path := _find(folder, debate):
        return path
    raise UselecdebError(f"{url} gave no file of type {', '.join(SUFFIXES)}.")


def _clips(
    slot: Slot, path: Path, offset: float, speech_end: float, is_whole_video: bool, ids: Container[str]
) -> Clips:
    after, shift = _edit_to_undo(slot.debate, path, offset, speech_end, is_whole_video)

    def moved(seconds: float, start: float) -> float:
        return seconds + offset + (shift if start >= after else 0)

    rows = sorted(slot.sentences, key=lambda row: row["start"])
    bounds = [
        (to_samples(moved(row["start"], row["start"])), to_samples(moved(row["end"], row["start"])))
        for row in rows
    ]
    if bounds[0][0] < 0:
        raise UselecdebError(f"With an offset of {offset:g} s, {rows[0]['id']} starts before {path} does.")
    needed = moved(speech_end, speech_end)
    try:
        with path.open("rb") as file:
            clips = cut(decode(file, str(path)), bounds, to_samples(needed - _END_TOLERANCE_SECONDS))
            yield from ((row["id"], clip) for row, clip in zip(rows, clips, strict=True) if row["id"] in ids)
    except TooShortError as error:
        raise UselecdebError(
            f"{path} is too short: it lasts {error.seconds:.1f} s, and the sync map needs {needed:.1f} s."
        ) from None


def _edit_to_undo(
    debate: str, path: Path, offset: float, speech_end: float, is_whole_video: bool
) -> tuple[float, float]:
    """From which time on the recording runs later than the authors' edited copy, and by how much."""
    half, removal = videos.SECOND_HALVES.get(debate), videos.CUTS.get(debate)
    if half and (is_whole_video or _seconds(path) - offset > speech_end + _UNEDITED_SECONDS):
        return 0, half.starts_at
    if removal and (excess := _seconds(path) - offset - removal.length_after) > _UNEDITED_SECONDS:
        return removal.at, excess
    return 0, 0


def _seconds(path: Path) -> float:
    """Counted, because the length in a file's header can be an estimate."""
    with path.open("rb") as file:
        return sum(map(len, decode(file, str(path)))) / SAMPLE_RATE
