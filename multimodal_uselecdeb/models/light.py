"""A model for CPUs: linear scores of each sentence's words, then a second stage over its surroundings."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat
from scipy.ndimage import uniform_filter1d
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_union
from sklearn.preprocessing import StandardScaler

from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.corpus.text import TOKEN, count_words, spoken_text
from multimodal_uselecdeb.harness.protocol import Examples, Inputs, Probabilities, Transcript
from multimodal_uselecdeb.models.decision import Decision, LogOdds, choose_decision
from multimodal_uselecdeb.models.state import as_fitted, fitted_state, read_state, write_state
from multimodal_uselecdeb.models.transcripts import by_transcript
from multimodal_uselecdeb.models.trees import Trees, learnable
from multimodal_uselecdeb.storage import digest

Table = NDArray[np.float64]

_FOLDS = 5
_LARGE = 50_000  # sentences, past which the ridges outgrow the CPU's cache and two folds have to do
# The debates need about 25. Left alone, the number grows with the corpus, and the time faster than it.
_MOST_ITERATIONS = 32
_SECONDS_A_WORD = 0.33
_TABLES_KEPT = 256
_NEIGHBOURS = (-2, -1, 1, 2)
_SPANS = (3, 10, 40)  # sentences on each side


class Light:
    modalities = ("context", "annotations")

    def __init__(self, seed: int = 0, ridge: PositiveFloat = 4.0) -> None:
        self._seed = seed
        self._vectorizer = make_union(
            TfidfVectorizer(analyzer=_word_grams, sublinear_tf=True, min_df=2),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, min_df=3),
        )
        self._linear = Ridge(ridge, max_iter=_MOST_ITERATIONS)
        self._scaler, self._regression = StandardScaler(), LogisticRegression(C=0.05, max_iter=500)
        self._table = lru_cache(_TABLES_KEPT)(self._new_table)

    def fit(self, train: Examples, validation: Examples) -> None:
        self._table.cache_clear()
        texts = [whole.text[at] for whole, at in zip(train["transcript"], train["position"], strict=True)]
        words = self._vectorizer.fit_transform(texts)
        components = np.array(
            [[component == name for name in COMPONENTS] for component in train["component"]]
        )
        self._linear.fit(words, components)
        # The second stage must see training sentences scored as unseen ones will be.
        unseen = np.empty(components.shape)
        folds = _FOLDS if len(train) < _LARGE else 2
        for kept, held in KFold(folds, shuffle=True, random_state=self._seed).split(unseen):
            unseen[held] = clone(self._linear).fit(words[kept], components[kept]).predict(words[held])
        self._unseen = {
            digest(transcript.text): (positions, unseen[rows])
            for transcript, rows, positions in by_transcript(train)
        }
        features = learnable(self._features(train))
        self._trees = HistGradientBoostingClassifier(
            learning_rate=0.03,
            max_iter=int(np.clip(len(train) // 45, 100, 400)),
            max_depth=4,
            max_features=0.3,
            min_samples_leaf=50,
            early_stopping=False,
            random_state=self._seed,
        ).fit(features, train.labels)
        self._scaler.fit(_squashed(features))
        self._scaler.scale_[self._scaler.scale_ < 1e-9] = 1  # a column that varies by rounding alone
        self._regression.fit(self._scaler.transform(_squashed(features)), train.labels)
        self._decision = choose_decision(self.log_odds(validation), validation.labels)
        self.details = {"validation": self._decision._asdict()}

    def predict_proba(self, inputs: Inputs) -> Probabilities:
        return self._decision.probabilities(self.log_odds(inputs))

    def log_odds(self, inputs: Inputs) -> LogOdds:
        if not len(inputs):
            return np.empty(0)
        features = self._features(inputs)
        linear = self._regression.decision_function(self._scaler.transform(_squashed(features)))
        return np.asarray((self._trees.decision_function(features) + linear) / 2)

    def save_to(self, folder: Path) -> None:
        state = {name: fitted_state(estimator) for name, estimator in self._estimators().items()}
        write_state(
            folder,
            state | {"trees": Trees.of(self._trees), "unseen": self._unseen, "decision": self._decision},
        )

    def load_from(self, folder: Path) -> None:
        state = read_state(folder)
        for name, estimator in self._estimators().items():
            as_fitted(estimator, state[name])
        self._trees, self._unseen = Trees(*state["trees"]), state["unseen"]
        self._decision = Decision(*state["decision"])

    def _estimators(self) -> dict[str, Any]:
        words, characters = (vectorizer for _, vectorizer in self._vectorizer.transformer_list)
        second_stage = {"scaler": self._scaler, "regression": self._regression}
        return {"words": words, "characters": characters, "linear": self._linear} | second_stage

    def _features(self, inputs: Inputs) -> Table:
        groups = list(by_transcript(inputs))
        # Sentences of no document are scored together: a call costs far more than a sentence does.
        lone = [transcript.text[0] for transcript, _, _ in groups if len(transcript.text) == 1]
        scores = iter(self._scores(lone)[:, None] if lone else ())
        rows, tables = [], []
        for transcript, own, positions in groups:
            is_lone = len(transcript.text) == 1
            rows += own
            tables.append(
                (self._new_table(transcript, next(scores)) if is_lone else self._table(transcript))[positions]
            )
        return np.concatenate(tables)[np.argsort(rows)]

    def _scores(self, texts: Sequence[str]) -> Table:
        return np.asarray(self._linear.predict(self._vectorizer.transform(texts)))

    def _new_table(self, transcript: Transcript, scores: Table | None = None) -> Table:
        trained_on, their_scores = self._unseen.get(digest(transcript.text), ([], 0))
        if scores is None:
            scores = np.empty((len(transcript.text), len(COMPONENTS)))
            if len(others := np.delete(np.arange(len(scores)), trained_on)):
                scores[others] = self._scores([transcript.text[at] for at in others])
        scores[trained_on] = their_scores
        return _surroundings(transcript, scores)


def _word_grams(text: str) -> list[str]:
    words = ["<s>", *TOKEN.findall(spoken_text(text).lower()), "</s>"]
    return [" ".join(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words) - size + 1)]


def _surroundings(transcript: Transcript, scores: Table) -> Table:
    """A row for each sentence: its own scores and timing, its neighbours', and its place in its turn."""
    words = np.array([count_words(text) for text in transcript.text])
    start, end = np.array(transcript.start, dtype=float), np.array(transcript.end, dtype=float)
    if np.isnan(start).all():  # a text with no times is taken as read at the debates' pace
        end = np.cumsum(words * _SECONDS_A_WORD)
        start = end - words * _SECONDS_A_WORD
    is_candidate = np.array([role == "candidate" for role in transcript.role])
    asks = np.array([text.endswith("?") for text in transcript.text])
    own = np.column_stack(
        [scores, words, end - start, words / np.maximum(end - start, 0.01), is_candidate, asks]
    )

    places = np.arange(len(own))
    opens = np.flatnonzero([at == 0 or transcript.turn[at] != transcript.turn[at - 1] for at in places])
    turn = np.searchsorted(opens, places, side="right") - 1
    sizes = np.diff(opens, append=len(own))
    columns: list[Any] = [
        own,
        places - opens[turn],
        (opens + sizes)[turn] - places,
        sizes[turn],
        places / len(own),
    ]
    columns += [start - np.roll(end, 1), np.roll(start, -1) - end]
    columns += [(np.add.reduceat(own, opens) / sizes[:, None])[turn]]
    columns += [_shifted(own, distance) for distance in _NEIGHBOURS]
    columns += [_mean_around(scores, span) for span in _SPANS]
    return np.column_stack(columns)


def _squashed(features: Table) -> Table:
    return np.asarray(np.arcsinh(np.nan_to_num(features)))


def _shifted(table: Table, distance: int) -> Table:
    margin = abs(distance)
    return np.pad(table, ((margin, margin), (0, 0)), constant_values=np.nan)[margin + distance :][
        : len(table)
    ]


def _mean_around(table: Table, span: int) -> Table:
    return np.asarray(uniform_filter1d(table, 2 * span + 1, axis=0))
