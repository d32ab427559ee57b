"""Any Hugging Face encoder as a network over packed sentences."""

from typing import Any

import numpy as np
import torch
from torch import nn

from multimodal_uselecdeb.models.packing import NO_SENTENCE, PackedText


class SentenceEncoder(nn.Module):
    """One vector for each sentence of a layout: the mean of its tokens' states."""

    def __init__(self, encoder: Any, max_length: int) -> None:
        super().__init__()
        self.encoder = encoder.eval()
        self.size: int = encoder.config.hidden_size
        self.pad_token: int = encoder.config.pad_token_id or 0
        # RoBERTa and its kin count positions from just past the padding token.
        padding_position = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
        self._first_position: int = 0 if padding_position is None else padding_position + 1
        self.packs = self._packing_is_exact(max_length)

    def forward(self, layout: torch.Tensor, slots: int) -> torch.Tensor:
        return _mean_by_sentence(
            self._packed(layout) if self.packs else self._padded(layout), layout[2], slots
        )

    def _padded(self, layout: torch.Tensor) -> torch.Tensor:
        tokens, _, sentences = layout
        states: torch.Tensor = self.encoder(
            input_ids=tokens, attention_mask=(sentences != NO_SENTENCE).long()
        )[0]
        return states

    def _packed(self, layout: torch.Tensor) -> torch.Tensor:
        tokens, positions, sentences = layout
        # Padding attends to padding, so no row of the mask is empty.
        is_same = sentences[:, None, :, None] == sentences[:, None, None, :]
        mask: Any = _additive(is_same)
        config = self.encoder.config
        if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
            is_near = (
                positions[:, None, :, None] - positions[:, None, None, :]
            ).abs() <= config.sliding_window
            mask = {"full_attention": mask, "sliding_attention": _additive(is_same & is_near)}
        states: torch.Tensor = self.encoder(
            input_ids=tokens, attention_mask=mask, position_ids=positions + self._first_position
        )[0]
        return states

    @torch.no_grad()
    def _packing_is_exact(self, max_length: int) -> bool:
        """Tried, not assumed: some architectures ignore positions or mix tokens outside attention."""
        vocabulary = np.arange(self.encoder.config.vocab_size)
        generator = np.random.default_rng(0)
        sentences = [
            generator.choice(vocabulary[vocabulary != self.pad_token], size).tolist()
            for size in (max_length, 5, 3)
        ]
        packed, padded = (
            torch.from_numpy(PackedText(sentences, self.pad_token, style).layout(np.arange(3)))
            for style in ("steady", "padded")
        )
        expected = _mean_by_sentence(self._padded(padded), padded[2], 3)
        try:
            found = _mean_by_sentence(self._packed(packed), packed[2], 3)
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError):
            return False
        return bool((found - expected).abs().max() <= 1e-4 * expected.abs().max())


class SentenceClassifier(nn.Module):
    def __init__(self, encoder: SentenceEncoder, classes: int, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(encoder.size, classes))

    def forward(self, layout: torch.Tensor, slots: int) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.encoder(layout, slots))
        return logits


def _additive(is_allowed: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(is_allowed, dtype=torch.float32).masked_fill_(~is_allowed, -torch.inf)


def _mean_by_sentence(states: torch.Tensor, sentences: torch.Tensor, slots: int) -> torch.Tensor:
    """A matrix product, which sums in a fixed order on a GPU where a scatter does not."""
    is_member = (sentences.flatten() == torch.arange(slots, device=states.device)[:, None]).to(states.dtype)
    return is_member @ states.flatten(0, 1) / is_member.sum(dim=1, keepdim=True).clamp(min=1)
