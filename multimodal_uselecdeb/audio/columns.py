"""Features as Arrow columns, and back again without a copy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from multimodal_uselecdeb.audio.layout import FEATURES, MFCC_STATISTICS, ClipFeatures, Samples

if TYPE_CHECKING:
    import datasets

# No frames, and not a null: `datasets` turns a null array into NaN, or fails on it.
MISSING = ClipFeatures(np.empty((0, FEATURES), dtype=np.float32), None, "missing")


def audio_features() -> "datasets.Features":
    import datasets

    return datasets.Features(
        audio_features=datasets.Array2D((None, FEATURES), "float32"),
        mfcc_statistics=datasets.List(datasets.Value("float32")),
        audio_status=datasets.Value("string"),
    )


def to_table(clips: Sequence[ClipFeatures]) -> pa.Table:
    schema = audio_features().arrow_schema
    values = np.concatenate([clip.frames for clip in clips], dtype=np.float32).ravel()
    frames = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, FEATURES, dtype=np.int32), values)
    offsets = np.cumsum([0, *(len(clip.frames) for clip in clips)], dtype=np.int32)
    arrays = schema.field("audio_features").type.wrap_array(pa.ListArray.from_arrays(offsets, frames))
    return pa.table(
        [arrays, [clip.mfcc_statistics for clip in clips], [clip.status for clip in clips]], schema=schema
    )


def frames_of(table: pa.Table) -> list[Samples]:
    """A read-only (T, 45) view for each row."""
    views = []
    for chunk in table["audio_features"].chunks:
        rows: Any = getattr(chunk, "storage", chunk)  # an extension type only once `datasets` is imported
        frames = rows.values.values.to_numpy().reshape(-1, FEATURES)
        views += [frames[start:end] for start, end in pairwise(rows.offsets.to_pylist())]
    return views


def statistics_of(table: pa.Table) -> Samples:
    """(rows, 64), with NaN in a row that has none."""
    column = table["mfcc_statistics"].combine_chunks()
    statistics = np.full((len(table), MFCC_STATISTICS), np.nan, dtype=np.float32)
    statistics[column.is_valid().to_numpy(False)] = column.flatten().to_numpy().reshape(-1, MFCC_STATISTICS)
    return statistics
