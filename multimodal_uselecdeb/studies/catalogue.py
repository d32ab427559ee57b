"""Suites by name. A suite's module is imported only when it is asked for."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from multimodal_uselecdeb.errors import UnknownNameError

if TYPE_CHECKING:
    from multimodal_uselecdeb.studies.suite import Suite


class Listed(NamedTuple):
    target: str  # a `Suite` in this package
    description: str


SUITES = {
    "mestre": Listed("mestre:TUNED", "Mestre et al.'s Tables 1, 2, A2 and A3 with the tuned recipes"),
    "mestre-paper": Listed("mestre:PAPER", "the same with the paper's own recipes"),
    "voices": Listed("mestre:VOICES", "their Table 3: the audio model on two artificial voices"),
    "ablation": Listed("mestre:ABLATION", "their Table 4: the audio model without each feature group"),
    "controls": Listed("controls:CONTROLS", "does audio help? Shuffled audio, duration alone, equal budgets"),
    "records": Listed("records:RECORDS", "the most accurate models beside the best published figures"),
    "lippi": Listed("lippi:TABLE_1", "Lippi & Torroni's Table 1, and the five folds of Mancini et al."),
}


def get_suite(name: str) -> "Suite":
    if name not in SUITES:
        raise UnknownNameError("suite", name, SUITES)
    suite: Suite = pkgutil.resolve_name(f"{__package__}.{SUITES[name].target}")
    return suite
