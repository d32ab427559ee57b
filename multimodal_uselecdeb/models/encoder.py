"""Any Hugging Face encoder over rows of tokens, and as the text part of a network."""

from typing import Any

import numpy as np
import torch
from torch import nn

from multimodal_uselecdeb.audio.cpu_linear import fast_linear
from multimodal_uselecdeb.models.packing import NO_SENTENCE, Packed, PackedText
from multimodal_uselecdeb.models.ragged import Encoding, Ragged


class TokenEncoder(nn.Module):
    """The model's first output for each cell. A cell attends only to those of its own sentence or window."""

    trains_in_half = is_pretrained = True

    def __init__(self, model: Any, max_length: int) -> None:
        super().__init__()
        self.model = model.eval()
        self.size: int = model.config.hidden_size
        self.pad_token: int = model.config.pad_token_id or 0
        # RoBERTa and its kin count positions from just past the padding token.
        padding_position = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", None)
        self._first_position: int = 0 if padding_position is None else padding_position + 1
        self.packs = self._packing_is_exact(max_length)
        self.waits_for_device = not self.packs

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        # With bf16 weights, autocast would only add casts around each normalisation.
        casts = torch.is_autocast_enabled(cells.device.type) and self.model.dtype == torch.float32
        with torch.autocast(cells.device.type, torch.bfloat16, enabled=casts), fast_linear(cells.device):
            return self._packed(cells) if self.packs else self._padded(cells)

    def _padded(self, cells: torch.Tensor) -> torch.Tensor:
        tokens, _, sentences = cells
        states: torch.Tensor = self.model(input_ids=tokens, attention_mask=(sentences != NO_SENTENCE).long())[
            0
        ]
        return states

    def _packed(self, cells: torch.Tensor) -> torch.Tensor:
        tokens, positions, sentences = cells
        # Padding attends to padding, so no row of the mask is empty.
        is_same = sentences[:, None, :, None] == sentences[:, None, None, :]
        mask: Any = self._additive(is_same)
        config = self.model.config
        if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
            is_near = (
                positions[:, None, :, None] - positions[:, None, None, :]
            ).abs() <= config.sliding_window
            mask = {"full_attention": mask, "sliding_attention": self._additive(is_same & is_near)}
        states: torch.Tensor = self.model(
            input_ids=tokens, attention_mask=mask, position_ids=positions + self._first_position
        )[0]
        return states

    def _additive(self, is_allowed: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(is_allowed, dtype=self.model.dtype).masked_fill_(~is_allowed, -torch.inf)

    @torch.no_grad()
    def _packing_is_exact(self, max_length: int) -> bool:
        """Tried, not assumed: some architectures ignore positions or mix tokens outside attention."""
        vocabulary = np.arange(self.model.config.vocab_size)
        generator = np.random.default_rng(0)
        sentences = [
            generator.choice(vocabulary[vocabulary != self.pad_token], size).tolist()
            for size in (max_length, 5, 3)
        ]
        packed, padded = (
            torch.from_numpy(PackedText(sentences, self.pad_token, style).layout(np.arange(3)).cells)
            for style in ("steady", "padded")
        )
        expected = _mean_by_sentence(self._padded(padded), padded[2], 3)
        try:
            found = _mean_by_sentence(self._packed(packed), packed[2], 3)
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError):
            return False
        return bool((found - expected).abs().max() <= 1e-4 * expected.abs().max())


class EncoderPart(nn.Module):
    """A sentence is the mean of its tokens' states or, with a pooler, what that makes of the first."""

    def __init__(
        self, encoder: TokenEncoder, dropout: float, pooler: nn.Module | None = None, *, states: bool = False
    ) -> None:
        super().__init__()
        self.encoder, self.pooler, self.dropout = encoder, pooler, nn.Dropout(dropout)
        self.size = self.state_size = encoder.size
        self._gives_states = states

    def forward(self, batch: Packed) -> Encoding:
        states = self.encoder(batch.cells)
        sentences = Ragged(states.flatten(0, 1), batch.starts, batch.lengths, states.shape[1])
        if self.pooler:
            return Encoding(self.dropout(self.pooler(sentences._replace(width=1).padded()[0])))
        vector = self.dropout(_mean_by_sentence(states, batch.cells[2], len(batch.starts)))
        return Encoding(vector, *sentences.padded()) if self._gives_states else Encoding(vector)


def mean_by_slot(values: torch.Tensor, owners: torch.Tensor, slots: int) -> torch.Tensor:
    """(..., slots, size) from (..., cells, size). A product sums in a fixed order; a scatter does not."""
    is_member = (owners[..., None, :] == torch.arange(slots, device=values.device)[:, None]).to(values.dtype)
    return is_member @ values / is_member.sum(dim=-1, keepdim=True).clamp(min=1)


def _mean_by_sentence(states: torch.Tensor, sentences: torch.Tensor, slots: int) -> torch.Tensor:
    return mean_by_slot(states.flatten(0, 1), sentences.flatten(), slots)
