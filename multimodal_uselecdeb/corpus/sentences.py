"""The sentence table of the debates: text and times from the sync maps, the rest from the transcripts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

from multimodal_uselecdeb.corpus.brat import read_spans
from multimodal_uselecdeb.corpus.matching import match_sentences
from multimodal_uselecdeb.corpus.roster import Debate
from multimodal_uselecdeb.corpus.schema import Row, label_columns
from multimodal_uselecdeb.corpus.syncmap import Fragment, read_sentences
from multimodal_uselecdeb.corpus.text import TOKEN, count_words, repair
from multimodal_uselecdeb.corpus.transcript import Transcript, read_transcript, without_prefix

# A token of a sentence, and its index in the transcript.
Located = tuple[re.Match[str], int]

_SHORTEST_SECONDS = 0.1
_MOST_WORDS_PER_SECOND = 10


def debate_rows(debate: Debate, files: Mapping[str, bytes]) -> list[Row]:
    """Every sentence of one debate. `files` holds the upstream files by their bare names."""
    (sync_map,) = (name for name in files if re.fullmatch(rf"{debate.name}_.*syncmap\.csv", name))
    fragments = [
        fragment._replace(text=without_prefix(repair(fragment.text), debate))
        for fragment in read_sentences(files[sync_map].decode())
    ]
    rows = list(_timed_rows(debate, fragments))
    if debate.split:
        spans = read_spans(files[f"{debate.name}.ann"].decode())
        _annotate(rows, read_transcript(files[f"{debate.name}.txt"].decode(), spans, debate))
    return rows


def _timed_rows(debate: Debate, fragments: list[Fragment]) -> Iterator[Row]:
    for before, this, after in zip([None, *fragments[:-1]], fragments, [*fragments[1:], None], strict=True):
        yield this._asdict() | {
            "id": debate.sentence_id(this.position),
            "debate": debate.name,
            "date": debate.date.isoformat(),
            "pause_before": round(this.start - before.end, 3) if before else None,
            "pause_after": round(after.start - this.end, 3) if after else None,
            "timing_quality": timing_quality(this.text, this.start, this.end),
        }


def timing_quality(text: str, start: float, end: float) -> str:
    seconds = round(end - start, 3)
    is_doubtful = seconds < _SHORTEST_SECONDS or count_words(text) > _MOST_WORDS_PER_SECOND * seconds
    return "doubtful" if is_doubtful else "ok"


def _annotate(rows: list[Row], transcript: Transcript) -> None:
    sentences = [list(TOKEN.finditer(row["text"])) for row in rows]
    matches = match_sentences(
        [[token[0].lower() for token in tokens] for tokens in sentences], transcript.tokens
    )
    for row, tokens, indices in zip(rows, sentences, matches, strict=True):
        located = [(token, index) for token, index in zip(tokens, indices, strict=True) if index is not None]
        # The annotators never saw a sentence that was added later, so it is unlabelled, not `other`.
        if not count_words(row["text"]) or len(located) <= len(tokens) / 2:
            continue
        ((turn, _),) = Counter(transcript.turns[index] for _, index in located).most_common(1)
        speaker = transcript.speakers[turn]
        row.update(turn=turn, speaker=speaker.name, role=speaker.role, party=speaker.party)
        if speaker.role == "candidate":
            row.update(label_columns(_component(located, transcript)), spans=_spans(located, transcript))


def _component(located: list[Located], transcript: Transcript) -> str:
    """The tag that covers most tokens. A tie goes to no tag, then to claim."""
    spans = (transcript.spans[index] for _, index in located)
    votes = Counter(span.component if span else "other" for span in spans)
    return max(("other", "claim", "premise"), key=votes.__getitem__)


def _spans(located: list[Located], transcript: Transcript) -> list[Row]:
    """The annotated spans, as characters of the sentence's own text."""
    spans = []
    for span, pairs in groupby(located, key=lambda pair: transcript.spans[pair[1]]):
        if span:
            tokens = [token for token, _ in pairs]
            spans.append({"start": tokens[0].start(), "end": tokens[-1].end(), "component": span.component})
    return spans
