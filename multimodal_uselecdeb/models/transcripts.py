"""The `context` modality, a debate at a time."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from multimodal_uselecdeb.harness.protocol import Inputs, Transcript


def by_transcript(inputs: Inputs) -> Iterator[tuple[Transcript, list[int], NDArray[np.int64]]]:
    """Each transcript, the rows of the inputs that are in it, and their positions there."""
    transcripts, groups = inputs["transcript"], defaultdict(list)
    for row, transcript in enumerate(transcripts):
        groups[id(transcript)].append(row)  # hashing a transcript reads all of it
    positions = np.asarray(inputs["position"], dtype=np.int64)
    for rows in groups.values():
        yield transcripts[rows[0]], rows, positions[rows]
