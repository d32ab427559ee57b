"""The model's share of an experiment, as it comes out on the machine that trains it."""

import uuid
from collections.abc import Container, Sequence
from functools import cache
from typing import Any, NamedTuple

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.fingerprint import Code, code_of, files_named_by
from multimodal_uselecdeb.harness.registry import ModelSpec
from multimodal_uselecdeb.harness.trial import device_of, modalities_of, naming_settings, settings_of

UNREAD = "unread-"  # opens a hash that stands for no code


class Setup(NamedTuple):
    modalities: tuple[str, ...]
    settings: dict[str, Any]  # as resolved, so with the device
    code: Code | None


def setups_of(specs: Sequence[ModelSpec], imported_earlier: Container[str] = ()) -> list[Setup]:
    code = cache(lambda factory: code_of(factory, imported_earlier))
    setups = []
    for spec in specs:
        with naming_settings(spec.parameters):
            model = spec.create(seed=0)
        setups.append(Setup(tuple(modalities_of(model)), settings_of(spec, model), code(spec.factory)))
    return setups


class Entrant:
    def __init__(self, spec: ModelSpec, setup: Setup) -> None:
        self.spec, self.setup = spec, setup
        # Code that cannot be read cannot be shown to be unchanged, so its results are never reused.
        code = setup.code or Code(f"{UNREAD}{uuid.uuid4().hex}", {})
        revision = setup.settings.get("revision")
        self.identity: dict[str, Any] = {
            "model": spec.name,
            "settings": setup.settings,
            "revision": None if revision is None else str(revision),
            "device": device_of(setup.settings),
            "code_hash": code.hash,
            "libraries": code.libraries,
            "files": files_named_by(spec.settings | {"revision": None}),
        }

    def check_same(self, found: Setup, machine: str) -> None:
        """Refuse a worker whose results would not be those of this experiment."""
        wanted, actual = self.setup.settings, found.settings
        if self.setup.code and found.code:
            wanted = wanted | self.setup.code.libraries | {"code hash": self.setup.code.hash}
            actual = actual | found.code.libraries | {"code hash": found.code.hash}
        for name in wanted | actual:
            if wanted.get(name) != actual.get(name):
                raise UselecdebError(
                    f"A worker on {machine} would run {self.spec.name!r} with {name} {actual.get(name)}, "
                    f"where this run began with {wanted.get(name)}. All workers must be alike."
                )
