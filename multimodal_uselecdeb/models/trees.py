"""Boosted trees as plain arrays. scikit-learn can store its own only by pickle, for one of its releases."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_NODE_FIELDS = ("feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "is_leaf", "value")


def learnable(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """The trees fail on a column that is never known, such as pauses in a corpus with no documents."""
    return np.where(np.isnan(features).all(axis=0), 0, features)


class Trees(NamedTuple):
    baseline: float
    sizes: NDArray[np.int64]
    nodes: dict[str, NDArray[Any]]  # of all trees, end to end

    @classmethod
    def of(cls, boosted: Any) -> "Trees":
        """From a two-class `HistGradientBoostingClassifier`."""
        trees = [tree.nodes for (tree,) in boosted._predictors]
        nodes = {name: np.concatenate([tree[name] for tree in trees]) for name in _NODE_FIELDS}
        return cls(boosted._baseline_prediction.item(), np.array([len(tree) for tree in trees]), nodes)

    def decision_function(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """The same sums in the same order as scikit-learn's."""
        nodes, total = self.nodes, np.full(len(features), self.baseline)
        columns = np.asfortranarray(features)
        for root in self.sizes.cumsum() - self.sizes:
            pending = [(root, np.arange(len(features)))]
            while pending:
                node, rows = pending.pop()
                if nodes["is_leaf"][node]:
                    total[rows] += nodes["value"][node]
                    continue
                values = columns[:, nodes["feature_idx"][node]][rows]
                goes_left = values <= nodes["num_threshold"][node]
                if nodes["missing_go_to_left"][node]:
                    goes_left |= np.isnan(values)
                for side, own in (("left", rows[goes_left]), ("right", rows[~goes_left])):
                    if len(own):
                        pending.append((root + int(nodes[side][node]), own))
        return total
