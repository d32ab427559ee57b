"""Original audio from the user's recordings of whole debates. The files are only ever read."""

import re
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path

from multimodal_uselecdeb.audio import videos
from multimodal_uselecdeb.audio.alignment.checking import Verdict
from multimodal_uselecdeb.audio.alignment.verdicts import Bounds, Checker, NoModelError
from multimodal_uselecdeb.audio.decoding import SUFFIXES, TooShortError, cut, decode
from multimodal_uselecdeb.audio.jobs import Clips, Job, Problems
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples
from multimodal_uselecdeb.audio.memory import OutOfMemoryError
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.own_clips import own_sounds
from multimodal_uselecdeb.audio.own_store import OwnStore
from multimodal_uselecdeb.audio.sound_jobs import sound_job
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.corpus.schema import Row
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError
from multimodal_uselecdeb.progress import note, track
from multimodal_uselecdeb.storage import WriteError, check_writable, digest, file_sha256, home, locked

# Encoders trim a little from either end.
_TRIMMED_SECONDS = 0.25
# The edits took out 27 minutes or more, so a recording this much too long has not had them.
_UNEDITED_SECONDS = 900


def recording_jobs(store: FeatureStore, originals: Originals, device: str) -> tuple[list[Job], Problems]:
    """A job for each debate with a recording in the user's folder or, on request, at its link."""
    if isinstance(store, OwnStore):  # its times are for these very files, so they need no check
        return [sound_job(*sound, device) for sound in own_sounds(store)], {}
    folder, offsets = originals.recordings, originals.offsets
    for debate in offsets:
        if debate not in store.slots:
            raise UnknownNameError("debate", debate, store.slots)
    if folder and not folder.is_dir():
        raise UselecdebError(f"{folder} is not a folder.")
    links = videos.video_links() if originals.download else {}
    ends = open_corpus(store.corpus).speech_ends()
    checker = Checker(store, originals.check_model, originals.realign, device)
    jobs = []
    files: dict[str, Path] = {}
    given: dict[str, float] = {}  # the offsets, before any correction
    problems = {}
    for debate, slot in track(list(store.slots.items()), "finding and checking recordings"):
        half, stored = videos.SECOND_HALVES.get(debate), slot.part()
        earlier = stored.origin if stored and "recording" in stored.origin else None
        try:
            own = folder and _find(folder, debate)
            first_half = half.first_half if half and not own and half.first_half in files else None
            path = own or (files[first_half] if first_half else None)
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
        elif first_half and (first_half in offsets or not is_same):
            offset = given[first_half]  # the halves of one file move together
        else:
            offset = earlier["offset"] if earlier and is_same else 0.0  # a recording keeps its offset
        origin = {
            "recording": checksum,
            "offset": offset,
            "edit": [*(half or ()), *videos.CUTS.get(debate, ())],
        }
        files[debate], given[debate] = path, offset
        bounds = partial(_expected_bounds, debate, path, offset, ends[debate], bool(first_half))
        identity = [origin, bool(first_half)]
        try:
            if originals.check:
                verdict = checker.verdict(slot, identity, path, bounds)
            else:  # an earlier correction stands, unless the user overrules it
                verdict = (debate not in offsets and checker.remembered(slot, identity)) or Verdict()
        except (NoModelError, OutOfMemoryError, WriteError):
            raise
        except (UselecdebError, OSError) as error:
            problems[debate] = str(error)
            continue
        if verdict.finding:
            note(f"{debate}: {path.name} {verdict.finding}.")
        if verdict.offset or verdict.realigned:
            origin["correction"] = verdict.offset or digest(verdict.realigned)
        clips = partial(_clips, slot, path, bounds, verdict, ends[debate])
        jobs.append(sound_job(slot, origin, clips, device))
    return jobs, problems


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
    with locked(folder / "download.lock"):
        if not _find(folder, debate):
            check_writable(folder)
            note(f"{debate}: downloading {url}")
            videos.download(url, folder, debate)
    if path := _find(folder, debate):
        return path
    raise UselecdebError(f"{url} gave no file of type {', '.join(SUFFIXES)}.")


def _expected_bounds(
    debate: str, path: Path, offset: float, speech_end: float, is_whole_video: bool
) -> Bounds:
    after, shift = _edit_to_undo(debate, path, offset, speech_end, is_whole_video)

    def bounds(row: Row) -> tuple[float, float]:
        later = offset + (shift if row["start"] >= after else 0)
        return row["start"] + later, row["end"] + later

    return bounds


def _clips(
    slot: Slot,
    path: Path,
    expected: Callable[[], Bounds],
    verdict: Verdict,
    speech_end: float,
    ids: Container[str],
) -> Clips:
    if verdict.realigned:
        times, needed = verdict.realigned, 0.0
    else:
        bounds_of = expected()
        times = {row["id"]: bounds_of(row) for row in slot.sentences}
        needed = bounds_of({"start": speech_end, "end": speech_end})[1] + verdict.offset
    order = sorted(times, key=lambda id_: times[id_][0])
    if (early := -times[order[0]][0] - verdict.offset) > _TRIMMED_SECONDS:
        raise UselecdebError(f"With its offset, {order[0]} starts before {path} does, by {early:.1f} s.")
    bounds = [
        (max(to_samples(start + verdict.offset), 0), max(to_samples(end + verdict.offset), 0))
        for start, end in map(times.__getitem__, order)
    ]
    try:
        with path.open("rb") as file:
            clips = cut(decode(file, str(path)), bounds, to_samples(max(needed - _TRIMMED_SECONDS, 0)))
            yield from ((id_, clip) for id_, clip in zip(order, clips, strict=True) if id_ in ids)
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
