"""The columns that every config has."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import datasets

Row = dict[str, Any]

LABELS = ("other", "argument")
COMPONENTS = ("other", "claim", "premise")
CLASS_NAMES = {"label": LABELS, "component": COMPONENTS}

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "debate": pa.string(),
        "date": pa.string(),  # ISO text: the torch format of `datasets` fails on a date type
        "position": pa.int32(),
        "turn": pa.int32(),
        "speaker": pa.string(),
        "role": pa.string(),
        "party": pa.string(),
        "text": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "pause_before": pa.float64(),
        "pause_after": pa.float64(),
        "timing_quality": pa.string(),
        "label": pa.int64(),
        "component": pa.int64(),
        "spans": pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32(), "component": pa.string()})),
    }
)


def label_columns(component: str) -> dict[str, int]:
    return {"label": int(component != "other"), "component": COMPONENTS.index(component)}


def features() -> "datasets.Features":
    import datasets

    columns = datasets.Features.from_arrow_schema(SCHEMA)
    columns.update({column: datasets.ClassLabel(names=list(names)) for column, names in CLASS_NAMES.items()})
    return columns
