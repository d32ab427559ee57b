"""Small stand-ins for pretrained models, and examples that they can learn."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers

from multimodal_uselecdeb.harness.protocol import Examples

SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": {"intermediate_size": 64},
    "roberta": {"intermediate_size": 64},
    "distilbert": {"hidden_dim": 64},
    "electra": {"intermediate_size": 64, "embedding_size": 16},
    "modernbert": {"intermediate_size": 64, "local_attention": 8, "pad_token_id": 0},
    "convbert": {"intermediate_size": 64, "embedding_size": 32},  # its convolutions would cross sentences
}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "must", "thanks", *"abcdefgh", "[SEP]", "[MASK]"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def tiny(architecture, auto=transformers.AutoModel, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **SIZES | ARCHITECTURES[architecture] | options)
    return auto.from_config(config)


def save_encoder(path, words=WORDS, model=None):
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]")
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    splitter.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", 2)]
    )
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, **special).save_pretrained(path)
    (
        model or tiny("bert", transformers.AutoModelForPreTraining, vocab_size=max(len(words), 50))
    ).save_pretrained(path)
    return str(path)


def cued_examples(size, seed):
    """Random letters and frames. One word gives away the class, and so does the first MFCC."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(0, 2, size)
    texts = [
        " ".join(
            generator.permutation(
                [*generator.choice(WORDS[5:13], generator.integers(1, 12)), WORDS[4 - label]]
            )
        )
        for label in labels
    ]
    clips = [generator.normal(size=(generator.integers(1, 90), 45)).astype(np.float32) for _ in labels]
    for clip, label in zip(clips, labels, strict=True):
        clip[:, 22] += 4 * label
    return Examples({"text": texts, "audio_features": clips}, size, labels, ("other", "argument"))
