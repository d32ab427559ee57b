"""Who speaks in a transcript. Speech can look like a name and a colon, and taken for one it would be lost."""

import re
from collections import Counter

NAME = r"[^\W\d_][\w.'’-]{0,30}(?:,? [\w.'’-]{1,30}){0,7}"
# As in "SANDERS (I-VT), PRESIDENTIAL CANDIDATE".
_ABOUT = r" ?(?:(?:\([^()\n]{1,40}\) ?){1,2}(?:, [A-Z][A-Z .-]{1,60})?)?"
# At the start of a line or, where a line break was lost, after a sentence or a tag. "10:30" is none.
_PLACE = r"""(?:^|(?<=[.?!)\]] )|(?<=[.?!]["”] ))"""
_OPENING = re.compile(rf"{_PLACE}({NAME}){_ABOUT}(?:(?<!\d):|:(?!\d))(?!//)", re.MULTILINE)
_NO_NAMES = frozenset(
    {"first", "second", "third", "fourth", "one", "two", "three", "finally", "look", "now", "remember"}
)
_IN_NO_NAME = re.compile(
    r"\b(?:I(?= [^.])|we|you|it|they|me|our|your|my|this|that|here|there|what|is|are|was|were|must|said)\b"
    # A stop, but for that of an initial or a title.
    r"|(?<![\w.])(?!(?:\w|mrs?|ms|dr|sen|gov|rep|pres|gen|sec|rev|prof|hon|rt|jr|sr|st|lt|col)\. )\S+\. ",
    re.IGNORECASE,
)
_PARTICLES = frozenset(
    {"al", "bin", "da", "de", "del", "der", "di", "du", "for", "la", "of", "the", "van", "von"}
)


def turns_of(text: str) -> list[tuple[str | None, str]]:
    """What comes before the first speaker's name, then each turn."""
    openings = _openings(text)
    starts, ends = [0, *(found.end() for found in openings)], [*(found.start() for found in openings), None]
    speakers = [None, *(found[1] for found in openings)]
    return [(who, text[start:end].strip()) for who, start, end in zip(speakers, starts, ends, strict=True)]


def is_in_capitals(text: str) -> bool:
    """As captions often are."""
    return sum(map(str.islower, text)) < sum(map(str.isupper, text)) / 10


def _openings(text: str) -> list[re.Match[str]]:
    """A name in capitals stands out from other text. Any other must be borne out by the rest."""
    candidates, stand_out = _candidates(text), not is_in_capitals(text)
    doubtful = [found for found in candidates if not (stand_out and _is_capitals(found[1]))]
    counts = Counter(found[1] for found in doubtful)
    styles = {_style(found) for found in doubtful if counts[found[1]] > 1}
    if doubtful and not text[: doubtful[0].start()].strip() and len(" ".join(counts).split()) > 1:
        styles |= {_style(doubtful[0])} if doubtful[0][1][0].isupper() else set()
    return [
        found
        for found in candidates
        if counts[found[1]] != 1 or (_starts_line(found) and _style(found) in styles)
    ]


def _candidates(text: str) -> list[re.Match[str]]:
    candidates, position = [], 0
    while found := _OPENING.search(text, position):
        name = found[1]
        is_candidate = _is_capitals(name) or (_starts_line(found) and _is_title(name))
        if is_candidate := is_candidate and name.lower() not in _NO_NAMES and not _IN_NO_NAME.search(name):
            candidates.append(found)
        position = found.end() if is_candidate else found.start() + 1
    return candidates


def _style(found: re.Match[str]) -> tuple[bool, bool]:
    """Whether the name and the speech open in small letters: "Ann: We go" is not like "Fact: wages fell"."""
    return found[1][0].islower(), found.string[found.end() : found.end() + 3].lstrip()[:1].islower()


def _starts_line(found: re.Match[str]) -> bool:
    return found.start() == 0 or found.string[found.start() - 1] == "\n"


def _is_capitals(name: str) -> bool:
    return re.sub(r"\b(?:Mc|Mac|Mrs?\.?|Ms\.?|Dr\.?) ?(?=[A-Z])", "", name).isupper()


def _is_title(name: str) -> bool:
    """Such as "Ursula von der Leyen", "Speaker 2" or "interviewer"."""
    first, *others = name.split()
    is_fitting = (word[0].isupper() or word.isdigit() or word in _PARTICLES for word in others)
    return all(is_fitting) and (first[0].isupper() or len(others) <= 1)
