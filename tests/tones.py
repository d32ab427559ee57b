"""A language in which each letter is a tone, and a real wav2vec2 network whose weights are set to hear it."""

import json

import numpy as np
import torch
import transformers

from multimodal_uselecdeb.audio.alignment.spelling import LETTERS, spoken_words
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, to_samples

_HERTZ = {letter: 400 + 240 * index for index, letter in enumerate(LETTERS)}
_RATE, _WINDOW, _HOP = 16000, 400, 320


def silence(seconds):
    return np.zeros(to_samples(seconds), np.float32)


def say(text):
    times = np.arange(to_samples(0.05)) / SAMPLE_RATE
    pieces = []
    for word in spoken_words(text):
        for letter in word:
            pieces += [0.3 * np.sin(2 * np.pi * _HERTZ[letter] * times), silence(0.04)]
        pieces.append(silence(0.02))
    return np.concatenate(pieces[:-2]).astype(np.float32)


def perform(parts, pause=0.5):
    """The sound of texts and other sounds in turn, and the bounds of each."""
    pieces, bounds = [silence(pause)], []
    for part in parts:
        start = sum(map(len, pieces)) / SAMPLE_RATE
        pieces += [say(part) if isinstance(part, str) else part, silence(pause)]
        bounds.append((start, start + len(pieces[-2]) / SAMPLE_RATE))
    return np.concatenate(pieces), bounds


def nonsense(sentences, seed, words=7):
    generator = np.random.default_rng(seed)

    def word():
        return "".join(generator.choice(list(LETTERS), generator.integers(3, 7)))

    return [" ".join(word() for _ in range(words)).capitalize() + "." for _ in range(sentences)]


def save_tone_model(folder):
    """A filter for each quarter-phase of each tone, and a constant for the blank. It has no attention."""
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *LETTERS.upper()]
    width = 4 * len(LETTERS) + 2
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens),
        conv_dim=[width],
        conv_kernel=[_WINDOW],
        conv_stride=[_HOP],
        conv_bias=True,
        feat_extract_norm="layer",
        feat_extract_activation="relu",
        hidden_size=width,
        num_hidden_layers=0,
        num_attention_heads=1,
        num_conv_pos_embeddings=2,
        num_conv_pos_embedding_groups=1,
    )
    model = transformers.Wav2Vec2ForCTC(config).requires_grad_(False)
    filters, head = model.wav2vec2.feature_extractor.conv_layers[0].conv, model.lm_head
    for layer in (filters, head):
        layer.weight.zero_(), layer.bias.zero_()
    for index, hertz in enumerate(_HERTZ.values()):
        for quarter in range(4):
            phases = 2 * torch.pi * (hertz * torch.arange(_WINDOW) / _RATE + quarter / 4)
            filters.weight[4 * index + quarter, 0] = torch.hann_window(_WINDOW) * phases.sin()
            head.weight[tokens.index(LETTERS[index].upper()), 4 * index + quarter] = 2
    filters.bias[-1], head.weight[0, -1] = 60, 2
    model.wav2vec2.feature_projection.projection.weight.copy_(torch.eye(width))
    model.wav2vec2.feature_projection.projection.bias.zero_()
    positions = model.wav2vec2.encoder.pos_conv_embed.conv
    positions.parametrizations.weight.original0.zero_(), positions.bias.zero_()
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return str(folder)
