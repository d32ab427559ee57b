"""A Whisper with random weights."""

import torch
import transformers


def save_whisper(path, letters="abcdefghijklmnopqrstuvwxyz", size=1):
    """`letters` are its tokens. It has `size` layers and heads."""
    names = ["endoftext", "startoftranscript", "en", "transcribe", "nospeech", "notimestamps"]
    special = {name: len(letters) + index for index, name in enumerate(names)}
    tokens = [*letters, *(f"<|{name}|>" for name in names)]
    transformers.WhisperTokenizer(
        vocab={token: index for index, token in enumerate(tokens)},
        merges=[],
        additional_special_tokens=tokens[len(letters) + 1 :],
    ).save_pretrained(path)
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], special["endoftext"])
    ids["decoder_start_token_id"] = special["startoftranscript"]
    sizes = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in [("layers", size), ("attention_heads", size), ("ffn_dim", 8)]
    }
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(
            vocab_size=len(tokens), d_model=8, init_std=1.0, begin_suppress_tokens=None, **sizes, **ids
        )
    )
    model.generation_config = transformers.GenerationConfig(
        is_multilingual=True,
        lang_to_id={"<|en|>": special["en"]},
        task_to_id={"transcribe": special["transcribe"]},
        no_timestamps_token_id=special["notimestamps"],
        suppress_tokens=list(special.values()),  # so it never stops by itself
        **ids,
    )
    model.save_pretrained(path)
    transformers.WhisperFeatureExtractor().save_pretrained(path)
    return str(path)
