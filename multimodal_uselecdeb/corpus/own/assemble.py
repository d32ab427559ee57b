"""A user's table in the columns that every corpus has, with those that only an own corpus needs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from multimodal_uselecdeb.corpus.configs import SPLITS
from multimodal_uselecdeb.corpus.own.answer_key import KEY_SCHEMA, Terms, columns_digest
from multimodal_uselecdeb.corpus.own.documents import Documents, documents_of
from multimodal_uselecdeb.corpus.own.labels import CellError, Scheme
from multimodal_uselecdeb.corpus.own.reading import Sentence, read_table
from multimodal_uselecdeb.corpus.own.splitting import Splits, split_sentences
from multimodal_uselecdeb.corpus.schema import COMPONENTS, SCHEMA
from multimodal_uselecdeb.corpus.sentences import timing_quality
from multimodal_uselecdeb.errors import UselecdebError

# No hash covers these, so a table that is saved another way, or moved with its sound, is the same data.
_PLACE_SCHEMA = pa.schema({"row": pa.int32(), "recording": pa.string()})
_SCHEMA = pa.unify_schemas([SCHEMA, KEY_SCHEMA, _PLACE_SCHEMA])
_CONTENT = ["debate", "speaker", "text", "start", "end", "pause_before", "pause_after"]


class Assembled(NamedTuple):
    sentences: pa.Table
    terms: Terms
    summary: list[str]


def assemble(path: Path) -> Assembled:
    table = read_table(path)
    documents = documents_of(table.sentences)
    try:
        splits = split_sentences(documents)
    except CellError as error:
        raise UselecdebError(f"{path}: {error}.") from None
    if empty := [split for split in SPLITS if split not in splits.of_sentence.values()]:
        raise UselecdebError(f"{path} has too few different labelled sentences to fill a {empty[0]} split.")
    ordered = [each for document in documents.documents for each in document]
    columns = _columns(ordered, table.scheme, splits) | _places(documents)
    sentences = pa.table(
        [
            pa.array(columns.pop(field.name), field.type)
            if field.name in columns
            else pa.nulls(len(ordered), field.type)
            for field in _SCHEMA
        ],
        schema=_SCHEMA,
    )
    lacks = {}
    if all(each.start is None for each in ordered):
        lacks["timing"] = "timestamps, and the table has no `start` and `end`"
    if documents.are_named and not documents.are_in_order:
        lacks["context"] = (
            "whole documents, and the table is sorted by label, so a sentence's place would give its label "
            "away. Put the rows in the order in which they were said, or give their times"
        )
    terms = Terms(
        labels=table.scheme.labels,
        tasks=table.scheme.tasks,
        lacks=lacks,
        method=splits.method,
        unit=splits.unit,
        content=columns_digest(sentences, _CONTENT),
    )
    summary = [*_summary(ordered, documents, splits), *splits.remarks]
    if table.ignored:
        summary.append(f"Columns that are not used: {', '.join(table.ignored)[:300]}.")
    return Assembled(sentences, terms, summary)


def _columns(sentences: Sequence[Sentence], scheme: Scheme, splits: Splits) -> dict[str, list[Any]]:
    # Only `other` can be missing from the scheme's labels, where it stands for `not_claim`.
    answer_of = {None: -1, "other": 0} | {name: index for index, name in enumerate(scheme.labels)}
    answers = [answer_of[each.label] for each in sentences]
    # An argument that may be a claim or a premise has no component, and neither has a `not_claim`.
    component_of = {
        index: COMPONENTS.index(name) for index, name in enumerate(scheme.labels) if name in COMPONENTS
    }
    # By number, so that no document's name is kept with the results.
    units = {name: f"{number:07}" for number, name in enumerate(dict.fromkeys(splits.unit_of.values()))}
    members = [splits.of_sentence.get(each.id) for each in sentences]
    return {
        **{
            name: [getattr(each, name) for each in sentences]
            for name in ("id", "text", "start", "end", "row")
        },
        **{name: [getattr(each, name) or None for each in sentences] for name in ("speaker", "recording")},
        **{f"in_{split}": [member == split for member in members] for split in SPLITS},
        "debate": [each.document or None for each in sentences],
        "timing_quality": [
            None
            if each.start is None or each.end is None
            else timing_quality(each.text, each.start, each.end)
            for each in sentences
        ],
        "label": [None if answer < 0 else min(answer, 1) for answer in answers],
        "component": list(map(component_of.get, answers)),
        "answer": answers,
        "unit": [units.get(splits.unit_of.get(each.id, ""), "") for each in sentences],
    }


def _places(documents: Documents) -> dict[str, list[Any]]:
    """A sentence of no document stands alone: the rows around it may be anything, or sorted by label."""
    if not documents.are_named:
        return {"position": [0] * len(documents.documents[0])}
    columns: dict[str, list[Any]] = defaultdict(list)
    for document in documents.documents:
        pauses = list(map(_pause, document, document[1:]))
        columns["position"] += range(len(document))
        columns["turn"] += _turns(document)
        columns["pause_before"] += [None, *pauses]
        columns["pause_after"] += [*pauses, None]
    return columns


def _pause(before: Sentence, after: Sentence) -> float | None:
    if before.end is None or after.start is None or before.recording != after.recording:
        return None
    return round(after.start - before.end, 3)


def _turns(document: list[Sentence]) -> Iterator[int | None]:
    turn, speaker = -1, ""
    for sentence in document:
        if sentence.speaker and sentence.speaker != speaker:
            turn, speaker = turn + 1, sentence.speaker
        yield turn if sentence.speaker else None


def _summary(sentences: Sequence[Sentence], documents: Documents, splits: Splits) -> Iterator[str]:
    labelled = [each for each in sentences if each.label]
    where = (
        f"in {_counted(len(documents.documents), 'document')}" if documents.are_named else "with no documents"
    )
    unlabelled = len(sentences) - len(labelled)
    yield f"{len(labelled):,} labelled and {unlabelled:,} unlabelled sentences {where}, {splits.method}."
    for split in SPLITS:
        own = [each for each in labelled if splits.of_sentence.get(each.id) == split]
        labels = ", ".join(
            f"{count:,} {label}" for label, count in sorted(Counter(each.label or "" for each in own).items())
        )
        source = (
            f" from {_counted(len({each.document for each in own}), 'document')}"
            if documents.are_named
            else ""
        )
        yield f"  {split}: {len(own):,}{source} ({labels})"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
