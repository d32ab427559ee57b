"""Logistic regression on TF-IDF of words, punctuation and their bigrams."""

from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities
from multimodal_uselecdeb.models.decision import Decision, choose_decision
from multimodal_uselecdeb.models.state import as_fitted, fitted_state, read_state, write_state

_STRENGTHS = (0.3, 1.0, 3.0, 10.0)


class Tfidf:
    modalities = ("text",)

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._vectorizer = TfidfVectorizer(
            preprocessor=_normalised, token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True
        )

    def fit(self, train: Examples, validation: Examples) -> None:
        features = self._vectorizer.fit_transform(train["text"])
        held_out = self._vectorizer.transform(validation["text"])
        candidates = []
        for strength in _STRENGTHS:
            regression = LogisticRegression(
                C=strength,
                class_weight="balanced",
                solver="liblinear",
                dual=True,
                max_iter=1000,
                random_state=self._seed,
            ).fit(features, train.labels)
            candidates.append(
                (choose_decision(regression.decision_function(held_out), validation.labels), regression)
            )
        self._decision, self._regression = max(candidates, key=lambda candidate: candidate[0].macro_f1)
        self.details = {"C": self._regression.C, "validation": self._decision._asdict()}

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        features = self._vectorizer.transform(inputs["text"])
        return self._decision.probabilities(self._regression.decision_function(features))

    def save_to(self, folder: Path) -> None:
        state = {"vectorizer": fitted_state(self._vectorizer), "regression": fitted_state(self._regression)}
        write_state(folder, state | {"decision": self._decision})

    def load_from(self, folder: Path) -> None:
        state = read_state(folder)
        as_fitted(self._vectorizer, state["vectorizer"])
        self._regression = as_fitted(LogisticRegression(), state["regression"])
        self._decision = Decision(*state["decision"])


def _normalised(text: str) -> str:
    return spoken_text(text).lower()
