"""How far recognised text is from a transcript."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from multimodal_uselecdeb.corpus.text import spoken_text


def word_error_rate(transcripts: Sequence[str], recognised: Sequence[str]) -> float:
    """Edits for each word of the transcripts. Case and punctuation do not count; "5" for "five" does."""
    pairs = [(_words(said), _words(heard)) for said, heard in zip(transcripts, recognised, strict=True)]
    return sum(Levenshtein.distance(*pair) for pair in pairs) / max(sum(len(said) for said, _ in pairs), 1)


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", spoken_text(text).lower().replace("’", "'"))
    return re.findall(r"\w+(?:'\w+)*", text)
