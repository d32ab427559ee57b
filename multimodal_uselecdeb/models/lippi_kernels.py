"""A class-weighted SVM whose kernel, C and gamma are chosen by inner 5-fold cross-validation.

The rows' products are worked out once, and every candidate and fold takes its kernel from them. Left to
itself libsvm multiplies sparse rows anew in each of the 85 fits, which is most of its time.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.svm import SVC

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.metrics import class_measures
from multimodal_uselecdeb.harness.protocol import Labels
from multimodal_uselecdeb.models.state import State

Floats = NDArray[np.float64]

INNER_FOLDS = 5
# The search grows with the square of the rows, so past this many it runs on a stratified draw.
# The chosen SVM is then fitted, exactly, on them all.
MOST_SEARCHED = 4000
# A column that this share of the rows have is multiplied faster as a dense one.
_DENSE_SHARE = 0.03
_ROWS_AT_ONCE = 1024


class Candidate(NamedTuple):
    kernel: str
    C: float
    gamma: float | None = None


def candidates(kernel: str = "either") -> list[Candidate]:
    """For rows of about unit length. The simplest come first, and win a tie."""
    linear = [Candidate("linear", C) for C in (0.1, 0.3, 1.0, 3.0, 10.0)]
    rbf = [Candidate("rbf", C, gamma) for gamma in (0.1, 0.3, 1.0) for C in (0.3, 1.0, 3.0, 10.0)]
    return [each for each in linear + rbf if kernel in ("either", each.kernel)]


class KernelMachine:
    def __init__(self, choices: Sequence[Candidate], seed: int) -> None:
        self._choices, self._seed = choices, seed

    def fit(self, rows: Any, labels: Labels) -> None:
        """`rows` is a CSR matrix. The kernel of n rows takes 8 n² bytes."""
        if (rarer := np.bincount(labels, minlength=2).min()) < INNER_FOLDS:
            raise UselecdebError(
                f"Inner cross-validation needs {INNER_FOLDS} training sentences of each class, not {rarer}."
            )
        self._is_dense = rows.getnnz(axis=0) > _DENSE_SHARE * len(labels)
        searched = np.arange(len(labels))
        if len(labels) > MOST_SEARCHED:
            searched, _ = train_test_split(
                searched, train_size=MOST_SEARCHED, stratify=labels, random_state=self._seed
            )
        scores = self._search(rows[searched], labels[searched])
        self.chosen, self.inner_macro_f1 = self._choices[int(scores.argmax())], float(scores.max())
        kernel = _kernel(self._products(rows, rows), _squares(rows), _squares(rows), self.chosen.gamma)
        svm = _fitted(kernel, labels, self.chosen)
        self._support, self._weights, self._intercept = rows[svm.support_], svm.dual_coef_[0], svm.intercept_

    def state(self) -> State:
        support = self._support
        return {
            "chosen": self.chosen,
            "is_dense": self._is_dense,
            "support": [support.data, support.indices, support.indptr],
            "weights": self._weights,
            "intercept": self._intercept,
        }

    def restore(self, state: State) -> None:
        self.chosen, self._is_dense = Candidate(*state["chosen"]), state["is_dense"]
        self._weights, self._intercept = state["weights"], state["intercept"]
        self._support = csr_matrix(tuple(state["support"]), (len(self._weights), len(self._is_dense)))

    def margins(self, rows: Any) -> Floats:
        """Positive for the second class."""
        margins, squares = [], _squares(self._support)
        for first in range(0, rows.shape[0], _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            kernel = _kernel(self._products(some, self._support), _squares(some), squares, self.chosen.gamma)
            margins.append(kernel @ self._weights + self._intercept)
        return np.concatenate(margins)

    def _search(self, rows: Any, labels: Labels) -> Floats:
        """Each candidate's mean macro-F1. The F1 of one class would favour giving every row that class."""
        products, squares = self._products(rows, rows), _squares(rows)
        folds = list(StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=self._seed).split(rows, labels))
        scores = np.zeros((len(self._choices), INNER_FOLDS))
        for gamma, group in groupby(enumerate(self._choices), lambda pair: pair[1].gamma):
            kernel, sharing = _kernel(products.copy(), squares, squares, gamma), list(group)
            for fold, (train, held) in enumerate(folds):
                within, across = kernel[np.ix_(train, train)], kernel[np.ix_(held, train)]
                for index, candidate in sharing:
                    svm = _fitted(within, labels[train], candidate)
                    predicted = across[:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_ > 0
                    confusion = np.bincount(2 * labels[held] + predicted, minlength=4).reshape(2, 2)
                    scores[index, fold] = class_measures(confusion)[2].mean()
        means: Floats = scores.mean(axis=1)
        return means

    def _products(self, left: Any, right: Any) -> Floats:
        is_dense = self._is_dense
        products: Floats = left[:, is_dense].toarray() @ right[:, is_dense].toarray().T
        rare_left, rare_right = left[:, ~is_dense], right[:, ~is_dense].T.tocsr()
        for first in range(0, len(products), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            products[some] += (rare_left[some] @ rare_right).toarray()
        return products


def _squares(rows: Any) -> Floats:
    return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()


def _kernel(products: Floats, left_squares: Floats, right_squares: Floats, gamma: float | None) -> Floats:
    """In place, since one matrix is most of the memory."""
    if gamma is not None:
        products *= 2 * gamma
        products -= gamma * left_squares[:, None]
        products -= gamma * right_squares
        np.exp(products, out=products)
    return products


def _fitted(kernel: Floats, labels: Labels, candidate: Candidate) -> Any:
    return SVC(kernel="precomputed", C=candidate.C, class_weight="balanced").fit(kernel, labels)
