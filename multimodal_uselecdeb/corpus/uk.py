"""Lippi & Torroni's claims from the UK leaders' debate of 2015."""

import json
from collections.abc import Mapping

from multimodal_uselecdeb.corpus.schema import Row, label_columns

# The published folds index the rows in this order.
_SPEAKERS = {
    "Cameron": ("David Cameron", "Conservative"),
    "Clegg": ("Nick Clegg", "Liberal Democrats"),
    "Miliband": ("Ed Miliband", "Labour"),
}
_COMPONENTS = {"C": "claim", "N": "other"}


def sentence_id(surname: str, number: int) -> str:
    return f"uk2015-{surname.lower()}-{number:03}"


def uk_rows(files: Mapping[str, bytes]) -> list[Row]:
    rows = []
    for surname, (speaker, party) in _SPEAKERS.items():
        labels = files[f"{surname}Labels.txt"].decode().split()
        for line in filter(str.strip, files[f"{surname}.txt"].decode().splitlines()):
            number, text = line.split(maxsplit=1)
            position = int(number) - 1
            rows.append(
                {
                    "id": sentence_id(surname, int(number)),
                    "debate": "uk2015",
                    "date": "2015-04-02",
                    "position": position,
                    "speaker": speaker,
                    "role": "candidate",
                    "party": party,
                    "text": " ".join(text.split()),
                    **label_columns(_COMPONENTS[labels[position]]),
                }
            )
    return rows


def uk_folds(files: Mapping[str, bytes], rows: list[Row]) -> list[dict[str, set[str]]]:
    """The ids in each split of the five folds of Mancini et al. (2022)."""
    folds = json.loads(files["aaai2016_all_folds.json"])
    return [
        {split: {rows[index]["id"] for index in indices} for split, indices in fold.items()}
        for _, fold in sorted(folds.items())
    ]
