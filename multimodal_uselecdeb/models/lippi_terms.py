"""A sentence's words, lemmas and part-of-speech tags, each with their bigrams."""

import re
from functools import cache, lru_cache
from importlib import resources
from itertools import pairwise
from typing import Any

from HanTa.HanoverTagger import HanoverTagger

from multimodal_uselecdeb.corpus.text import spoken_text

Terms = tuple[str, ...]

LAYERS = ("words", "lemmas", "tags")
# As in the British National Corpus, whose tags these are: "can't" is "ca" and "n't", and "we've" has "'ve".
_TOKEN = re.compile(
    r"\w+?(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll)\b|\d+(?:[.,]\d+)+|\w+|[^\w\s]", flags=re.IGNORECASE
)
_EDGE = "<edge>"
# The tagger's time grows with the square of a word's length, and a recogniser can stutter a very long one.
_LONGEST_WORD = 40


# Every seed and fold meets the same sentences, and tagging them takes longer than much of the fitting.
@lru_cache(maxsize=2**15)
def terms_of(text: str) -> tuple[Terms, ...]:
    """One bag for each of `LAYERS`. The sentence's start and end take part in the bigrams."""
    tokens = [token[:_LONGEST_WORD] for token in _TOKEN.findall(spoken_text(text).replace("’", "'"))]
    tagged = _tagger().tag_sent(tokens)
    layers = [[entry[index].lower() for entry in tagged] for index in range(len(LAYERS))]
    return tuple((*items, *map(" ".join, pairwise([_EDGE, *items, _EDGE]))) for items in layers)


@cache
def _tagger() -> Any:
    # Given a bare name, it would unpickle a file of that name from the working directory.
    return HanoverTagger(str(resources.files("HanTa") / "morphmodel_en.pgz"))
