"""A user's transcript as sentences, each with its speaker."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import ftfy
import sentencex

from multimodal_uselecdeb.audio.alignment.turns import NAME, is_in_capitals, turns_of
from multimodal_uselecdeb.corpus.text import count_words, spoken_text
from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError

Split = Literal["auto", "lines", "sentences"]

MOST_BYTES = 1_000_000  # about 18 hours of speech

_QUOTES = "\"'“”\u2018’"
_WORDS_AT_ONCE, _WORDS_AROUND = 300, 40
_STOP = re.compile(r"""[.?!…]["'”’)\]]*(?: |$)""")
_TIME_STAMP = re.compile(r"^\[?\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)? *--> *\d", re.MULTILINE)
_SYNC_MAP_ROW = re.compile(r"^f\d{6},\d", re.MULTILINE)
_CLOCK = r"[(\[]?\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?[)\]]?"
# How editors, captions and transcription services lay out a line, and the same as plain text.
_LAYOUTS = {
    rf"^ *{_CLOCK}(?:[ \t]*(?:\n|\Z)|[ \t]+(?:- )?)": "",
    r"^ *(?:>>|[-*•]|\d{1,5}[.)])[ \t]+|^\d{1,5}\t": "",
    rf"^\*\*({NAME})(?::\*\*|\*\*:)": r"\1:",
    rf"^\[({NAME})\](?::| {_CLOCK} *$)": r"\1:",
    rf"^({NAME})(?:\t| {{2,8}}){_CLOCK} *$|^({NAME})\t(?=\S)": r"\1\2: ",
}
_MARKUP = re.compile(r"""\s*(?:<(?:!doctype|html|\?xml)|[\[\s]{0,40}\{\s*")""", re.IGNORECASE)
_TABLE_HEADER = re.compile(
    r'(?=.*\b(?:text|sentence)\b)(?:"?\w{0,30}"?[,;\t])+"?\w{1,30}"?\r?\n', re.IGNORECASE
)
_OTHER_FORMATS = (b"PK\x03\x04", b"%PDF", b"{\\rtf", b"\xd0\xcf\x11\xe0")


class Sentence(NamedTuple):
    text: str
    speaker: str | None = None


def read_transcript(path: Path, split: Split = "auto") -> list[Sentence]:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise UselecdebError(
            f"{path} is over {MOST_BYTES // 10**6} MB, too long for a transcript. Is it the recording?"
        )
    try:
        text = ftfy.guess_bytes(content)[0]
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or content.startswith(_OTHER_FORMATS) or _MARKUP.match(text):
        raise UselecdebError(f"{path} is not plain text. Save the transcript as UTF-8 text.")
    if _TIME_STAMP.search(text) or _SYNC_MAP_ROW.search(text):
        raise UselecdebError(f"{path} has times in it, which would be read as speech. Give its text alone.")
    if _TABLE_HEADER.match(text.lstrip("\ufeff")):
        raise UselecdebError(f"{path} is a table. Save its column of sentences alone, as plain text.")
    sentences = parse_transcript(text, split)
    if not any(is_spoken(sentence.text) for sentence in sentences):
        raise UselecdebError(f"{path} has no words to align, outside of brackets.")
    return sentences


def parse_transcript(text: str, split: Split = "auto") -> list[Sentence]:
    """With "auto", lines stay unless they are wrapped, have turns and stops, or two sentences each."""
    if split not in get_args(Split):
        raise UnknownNameError("split", split, get_args(Split))
    lines = [" ".join(line.split()) for line in _without_layout(text).splitlines()]
    turns = turns_of("\n".join(lines))
    by_line = [Sentence(line, who) for who, said in turns for line in said.split("\n") if line]
    if split == "lines":
        return by_line
    by_sentence = [Sentence(each, who) for who, said in turns for each in split_sentences(said)]
    is_running = (
        (len(turns) > 1 and _is_punctuated(lines))
        or len(by_sentence) >= 2 * len(by_line)
        or _is_wrapped(lines)
    )
    return by_sentence if split == "sentences" or is_running else by_line


def split_sentences(text: str) -> list[str]:
    """An empty line ends a sentence. One line break does not, since text may be wrapped."""
    paragraphs = (paragraph.split() for paragraph in re.split(r"\n\s*\n", text))
    return [" ".join(words[part]) for words in paragraphs for part in sentence_slices(words)]


def sentence_slices(words: Sequence[str]) -> list[slice]:
    """sentencex sees no quotes, since it would keep all from "'90s" to "states'" as one sentence.

    It gets a few hundred words at a time, since its time grows with the square of their number.
    """
    bare = [word.strip(_QUOTES) or word for word in words]
    cuts = {0, len(words)}
    for own in range(0, len(words), _WORDS_AT_ONCE):
        first = max(own - _WORDS_AROUND, 0)
        some = bare[first : own + _WORDS_AT_ONCE + _WORDS_AROUND]
        ends = set(accumulate(len("".join(each.split())) for each in sentencex.segment("en", " ".join(some))))
        for at, length in enumerate(accumulate(map(len, some)), first + 1):
            if length in ends and own < at < min(own + _WORDS_AT_ONCE + 1, len(words)):
                is_reported = words[at - 1][-1] in _QUOTES and words[at][0].islower()  # "Why?" he asked.
                cuts |= set() if is_reported else {at}
    return [slice(*pair) for pair in pairwise(sorted(cuts))]


def is_spoken(text: str) -> bool:
    return count_words(spoken_text(text)) > 0


def _without_layout(text: str) -> str:
    """One such line could be speech, as in "9:30 is late", so a layout counts only where it recurs."""
    text = ftfy.fix_text(re.sub(r"(?:\r?\n){3,}", "\n\n", text), uncurl_quotes=False)
    lines = sum(map(bool, map(str.strip, text.splitlines())))
    for layout, plain in _LAYOUTS.items():
        changed, count = re.subn(layout, plain, text, flags=re.MULTILINE)
        if count >= max(2, lines / 10):
            text = changed
    return text


def _is_wrapped(lines: list[str]) -> bool:
    """In a text with stops, many lines break off where the next goes on in small letters, if it has any."""
    pairs = [(line, following) for line, following in pairwise(lines) if line and following]
    has_no_case = is_in_capitals("".join(lines))
    broken = sum(not _STOP.search(line[-4:]) and (has_no_case or after[0].islower()) for line, after in pairs)
    return _is_punctuated(lines) and broken >= max(len(pairs) / 4, 2)


def _is_punctuated(lines: list[str]) -> bool:
    return sum(len(_STOP.findall(line)) for line in lines) >= sum(map(bool, lines)) / 10
