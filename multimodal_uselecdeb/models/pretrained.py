"""Pretrained encoders, from the Hugging Face Hub or a folder."""

from typing import Any

import torch
import transformers

from multimodal_uselecdeb.audio.hub import loading, resolve_revision
from multimodal_uselecdeb.errors import UselecdebError

__all__ = ["load_encoder", "resolve_revision"]


def load_encoder(name: str, revision: str | None) -> tuple[Any, Any]:
    """The tokenizer and the model, in fp32 whatever the checkpoint holds."""
    with loading(name):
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
