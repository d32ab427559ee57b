"""What a saved model's corpus said about a sentence's surroundings. Given more, a model would misread it."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from multimodal_uselecdeb.harness.protocol import Inputs, Transcript

_TIMES = ("start", "end")


class ContextForm(BaseModel):
    has_neighbours: bool = True
    constants: dict[
        str, str | int | None
    ] = {}  # the fields of a transcript that never varied; None for no time

    @classmethod
    def of(cls, *splits: Inputs) -> "ContextForm":
        wholes = {id(each): each for split in splits for each in split.columns.get("transcript", ())}.values()
        if not wholes:
            return cls()
        constants: dict[str, Any] = {}
        for name in ("speaker", "role", "turn"):
            if len(values := {value for whole in wholes for value in getattr(whole, name)}) == 1:
                constants[name] = values.pop()
        if all(math.isnan(start) for whole in wholes for start in whole.start):
            constants |= dict.fromkeys(_TIMES)
        return cls(has_neighbours=any(len(whole.text) > 1 for whole in wholes), constants=constants)

    def imposed_on(self, inputs: Inputs) -> Inputs:
        if "transcript" not in inputs.columns or self == ContextForm():
            return inputs
        plain = {key: self._plain(whole) for key, whole in {id(t): t for t in inputs["transcript"]}.items()}
        wholes, positions = [plain[id(whole)] for whole in inputs["transcript"]], inputs["position"]
        if not self.has_neighbours:
            wholes, positions = list(map(_alone, wholes, positions)), np.zeros(len(wholes), dtype=np.int64)
        return Inputs({**inputs.columns, "transcript": wholes, "position": positions}, len(inputs))

    def _plain(self, whole: Transcript) -> Transcript:
        columns: dict[str, Any] = {
            name: (math.nan if name in _TIMES else value,) * len(whole.text)
            for name, value in self.constants.items()
        }
        return replace(whole, **columns)


def _alone(whole: Transcript, at: int) -> Transcript:
    return Transcript(*((getattr(whole, field.name)[at],) for field in fields(Transcript)))
