"""The interface that every aligner has, and the result of running one on a recording."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from multimodal_uselecdeb.audio.alignment.transcript import Sentence, is_spoken
from multimodal_uselecdeb.audio.decoding import decode
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples, to_samples
from multimodal_uselecdeb.errors import UselecdebError

Status = Literal["ok", "doubtful", "missing", "ignored"]

_LONGEST_TRIM_SECONDS = 24 * 3600


class Timing(NamedTuple):
    """A sentence that is missing from the sound, or ignored for having no words, has no times."""

    status: Status
    start: float | None = None
    end: float | None = None
    confidence: float | None = None

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.start is None or self.end is None else (self.start, self.end)

    def later(self, seconds: float) -> "Timing":
        if not (bounds := self.bounds):
            return self
        return self._replace(start=round(bounds[0] + seconds, 3), end=round(bounds[1] + seconds, 3))


# From blocks of mono sound at 22,050 Hz, all of which it reads, and texts that have words, to their timings.
Aligner = Callable[[Iterable[Samples], Sequence[str]], list[Timing]]


@dataclass(frozen=True)
class Alignment:
    recording: Path
    seconds: float
    sentences: Sequence[Sentence]
    timings: Sequence[Timing]

    def __iter__(self) -> Iterator[tuple[Sentence, Timing]]:
        return zip(self.sentences, self.timings, strict=True)

    def check_heard(self, transcript: Path) -> None:
        if not any(timing.bounds for timing in self.timings):
            raise UselecdebError(
                f"No sentence of {transcript} is heard in {self.recording}. Do they belong together?"
            )


def align(
    recording: Path, sentences: Sequence[Sentence], aligner: Aligner, head: float = 0, tail: float = 0
) -> Alignment:
    """The first `head` and last `tail` seconds are left out. Times count from the start of the file."""
    if not (0 <= head <= _LONGEST_TRIM_SECONDS and 0 <= tail <= _LONGEST_TRIM_SECONDS):
        raise UselecdebError(f"The head and the tail are seconds, from 0 to {_LONGEST_TRIM_SECONDS:,}.")
    spoken = [index for index, sentence in enumerate(sentences) if is_spoken(sentence.text)]
    excerpt = _Excerpt(recording, to_samples(head), to_samples(tail))
    found = dict(zip(spoken, aligner(excerpt, [sentences[index].text for index in spoken]), strict=True))
    timings = [found.get(index, Timing("ignored")).later(head) for index in range(len(sentences))]
    return Alignment(recording, round(excerpt.length / SAMPLE_RATE, 3), sentences, timings)


@dataclass
class _Excerpt:
    path: Path
    head: int
    tail: int
    length: int = 0  # of the whole file, which is known only once it has been read

    def __iter__(self) -> Iterator[Samples]:
        held: deque[Samples] = deque()
        given = 0
        with self.path.open("rb") as file:
            for block in decode(file, str(self.path)):
                held.append(block[max(self.head - self.length, 0) :])
                self.length += len(block)
                while (spare := self.length - self.head - self.tail - given) > 0:
                    first = held.popleft()
                    if len(first) > spare:
                        held.appendleft(first[spare:])
                    given += len(first[:spare])
                    yield first[:spare]
        if given < SAMPLE_RATE // 10:
            cause = "after the head and the tail" if self.head or self.tail else "to align"
            raise UselecdebError(
                f"{self.path} lasts {self.length / SAMPLE_RATE:.1f} s, which leaves no sound {cause}."
            )
