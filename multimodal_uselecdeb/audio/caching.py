"""Get a source's features into the store, from whatever the user has."""

from collections.abc import Sequence

from multimodal_uselecdeb.audio.jobs import Job, Problems, run_jobs
from multimodal_uselecdeb.audio.made_store import MadeStore
from multimodal_uselecdeb.audio.makers import Maker
from multimodal_uselecdeb.audio.making import make
from multimodal_uselecdeb.audio.originals import Originals
from multimodal_uselecdeb.audio.own_store import OwnStore
from multimodal_uselecdeb.audio.sources import VOICES, AudioSource
from multimodal_uselecdeb.audio.store import FeatureStore, Part
from multimodal_uselecdeb.corpus.configs import Config
from multimodal_uselecdeb.errors import UselecdebError, needing_extra


def open_store(config: Config, source: AudioSource) -> FeatureStore:
    if config.protocol == "unsplit":
        raise UselecdebError(f"Only labelled sentences have audio, so config {config.name!r} has none.")
    return OwnStore(config, source) if config.corpus == "own" else FeatureStore(config.corpus, source)


def ready_parts(store: FeatureStore) -> dict[str, Part]:
    """What the store has, after speaking whatever a voice lacks. Original audio is never made up.

    A user's table names its recordings, so their features are made here too.
    """
    parts = store.parts()
    if (store.source.kind in VOICES or isinstance(store, OwnStore)) and len(parts) < len(store.slots):
        for debate, problem in cache_features(store, Originals()).items():
            raise UselecdebError(store.explained(debate, problem))
        parts = store.parts()
    if losses := store.losses(parts):
        raise UselecdebError(losses)
    if not parts:
        raise UselecdebError(
            "No original audio is stored for this corpus. "
            "Run `uselecdeb features --audio original` with --recordings, --download or --pickle."
        )
    return parts


def cache_features(
    store: FeatureStore,
    originals: Originals,
    device: str = "auto",
    workers: int | None = None,
    makers: Sequence[Maker] = (),
) -> Problems:
    """Store what can be stored, and return what went wrong with each of the other debates.

    Each of `makers` then hears the same sound, in this one process.
    """
    _check(store, originals)
    if originals.pickle and makers:
        raise UselecdebError(
            "The authors' features hold no sound. --speech and --recognised need recordings."
        )
    if originals.pickle:
        from multimodal_uselecdeb.audio.authors import pickle_jobs

        return run_jobs(store, pickle_jobs(store, originals.pickle), workers=1)
    with needing_extra("audio", "Extracting features"):
        jobs, problems = _extraction_jobs(store, originals, device)
    problems |= run_jobs(store, jobs, workers)
    ids = set(store.sentences["id"].to_pylist())
    for maker in makers:
        problems |= make(MadeStore(store, store.parts(), maker), jobs, ids, device)
    return problems


def _extraction_jobs(store: FeatureStore, originals: Originals, device: str) -> tuple[list[Job], Problems]:
    from multimodal_uselecdeb.audio.devices import resolve_device

    device = str(resolve_device(device))
    if store.source.kind in VOICES:
        from multimodal_uselecdeb.audio.voices import voice_jobs

        return voice_jobs(store, device), {}
    if store.corpus == "uk" and originals.recordings:
        from multimodal_uselecdeb.audio.uk_clips import clip_jobs

        return clip_jobs(store, originals.recordings, device), {}
    from multimodal_uselecdeb.audio.recordings import recording_jobs

    return recording_jobs(store, originals, device)


def _check(store: FeatureStore, originals: Originals) -> None:
    has_recordings = bool(originals.recordings or originals.download)
    if store.source.kind in VOICES:
        if originals != Originals():
            raise UselecdebError(
                "--recordings, --download, --offset, --pickle and the check go with --audio original."
            )
    elif isinstance(store, OwnStore):
        if originals not in (Originals(), Originals(check=False)):
            raise UselecdebError(
                "A table names its own recordings and times, so it takes no --recordings, --download, "
                "--offset, --pickle or check."
            )
    elif has_recordings == bool(originals.pickle):
        raise UselecdebError(
            "Original audio comes either from --recordings and --download, or from --pickle."
        )
    elif originals.offsets and (originals.pickle or store.corpus == "uk"):
        raise UselecdebError("--offset is for recordings of whole debates.")
    elif originals.download and store.corpus != "us":
        raise UselecdebError("Only the US debates have links to download. Give --recordings.")
