"""An annotated transcript as tokens, each with its turn and the span that covers it."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from multimodal_uselecdeb.corpus.brat import Span
from multimodal_uselecdeb.corpus.roster import Debate, Speaker
from multimodal_uselecdeb.corpus.text import TOKEN

# A name and a colon, at the start of a line or, where a line break was lost, after a sentence.
# A semicolon counts only after capitals: "Richard M. Nixon; and" is speech.
_PREFIX = re.compile(r"(?:^|(?<=[.?!] )|(?<=[.?!]  ))((?:MR\. )?[\w'()]+) *(?::|(?<=[A-Z]);)", re.MULTILINE)


@dataclass(frozen=True)
class Transcript:
    tokens: list[str]
    turns: list[int]  # for each token
    spans: list[Span | None]  # for each token
    speakers: list[Speaker]  # for each turn


def read_transcript(text: str, spans: list[Span], debate: Debate) -> Transcript:
    marks = [(match.start(), match.end(), match[1]) for match in _PREFIX.finditer(text)]
    marks += [(offset, offset, prefix) for offset, prefix in debate.unmarked_turns.items()]
    openings = [(start, end, who) for start, end, prefix in sorted(marks) if (who := debate.speaker(prefix))]

    tokens: list[re.Match[str]] = []
    turns: list[int] = []
    speakers: list[Speaker] = []
    ends = [start for start, _, _ in openings[1:]] + [len(text)]
    for (_, start, speaker), end in zip(openings, ends, strict=True):
        if speaker not in speakers[-1:]:
            speakers.append(speaker)
        tokens += TOKEN.finditer(text, start, end)
        turns += [len(speakers) - 1] * (len(tokens) - len(turns))

    covering: list[Span | None] = [None] * len(tokens)
    starts = [token.start() for token in tokens]
    # Longest first, so that a span inside another keeps its tokens.
    for span in sorted(spans, key=lambda span: span.start - span.end):
        first, last = bisect_left(starts, span.start), bisect_left(starts, span.end)
        covering[first:last] = [span] * (last - first)
    return Transcript([token[0].lower() for token in tokens], turns, covering, speakers)


def without_prefix(sentence: str, debate: Debate) -> str:
    """A few sync-map sentences kept their `SPEAKER:`."""
    prefix = _PREFIX.match(sentence)
    return sentence[prefix.end() :].lstrip() if prefix and debate.speaker(prefix[1]) else sentence
