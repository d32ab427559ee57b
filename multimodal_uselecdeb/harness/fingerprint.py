"""What a model's results depend on besides data and settings: its code, libraries and files."""

import ast
import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Factory
from multimodal_uselecdeb.storage import digest, sha256

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Code(NamedTuple):
    hash: str
    libraries: dict[str, str]  # version by distribution


def code_of(factory: Factory) -> Code | None:
    """Follow the imports from the factory's file: own modules count by content, libraries by version.

    None if the factory has no file, as in a notebook, or captures values that its file does not show.
    """
    source = getattr(sys.modules.get(factory.__module__), "__file__", None)
    if not source or not Path(source).is_file() or "<locals>" in factory.__qualname__:
        return None
    own_package = factory.__module__.partition(".")[0]
    checksums = {}
    libraries: dict[str, str] = {}
    pending = {factory.__module__: Path(source)}
    while pending:
        module, path = pending.popitem()
        content = path.read_bytes()
        checksums[module] = sha256(content)
        _refuse_if_edited_since_import(module, checksums[module])
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        for name in _imported_names(content, package):
            top = name.partition(".")[0]
            if name in checksums or top in sys.stdlib_module_names:
                continue
            file = _source_file(name)
            if file and (top == own_package or not _INSTALL_FOLDERS & set(file.parts)):
                pending[name] = file
            elif top != own_package:
                libraries |= {library: metadata.version(library) for library in _distributions().get(top, ())}
    line = inspect.unwrap(factory).__code__.co_firstlineno if inspect.isfunction(factory) else None
    return Code(digest([checksums, line]), dict(sorted(libraries.items())))


def files_named_by(settings: Mapping[str, Any]) -> dict[str, str]:
    """A stamp for each setting that names a local file or folder, such as an encoder's."""
    stamps = {}
    for name, value in settings.items():
        if value and isinstance(value, str | Path) and os.path.exists(value):  # noqa: PTH110 (never raises)
            files = sorted(file for file in [Path(value), *Path(value).rglob("*")] if file.is_file())
            stamps[name] = digest([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return stamps


def _refuse_if_edited_since_import(name: str, checksum: str) -> None:
    """Or the old code's result would be stored under the new code's hash, as happens easily in a notebook."""
    # A reload gives the module a new spec.
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec and vars(spec).setdefault("uselecdeb_checksum", checksum) != checksum:
        raise UselecdebError(
            f"{spec.origin} has changed since it was imported. Reload it, or restart Python."
        )


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _source_file(module: str) -> Path | None:
    """Found without importing, so the answer does not depend on what has run so far."""
    top, *inner = module.split(".")
    spec = find_spec(top) if top != "__main__" else None
    if spec is None:
        return None
    candidates: Iterable[Path] = [Path(spec.origin)] if spec.origin else []
    if inner:
        stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
        candidates = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((file for file in candidates if file.suffix == ".py" and file.is_file()), None)


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
