"""A model with its settings, as `tune` writes it and `run --settings` reads it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from multimodal_uselecdeb.errors import UselecdebError

_MOST_BYTES = 1 << 20


class SettingsFile(BaseModel):
    schema_version: Literal[1] = 1
    model: str
    settings: dict[str, Any]
    origin: dict[str, Any] = {}  # how they were chosen; for the reader only


def read_settings(path: Path) -> SettingsFile:
    where = f"{path} is not a settings file"
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise UselecdebError(f"{where}: it is over {_MOST_BYTES >> 20} MB.")
    try:
        return SettingsFile.model_validate(json.loads(content, object_pairs_hook=_without_repeats))
    except ValidationError as error:
        first = error.errors()[0]
        raise UselecdebError(
            f"{where} ({'.'.join(map(str, first['loc'])) or 'file'}: {first['msg']})."
        ) from None
    except (ValueError, RecursionError) as error:
        raise UselecdebError(f"{where} ({error}).") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"{name!r} is given twice")
        values[name] = value
    return values
