"""The splits of a user's table: its own, or drawn by the largest unit that still keeps the labels' shares.

Units are taken in the order of a salted SHA-256, so no random generator has a say, and rows that are
added move few of the others.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from multimodal_uselecdeb.corpus.own.documents import Documents
from multimodal_uselecdeb.corpus.own.labels import CellError
from multimodal_uselecdeb.corpus.own.reading import UNUSED, Sentence

Unit = Literal["document", "passage", "sentence"]

SHARES = {"test": 0.2, "validation": 0.16}  # as in Mestre et al.; the rest is for training
FEWEST_DOCUMENTS = 5
_VALIDATION_OF_TRAIN = {"validation": 0.2}
_PASSAGES, _PASSAGE_SENTENCES = 40, range(3, 51)
_DRAWS, _UNITS_DRAWN = 30, 300_000
# How far a label's share of a split may be from its due: a close draw is taken at once, a fair one at need.
_CLOSE, _FAIR = 0.2, 0.6
_RARE = 5  # a label with fewer sentences cannot be shared out, and so has no say
_WORD = re.compile(r"\w+")
_PRECEDENCE = {"test": 0, "validation": 1, "train": 2}


class Splits(NamedTuple):
    of_sentence: dict[str, str]  # by id; a sentence that is in no split is absent
    unit: Unit
    unit_of: dict[str, str]  # by id: what an interval resamples
    method: str
    remarks: list[str]


class _Draw(NamedTuple):
    error: float
    of_sentence: dict[str, str]


def split_sentences(documents: Documents) -> Splits:
    labelled = [each for document in documents.documents for each in document if each.label]
    wording = {each.id: _wording(each.text) for each in labelled}
    if not labelled[0].split:
        return _drawn(documents, labelled, wording, SHARES)
    given = {each.id: each.split for each in labelled if each.split != UNUSED}
    for needed in ("train", "test"):
        if needed not in given.values():
            raise CellError(f"no labelled row has the split {needed!r}. Mark some, or remove the column")
    method, remarks = "split as the table says", []
    if "validation" not in given.values():
        train = [each for each in labelled if each.split == "train"]
        drawn = _drawn(documents, train, wording, _VALIDATION_OF_TRAIN)
        given = {id_: split for id_, split in given.items() if split == "test"} | drawn.of_sentence
        method, remarks = f"{method}, with a fifth of train for validation, by {drawn.unit}", drawn.remarks
    trained_on = {wording[id_] for id_, split in given.items() if split != "test"}
    if seen := sum(split == "test" and wording[id_] in trained_on for id_, split in given.items()):
        remarks.append(f"Test sentences whose words are also in train or validation: {seen:,}.")
    unit: Unit = "document" if documents.are_named else "sentence"
    return Splits(given, unit, {each.id: each.document for each in labelled}, method, remarks)


def _wording(text: str) -> str:
    """Letter case and punctuation do not make another sentence."""
    return " ".join(_WORD.findall(text.casefold())) or text


def _drawn(
    documents: Documents, sentences: Sequence[Sentence], wording: dict[str, str], shares: Mapping[str, float]
) -> Splits:
    for unit, unit_of in _units(documents, sentences, wording):
        draw = _best_draw(sentences, unit_of, wording, shares)
        if draw.error <= _FAIR or unit == "sentence":
            break
    remarks = []
    if documents.are_named and unit != "document":
        remarks.append(
            f"The splits share documents: it takes {FEWEST_DOCUMENTS} or more, of like size and labels, "
            "to keep them apart."
        )
    if repeats := len(sentences) - len(draw.of_sentence):
        remarks.append(f"Sentences left out because their words are in a held-out split: {repeats:,}.")
    return Splits(draw.of_sentence, unit, {} if unit == "sentence" else unit_of, f"split by {unit}", remarks)


def _units(
    documents: Documents, sentences: Sequence[Sentence], wording: dict[str, str]
) -> Iterator[tuple[Unit, dict[str, str]]]:
    if len({each.document for each in sentences}) >= FEWEST_DOCUMENTS:
        yield "document", {each.id: each.document for each in sentences}
    # Neighbours share their subject and their sound, so they stay together.
    size = min(len(sentences) // _PASSAGES, _PASSAGE_SENTENCES[-1])
    if documents.are_in_order and size in _PASSAGE_SENTENCES:
        places: Counter[str] = Counter()
        passages = {}
        for each in sentences:
            passages[each.id] = f"{each.document}/{places[each.document] // size}"
            places[each.document] += 1
        yield "passage", passages
    yield "sentence", wording


def _best_draw(
    sentences: Sequence[Sentence],
    unit_of: dict[str, str],
    wording: dict[str, str],
    shares: Mapping[str, float],
) -> _Draw:
    totals = Counter(each.label or "" for each in sentences)
    labels = sorted(totals)
    sizes: dict[str, list[int]] = defaultdict(lambda: [0] * len(labels))
    for each in sentences:
        sizes[unit_of[each.id]][labels.index(each.label or "")] += 1
    due = {**shares, "train": 1 - sum(shares.values())}
    best = None
    for salt in range(max(1, min(_DRAWS, _UNITS_DRAWN // len(sizes)))):
        split_of = _filled(sizes, [totals[label] for label in labels], shares, salt)
        kept = _without_repeats({each.id: split_of[unit_of[each.id]] for each in sentences}, wording)
        counts = Counter((kept.get(each.id), each.label) for each in sentences)
        errors = [
            abs(counts[split, label] / (share * total) - 1)
            for split, share in due.items()
            for label, total in totals.items()
            if total >= _RARE
        ]
        draw = _Draw(max(errors, default=0), kept)
        best = draw if best is None or draw.error < best.error else best
        if draw.error <= _CLOSE:
            break
    assert best is not None
    return best


def _filled(
    sizes: Mapping[str, list[int]], totals: list[int], shares: Mapping[str, float], salt: int
) -> dict[str, str]:
    """A unit goes to the first held-out split that it brings nearer to its share of every label."""
    lacking = {split: [max(share * total, 0.51) for total in totals] for split, share in shares.items()}
    split_of = dict.fromkeys(sizes, "train")
    for unit in sorted(sizes, key=lambda unit: hashlib.sha256(f"own/{salt}/{unit}".encode()).digest()):
        size = sizes[unit]
        for split, lack in lacking.items():
            # The fall in the sum of squares of what is lacking, each as a share of its label.
            if (
                sum(n * (2 * gap - n) / total**2 for n, gap, total in zip(size, lack, totals, strict=True))
                > 0
            ):
                lacking[split] = [gap - n for n, gap in zip(size, lack, strict=True)]
                split_of[unit] = split
                break
    return split_of


def _without_repeats(splits: dict[str, str], wording: Mapping[str, str]) -> dict[str, str]:
    """Words that several splits have stay in the one that is held out most."""
    home: dict[str, str] = {}
    for id_, split in splits.items():
        if _PRECEDENCE[split] <= _PRECEDENCE[home.get(wording[id_], split)]:
            home[wording[id_]] = split
    return {id_: split for id_, split in splits.items() if home[wording[id_]] == split}
