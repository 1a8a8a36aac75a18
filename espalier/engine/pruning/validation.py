"""Judging every subtree on a pruning path by rows that its tree never saw.

A node answers for its rows over one range of alphas: from its own collapse up to its parent's.
So one walk from each row's leaf to the root scores all alphas at once.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from espalier.engine.answers import Scored
from espalier.engine.arrays import Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.decision import LIKELIEST, Decision
from espalier.engine.diagnostics.losses import Metric, row_losses
from espalier.engine.growth.grower import grow
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.search import prepared_once
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.path import IMPURITY, Cost, PruningPath, collapse_alphas, reach
from espalier.engine.routing import Router
from espalier.engine.shrinkage import shrink
from espalier.engine.threads import ONE_THREAD, Advance, Threads, unwatched
from espalier.engine.tree import Tree


class Trial(NamedTuple):
    """A tree, and where some rows that it never saw end up in it."""

    tree: Tree
    rows: Ints
    leaves: Indices | Ints


def try_on(tree: Tree, dataset: Dataset, rows: Ints) -> Trial:
    return Trial(tree, rows, Router(tree).route_dataset(dataset, rows))


def shrunk(trials: Sequence[Trial], strength: float, one_row: float) -> list[Trial]:
    return [trial._replace(tree=shrink(trial.tree, strength, one_row)) for trial in trials]


def cross_validate(
    dataset: Dataset,
    options: GrowthOptions,
    folds: Ints,
    threads: Threads = ONE_THREAD,
    advance: Advance = unwatched,
) -> list[Trial]:
    if threads.is_local:
        prepared_once(dataset, options, threads)
    work = partial(_try_fold, replace(options, for_dataset_only=True), folds.astype(np.uint8))
    return threads.spread(work, dataset, range(folds.max() + 1), advance)


def _try_fold(options: GrowthOptions, folds: np.ndarray, dataset: Dataset, fold: int) -> Trial:
    tree = grow(dataset, options, rows=prepared_once(dataset, options).only(folds != fold))
    return try_on(tree, dataset, np.flatnonzero(folds == fold))


def score_path(
    path: PruningPath,
    trials: Sequence[Trial],
    dataset: Dataset,
    metric: Metric,
    decision: Decision = LIKELIEST,
) -> Curve:
    alphas = reach(path.typical_alphas())
    changes = np.zeros((2, len(alphas) + 1))
    for trial in trials:
        tree, losses = trial.tree, _node_losses(trial, dataset, metric, decision)
        first = np.zeros(len(tree), np.int64)  # The first step at which each node is a leaf.
        first[tree.split_nodes] = np.searchsorted(alphas, collapse_alphas(tree, path.cost))
        last = np.append(len(alphas), first[tree.parent[1:]])
        ever = first < last
        for change, sums in zip(changes, losses, strict=True):
            np.add.at(change, first[ever], sums[ever])
            np.subtract.at(change, last[ever], sums[ever])
    weight = dataset.weights.sum()
    mean, mean_square = np.maximum(np.cumsum(changes, axis=1)[:, :-1] / weight, 0.0)
    effective_rows = weight**2 / (dataset.weights**2).sum()
    return Curve(mean, np.sqrt(np.maximum(mean_square - mean**2, 0.0) / effective_rows))


def pruned(trials: Sequence[Trial], dataset: Dataset, alpha: float, cost: Cost) -> list[Trial]:
    return [
        try_on(tree.keeping(collapse_alphas(tree, cost) > reach(alpha)), dataset, rows)
        for tree, rows, _ in trials
    ]


def pooled_predictions(trials: Sequence[Trial]) -> Scored:
    """Each row's value from the tree that did not see it."""
    given, values = np.empty(sum(len(trial.rows) for trial in trials), np.int64), list[Floats]()
    for tree, rows, leaves in trials:
        nodes, among = np.unique(leaves.astype(np.int64), return_inverse=True)
        given[rows] = among + sum(len(earlier) for earlier in values)
        values.append(tree.value[nodes])
    return Scored(np.concatenate(values), given)


def held_out_predictions(
    trials: Sequence[Trial], alpha: float = 0.0, cost: Cost = IMPURITY
) -> Scored:
    """As the trees would give them if pruned at `alpha`, without routing any row again."""
    climbed = []
    for trial in trials:
        tree = trial.tree
        is_gone = np.zeros(len(tree) + 1, np.bool_)  # The last is the root's parent.
        is_gone[tree.split_nodes] = collapse_alphas(tree, cost) <= reach(alpha)
        nodes, among = np.unique(trial.leaves.astype(np.int64), return_inverse=True)
        while (climbs := is_gone[tree.parent[nodes]]).any():
            nodes[climbs] = tree.parent[nodes[climbs]]
        climbed.append(trial._replace(leaves=nodes[among]))
    return pooled_predictions(climbed)


def _node_losses(trial: Trial, dataset: Dataset, metric: Metric, decision: Decision) -> Floats:
    """For each node as a leaf, the weighted sums of its rows' losses and of their squares."""
    tree, rows, nodes = trial.tree, trial.rows, trial.leaves.astype(np.int64)
    loss_at, sums = row_losses(tree.value, dataset, metric, decision), np.zeros((2, len(tree)))
    while len(nodes):
        losses, weights = loss_at(nodes, rows), dataset.weights[rows]
        np.add.at(sums[0], nodes, weights * losses)
        np.add.at(sums[1], nodes, weights * losses**2)
        below_root = nodes > 0
        nodes, rows = tree.parent[nodes[below_root]], rows[below_root]
    return sums
