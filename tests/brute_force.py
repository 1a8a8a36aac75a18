"""Slow, plain twins of the kernels."""

from itertools import combinations
from math import log2

import numpy as np


def cost(dataset, rows, criterion):
    """Weight × impurity, from the definitions."""
    costs = [_cost(target[rows], dataset.weights[rows], criterion) for target in dataset.targets]
    return sum(costs) / len(costs)


def _cost(target, weights, criterion):
    total = weights.sum()
    mean = weights @ target / total
    if criterion == "squared_error":
        return (weights * (target - mean) ** 2).sum()
    if criterion == "absolute_error":
        return (np.abs(target - target[:, None]) @ weights).min()
    if criterion == "poisson":
        return (weights * target)[target > 0] @ np.log(target[target > 0] / mean)
    shares = [each / total for each in np.bincount(target.astype(int), weights).tolist() if each]
    if criterion == "gini":
        return total * (1 - sum(share**2 for share in shares))
    return total * -sum(share * log2(share) for share in shares)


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
    for index, feature in enumerate(dataset.schema.features):
        judged = rows
        if options.missing == "surrogate":
            judged = rows[~np.isnan(dataset.values[index, rows])]
        whole = cost(dataset, judged, options.criterion) if len(judged) else 0
        for left in divisions(dataset.values[index, judged], feature.takes_subsets):
            sides = judged[left], judged[~left]
            if min(map(len, sides)) < options.min_samples_leaf:
                continue
            if options.criterion == "poisson":
                counted = {tuple(dataset.targets[:, each].any(axis=1)) for each in (judged, *sides)}
                if len(counted) > 1:
                    continue
            parts = (cost(dataset, each, options.criterion) for each in sides)
            yield whole - sum(parts), index, sides[0]


def best_agreement(values, is_category, weights, right):
    """The most weight that a split with two rows each way can send the way of `right`."""
    present, best = ~np.isnan(values), 0
    values, weights, right = values[present], weights[present], right[present]
    for side in divisions(values, is_category):
        if min(side.sum(), (~side).sum()) >= 2:
            best = max(best, weights[side == right].sum(), weights[side != right].sum())
    return best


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
