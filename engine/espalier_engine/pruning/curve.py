"""Held-out error along a pruning path, and the rules that choose from it.

A node answers for its rows over one range of alphas: from its own collapse up to its parent's.
So one walk from each row's leaf to the root scores all alphas at once.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.metrics.counts import floored
from espalier_engine.metrics.losses import Metric, loss_table
from espalier_engine.model.decision import LIKELIEST, Decision, HeldOut, Scored
from espalier_engine.pruning.path import PruningPath, collapse_alphas, with_tolerance
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.kernel import kernel
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.tree import Tree

Rule = Literal["min", "one_se"]

_ROUNDING = 1e-12
_BY_CLASS, _ABSOLUTE, _SQUARED, _DEVIANCE = range(4)
_FORMS = {"absolute_error": _ABSOLUTE, "squared_error": _SQUARED, "deviance": _DEVIANCE}


class Curve(NamedTuple):
    """The held-out error and its standard error at each step of a pruning path."""

    error: Floats
    standard_error: Floats

    def choose(self, rule: Rule) -> int:
        """The step of the smallest tree as good as the best, or within a standard error of it."""
        rounding = _ROUNDING * self.error.max()
        best = np.flatnonzero(self.error <= self.error.min() + rounding)[-1]
        allowance = self.standard_error[best] if rule == "one_se" else 0.0
        return int(np.flatnonzero(self.error <= self.error.min() + allowance + rounding)[-1])


_UNSMOOTHED = (Smoothing(),)


class Trial(NamedTuple):
    """A tree, and where some rows that it never saw end up in it."""

    tree: Tree
    rows: Ints
    leaves: Indices | Ints


def route_held_out(tree: Tree, dataset: Dataset, rows: Ints) -> Trial:
    """Route these rows of the dataset through the tree."""
    return Trial(tree, rows, Router(tree).route_dataset(dataset, rows))


def pooled_predictions(trials: Sequence[Trial], size: int) -> HeldOut:
    """Each tested row's value from the tree that did not see it, of a table of `size` rows."""
    given, values = np.full(size, -1), list[Floats]()
    for tree, rows, leaves in trials:
        nodes, among = np.unique(leaves.astype(np.int64), return_inverse=True)
        given[rows] = among + sum(len(earlier) for earlier in values)
        values.append(tree.value[nodes])
    rows = np.flatnonzero(given >= 0)
    return HeldOut(Scored(np.concatenate(values), given[rows]), rows)


def score_path(
    path: PruningPath,
    trials: Sequence[Trial],
    dataset: Dataset,
    metric: Metric,
    decision: Decision = LIKELIEST,
    smoothings: Sequence[Smoothing] = _UNSMOOTHED,
    threads: Threads = ONE_THREAD,
) -> list[Curve]:
    """The path's held-out error under each strength of shrinkage. Constraints are not applied."""
    alphas = with_tolerance(path.typical_alphas())

    def changes_along_path(trial: Trial) -> Floats:
        """[smoothing, loss or its square, step]: how the sum differs from the last step's."""
        tree, nodes = trial.tree, _nodes_reached(trial)
        first = np.zeros(len(tree), np.int64)  # The first step at which each node is a leaf.
        first[tree.split_nodes] = np.searchsorted(alphas, collapse_alphas(tree, path.cost))
        first, last = first[nodes], np.append(len(alphas), first[tree.parent[nodes[1:]]])
        ever, size = first < last, len(alphas) + 1
        values = [each.shrunk(tree, nodes) for each in smoothings]
        losses = _node_losses(trial, nodes, values, dataset, metric, decision)[:, :, ever]
        changes = [
            np.bincount(first[ever], sums, size) - np.bincount(last[ever], sums, size)
            for sums in losses.reshape(2 * len(values), -1)
        ]
        return np.reshape(changes, (len(values), 2, size))

    changes = np.zeros((len(smoothings), 2, len(alphas) + 1))
    for start in range(0, len(trials), threads.count):  # A few at a time, since each is large.
        for each in threads.map(changes_along_path, trials[start : start + threads.count]):
            changes += each
    tested = np.concatenate([trial.rows for trial in trials])
    weights = dataset.row_weights[tested]
    effective_rows = weights.sum() ** 2 / (weights**2).sum()
    exposure = dataset.weights[tested].sum() / weights.sum()  # Of a row on average, or else 1.
    return [
        Curve(mean / exposure, np.sqrt((mean_square - mean**2).clip(0) / effective_rows) / exposure)
        for mean, mean_square in np.maximum(changes.cumsum(axis=2)[:, :, :-1] / weights.sum(), 0.0)
    ]


def _nodes_reached(trial: Trial) -> Ints:
    rows = np.bincount(trial.leaves.astype(np.int64), minlength=len(trial.tree))
    return np.flatnonzero(trial.tree.summed(rows))


def _node_losses(
    trial: Trial,
    nodes: Ints,
    values: Sequence[Floats],
    dataset: Dataset,
    metric: Metric,
    decision: Decision,
) -> Floats:
    """Each node's weighted loss as a leaf: [set of values, loss or its square, one of `nodes`]."""
    parent = np.append(-1, nodes.searchsorted(trial.tree.parent[nodes[1:]]))
    leaves, schema = nodes.searchsorted(trial.leaves), dataset.schema
    actual, weights = dataset.targets.take(trial.rows, axis=1), dataset.weights[trial.rows]
    exposure = np.ones(len(weights)) if dataset.exposure is None else dataset.exposure[trial.rows]
    if schema.has_classes:
        actual += [[part.start] for part in schema.outputs]
    if dataset.units is not None:
        actual, values = actual / dataset.units[:, None], [each / dataset.units for each in values]
    sums = np.zeros((len(values), 2, len(nodes)))
    for value, own in zip(values, sums, strict=True):
        table = loss_table(value, schema, metric, decision) if schema.has_classes else value
        if metric == "deviance":  # A fold may have learned from no event at all.
            table = floored(table, table[0].mean() or dataset.targets.mean())
        table, form = np.ascontiguousarray(table), _FORMS.get(metric, _BY_CLASS)
        _add_losses(parent, leaves, actual, weights, exposure, table, form, own)
    return sums


@kernel
def _add_losses(
    parent: Ints,
    leaves: Ints,
    actual: Floats,
    weights: Floats,
    exposure: Floats,
    table: Floats,
    form: int,
    sums: Floats,
) -> None:
    """Add each row's loss, and its square, to every node on its path.

    `table` holds each node's numbers, or else its loss for each actual class. A rate's loss is
    for each unit of exposure, and the square is that of the whole row's.
    """
    for row in range(len(leaves)):
        node = leaves[row]
        while node >= 0:
            loss = 0.0
            for output in range(len(actual)):
                own = actual[output, row]
                if form == _BY_CLASS:
                    loss += table[node, int(own)]
                elif form == _DEVIANCE:
                    surprise = own * math.log(own / table[node, output]) if own > 0 else 0.0
                    loss += 2 * (surprise - own + table[node, output])
                else:
                    error = abs(own - table[node, output])
                    loss += error * error if form == _SQUARED else error
            loss /= len(actual)
            sums[0, node] += weights[row] * loss
            sums[1, node] += weights[row] * loss * loss * exposure[row]
            node = parent[node]
