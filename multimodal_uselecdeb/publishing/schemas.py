"""The JSON Schemas of the stored formats."""

import json
from pathlib import Path

from multimodal_uselecdeb.harness.leaderboard import Leaderboard
from multimodal_uselecdeb.harness.results import Result
from multimodal_uselecdeb.storage import write_atomically


def write_schemas(folder: Path) -> list[Path]:
    paths = []
    for name, model in (("leaderboard", Leaderboard), ("result", Result)):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | model.model_json_schema()
        paths.append(folder / f"{name}.schema.json")
        write_atomically(paths[-1], json.dumps(schema, indent=1).encode() + b"\n")
    return paths
