"""Lippi & Torroni (2016): an SVM on words, lemmas and tags, alone or with statistics of the MFCCs."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from multimodal_uselecdeb.audio.makers import DEFAULT_RECOGNISER, get_maker
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.lippi_kernels import KernelMachine, candidates
from multimodal_uselecdeb.models.lippi_terms import LAYERS, terms_of
from multimodal_uselecdeb.models.state import as_fitted, fitted_state, read_state, write_state

MOST_SENTENCES = 40_000


class Svm:
    """The paper has no validation split, so `fit` adds it to the training set and cross-validates in that."""

    _hears_voice = False

    def __init__(
        self,
        text: Literal["transcript", "recognised"] = "transcript",
        recogniser: str = DEFAULT_RECOGNISER,
        kernel: Literal["either", "linear", "rbf"] = "either",
        seed: int = 0,
    ) -> None:
        self.modalities: tuple[str, ...] = ("text",)
        self.resolved: dict[str, Any] = {"notice": "trained on the validation split too"}
        self._column = "text"
        self._pinned: dict[str, str] = {}
        if text == "recognised":
            maker = get_maker("recognised", recogniser)
            self.modalities, self._column = (f"recognised:{maker.spelling}",), "recognised_text"
            self.resolved |= {"revision": maker.commit, "recognition": maker.key}
            self._pinned = {"recogniser": maker.spelling}
        elif recogniser != DEFAULT_RECOGNISER:
            raise UselecdebError("The setting `recogniser` goes with text=recognised.")
        if self._hears_voice:
            self.modalities += ("audio",)
        self._vectorizers = [TfidfVectorizer(analyzer=list, sublinear_tf=True) for _ in LAYERS]
        self._scaler = StandardScaler()
        self._machine = KernelMachine(candidates(kernel), seed)

    def fit(self, train: Examples, validation: Examples) -> None:
        labels = np.concatenate([train.labels, validation.labels])
        if len(labels) > MOST_SENTENCES:
            raise UselecdebError(
                f"The SVM's kernel would take {8 * len(labels) ** 2 / 1e9:.0f} GB: it trains on at most "
                f"{MOST_SENTENCES:,} sentences, not {len(labels):,}. `tfidf` and `light` have no such limit."
            )
        self._machine.fit(self.features(train, validation, fitting=True), labels)
        self.details = self._machine.chosen._asdict() | {
            "inner_macro_f1": self._machine.inner_macro_f1,
            "sentences": len(labels),
        }

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        """The logistic function of the margin, which keeps the SVM's decision but is not calibrated."""
        second = expit(self._machine.margins(self.features(inputs)))
        return np.column_stack([1 - second, second])

    def save_to(self, folder: Path) -> dict[str, str]:
        transformers = [fitted_state(each) for each in (*self._vectorizers, self._scaler)]
        write_state(folder, {"transformers": transformers, "machine": self._machine.state()})
        return self._pinned

    def load_from(self, folder: Path) -> None:
        state = read_state(folder)
        for transformer, own in zip((*self._vectorizers, self._scaler), state["transformers"], strict=True):
            as_fitted(transformer, own)
        self._machine.restore(state["machine"])

    def features(self, *splits: Inputs, fitting: bool = False) -> Any:
        """Words, lemmas, tags and the voice weigh the same, and a row's squared length is about 1."""

        def transformed(transformer: Any, values: Any) -> Any:
            return transformer.fit_transform(values) if fitting else transformer.transform(values)

        terms = [terms_of(text) for split in splits for text in split[self._column]]
        blocks = [
            transformed(vectorizer, layer)
            for vectorizer, layer in zip(self._vectorizers, zip(*terms, strict=True), strict=True)
        ]
        if self._hears_voice:
            statistics = np.concatenate([split["mfcc_statistics"] for split in splits], dtype=np.float64)
            if np.isnan(statistics).any():
                raise UselecdebError(
                    "The authors' features lack the MFCC statistics that this model reads. "
                    "Run `uselecdeb features --audio original` with --recordings."
                )
            blocks.append(transformed(self._scaler, statistics) / np.sqrt(statistics.shape[1]))
        return sparse.hstack(blocks, format="csr") / np.sqrt(len(blocks))


class SvmAudio(Svm):
    _hears_voice = True
