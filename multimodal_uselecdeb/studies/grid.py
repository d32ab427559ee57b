"""Studies whose cells are runs of the harness."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK
from multimodal_uselecdeb.harness.published import PublishedRow, published_rows
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.runner import Cell
from multimodal_uselecdeb.harness.tasks import DEFAULT_TASK
from multimodal_uselecdeb.studies.findings import Findings, Runs, model_name
from multimodal_uselecdeb.studies.report import Report, Score
from multimodal_uselecdeb.studies.suite import Request, Suite, audio_label, audio_note

LISTENERS = ("audio", "bilstm-audio", "bert-audio")
EMBEDDINGS = "embeddings"
_GLOVE_FILES = ("glove.6B.zip", "glove.6B.200d.txt")
_SPREAD_NOTE = (
    "Figures are on the test split: the mean ± the sample standard deviation of five seeds, unless a cell "
    "gives another number."
)


@dataclass(frozen=True)
class Slot:
    """A place in a study's tables."""

    model: str
    config: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    audio: str | None = None  # if the study fixes it
    task: str = DEFAULT_TASK
    beside: PublishedRow | None = None
    name: str | None = None  # in the tables, if not the model with its settings


@dataclass(frozen=True)
class Found:
    slot: Slot
    cell: Cell
    runs: Runs | None
    request: Request  # that fills it

    @property
    def score(self) -> Score | None:
        return self.runs.score() if self.runs else None

    @property
    def label(self) -> str:
        name = self.slot.name or self.slot.model
        changes = {
            key: value
            for key, value in self.cell.settings.items()
            if key not in self.slot.settings or not self.slot.name
        }
        embeddings = changes.pop(EMBEDDINGS, None)
        remarks = [_vectors_label(embeddings)] if embeddings else []
        remarks += [audio_label(self.cell.audio)] if self.cell.audio else []
        return model_name(name, changes) + (f" ({'; '.join(remarks)})" if remarks else "")

    @property
    def contest(self) -> str:
        return self.cell.config if self.cell.task == DEFAULT_TASK else f"{self.cell.config}, {self.cell.task}"


class Grid(Suite):
    @abstractmethod
    def slots(self, request: Request) -> list[Slot]: ...

    @abstractmethod
    def present(self, found: list[Found], request: Request) -> Report: ...

    def cells(self, request: Request) -> list[Cell]:
        return [_cell(slot, request) for slot in self.slots(request)]

    def report(self, request: Request) -> Report:
        found = self._found(request)
        report = self.present(found, request)
        sources = dict.fromkeys(each.cell.audio for each in found if each.cell.audio)
        lacking = [each for each in found if not each.runs or not each.runs.has_seeds(SEEDS_TO_RANK)]
        notes = [_SPREAD_NOTE, *report.notes, *map(audio_note, sources)]
        if any(each.runs and each.runs.experiment.partial for each in found):
            notes.append("A partial cell left out the sentences that have no audio, in training too.")
        commands = list(dict.fromkeys(each.request.command() for each in lacking))
        return replace(report, notes=notes, commands=commands)

    def _found(self, request: Request) -> list[Found]:
        """Other word vectors than the requested ones get rows of their own if they have any results."""
        findings = Findings(request.out)
        slots = [(slot, _cell(slot, request)) for slot in self.slots(request)]
        others: dict[str, set[str | None]] = {slot.model: set() for slot, _ in slots}
        for slot, cell in slots:
            others[slot.model] |= findings.values_of(EMBEDDINGS, cell) - {cell.settings.get(EMBEDDINGS)}
        found = []
        for slot, cell in slots:
            found.append(Found(slot, cell, findings.runs(cell), request))
            for value in sorted(others[slot.model], key=str):
                other = replace(cell, settings=_with_embeddings(cell.settings, value))
                asked = replace(request, settings=_with_embeddings(request.settings, value))
                found.append(Found(slot, other, findings.runs(other), asked))
        return found


def published_row(**wanted: object) -> PublishedRow:
    (row,) = (
        row for row in published_rows() if all(getattr(row, key) == value for key, value in wanted.items())
    )
    return row


def published_notes(found: Sequence[Found]) -> list[str]:
    rows = [each.slot.beside for each in found if each.slot.beside and each.slot.beside.note]
    return list(dict.fromkeys(f"{row.source}, {row.model}: {row.note}" for row in rows))


def _cell(slot: Slot, request: Request) -> Cell:
    settings = dict(slot.settings)
    if request.settings:  # only then is the model imported, and torch with it
        spec = find_model(slot.model)
        if fixed := settings.keys() & request.settings.keys():
            raise UselecdebError(f"Suite {request.suite!r} fixes the setting {min(fixed)!r} itself.")
        settings = spec.with_settings({**settings, **request.settings}).changes
    audio = (slot.audio or request.audio) if slot.model in LISTENERS else None
    return Cell(slot.model, settings, slot.task, slot.config, audio, request.seeds)


def _vectors_label(embeddings: str) -> str:
    return embeddings if embeddings.endswith(_GLOVE_FILES) else f"{embeddings}, a substitute for GloVe"


def _with_embeddings(settings: Mapping[str, Any], value: str | None) -> dict[str, Any]:
    return {key: each for key, each in settings.items() if key != EMBEDDINGS} | (
        {EMBEDDINGS: value} if value else {}
    )
