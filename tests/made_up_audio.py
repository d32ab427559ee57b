"""Features, embeddings and recognised text of the sample, made by no library that could change."""

import hashlib
from unittest import mock

import numpy as np

from multimodal_uselecdeb.audio import making
from multimodal_uselecdeb.audio.jobs import Job, run_jobs
from multimodal_uselecdeb.audio.layout import ClipFeatures
from multimodal_uselecdeb.audio.made_store import MadeStore
from multimodal_uselecdeb.audio.makers import get_maker
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore

MODEL = f"made/up@{'0' * 40}"
LISTENERS = {
    "speech": lambda clips: [clip[:8].reshape(2, 4).astype(np.float16) for clip in clips],
    "recognised": lambda clips: [f"Números {clip[:4].tolist()}." for clip in clips],
}


def sound_of(id_):
    """Each sentence's own, so that a row in the wrong place shows."""
    return np.frombuffer(hashlib.shake_128(id_.encode()).digest(135), np.uint8).astype(np.float32)


def jobs_of(store):
    def job(slot):
        sounds = {row["id"]: sound_of(row["id"]) for row in slot.sentences}
        features = {id_: ClipFeatures(each.reshape(3, 45), each[:64], "ok") for id_, each in sounds.items()}
        return Job(
            slot,
            {"made": "up"},
            lambda: features,
            lambda ids: [(id_, each) for id_, each in sounds.items() if id_ in ids],
        )

    return list(map(job, store.slots.values()))


def store_features():
    store = FeatureStore("sample", get_source("original"))
    assert not run_jobs(store, jobs_of(store), workers=1)
    return store


def store_heard(store, kind):
    made = MadeStore(store, store.parts(), get_maker(kind, MODEL))
    with mock.patch.object(making, "_load", lambda *_: LISTENERS[kind]):
        assert not making.make(made, jobs_of(store), set(store.sentences["id"].to_pylist()))


def read_heard(store, kind):
    values = MadeStore(store, store.parts(), get_maker(kind, MODEL)).read(store.slots)
    return {id_: np.asarray(value).tolist() for id_, value in values.items()}
