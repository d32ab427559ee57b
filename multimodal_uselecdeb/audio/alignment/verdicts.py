"""The check of a corpus's recordings. A verdict is stored, so that each recording is listened to once."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path

from pydantic import ValidationError

from multimodal_uselecdeb.audio.alignment.checking import VERSION, Verdict, check_recording
from multimodal_uselecdeb.audio.alignment.ctc import DEFAULT_MODEL, CtcAligner
from multimodal_uselecdeb.audio.alignment.probes import Listen, Mapped
from multimodal_uselecdeb.audio.memory import OutOfMemoryError
from multimodal_uselecdeb.audio.store import FeatureStore, Slot
from multimodal_uselecdeb.corpus.schema import Row
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import check_writable, digest, read_record, write_record

Bounds = Callable[[Row], tuple[float, float]]  # where the recording should have a sentence


class NoModelError(UselecdebError):
    """No fault of one debate."""


class Checker:
    def __init__(self, store: FeatureStore, model: str | None, may_realign: bool, device: str) -> None:
        self._store, self._may_realign, self._device = store, may_realign, device
        self._model = model or DEFAULT_MODEL

    def remembered(self, slot: Slot, identity: object) -> Verdict | None:
        with suppress(FileNotFoundError, ValidationError):
            return read_record(self._path(slot, identity), Verdict, "format_version")
        return None

    def verdict(self, slot: Slot, identity: object, path: Path, bounds: Callable[[], Bounds]) -> Verdict:
        """`identity` is all that decides where the sentences should be, and the recording's checksum."""
        earlier = self.remembered(slot, identity)
        if earlier and earlier.model == self._model and (self._may_realign or not earlier.realigned):
            return earlier
        check_writable(slot.folder)
        needed, bounds_of = {row["id"] for row in slot.sentences}, bounds()
        sentences = [
            Mapped(row["id"], row["text"], *bounds_of(row), row["id"] in needed)
            for row in self._debates[slot.debate]
        ]

        def others() -> dict[str, str]:
            texts = {debate: " ".join(row["text"] for row in rows) for debate, rows in self._debates.items()}
            return texts | {slot.debate: ""}

        verdict = check_recording(path, sentences, self._listen, self._may_realign, others)
        verdict.model = self._model
        write_record(self._path(slot, identity), verdict)
        return verdict

    def _path(self, slot: Slot, identity: object) -> Path:
        return (
            slot.folder / "checks" / f"{slot.debate}-{digest([VERSION, identity, slot.sentences])[:16]}.json"
        )

    @cached_property
    def _debates(self) -> dict[str, list[Row]]:
        """With the moderators' sentences, which the recording has too."""
        rows = open_corpus(self._store.corpus).sentences(["id", "debate", "text", "start", "end"]).to_pylist()
        return {debate: list(own) for debate, own in groupby(rows, lambda row: row["debate"])}

    @cached_property
    def _listen(self) -> Listen:
        try:
            return CtcAligner(self._model, self._device).listen
        except OutOfMemoryError:
            raise
        except UselecdebError as error:
            raise NoModelError(
                f"{error}\nThe recordings are checked with it. Give --check-model FOLDER, or --no-check."
            ) from error
