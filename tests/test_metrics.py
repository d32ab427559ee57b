import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.models.decision import choose_decision


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=60))
def test_scores_equal_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    scores = score(truth, predicted, ["no", "yes"])

    def expected(average):
        return metrics.precision_recall_fscore_support(
            truth, predicted, labels=[0, 1], average=average, zero_division=0
        )[:3]

    found = [scores.macro, scores.weighted, scores.per_class["no"], scores.per_class["yes"]]
    for ours, theirs in zip(
        found, [expected("macro"), expected("weighted"), *np.transpose(expected(None))], strict=True
    ):
        assert (ours.precision, ours.recall, ours.f1) == pytest.approx(tuple(theirs), abs=1e-12)
    assert scores.accuracy == metrics.accuracy_score(truth, predicted)
    assert scores.confusion == metrics.confusion_matrix(truth, predicted, labels=[0, 1]).tolist()


def test_the_threshold_finds_the_gap_between_skewed_classes():
    labels = np.repeat([0, 1], [20, 80])
    log_odds = np.concatenate([np.linspace(1, 2, 20), np.linspace(3, 9, 80)])
    assert (choose_decision(log_odds, labels).probabilities(log_odds).argmax(axis=1) == labels).all()


def test_constant_scores_give_valid_probabilities():
    assert choose_decision(np.ones(4), np.array([0, 1, 1, 1])).probabilities(np.ones(1)).tolist() == [
        [0.5, 0.5]
    ]
