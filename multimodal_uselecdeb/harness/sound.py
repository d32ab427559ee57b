"""An audio source as model inputs."""

from typing import Any

import numpy as np
import pyarrow as pa

from multimodal_uselecdeb.audio.caching import open_store, ready_parts
from multimodal_uselecdeb.audio.columns import frames_of, statistics_of
from multimodal_uselecdeb.audio.sources import AudioSource
from multimodal_uselecdeb.audio.store import audio_hash
from multimodal_uselecdeb.corpus.configs import Config


class Sound:
    """The features of a whole corpus, mapped from the store once for all of its configs."""

    def __init__(self, config: Config, source: AudioSource) -> None:
        self.source = source
        self._store = open_store(config, source)
        parts = ready_parts(self._store)
        self.hash = audio_hash(parts)
        table = pa.concat_tables(self._store.tables(parts))
        self._frames, self._statistics = frames_of(table), statistics_of(table)
        self._statuses = np.array(table["audio_status"].to_pylist())

    def has(self, ids: pa.ChunkedArray) -> Any:
        return self._statuses[self._store.rows_of(ids)] != "missing"

    def column(self, name: str, ids: pa.ChunkedArray, maker: str) -> Any:
        rows = self._store.rows_of(ids)
        if name == "audio_features":
            return [self._frames[row] for row in rows]
        return self._statistics[rows] if name == "mfcc_statistics" else self._statuses[rows].tolist()
