"""Pretrained encoders, from the Hugging Face Hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

from multimodal_uselecdeb.errors import UselecdebError


@cache
def resolve_revision(name: str, revision: str) -> str | None:
    """The commit that a branch or tag stands at, fixed for this process. A folder has none."""
    with _loading(name):
        config = transformers.utils.cached_file(name, transformers.CONFIG_NAME, revision=revision)
    return None if Path(name).is_dir() else Path(config).parent.name


def load_encoder(name: str, revision: str | None) -> tuple[Any, Any]:
    """The tokenizer and the model, in fp32 whatever the checkpoint holds."""
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
        model, report = transformers.AutoModel.from_pretrained(
            name, revision=revision, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    if model.config.is_encoder_decoder or model.main_input_name != "input_ids":
        raise UselecdebError(f"{name!r} is a {model.config.model_type} model, not a text encoder.")
    # From a folder with no tokenizer files, the library makes one that reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise UselecdebError(f"{name!r} has no tokenizer files. Save the tokenizer beside the model.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise UselecdebError(
            f"The checkpoint of {name!r} lacks {len(missing)} weights, such as {missing[0]}."
        )
    return tokenizer, model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Quietly: the library's table of unused pretraining heads would break up the progress bars."""
    logging = transformers.utils.logging
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise UselecdebError(f"Cannot load the encoder {name!r}: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
