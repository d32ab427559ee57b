"""Importing a user's modules from the working directory, which a notebook changes as it goes."""

import importlib
import os
import pkgutil
import re
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from multimodal_uselecdeb.errors import UselecdebError


def import_own(name: str) -> Any:
    """What `package.module:attribute` names."""
    look_in_working_directory([name])
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UselecdebError(f"Cannot import model {name!r}: {error}.") from error


def look_in_working_directory(names: Iterable[str]) -> None:
    """Before importing these. A console script, unlike `python -m`, does not look there."""
    if os.curdir not in sys.path:
        sys.path.append(os.curdir)
    importlib.invalidate_caches()  # or "." goes on meaning the directory where it was first used
    for module in {re.split("[.:]", name)[0] for name in names}:
        _refuse_namesake(module)


def _refuse_namesake(module: str) -> None:
    """Python keeps one module of a name, so another directory's would run in place of this one's."""
    imported = getattr(sys.modules.get(module), "__file__", None)
    if not imported or module == "__main__" or module in sys.stdlib_module_names:
        return
    here, first = PathFinder.find_spec(module, [os.curdir]), PathFinder.find_spec(module)
    if not (here and here.origin and first and first.origin):
        return
    wanted = Path(here.origin).resolve()
    if wanted == Path(first.origin).resolve() != Path(imported).resolve():
        raise UselecdebError(
            f"{module!r} was already imported from {imported}, so it is not this directory's {wanted}. "
            "Rename one of them, or start Python again."
        )
