"""A fine-tuned text encoder, alone or fused with audio."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from multimodal_uselecdeb.audio.hub import resolve_revision
from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Inputs
from multimodal_uselecdeb.models.audio import TUNED_FUSION, Fused, paper_audio
from multimodal_uselecdeb.models.composed import Composed, Share, Side
from multimodal_uselecdeb.models.encoder import EncoderPart
from multimodal_uselecdeb.models.packing import PackedText, Style
from multimodal_uselecdeb.models.pretrained import load_encoder
from multimodal_uselecdeb.models.recipe import Budget
from multimodal_uselecdeb.models.state import State

DEFAULT_ENCODER = "google-bert/bert-base-uncased"
_TUNED = {"learning_rate": 4e-5, "trainable": True, "text_dropout": 0.1}
_IDS_ONLY = {"return_attention_mask": False, "return_token_type_ids": False}  # a third of the time


@dataclass(kw_only=True, eq=False)
class Bert(Composed):
    recipes: ClassVar = {
        "paper": {"epochs": 75, "patience": 3, "learning_rate": 2.37e-6, "batch_size": 32}
        | {"activation": "relu", "dense_units": 256, "trainable": True, "text_dropout": 0.8},
        "tuned": _TUNED,
    }
    # Even on 1,400 sentences two epochs validate as well as four.
    budget: ClassVar = Budget(batch_sizes=(32, 32), epochs=(2, 4), steps=80)

    encoder: str = DEFAULT_ENCODER
    revision: str = "main"
    max_length: Annotated[int, Field(ge=8)] = 128
    trainable: bool | None = None
    text_dropout: Share | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.modalities += ("text",)
        self.resolved["revision"] = resolve_revision(self.encoder, self.revision)

    def sides(self, outline: State) -> dict[str, Side]:
        max_length = self.max_length
        tokenizer, encoder, pooler = pretrained = load_encoder(
            self.encoder, self.resolved["revision"], max_length, self.placement.device
        )
        if self.is_paper and not pooler:
            raise UselecdebError(
                f"The paper recipe reads BERT's pooled output, which {self.encoder!r} lacks."
            )
        attends = getattr(self.chosen, "fusion", None) == "cross-attention"
        part = EncoderPart(
            encoder, self.chosen.text_dropout, pooler if self.is_paper else None, states=attends
        )
        style: Style = "padded" if not encoder.packs else "steady" if self.placement.is_cuda else "tight"

        def feed(inputs: Inputs) -> PackedText:
            texts = [spoken_text(text) for text in inputs["text"]]
            tokens = tokenizer(texts, truncation=True, max_length=max_length, **_IDS_ONLY)["input_ids"]
            return PackedText(tokens, encoder.pad_token, style)

        def save_to(folder: Path) -> dict[str, Path]:
            return {"encoder": pretrained.save_to(folder / "encoder")}

        return {"text": Side(part.requires_grad_(self.chosen.trainable), feed, save_to)}


@dataclass(kw_only=True, eq=False)
class BertAudio(Fused, Bert):
    recipes: ClassVar = {
        "paper": {"epochs": 150, "patience": 3, "learning_rate": 2.81e-6, "batch_size": 16}
        | {"activation": "relu", "dense_units": 16, "trainable": True, "text_dropout": 0.7}
        | {"final_dropout": 0.5}
        | paper_audio(256, 0.1, (8, 4), (3, 3), (2, 4)),
        "tuned": _TUNED | TUNED_FUSION | {"audio_learning_rate": 5e-4},
    }
