"""A loss matrix in the search, by CART's altered priors.

A class weighs more in proportion to all that misclassifying it can cost. That steers the splits
alone: the finished tree's probabilities are those of the rows as they were given.
"""

from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.model.decision import Loss
from espalier_engine.runtime.arrays import Floats
from espalier_engine.trees.tree import Tree


def altered_priors(dataset: Dataset, loss: Loss) -> Floats:
    """A factor for each class's weight, such that the total stays the same."""
    stakes, totals = np.sum(loss, axis=1), dataset.class_totals()
    return np.asarray(stakes * (totals.sum() / (totals @ stakes)))


def true_shares(shares: Floats, factors: Floats) -> Floats:
    if len(factors) > 2:
        return np.asarray(shares / factors / (shares / factors).sum(axis=1, keepdims=True))
    with np.errstate(divide="ignore"):  # In this form, rounding never reorders two shares.
        second = 1 / (1 + (1 / shares[:, 1] - 1) * (factors[1] / factors[0]))
    return np.column_stack([1 - second, second])


def with_true_priors(tree: Tree, factors: Floats) -> Tree:
    """Undo the altered priors. Weight × impurity is kept, so pruning agrees with the search."""
    _, altered, altered_weight, impurity, _ = tree.statistics
    weight = altered_weight * (altered / factors).sum(axis=1)
    value = true_shares(altered, factors)
    statistics = tree.statistics._replace(
        observed=value, weight=weight, impurity=impurity * altered_weight / weight
    )
    return replace(tree, value=value, statistics=statistics)
