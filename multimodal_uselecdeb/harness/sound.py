"""An audio source as model inputs."""

from typing import Any

import numpy as np
import pyarrow as pa

from multimodal_uselecdeb.audio.caching import open_store, ready_parts
from multimodal_uselecdeb.audio.columns import frames_of, statistics_of
from multimodal_uselecdeb.audio.made_store import MadeStore
from multimodal_uselecdeb.audio.makers import Kind, Maker, get_maker
from multimodal_uselecdeb.audio.making import ready_values
from multimodal_uselecdeb.audio.sources import AudioSource
from multimodal_uselecdeb.audio.store import audio_hash
from multimodal_uselecdeb.corpus.configs import Config

_KIND_OF_COLUMN: dict[str, Kind] = {"recognised_text": "recognised", "speech_embeddings": "speech"}


class Sound:
    """The features of a whole corpus, mapped from the store once for all of its configs."""

    def __init__(self, config: Config, source: AudioSource) -> None:
        self.source = source
        self._store = open_store(config, source)
        self._parts = parts = ready_parts(self._store)
        self.hash = audio_hash(parts)
        table = pa.concat_tables(self._store.tables(parts))
        self._frames, self._statistics = frames_of(table), statistics_of(table)
        self._statuses = np.array(table["audio_status"].to_pylist())
        self._made: dict[Maker, MadeStore] = {}

    def has(self, ids: pa.ChunkedArray) -> Any:
        return self._statuses[self._store.rows_of(ids)] != "missing"

    def column(self, name: str, ids: pa.ChunkedArray, maker: str) -> Any:
        rows = self._store.rows_of(ids)
        if name in _KIND_OF_COLUMN:
            debates = [self._store.slot_names[row] for row in rows]
            debate_of = dict(zip(ids.to_pylist(), debates, strict=True))
            values = ready_values(self._made_by(get_maker(_KIND_OF_COLUMN[name], maker)), debate_of)
            return [values[id_] for id_ in ids.to_pylist()]
        if name == "audio_features":
            return [self._frames[row] for row in rows]
        return self._statistics[rows] if name == "mfcc_statistics" else self._statuses[rows].tolist()

    def _made_by(self, maker: Maker) -> MadeStore:
        if maker not in self._made:
            self._made[maker] = MadeStore(self._store, self._parts, maker)
        return self._made[maker]
