"""What the user says about the original audio."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Originals:
    """Where the original audio is to come from, and how recordings of whole debates are checked."""

    recordings: Path | None = None
    download: bool = False
    offsets: Mapping[str, float] = field(default_factory=dict)
    pickle: Path | None = None
    check: bool = True
    realign: bool = True
    check_model: str | None = None
