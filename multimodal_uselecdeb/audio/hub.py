"""Finding and loading any pretrained model, on the Hugging Face Hub or in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import transformers

from multimodal_uselecdeb.errors import UselecdebError


@cache
def resolve_revision(name: str, revision: str) -> str | None:
    """The commit that a branch or tag stands at, fixed for this process. A folder has none."""
    with loading(name):
        config = transformers.utils.cached_file(name, transformers.CONFIG_NAME, revision=revision)
    return None if Path(name).is_dir() else Path(config).parent.name


@contextmanager
def loading(name: str, role: str = "encoder") -> Iterator[None]:
    """Quietly: the library's table of unused pretraining heads would break up the progress bars."""
    logging = transformers.utils.logging
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise UselecdebError(f"Cannot load the {role} {name!r}: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
