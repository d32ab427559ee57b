"""A sentence as the English words that are said, in the letters a to z."""

import re
import unicodedata

from num2words import num2words

from multimodal_uselecdeb.corpus.text import spoken_text

LETTERS = "abcdefghijklmnopqrstuvwxyz"

_CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}
_SIGNS = {"%": " percent ", "&": " and ", "+": " plus ", "°": " degrees ", "'": "", "’": ""}
_ABBREVIATIONS = {
    "mr": "mister",
    "mrs": "missus",
    "ms": "miss",
    "dr": "doctor",
    "gov": "governor",
    "sen": "senator",
    "jr": "junior",
    "vs": "versus",
    "etc": "etcetera",
    "ok": "okay",
}
_NUMBER = re.compile(
    r"(?P<currency>[$£€] ?)?(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.(?P<fraction>[0-9]+))?"
    r"(?P<ending>(?:st|nd|rd|th|['’]?s)\b)?(?P<scale>[ -](?:thousand|[mb]illion|trillion)\b)?"
)
_MOST_DIGITS = 15


def spoken_words(text: str) -> list[str]:
    """A number has several readings. The aligner bears a wrong one, as it does a misheard word."""
    text = unicodedata.normalize("NFKD", spoken_text(text)).casefold()
    text = "".join(character for character in text if not unicodedata.combining(character))
    text = _NUMBER.sub(_read_number, re.sub(r"(?<=[0-9]):00\b", "", text))
    words = re.findall("[a-z]+", text.translate(str.maketrans(_SIGNS)))
    return [_ABBREVIATIONS.get(word, word) for word in words]


def spoken_letters(text: str) -> str:
    return "".join(spoken_words(text))


def _read_number(number: re.Match[str]) -> str:
    whole, currency, ending = number["whole"], (number["currency"] or "").strip(), number["ending"] or ""
    digits = whole.replace(",", "")
    if len(digits) > _MOST_DIGITS or (len(digits) > 1 and digits[0] == "0"):
        words = _one_by_one(digits)
    elif ending in ("st", "nd", "rd", "th"):
        words = num2words(int(digits), to="ordinal")
    else:
        is_year = len(whole) == 4 and 1100 <= int(digits) < 2100 and not currency
        words = num2words(int(digits), to="year" if is_year else "cardinal").replace(" and ", " ")
        if ending:
            words = re.sub("y$", "ie", words) + "s"
    if fraction := number["fraction"]:
        if currency and len(fraction) == 2 and not number["scale"]:
            return f" {words} {_CURRENCIES[currency]} {num2words(int(fraction)) if int(fraction) else ''} "
        words += f" point {_one_by_one(fraction)}"
    return f" {words} {number['scale'] or ''} {_CURRENCIES.get(currency, '')} "


def _one_by_one(digits: str) -> str:
    return " ".join("oh" if digit == "0" else num2words(int(digit)) for digit in digits)
