"""The audio side of a model, and the models that have no other."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from multimodal_uselecdeb.audio.layout import FEATURE_GROUPS, FEATURES
from multimodal_uselecdeb.audio.makers import get_maker
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Examples, Inputs
from multimodal_uselecdeb.models.composed import Composed, Share, Side
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.fusion import Fusion
from multimodal_uselecdeb.models.keras_layers import PaperFramePart
from multimodal_uselecdeb.models.ragged import RaggedFeed
from multimodal_uselecdeb.models.recipe import Budget
from multimodal_uselecdeb.models.recurrent import FramePart
from multimodal_uselecdeb.models.state import State

PAPER_FRAMES = 936  # 21.7 s, the 99th percentile
_SPEECH_FRAMES = 128
TUNED_AUDIO = {
    "audio_units": 64,
    "audio_dropout": 0.1,
    "filters": 128,
    "speech_encoder": None,
    "without": None,
}
TUNED_FUSION = TUNED_AUDIO | {"fusion": "concatenation"}
SMALL_NETWORK_BUDGET = Budget(batch_sizes=(32, 256), epochs=(8, 8), steps=0)


def paper_audio(units: int, dropout: float, *layers: tuple[int, int]) -> dict[str, Any]:
    """`layers` are the filters, the kernels and the pools of the two convolutions."""
    names = (f"{name}{layer}" for name in ("filters", "kernel", "pool") for layer in (1, 2))
    sizes = dict(zip(names, (size for pair in layers for size in pair), strict=True))
    return {"audio_units": units, "audio_dropout": dropout, "without": None} | sizes


@dataclass(frozen=True)
class _Clips:
    placement: Placement
    are_embeddings: bool
    without: str | None
    shuffle_seed: int | None
    padded_in_full: bool

    def feed(self, inputs: Inputs) -> RaggedFeed:
        clips = inputs["speech_embeddings" if self.are_embeddings else "audio_features"]
        if self.shuffle_seed is not None:
            clips = [
                clips[index] for index in np.random.default_rng(self.shuffle_seed).permutation(len(clips))
            ]
        longest = _SPEECH_FRAMES if self.are_embeddings else PAPER_FRAMES
        feed = RaggedFeed(clips, longest, self.placement, fixed=self.padded_in_full)
        if self.without:
            feed.values = feed.values[:, torch.from_numpy(_kept_features(self.without))]
        return feed


def _kept_features(without: str | None) -> np.ndarray:
    return np.delete(np.arange(FEATURES), FEATURE_GROUPS[without] if without else [])


@dataclass(kw_only=True, eq=False)
class Listening(Composed):
    without: Literal["centroid", "bandwidth", "rolloff", "contrast", "chroma", "mfcc"] | None = None
    speech_encoder: str | None = None
    shuffle_audio: bool = False
    audio_units: PositiveInt | None = None
    audio_dropout: Share | None = None
    filters: PositiveInt | None = None
    filters1: PositiveInt | None = None
    filters2: PositiveInt | None = None
    kernel1: PositiveInt | None = None
    kernel2: PositiveInt | None = None
    pool1: PositiveInt | None = None
    pool2: PositiveInt | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_paper and self.batch_size == 1:
            raise UselecdebError(
                "The paper recipe normalises each batch, so `batch_size` must be at least 2."
            )
        self._speech_encoder = getattr(self.chosen, "speech_encoder", None)
        self._pinned: dict[str, str] = {}
        if not self._speech_encoder:
            self.modalities += ("audio",)
            return
        if self.without:
            raise UselecdebError("`without` drops a group of the 45 features, which a speech encoder lacks.")
        maker = get_maker("speech", self._speech_encoder)
        self.modalities += (f"speech:{maker.spelling}",)
        self.resolved |= {"speech_revision": maker.commit, "speech": maker.key}
        self._pinned = {"speech_encoder": maker.spelling}

    def outline(self, train: Examples) -> State:
        if self._speech_encoder:
            size = train["speech_embeddings"][0].shape[1]
        else:
            size = len(_kept_features(self.without))
        return super().outline(train) | {"frame_size": size}

    def sides(self, outline: State) -> dict[str, Side]:
        clips = _Clips(
            self.placement,
            bool(self._speech_encoder),
            self.without,
            self.seed if self.shuffle_audio else None,
            self.is_paper,
        )
        sides, size, chosen, pinned = super().sides(outline), outline["frame_size"], self.chosen, self._pinned
        part: nn.Module
        if self.is_paper:
            blocks = [
                (chosen.filters1, chosen.kernel1, chosen.pool1),
                (chosen.filters2, chosen.kernel2, chosen.pool2),
            ]
            shape = (PAPER_FRAMES, size)
            part = PaperFramePart(shape, chosen.audio_units, blocks, chosen.activation, chosen.audio_dropout)
        else:
            strides = (1,) if self._speech_encoder else (2, 2, 2)  # to about five steps a second
            part = FramePart(size, strides, chosen.filters, chosen.audio_units, chosen.audio_dropout)

        def train_feed(train: Inputs) -> RaggedFeed:
            feed = clips.feed(train)
            if isinstance(part, FramePart):
                part.standardise_by(feed.values)
            return feed

        return sides | {"audio": Side(part, clips.feed, lambda folder: pinned, train_feed)}


@dataclass(kw_only=True, eq=False)
class Fused(Listening):
    fusion: Fusion | None = None
    final_dropout: Share | None = None
    audio_learning_rate: PositiveFloat | None = None


@dataclass(kw_only=True, eq=False)
class Audio(Listening):
    recipes: ClassVar = {
        "paper": {"epochs": 500, "patience": 3, "learning_rate": 1.89e-5, "batch_size": 64}
        | {"activation": "sigmoid", "dense_units": 32}
        | paper_audio(16, 0.6, (4, 4), (3, 5), (2, 2)),
        "tuned": {"learning_rate": 2e-3} | TUNED_AUDIO,
    }
    budget: ClassVar = SMALL_NETWORK_BUDGET


@dataclass(kw_only=True, eq=False)
class Speech(Listening):
    recipes: ClassVar = {
        "tuned": {"learning_rate": 1e-3} | TUNED_AUDIO | {"speech_encoder": "facebook/wav2vec2-base-960h"}
    }
    budget: ClassVar = SMALL_NETWORK_BUDGET

    recipe: Literal["tuned"] = "tuned"
