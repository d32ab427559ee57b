"""Run a pretrained model over the sentences that its store lacks."""

import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from multimodal_uselecdeb.audio.jobs import Job, Problems
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.made_store import Made, MadeStore
from multimodal_uselecdeb.audio.makers import Maker
from multimodal_uselecdeb.audio.memory import OutOfMemoryError
from multimodal_uselecdeb.audio.own_store import OwnStore
from multimodal_uselecdeb.audio.sources import VOICES
from multimodal_uselecdeb.errors import UselecdebError, needing_extra
from multimodal_uselecdeb.progress import note, track
from multimodal_uselecdeb.storage import WriteError, check_writable, locked

Listener = Callable[[Sequence[Samples]], Sequence[Any]]

# Sentences to a file. A killed command loses at most these; fewer would leave the batches half empty.
_AT_ONCE = 256


def ready_values(made: MadeStore, debate_of: Mapping[str, str]) -> Made:
    """A value for each of these sentences. Those that lack one are heard now, if their sound is at hand."""
    debates = list(dict.fromkeys(debate_of.values()))
    values = made.read(debates)
    if lacking := {id_ for id_ in debate_of if id_ not in values}:
        if jobs := _jobs_at_hand(made):
            try:
                problems = make(made, jobs, lacking)
            except OutOfMemoryError as error:  # `run` has no --device
                command = shlex.join([*_command(made), f"--{made.maker.kind}", made.maker.spelling])
                raise OutOfMemoryError(f"{error} To choose the device, first run `{command}`.") from error
            for debate, problem in problems.items():
                raise UselecdebError(made.features.explained(debate, problem))
            values = made.read(debates)
        if absent := [id_ for id_ in debate_of if id_ not in values]:
            raise UselecdebError(_how_to_make(made, absent, debate_of[absent[0]]))
    return values


def _jobs_at_hand(made: MadeStore) -> list[Job]:
    """A voice can speak again, and a user's table names its recordings."""
    if made.features.source.kind in VOICES:
        with needing_extra("audio", "Speaking sentences"):
            from multimodal_uselecdeb.audio.voices import repeated_jobs
        return repeated_jobs(made.features, made.parts)
    if isinstance(made.features, OwnStore):
        with needing_extra("audio", "Reading recordings"):
            from multimodal_uselecdeb.audio.own_clips import own_sounds
        # Only to be heard: their features are stored already.
        return [Job(slot, origin, dict, clips) for slot, origin, clips in own_sounds(made.features)]
    return []


def make(made: MadeStore, jobs: Iterable[Job], ids: Collection[str], device: str = "auto") -> Problems:
    """Store the values of `ids`, from each job that has the very sound that the stored features came from."""
    listener = cache(partial(_load, made.maker, device))
    title = f"{made.features.source.name}, {made.maker.name}"
    usable = [job for job in jobs if (part := made.parts.get(job.slot.debate)) and part.origin == job.origin]
    problems = {}
    with locked(made.folder / "making.lock"):
        for job in track(usable, title):
            debate = job.slot.debate
            made.tidy(debate)
            wanted = {row["id"] for row in job.slot.sentences if row["id"] in ids} - set(made.read([debate]))
            if not wanted or not job.clips:
                continue
            check_writable(made.folder)
            listen = listener()  # a model that cannot be loaded is no fault of this debate
            try:
                clips = iter(job.clips(wanted))
                while some := dict(islice(clips, _AT_ONCE)):
                    made.add(debate, dict(zip(some, listen(list(some.values())), strict=True)))
                    note(f"{title}, {debate}: {len(some)} sentences stored")
            except (OutOfMemoryError, WriteError):
                raise
            except UselecdebError as error:
                problems[debate] = str(error)
    return problems


def _load(maker: Maker, device: str) -> Listener:
    with needing_extra("audio", "A pretrained speech model"):
        from multimodal_uselecdeb.audio.embeddings import SpeechEncoder
        from multimodal_uselecdeb.audio.recognition import Recogniser

    kind = Recogniser if maker.kind == "recognised" else SpeechEncoder
    return kind(maker.name, maker.commit, device)


def _command(made: MadeStore) -> list[str]:
    store = made.features
    command = ["uselecdeb", "features", "--audio", store.source.name]
    if isinstance(store, OwnStore):
        command += ["--config", str(store.table)]
    else:
        command += {"us": [], "uk": ["--config", "uk2015"], "sample": ["--config", "sample"]}[store.corpus]
    return command


def _how_to_make(made: MadeStore, absent: list[str], debate: str) -> str:
    store, maker, origin = made.features, made.maker, made.parts[debate].origin
    command = _command(made)
    if store.source.kind in VOICES:
        cause = "The stored features were spoken by another release, or from other text."
    elif isinstance(store, OwnStore):
        cause = "A recording changed during the run."
    else:
        command += ["--recordings", "PATH"]
        has_sound = "recording" in origin or "clips" in origin
        cause = "The store keeps no sound." if has_sound else "The authors' features hold no sound."
    return (
        f"{maker.name} has not heard {len(absent):,} sentences of this run, such as {absent[0]}. {cause} "
        f"Run `{shlex.join([*command, f'--{maker.kind}', maker.spelling])}`."
    )
