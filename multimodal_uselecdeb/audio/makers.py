"""Pretrained models that make something of each sentence's sound, pinned so that it can be stored."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from multimodal_uselecdeb.errors import UselecdebError, needing_extra
from multimodal_uselecdeb.storage import digest, file_sha256

Kind = Literal["recognised", "speech"]

DEFAULT_RECOGNISER = "openai/whisper-base"
# Raise one with any change to what recognition.py or embeddings.py makes of a clip.
VERSIONS: dict[Kind, int] = {"recognised": 1, "speech": 1}


class Maker(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1  # of the folder that stores its output
    kind: Kind
    name: str
    commit: str | None  # a folder has none
    files: str | None  # the hash of a folder's content
    version: int

    @property
    def key(self) -> str:
        """All that decides the output, besides the sound. A model keeps it in `resolved`."""
        return digest([self.kind, self.commit or self.files, self.version])[:16]

    @property
    def spelling(self) -> str:
        """What follows the colon of a modality, and gives this same maker again."""
        return f"{self.name}@{self.commit}" if self.commit else self.name


def get_maker(kind: Kind, spelling: str) -> Maker:
    """`spelling` is a folder, a name on the Hugging Face Hub, or `name@revision`."""
    if not spelling.strip():
        raise UselecdebError("Name a pretrained model, such as openai/whisper-base, or give its folder.")
    with needing_extra("audio", "A pretrained speech model"):
        from multimodal_uselecdeb.audio.hub import resolve_revision
    if (folder := Path(spelling).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise UselecdebError(f"Cannot load a model from {folder}: it has no config.json.")
        name, commit, files = str(folder.resolve()), None, _content_hash(folder.resolve())
    else:
        name, _, revision = spelling.partition("@")
        if Path(name).is_dir():
            raise UselecdebError(f"{name!r} is a folder, so it has no revision {revision!r}.")
        is_commit = re.fullmatch(r"[0-9a-f]{40}", revision)
        commit, files = revision if is_commit else resolve_revision(name, revision or "main"), None
    return Maker(kind=kind, name=name, commit=commit, files=files, version=VERSIONS[kind])


def _content_hash(folder: Path) -> str:
    stamps = {file: file.stat() for file in folder.iterdir() if file.is_file()}
    return digest(
        {file.name: _file_hash(file, each.st_size, each.st_ctime_ns) for file, each in stamps.items()}
    )


@cache
def _file_hash(file: Path, *stamp: int) -> str:
    return file_sha256(file)
