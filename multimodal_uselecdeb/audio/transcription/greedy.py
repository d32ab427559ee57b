"""Greedy decoding of Whisper, a batch at a time, that also tells where each token was heard.

It runs the library's own layers. `generate` would keep finished rows in the batch, and gives the attention
only by keeping that of every head and layer.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from multimodal_uselecdeb.audio.layout import Samples

_MOST_HEADS = 24  # that are watched, where a checkpoint does not name those that follow the sound


class Decoded(NamedTuple):
    tokens: list[int]
    has_ended: bool  # by itself, before its limit
    confidence: float  # the mean log-probability of its tokens
    no_speech: float
    attention: Samples  # (heads, tokens and the end, frames of 20 ms)


class _Layer:
    """A decoder layer with its keys and values, each (rows, heads, positions, width)."""

    def __init__(self, layer: Any, encoded: Tensor, length: int) -> None:
        self._layer, cross = layer, layer.encoder_attn
        self._heads: int = cross.num_heads
        self._heard = [self._by_head(each(encoded)).contiguous() for each in (cross.k_proj, cross.v_proj)]
        self._said = [encoded.new_empty(len(encoded), self._heads, length, cross.head_dim) for _ in range(2)]

    def __call__(self, hidden: Tensor, position: int) -> tuple[Tensor, Tensor]:
        layer, own, rows = self._layer, self._layer.self_attn, len(hidden)
        normal = layer.self_attn_layer_norm(hidden)
        for cache, project in zip(self._said, (own.k_proj, own.v_proj), strict=True):
            cache[:rows, :, position] = self._by_head(project(normal))[:, :, 0]
        keys, values = (cache[:rows, :, : position + 1] for cache in self._said)
        queries = self._by_head(own.q_proj(normal))
        mixed = torch.nn.functional.scaled_dot_product_attention(queries, keys, values)
        hidden = hidden + own.out_proj(mixed.reshape(hidden.shape))
        cross, (keys, values) = layer.encoder_attn, (cache[:rows] for cache in self._heard)
        queries = self._by_head(cross.q_proj(layer.encoder_attn_layer_norm(hidden)) * cross.scaling)
        # For one query, two products take a third of the time of the fused kernel on a CPU.
        weights = (queries @ keys.mT).softmax(-1)
        hidden = hidden + cross.out_proj((weights @ values).reshape(hidden.shape))
        return hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden)))), weights

    def move(self, source: int, target: int) -> None:
        for cache in (*self._heard, *self._said):
            cache[target] = cache[source]

    def _by_head(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, -1, (self._heads, -1)).transpose(1, 2)


def decode_greedily(model: Any, encoded: Tensor, limits: Sequence[int]) -> list[Decoded]:
    """English text for each row of the encoder's output, of at most its limit of tokens."""
    settings, decoder, device = model.generation_config, model.get_decoder(), encoded.device
    prompt, end, heads = _prompt(settings), settings.eos_token_id, _watched_heads(model)
    limits = [min(limit, model.config.max_target_positions - len(prompt)) for limit in limits]
    layers = [_Layer(layer, encoded, len(prompt) + max(limits)) for layer in decoder.layers]
    barred = torch.zeros(model.config.vocab_size, device=device)
    barred[end + 1 :] = barred[list(settings.suppress_tokens or ())] = -torch.inf
    barred_first = barred.clone()
    barred_first[list(settings.begin_suppress_tokens or ())] = -torch.inf

    def step(tokens: Tensor, position: int) -> tuple[Tensor, Tensor]:
        hidden = decoder.embed_tokens(tokens[:, None]) + decoder.embed_positions.weight[position]
        weights = []
        for layer in layers:
            hidden, own = layer(hidden, position)
            weights.append(own[:, :, 0])
        watched = torch.stack([weights[layer][:, head] for layer, head in heads], dim=1)
        return model.proj_out(decoder.layer_norm(hidden[:, 0])).float(), watched

    count = len(encoded)
    for position, token in enumerate(prompt):
        logits, watched = step(torch.full((count,), token, device=device), position)
        if position == 0:
            # Vocabularies name this token differently, but all have it just before `<|notimestamps|>`.
            no_speech = logits.softmax(-1)[:, settings.no_timestamps_token_id - 1].tolist()

    steps: list[list[tuple[int, float, Tensor]]] = [[] for _ in range(count)]
    active = list(range(count))
    while True:
        done = len(steps[active[0]])
        chances, tokens = (logits + (barred if done else barred_first)).log_softmax(-1).max(-1)
        for row, token, chance, weights in zip(
            active, tokens.tolist(), chances.tolist(), watched, strict=True
        ):
            steps[row].append((token, chance, weights))
        for slot, row in reversed(list(enumerate(active))):
            if steps[row][-1][0] == end or done == limits[row]:
                # The last row takes its place, so the rows at work are always the first.
                last = len(active) - 1
                for layer in layers:
                    layer.move(last, slot)
                tokens[slot], active[slot] = tokens[last], active[last]
                active.pop()
        if not active:
            break
        logits, watched = step(tokens[: len(active)], len(prompt) + done)
    return [
        Decoded(
            [token for token, _, _ in own[:-1]],
            own[-1][0] == end,
            sum(chance for _, chance, _ in own) / len(own),
            silent,
            torch.stack([weights for _, _, weights in own], dim=1).float().cpu().numpy(),
        )
        for own, silent in zip(steps, no_speech, strict=True)
    ]


def _prompt(settings: Any) -> list[int]:
    english = []
    if getattr(settings, "is_multilingual", False):
        english = [settings.lang_to_id["<|en|>"], settings.task_to_id["transcribe"]]
    return [settings.decoder_start_token_id, *english, settings.no_timestamps_token_id]


def _watched_heads(model: Any) -> list[tuple[int, int]]:
    """The layer and number of each head that follows the sound."""
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    upper = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    named = getattr(model.generation_config, "alignment_heads", None) or ()
    # A distilled checkpoint may still name its teacher's.
    return [(layer, head) for layer, head in named if layer < layers] or upper[
        :: -(-len(upper) // _MOST_HEADS)
    ]
