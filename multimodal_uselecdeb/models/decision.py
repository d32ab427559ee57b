"""Where to draw the line between two classes.

Cross-entropy favours the larger class and macro-F1 does not, so every trained baseline shifts its
log-odds by the amount that does best on validation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from multimodal_uselecdeb.harness.metrics import class_measures, score
from multimodal_uselecdeb.harness.protocol import Labels, Probabilities

LogOdds = NDArray[np.float64]

# Each sentence's vote is blurred over this share of the spread of the log-odds. On a few hundred
# sentences the exact F1 is jagged, and its peak is noise.
_BLUR = 0.1


class Decision(NamedTuple):
    threshold: float
    macro_f1: float  # on validation, blurred

    def probabilities(self, log_odds: LogOdds) -> Probabilities:
        second = expit(log_odds - self.threshold)
        return np.column_stack([1 - second, second])


def choose_decision(log_odds: LogOdds, labels: Labels) -> Decision:
    thresholds = np.quantile(log_odds, np.linspace(0.02, 0.98, 193))
    votes = expit((log_odds - thresholds[:, None]) / (_BLUR * log_odds.std() + 1e-9))
    is_class = np.eye(2)[labels]
    confusions = np.stack([(1 - votes) @ is_class, votes @ is_class], axis=-1)
    macro_f1 = class_measures(confusions)[2].mean(axis=-1)
    best = macro_f1.argmax()
    return Decision(float(thresholds[best]), float(macro_f1[best]))


def plain_decision(log_odds: LogOdds, labels: Labels) -> Decision:
    """The likelier class, as the papers have it."""
    return Decision(0.0, score(labels, (log_odds > 0).astype(np.int64), ("first", "second")).macro.f1)
