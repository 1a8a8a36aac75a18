"""Judging every subtree on a pruning path by rows that its tree never saw.

A node answers for its rows over one range of alphas: from its own collapse up to its parent's.
So one walk from each row's leaf to the root scores all alphas at once.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.diagnostics.metrics import Scored
from espalier.engine.growth.grower import grow_on
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.ordering import sort_features
from espalier.engine.model import Cutoff, decide
from espalier.engine.pruning.path import Cost, PruningPath, collapse_alphas, reach
from espalier.engine.routing import Router
from espalier.engine.threads import ONE_THREAD, Threads
from espalier.engine.tree import Tree

Metric = Literal["brier", "error", "log_loss", "squared_error"]
Rule = Literal["min", "one_se"]

_LEAST_PROBABILITY = 1e-15
_ROUNDING = 1e-12


class Trial(NamedTuple):
    """A tree, and where some rows that it never saw end up in it."""

    tree: Tree
    rows: Ints
    leaves: Indices


class Curve(NamedTuple):
    """One entry for each step of a path."""

    error: Floats
    standard_error: Floats

    def choose(self, rule: Rule) -> int:
        """The smallest tree that is as good as the best, or within a standard error of it."""
        rounding = _ROUNDING * self.error.max()
        best = np.flatnonzero(self.error <= self.error.min() + rounding)[-1]
        allowance = self.standard_error[best] if rule == "one_se" else 0.0
        return int(np.flatnonzero(self.error <= self.error.min() + allowance + rounding)[-1])


def try_on(tree: Tree, dataset: Dataset, rows: Ints) -> Trial:
    return Trial(tree, rows, Router(tree).route_dataset(dataset, rows))


def cross_validate(
    dataset: Dataset, options: GrowthOptions, folds: Ints, threads: Threads = ONE_THREAD
) -> list[Trial]:
    ordering = sort_features(dataset, threads)

    def try_fold(fold: int) -> Trial:
        tree = grow_on(dataset, options, ordering, folds != fold)
        return try_on(tree, dataset, np.flatnonzero(folds == fold))

    return threads.map(try_fold, range(folds.max() + 1))


def score_path(
    path: PruningPath,
    trials: Sequence[Trial],
    dataset: Dataset,
    metric: Metric,
    cutoff: Cutoff | None = None,
) -> Curve:
    alphas = reach(path.typical_alphas())
    changes = np.zeros((2, len(alphas) + 1))
    for trial in trials:
        tree = trial.tree
        first = np.zeros(len(tree), np.int64)  # The first step at which each node is a leaf.
        first[tree.split_nodes] = np.searchsorted(alphas, collapse_alphas(tree, path.cost))
        last = np.append(len(alphas), first[tree.parent[1:]])
        ever = first < last
        for change, sums in zip(changes, _node_losses(trial, dataset, metric, cutoff), strict=True):
            np.add.at(change, first[ever], sums[ever])
            np.subtract.at(change, last[ever], sums[ever])
    weight = dataset.weights.sum()
    mean, mean_square = np.maximum(np.cumsum(changes, axis=1)[:, :-1] / weight, 0.0)
    effective_rows = weight**2 / (dataset.weights**2).sum()
    return Curve(mean, np.sqrt(np.maximum(mean_square - mean**2, 0.0) / effective_rows))


def held_out_predictions(
    trials: Sequence[Trial], alpha: float = 0.0, cost: Cost = "impurity"
) -> Scored:
    """Each row's value from the tree that did not see it, pruned at `alpha`."""
    given, values = np.empty(sum(len(trial.rows) for trial in trials), np.int64), list[Floats]()
    for tree, rows, leaves in trials:
        is_gone = np.zeros(len(tree) + 1, np.bool_)  # The extra entry is the root's parent.
        is_gone[tree.split_nodes] = collapse_alphas(tree, cost) <= reach(alpha)
        nodes, among = np.unique(leaves.astype(np.int64), return_inverse=True)
        while (climbs := is_gone[tree.parent[nodes]]).any():
            nodes[climbs] = tree.parent[nodes[climbs]]
        given[rows] = among + sum(len(earlier) for earlier in values)
        values.append(tree.value[nodes])
    return Scored(np.concatenate(values), given)


def _node_losses(trial: Trial, dataset: Dataset, metric: Metric, cutoff: Cutoff | None) -> Floats:
    """For each node as a leaf, the weighted sums of its rows' losses and of their squares."""
    tree, nodes = trial.tree, trial.leaves.astype(np.int64)
    target, weights = dataset.target[trial.rows], dataset.weights[trial.rows]
    by_class = None if metric == "squared_error" else _class_losses(tree.value, metric, cutoff)
    sums = np.zeros((2, len(tree)))
    while len(nodes):
        if by_class is None:
            losses = (target - tree.value[nodes, 0]) ** 2
        else:
            losses = by_class[nodes, target.astype(np.int64)]
        np.add.at(sums[0], nodes, weights * losses)
        np.add.at(sums[1], nodes, weights * losses**2)
        below_root = nodes > 0
        nodes, target, weights = (
            tree.parent[nodes[below_root]],
            target[below_root],
            weights[below_root],
        )
    return sums


def _class_losses(shares: Floats, metric: Metric, cutoff: Cutoff | None) -> Floats:
    """[node, actual class]"""
    losses: Floats
    if metric == "error":
        losses = 1.0 * (decide(shares, cutoff)[:, None] != np.arange(shares.shape[1]))
    elif metric == "log_loss":
        losses = -np.log(np.maximum(shares, _LEAST_PROBABILITY))
    else:
        losses = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
        losses /= 2 if shares.shape[1] == 2 else 1
    return losses
