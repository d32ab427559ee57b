"""Tables of a user's own sentences."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

EXAMPLE = Path(__file__).parents[1] / "examples" / "fictional_meetings.csv"


def example_rows(*columns, **labels):
    """Only these columns, if any are named, and with the labels renamed as given."""
    with EXAMPLE.open(encoding="utf-8", newline="") as file:
        rows = [row | {"label": labels.get(row["label"], row["label"])} for row in csv.DictReader(file)]
    return [{name: row[name] for name in columns or row} for row in rows]


def numbered_rows():
    labels = ("other", "claim", "premise")
    return [{"text": f"Sentence {at} is here.", "label": labels[at % 3]} for at in range(90)]


def write(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter="\t" if path.suffix == ".tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
    return path
