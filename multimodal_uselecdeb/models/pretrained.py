"""Pretrained encoders, from the Hugging Face Hub or a folder."""

import copy
import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn

from multimodal_uselecdeb.audio.hub import loading
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.models.encoder import TokenEncoder


class Pretrained(NamedTuple):
    tokenizer: Any
    encoder: TokenEncoder
    pooler: nn.Module | None  # BERT's dense layer over the first token, if the checkpoint has it

    def save_to(self, folder: Path) -> Path:
        """As a folder that `load_encoder` and `transformers.AutoModel` read."""
        weights = self.encoder.model.state_dict()
        if self.pooler:
            weights |= self.pooler.state_dict(prefix="pooler.")
        with loading(str(folder)):
            self.tokenizer.save_pretrained(folder)
            self.encoder.model.save_pretrained(folder, state_dict=weights)
        return folder


def load_encoder(
    name: str, revision: str | None, max_length: int, device: str, *, guesses_words: bool = False
) -> Pretrained:
    """Weights of the caller's own, in fp32. A commit is read once for all seeds; a folder may change."""
    load = _load if revision else _load.__wrapped__
    tokenizer, encoder, pooler = load(name, revision, max_length, device, guesses_words)
    return Pretrained(tokenizer, copy.deepcopy(encoder), copy.deepcopy(pooler))


@lru_cache(maxsize=2)
def _load(name: str, revision: str | None, max_length: int, device: str, guesses_words: bool) -> Pretrained:
    tokenizer, model, has_pooler = read_checkpoint(name, revision, guesses_words=guesses_words)
    limit = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", math.inf))
    if max_length > limit:
        raise UselecdebError(f"{name!r} reads at most {limit} tokens. Lower `max_length` to that.")
    pooler = getattr(model, "pooler", None)
    if not hasattr(pooler, "dense"):
        return Pretrained(tokenizer, TokenEncoder(model, max_length).to(device), None)
    model.pooler = None  # it would pool rows, not sentences
    assert pooler is not None
    return Pretrained(
        tokenizer, TokenEncoder(model, max_length).to(device), pooler.to(device) if has_pooler else None
    )


def read_checkpoint(name: str, revision: str | None, *, guesses_words: bool = False) -> tuple[Any, Any, bool]:
    """The tokenizer, the model, and whether the checkpoint had all the weights of its pooler."""
    auto = transformers.AutoModelForMaskedLM if guesses_words else transformers.AutoModel
    # Weights that the checkpoint lacks are drawn at random, which must not depend on what is cached.
    with loading(name), torch.random.fork_rng(devices=[]):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
        model, report = auto.from_pretrained(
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
    return tokenizer, model, not report["missing_keys"]
