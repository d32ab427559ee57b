"""A table's sentences in their documents, and in the order in which they were said."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from multimodal_uselecdeb.corpus.own.reading import Sentence

# A sorted table has this many fewer changes of label than chance would give, and at most this share of them.
# The debates, in the order in which they were said, have over two thirds.
_SORTED_SHORTFALL, _SORTED_SHARE = 8, 0.2


class Documents(NamedTuple):
    documents: list[list[Sentence]]  # one, with no name, if the table names none
    are_named: bool
    are_in_order: bool  # False where the order of the rows would give the labels away


def documents_of(sentences: list[Sentence]) -> Documents:
    """With no `document` column, a recording that several rows share is one."""
    recordings = [each.recording for each in sentences if each.recording]
    if not sentences[0].document and len(set(recordings)) < len(recordings):
        for sentence in sentences:
            sentence.document = sentence.recording or "(no recording)"
    if not sentences[0].document:
        return Documents([sentences], are_named=False, are_in_order=False)
    by_name = defaultdict(list)
    for sentence in sentences:
        by_name[sentence.document].append(sentence)
    documents = list(by_name.values())
    untimed = []
    for document in documents:
        if all(each.start is not None and each.recording == document[0].recording for each in document):
            document.sort(key=lambda each: each.start or 0)
        else:
            untimed.append(document)
    return Documents(documents, are_named=True, are_in_order=not _sorted_by_label(untimed))


def _sorted_by_label(documents: list[list[Sentence]]) -> bool:
    """Also where rows were added later, or sorted by speaker or split first."""
    fewest = found = by_chance = 0.0
    for document in documents:
        labels = [each.label for each in document if each.label]
        counts = Counter(labels)
        fewest += max(len(counts) - 1, 0)
        found += sum(one != other for one, other in pairwise(labels))
        by_chance += sum(count * (1 - count / len(labels)) for count in counts.values())
    return by_chance - found >= _SORTED_SHORTFALL and found - fewest <= _SORTED_SHARE * (by_chance - fewest)
