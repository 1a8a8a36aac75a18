"""Slow, plain twins of the kernels."""

from itertools import combinations

import numpy as np


def cost(dataset, rows, criterion):
    """Weight × impurity, from the definitions."""
    target, weights = dataset.target[rows], dataset.weights[rows]
    if criterion == "squared_error":
        return (weights * (target - np.average(target, weights=weights)) ** 2).sum()
    shares = np.array([weights[target == k].sum() for k in np.unique(target)]) / weights.sum()
    impurity = 1 - (shares**2).sum() if criterion == "gini" else -(shares * np.log2(shares)).sum()
    return weights.sum() * impurity


def divisions(values, is_category):
    """Every set of rows that one split can send left, from the lowest threshold up."""
    gaps, distinct = np.isnan(values), np.unique(values[~np.isnan(values)])
    if is_category:
        sizes = range(1, len(distinct) + 1)
        sides = [np.isin(values, some) for size in sizes for some in combinations(distinct, size)]
    else:
        sides = [values <= value for value in distinct]
    for side in sides:
        yield side
        if gaps.any():
            yield side | gaps


def all_splits(dataset, rows, options):
    """(gain, feature, rows on the left) for every allowed split, in the order that breaks ties."""
    whole = cost(dataset, rows, options.criterion)
    for index, feature in enumerate(dataset.schema.features):
        for left in divisions(dataset.values[index, rows], feature.type == "category"):
            if min(left.sum(), (~left).sum()) >= options.min_samples_leaf:
                parts = [cost(dataset, rows[side], options.criterion) for side in (left, ~left)]
                yield whole - sum(parts), index, rows[left]


def all_subtrees(tree, node=0):
    """The leaves of every tree that pruning can leave."""
    yield [node]
    if tree.is_split[node]:
        left, right = np.flatnonzero(tree.parent == node)
        for first in all_subtrees(tree, left):
            for second in all_subtrees(tree, right):
                yield first + second


def walk(tree, row):
    """The leaf that one row reaches."""
    splits, node = tree.splits, 0
    while tree.is_split[node]:
        split = int(tree.is_split[:node].sum())
        value = row[splits.feature[split]]
        bits = splits.level_bits[splits.level_bounds[split] : splits.level_bounds[split + 1]]
        if np.isnan(value):
            right = splits.gaps_right[split]
        elif len(bits):
            right = int.from_bytes(bits.tobytes(), "little") >> int(value) & 1
        else:
            right = value > splits.threshold[split]
        node = 2 * split + 1 + int(right)
    return node
