"""Dealing rows into folds."""

import numpy as np

from espalier.engine.arrays import Ints
from espalier.engine.dataset import Dataset


def deal_folds(dataset: Dataset, count: int, seed: int, groups: Ints | None = None) -> Ints:
    """Each row's fold. The first target's classes are spread evenly, and `groups` stay together.

    There must be at least `count` rows, or groups.
    """
    random = np.random.RandomState(seed)  # Unlike a Generator's, its stream never changes.
    strata = (dataset.targets[0] * dataset.schema.has_classes).astype(np.int64)
    if groups is not None:
        return _deal_groups(strata, groups, count, random)
    shuffled = random.permutation(len(dataset))
    folds = np.empty(len(dataset), np.int64)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(dataset)) % count
    return folds


def _deal_groups(strata: Ints, groups: Ints, count: int, random: np.random.RandomState) -> Ints:
    """Largest first, each group joins the fold that is shortest of its classes."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    members = np.split(strata[np.argsort(group_of_row, kind="stable")], np.cumsum(sizes)[:-1])
    row_share = 1 / np.maximum(np.bincount(strata), 1)
    filled = np.zeros((len(row_share), count))  # The share of each class that each fold holds.
    shuffled, fold_of_group = random.permutation(len(sizes)), np.empty(len(sizes), np.int64)
    for turn, group in enumerate(shuffled[np.argsort(-sizes[shuffled], kind="stable")]):
        classes = members[group]
        fold = turn if turn < count else (row_share[classes] @ filled[classes]).argmin()
        fold_of_group[group] = fold
        np.add.at(filled[:, fold], classes, row_share[classes])
    return fold_of_group[group_of_row]
