"""What a table's labels mean, and so which tasks it can set."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple

from multimodal_uselecdeb.corpus.schema import COMPONENTS, LABELS

TaskName = Literal["asd", "acc", "claim"]


class Scheme(NamedTuple):
    labels: tuple[str, ...]  # a sentence's answer is an index into these
    tasks: tuple[TaskName, ...]  # the default first


class CellError(Exception):
    """Whoever catches it adds the place."""


CLAIM_LABELS = ("not_claim", "claim")
# The marks of R, pandas, spreadsheets and databases for an empty cell.
NOTHING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
_SCHEMES = {
    frozenset(COMPONENTS): Scheme(COMPONENTS, ("asd", "acc", "claim")),
    frozenset({"claim", "premise"}): Scheme(COMPONENTS, ("acc",)),
    frozenset(LABELS): Scheme(LABELS, ("asd",)),
    frozenset(CLAIM_LABELS): Scheme(CLAIM_LABELS, ("claim",)),
    # With no premise marked, `other` may hold premises, so it cannot stand for "no argument".
    frozenset({"other", "claim"}): Scheme(CLAIM_LABELS, ("claim",)),
}
_SPELLINGS = {
    "claim": ("claim", "majorclaim"),
    "premise": ("premise", "evidence"),
    "argument": ("argument", "argumentative", "arg"),
    "other": ("other", "o", "neither", "nonargument", "notargument", "noargument", "nonargumentative"),
    "not_claim": ("notclaim", "nonclaim", "noclaim", "not"),
}
_MEANINGS = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings}
_FLAGS = {
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), 0),
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1),
}
_FLAG_COLUMNS = {"is_argument": LABELS, "is_claim": CLAIM_LABELS}
_CHOICES = "claim, premise and other; argument and other; or claim and not_claim"


def folded(name: str) -> str:
    """Without what typing adds: capitals, full-width letters, a full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def joined(label: str) -> str:
    """`Not claim` and `not_claim` are one label. A sign in front, as in `-claim`, makes another."""
    return re.sub(r"(?<=\w)[ _-]+", "", " ".join(label.casefold().split()))


def is_label(text: str) -> bool:
    return joined(text) in _MEANINGS


@lru_cache(maxsize=256)
def label_of(
    label: str | None, component: str | None, is_argument: str | None, is_claim: str | None
) -> str | None:
    """From a row's cells, each None where the table has no such column. An unlabelled row gives None."""
    if label is not None and component is not None:
        return _agreed(label, component)
    if (named := component if label is None else label) is not None:
        return _named(named)
    if is_argument is not None and is_claim is not None:
        raise CellError("the table has both `is_argument` and `is_claim`. Keep one, or give a `label` column")
    column, flag = ("is_claim", is_claim or "") if is_argument is None else ("is_argument", is_argument)
    if flag.casefold() in NOTHING:
        return None
    if flag.casefold() not in _FLAGS:
        raise CellError(f"`{column}` is {flag[:40]!r}. Write 1 or 0, true or false, or yes or no")
    return _FLAG_COLUMNS[column][_FLAGS[flag.casefold()]]


def _named(text: str) -> str | None:
    if text.casefold() in NOTHING:
        return None
    if text.casefold() in _FLAGS:
        raise CellError(
            f"the label {text!r} does not say what it marks. Name the column `is_argument` or `is_claim`, "
            f"or write {_CHOICES}"
        )
    if not is_label(name := folded(text)):
        raise CellError(f"unknown label {text[:40]!r}. Write {_CHOICES}. Leave it empty for no label")
    return _MEANINGS[joined(name)]


def _agreed(label: str, component: str) -> str | None:
    """Both columns, as this package's own datasets have them: by name or by number."""
    number = component.removesuffix(".0")
    fine = COMPONENTS[int(number)] if number in ("0", "1", "2") else _named(component)
    if fine is None:
        return _named(label)
    coarse = LABELS[_FLAGS[label.casefold()]] if label.casefold() in _FLAGS else _named(label)
    if coarse not in (fine, LABELS[fine != "other"]):
        raise CellError(f"the label {label!r} and the component {component!r} disagree")
    return fine


def scheme_of(found: Collection[str]) -> Scheme:
    if not found:
        raise CellError("no row has a label")
    if (scheme := _SCHEMES.get(frozenset(found))) is None:
        raise CellError(f"its labels are {', '.join(sorted(found))}, which set no task. Use {_CHOICES}")
    return scheme
