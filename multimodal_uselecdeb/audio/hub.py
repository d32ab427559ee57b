"""Finding and loading any pretrained model, on the Hugging Face Hub or in a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pickle import UnpicklingError

import transformers
from safetensors import SafetensorError

from multimodal_uselecdeb.audio.memory import exhausted_by
from multimodal_uselecdeb.errors import UselecdebError

# For a checkpoint without safetensors, the library would ask a service to open a pull request on its
# repository, and download the weights a second time in a thread that the process then waits for.
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def resolve_revision(name: str, revision: str) -> str | None:
    """The commit that a branch or tag stands at, fixed for this process. A folder has none."""
    if not Path(name).is_dir():
        return _commit(name, revision)
    _config_file(name, revision)
    return None


@cache
def _commit(name: str, revision: str) -> str:
    return _config_file(name, revision).parent.name


def _config_file(name: str, revision: str) -> Path:
    with loading(name):
        config = transformers.utils.cached_file(name, transformers.CONFIG_NAME, revision=revision)
    if config is None:
        raise UselecdebError(f"{name!r} has no {transformers.CONFIG_NAME}, so it is not a pretrained model.")
    return Path(config)


@contextmanager
def loading(name: str, role: str = "encoder") -> Iterator[None]:
    """Quietly: the library's table of unused pretraining heads would break up the progress bars."""
    logging = transformers.utils.logging
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    was_chosen = _NO_CONVERSION in os.environ
    os.environ.setdefault(_NO_CONVERSION, "1")
    try:
        yield
    except Exception as error:  # each kind of damaged file and of broken connection has a class of its own
        if isinstance(error, UselecdebError) or exhausted_by(error):  # the caller knows what to change
            raise
        raise UselecdebError(f"Cannot load the {role} {name!r}: {_cause(error)}") from error
    finally:
        if not was_chosen:
            os.environ.pop(_NO_CONVERSION, None)
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


def _cause(error: Exception) -> str:
    if isinstance(error, SafetensorError | UnpicklingError | EOFError):
        # torch's own message suggests turning off its guard against code in the file.
        return "its weights are damaged, or are only Git LFS pointers. Download them again."
    if "ignore_mismatched_sizes" in str(error):
        return "its weights have other shapes than its config.json says."
    return str(error) if isinstance(error, OSError | ValueError) else f"{type(error).__name__}: {error}"
