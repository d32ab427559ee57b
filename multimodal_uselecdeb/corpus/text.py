"""Words, transcribers' tags and damaged characters."""

import html
import re

# Words and punctuation marks. ASCII only, so that mojibake on one side does not spoil a match.
TOKEN = re.compile(r"[A-Za-z0-9]+|--|\.\.\.|[.,;:?!\"()$%-]")
# One letter in brackets is speech, as in "401(k)".
_TAG = re.compile(r"\([^()]{2,}\)|\[[^\[\]]{2,}\]")
_FILLER = re.compile(r"(?<![\w-])uh\b(?!-\w)(?:,|\s*-+)?", re.IGNORECASE)
# What ftfy cannot restore: a lost last byte, or quotes that went through Mac Roman first.
_DAMAGE = {r"â€(?=\s|$)": "”", r"Â\s": " ", "â‰¥": "“", "â‰¤": "”", "Ï€": "’"}


def repair(text: str) -> str:
    """Undo the HTML escapes and mojibake of the upstream transcripts."""
    text = html.unescape(text)
    if not text.isascii():
        import ftfy

        for damaged, intended in _DAMAGE.items():
            text = re.sub(damaged, intended, text)
        text = ftfy.fix_encoding(text)
    return " ".join(text.split())


def without_tags(text: str) -> str:
    return _TAG.sub(" ", text)


def spoken_text(text: str) -> str:
    """The sentence without tags such as "(APPLAUSE)" and without "uh", as Mestre et al. give it to models."""
    return " ".join(_FILLER.sub(" ", without_tags(text)).split())


def count_words(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in without_tags(text).split())
