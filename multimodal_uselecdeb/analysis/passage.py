"""A user's sentences as the inputs that the models were trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np
from ftfy.fixes import uncurl_quotes
from numpy.typing import NDArray

from multimodal_uselecdeb.audio.alignment.transcript import Sentence, is_spoken
from multimodal_uselecdeb.corpus.sentences import timing_quality
from multimodal_uselecdeb.corpus.text import count_words
from multimodal_uselecdeb.harness.protocol import HEARD, MODALITIES, Inputs, Transcript, kind_of, listens

Bounds = tuple[float, float] | None


def needs_recording(modalities: Sequence[str]) -> bool:
    return "timing" in modalities or listens(modalities)


@dataclass
class Passage:
    """Only candidates' sentences have labels in the corpus, so every speaker is read as a candidate."""

    sentences: Sequence[Sentence]
    bounds: Sequence[Bounds]
    recording: Path | None = None
    device: str = "auto"
    _heard: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

    def rows_for(self, modalities: Sequence[str]) -> list[int]:
        """The sentences that a model can label. None is handed a stand-in for sound or times."""
        return [
            row
            for row, sentence in enumerate(self.sentences)
            if is_spoken(sentence.text) and (self.bounds[row] or not needs_recording(modalities))
        ]

    def inputs(self, modalities: Sequence[str], rows: Sequence[int]) -> Inputs:
        whole, columns = self._columns, {}
        for modality in modalities:
            if kind_of(modality) in HEARD and modality not in self._heard:
                self._heard[modality] = self._hear(modality)
            for name in MODALITIES[kind_of(modality)]:
                column = self._heard.get(modality, whole)[name]
                columns[name] = _stacked(name, [column[row] for row in rows])
        return Inputs(columns, len(rows))

    @cached_property
    def _columns(self) -> dict[str, Any]:
        # Word processors curl quotes, and 97% of the corpus's are straight.
        texts = tuple(uncurl_quotes(each.text) for each in self.sentences)
        speakers = tuple(each.speaker for each in self.sentences)
        size, (start, end) = len(texts), _filled(self.bounds).T
        turns = tuple(accumulate(int(speakers[max(row - 1, 0)] != speakers[row]) for row in range(size)))
        transcript = Transcript(
            texts, speakers, ("candidate",) * size, turns, tuple(start.tolist()), tuple(end.tolist())
        )
        duration, pauses = (end - start).round(3), (start[1:] - end[:-1]).round(3)
        return {
            "text": texts,
            "start": start,
            "end": end,
            "duration": duration,
            "words": list(map(count_words, texts)),
            "pause_before": [np.nan, *pauses],
            "pause_after": [*pauses, np.nan],
            "timing_quality": list(map(timing_quality, texts, start, end)),
            "id": [f"f{row + 1:06}" for row in range(size)],
            "debate": [self.recording.stem if self.recording else "transcript"] * size,
            "date": [None] * size,
            "party": [None] * size,
            "position": range(size),
            "turn": turns,
            "speaker": speakers,
            "transcript": [transcript] * size,
        }

    def _hear(self, modality: str) -> dict[str, Any]:
        """The columns of a modality, each by row."""
        from multimodal_uselecdeb.analysis.clips import heard_columns

        assert self.recording
        rows = self.rows_for([modality])
        columns = heard_columns(modality, self.recording, _filled(self.bounds)[rows].tolist(), self.device)
        by_row = (dict(zip(rows, column, strict=True)) for column in columns)
        return dict(zip(MODALITIES[kind_of(modality)], by_row, strict=True))


def _stacked(name: str, values: list[Any]) -> Any:
    return np.array(values) if name == "mfcc_statistics" or isinstance(values[0], int | float) else values


def _filled(bounds: Sequence[Bounds]) -> NDArray[np.float64]:
    """As in the corpus, sentences that are not heard share the gap between their neighbours."""
    times = np.array([pair or (np.nan, np.nan) for pair in bounds], dtype=float).reshape(-1, 2)
    if any(bounds):
        for is_missing, run in groupby(range(len(bounds)), lambda row: not bounds[row]):
            if is_missing:
                rows = list(run)
                after = times[rows[-1] + 1, 0] if rows[-1] + 1 < len(times) else times[rows[0] - 1, 1]
                edges = np.linspace(times[rows[0] - 1, 1] if rows[0] else 0, after, len(rows) + 1)
                times[rows] = np.column_stack([edges[:-1], edges[1:]])
    return times
