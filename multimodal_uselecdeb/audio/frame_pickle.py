"""Read the columns of a pickled pandas 1.x DataFrame without running any code that it names."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from multimodal_uselecdeb.errors import UselecdebError


class _Record:
    """Stands in for a class or function, and keeps what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *arguments: Any) -> "_Record":
        return _Record(*arguments)


def _empty_array(*_: Any) -> np.ndarray:
    return np.empty(0)


def _array_from_buffer(buffer: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


_ALLOWED: dict[str, Any] = {
    "builtins.slice": slice,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.numeric._frombuffer": _array_from_buffer,
} | dict.fromkeys(
    (
        "functools.partial",
        "numpy.ndarray",
        "pandas._libs.internals._unpickle_block",
        "pandas.core.frame.DataFrame",
        "pandas.core.indexes.base.Index",
        "pandas.core.indexes.base._new_Index",
        "pandas.core.indexes.numeric.Int64Index",
        "pandas.core.indexes.range.RangeIndex",
        "pandas.core.internals.blocks.new_block",
        "pandas.core.internals.managers.BlockManager",
    ),
    _Record,
)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = _ALLOWED.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if allowed is None:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        # A new object each time, so that a file cannot set attributes on ours.
        return type(name, (allowed,), {}) if allowed is _Record else lambda *arguments: allowed(*arguments)


def read_columns(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            return _columns(_Unpickler(file).load())
        except Exception as error:  # a damaged pickle can raise nearly anything
            cause = error if isinstance(error, pickle.UnpicklingError) else repr(error)
            raise UselecdebError(f"{path} is not a DataFrame pickled by pandas 1.x: {cause}.") from error


def _columns(frame: _Record) -> dict[str, np.ndarray]:
    manager = frame.state.get("_mgr") or frame.state["_data"]
    if manager.arguments:  # from pandas 1.3
        blocks, axes = [block.arguments[:2] for block in manager.arguments[0]], manager.arguments[1]
    else:
        state = manager.state[3]["0.14.1"]
        blocks, axes = [(block["values"], block["mgr_locs"]) for block in state["blocks"]], state["axes"]
    names = axes[0].arguments[1]["data"]
    return {
        name: column for values, places in blocks for name, column in zip(names[places], values, strict=True)
    }
