"""What an analysis finds. Its JSON file is this, field for field."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, PlainSerializer

from multimodal_uselecdeb.harness.results import Experiment

# Only the name is written: a file that is passed on should not tell where its source lay.
Source = Annotated[
    Path, PlainSerializer(lambda path: path.name.encode(errors="replace").decode(), when_used="json")
]


class Finding(BaseModel):
    id: str
    text: str
    speaker: str | None
    start: float | None
    end: float | None
    status: str | None  # the aligner's
    label: str | None
    probability: float | None  # of the label
    probabilities: dict[str, float] | None

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.start is None or self.end is None else (self.start, self.end)


class UsedModel(BaseModel):
    model: str
    task: str
    config: str
    audio: str | None
    key: str
    seed: int

    @classmethod
    def of(cls, experiment: Experiment, seed: int) -> "UsedModel":
        return cls(**experiment.model_dump(), key=experiment.key, seed=seed)


class Analysis(BaseModel):
    format_version: Literal[1] = 1
    recording: Source | None
    transcript: Source | None
    seconds: float | None
    recogniser: str | None
    aligner: str | None
    models: list[UsedModel]
    notices: list[str]  # of a model that was trained on fictional text or an artificial voice
    sentences: list[Finding]

    def write(self, *paths: str | Path) -> list[Path]:
        """Each is a .json, .csv, .vtt, .srt or .html file, or a folder. Returns the files."""
        from multimodal_uselecdeb.analysis.formats import plan_outputs, write_analysis

        files = plan_outputs([Path(path).expanduser() for path in paths], self.recording, self.transcript)
        for file in files:
            write_analysis(self, file)
        return files
