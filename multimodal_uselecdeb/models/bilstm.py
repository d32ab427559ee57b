"""A Bi-LSTM over word vectors, alone or fused with audio."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveInt

from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.models.audio import SMALL_NETWORK_BUDGET, TUNED_FUSION, Fused, paper_audio
from multimodal_uselecdeb.models.composed import Composed, Share, Side
from multimodal_uselecdeb.models.keras_layers import PaperWordPart
from multimodal_uselecdeb.models.recurrent import WordPart
from multimodal_uselecdeb.models.state import State
from multimodal_uselecdeb.models.word_vectors import GLOVE, WordVectors
from multimodal_uselecdeb.models.words import Lexicon, Vocabulary, WordTable, lexicon_of

_TUNED = {"learning_rate": 3e-3, "trainable": False, "text_units": 128, "text_dropout": 0.3}


@dataclass(kw_only=True, eq=False)
class Bilstm(Composed):
    recipes: ClassVar = {
        "paper": {"epochs": 75, "patience": 3, "learning_rate": 6.68e-4, "batch_size": 16}
        | {
            "activation": "tanh",
            "dense_units": 32,
            "trainable": False,
            "text_units": 64,
            "text_dropout": 0.6,
        },
        "tuned": _TUNED,
    }
    budget: ClassVar = SMALL_NETWORK_BUDGET

    embeddings: str = GLOVE
    trainable: bool | None = None
    text_units: PositiveInt | None = None
    text_dropout: Share | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.modalities += ("text",)
        self._vectors = WordVectors(self.embeddings)
        self.resolved |= {"revision": self._vectors.revision, "notice": self._vectors.notice}

    def outline(self, train: Examples) -> State:
        return super().outline(train) | {"lexicon": lexicon_of(train["text"], as_in_paper=self.is_paper)}

    def sides(self, outline: State) -> dict[str, Side]:
        lookup = self._vectors.open()
        vocabulary = Vocabulary(Lexicon(*outline["lexicon"]), lookup, as_in_paper=self.is_paper)
        part = (PaperWordPart if self.is_paper else WordPart)(
            WordTable(vocabulary.vectors, self.chosen.trainable),
            vocabulary.vectors.shape[1],
            self.chosen.text_units,
            self.chosen.text_dropout,
        )
        placement = self.placement
        return {
            "text": Side(
                part,
                lambda inputs: vocabulary.feed(inputs["text"], placement),
                lambda folder: {"embeddings": lookup.save_to(folder / "vectors")},
            )
        }


@dataclass(kw_only=True, eq=False)
class BilstmAudio(Fused, Bilstm):
    recipes: ClassVar = {
        "paper": {"epochs": 75, "patience": 3, "learning_rate": 7.73e-5, "batch_size": 16}
        | {"activation": "relu", "dense_units": 16, "trainable": True, "text_units": 64, "text_dropout": 0.5}
        | {"final_dropout": 0.0}
        | paper_audio(32, 0.6, (4, 8), (3, 7), (2, 2)),
        "tuned": _TUNED | TUNED_FUSION | {"audio_learning_rate": 1e-3},
    }
