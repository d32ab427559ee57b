"""Original audio as the features that Mestre et al. published in `df_audio_features.pkl`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from multimodal_uselecdeb.audio.frame_pickle import read_columns
from multimodal_uselecdeb.audio.jobs import Features, Job
from multimodal_uselecdeb.audio.layout import (
    FEATURES,
    FFT_SIZE,
    ClipFeatures,
    Status,
    frame_count,
    to_samples,
)
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import note
from multimodal_uselecdeb.storage import file_sha256

# Their clips were cut at another sample rate, and rounded twice.
_FRAME_TOLERANCE = 2
_LEAST_SHARE_THAT_FITS = 0.95


def pickle_jobs(store: FeatureStore, path: Path) -> list[Job]:
    arrays = _arrays(path)
    slots = [slot for slot in store.slots.values() if any(row["id"] in arrays for row in slot.sentences)]
    if not slots:
        example = store.sentences["id"][0]
        raise UselecdebError(
            f"{path} has features for no sentence of this corpus, whose ids look like {example}."
        )
    # Features from a recording are the fuller ones.
    kept = [debate for debate, part in store.parts().items() if "pickle" not in part.origin]
    if kept:
        note(f"Keeping the features from recordings of {', '.join(kept)}.")
    origin = {"pickle": file_sha256(path)}
    return [Job(slot, origin, partial(_joined, slot, arrays)) for slot in slots if slot.debate not in kept]


def _arrays(path: Path) -> dict[str, np.ndarray]:
    columns = read_columns(path)
    if not {"ID", "audio_features"} <= set(columns):
        raise UselecdebError(
            f"{path} needs the columns ID and audio_features; it has {', '.join(map(str, columns))}."
        )
    arrays = {}
    for id_, array in zip(map(str, columns["ID"]), columns["audio_features"], strict=True):
        if array is None:
            continue
        if id_ in arrays:
            raise UselecdebError(f"{path} has two rows for {id_}.")
        is_table = (
            isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.shape[:-1] == (FEATURES,)
        )
        if not (is_table and array.size and np.isfinite(array).all()):
            raise UselecdebError(
                f"In {path}, the features of {id_} are not finite numbers of shape ({FEATURES}, T)."
            )
        arrays[id_] = array
    return arrays


def _joined(slot: Slot, arrays: Mapping[str, np.ndarray]) -> Features:
    """Our ids are inferred, so a row is taken only if its frame count fits its sentence's duration."""
    offered = [row for row in slot.sentences if row["id"] in arrays]
    features, misfits = {}, []
    for row in offered:
        frames, samples = arrays[row["id"]].T, to_samples(row["end"]) - to_samples(row["start"])
        if abs(len(frames) - frame_count(samples)) <= _FRAME_TOLERANCE:
            status: Status = "short" if samples < FFT_SIZE else "ok" if frames[:, 0].any() else "silent"
            features[row["id"]] = ClipFeatures(frames, None, status)
        else:
            misfits.append(
                f"{row['id']} has {len(frames)} frames where its duration gives {frame_count(samples)}"
            )
    if len(features) < _LEAST_SHARE_THAT_FITS * len(offered):
        raise UselecdebError(
            f"{len(misfits)} of its {len(offered)} rows do not fit: {misfits[0]}. "
            "The file numbers the sentences differently, or holds an artificial voice."
        )
    return features
