"""What a model's results depend on besides data and settings: its code, libraries and files."""

import ast
import os
import sys
import time
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from multimodal_uselecdeb.harness.estimators import EstimatorFactory
from multimodal_uselecdeb.harness.protocol import Factory
from multimodal_uselecdeb.storage import digest, sha256

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Code(NamedTuple):
    hash: str
    libraries: dict[str, str]  # version by distribution


def code_of(factory: Factory, imported_earlier: Container[str]) -> Code | None:
    """Follow the imports from the factory's file: own modules count by content, libraries by version.

    None where the files do not show what will run: a lambda, closure or bound method holds values of its
    own, a script or notebook has its arguments and variables, and a module may be edited after its import.
    """
    if isinstance(factory, EstimatorFactory):
        home, is_top_level = (factory.path or "").partition(":")[0], True
    else:
        home = factory.__module__
        is_top_level = getattr(sys.modules.get(home), factory.__qualname__, None) is factory
    source = getattr(sys.modules.get(home), "__file__", None)
    if home == "__main__" or not is_top_level or not source or not Path(source).is_file():
        return None
    started = _process_start()
    own_package = home.partition(".")[0]
    checksums = {}
    libraries: dict[str, str] = {}
    pending = {home: Path(source)}
    while pending:
        module, path = pending.popitem()
        content = path.read_bytes()
        checksums[module] = sha256(content)
        if module in imported_earlier and path.stat().st_mtime > started:
            return None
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
    return Code(digest(checksums), dict(sorted(libraries.items())))


def files_named_by(settings: Mapping[str, Any]) -> dict[str, str]:
    """A stamp for each setting that names local files or folders, such as an encoder's."""
    stamps = {}
    for name, value in settings.items():
        values = value if isinstance(value, list | tuple) else [value]
        # `os.path.exists` takes any text, however long, without raising.
        paths = [Path(each) for each in values if isinstance(each, str | Path) and os.path.exists(each)]  # noqa: PTH110
        if files := sorted(file for path in paths for file in [path, *path.rglob("*")] if file.is_file()):
            stamps[name] = digest([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return stamps


def _process_start() -> float:
    started: float = psutil.Process().create_time()
    if sys.platform == "linux":
        # It counts from a boot time rounded down, so a file saved up to a second before would seem newer.
        uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
        started += time.time() - uptime - psutil.boot_time() + 1 / os.sysconf("SC_CLK_TCK")
    return started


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
