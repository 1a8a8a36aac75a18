"""Second-order gradient boosting.

Newton's step for a loss is a weighted regression: on −gradient ÷ hessian, weighted by the hessian.
So each round is the grower's squared error, with a ridge.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.growth.workspace import workspaces_of
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.routing.combiner import Combination
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts, even_slices
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads
from espalier_engine.training.boosting_losses import loss_for
from espalier_engine.training.folds import Dependence, deal_rows
from espalier_engine.training.recipe import EnsembleOptions
from espalier_engine.trees.tree import Tree

MAX_TREES = 50_000

_LEAST_RIDGE = 1e-3
_ROWS_AT_ONCE = 1 << 15  # Few enough that their gradients stay in the cache.


def boost(
    dataset: Dataset,
    growth: GrowthOptions,
    options: EnsembleOptions,
    kept: Flags | None,
    dependence: Dependence,
    threads: Threads,
    advance: Advance,
) -> tuple[tuple[Tree, ...], Combination]:
    """Fit boosted trees on the `kept` rows, or on all."""
    kept = np.ones(len(dataset), np.bool_) if kept is None else kept
    held_out = np.zeros_like(kept)
    if options.early_stopping:
        held_out = _early_stopping_rows(dataset, options, kept, dependence)
    booster = _Booster(dataset, growth, options, kept & ~held_out, held_out, threads)
    if options.n_estimators * len(booster.combination.start) > MAX_TREES:
        raise InfeasibleError(
            f"Boosting grows a tree for each class each round, and {MAX_TREES:,} at most. "
            "Lower n_estimators, or use a forest."
        )
    rounds, best, lowest = list[list[Tree]](), 0, math.inf
    while len(rounds) < options.n_estimators and len(rounds) - best < options.n_iter_no_change:
        rounds.append(booster.next_round(len(rounds)))
        if (loss := booster.validation_loss()) < lowest or not options.early_stopping:
            best, lowest = len(rounds), loss
        advance(len(rounds) / options.n_estimators)
    return tuple(tree for trees in rounds[: best or 1] for tree in trees), booster.combination


def _early_stopping_rows(
    dataset: Dataset, options: EnsembleOptions, kept: Flags, dependence: Dependence
) -> Flags:
    """The rows that early stopping holds out: the latest, or else some at random."""
    rows, held_out = np.flatnonzero(kept), np.zeros_like(kept)
    groups, times = dependence.kept_together, dependence.times
    if times is not None:
        last = np.quantile(times[rows], 1 - options.validation_fraction, method="lower")
        if (is_later := kept & (times > last)).any():
            return np.asarray(is_later)
    groups = None if groups is None else groups[rows]
    if (parts := min(len(rows) if groups is None else len(np.unique(groups)), 100)) < 2:
        raise InfeasibleError(
            "early_stopping needs at least two rows, or groups, to set one aside."
        )
    aside = max(round(parts * options.validation_fraction), 1)
    # Parts are dealt in the order of the classes, so those set aside must be evenly spaced.
    part = deal_rows(dataset.take(rows), parts, options.seed, groups)
    held_out[rows] = (part + 1) * aside % parts < aside
    return held_out


class _Booster:
    """Every row's scores so far, and the trees that each further round adds to them."""

    def __init__(
        self,
        dataset: Dataset,
        growth: GrowthOptions,
        options: EnsembleOptions,
        learning: Flags,
        held_out: Flags,
        threads: Threads,
    ) -> None:
        self._dataset, self._options, self._threads = dataset, options, threads
        self._learning, self._held_out = learning, np.flatnonzero(held_out)
        self._loss = loss_for(dataset.schema, growth.criterion)
        start = self._loss.start(dataset.target[learning], dataset.weights[learning])
        self.combination = Combination(self._loss.link, start)
        ridge = max(growth.l2, _LEAST_RIDGE) * dataset.one_row
        self._growth = replace(growth, criterion="squared_error", loss=None, l2=ridge)
        self._everything = prepared_once(dataset, growth, threads)
        self._scores = np.repeat(np.array(start)[:, None], len(dataset), axis=1)
        self._targets, self._workspaces = self._loss.targets(dataset.target), workspaces_of(dataset)
        self._steps, self._weights = np.empty((2, *self._scores.shape))
        self._regressions = list(map(dataset.with_numbers, self._steps, self._weights))
        self._parts = even_slices(len(dataset), max(len(dataset) // _ROWS_AT_ONCE, 1))

    def next_round(self, index: int) -> list[Tree]:
        chosen = self._learning
        if (share := self._options.subsample) < 1:
            draws = np.random.RandomState([self._options.seed, index]).random_sample(len(chosen))
            chosen = chosen & (draws <= max(share, draws[chosen].min()))
        self._threads.map(self._find_steps, self._parts)
        if len(self._scores) == 1:
            return [self._next_tree(index, chosen, self._threads, 0)]
        work = partial(self._next_tree, index, chosen, ONE_THREAD)
        return self._threads.map(work, range(len(self._scores)))

    def _find_steps(self, rows: slice) -> None:
        means = self._loss.means(self._scores[:, rows])
        curvature = self._loss.curvature(means)
        np.divide(self._targets[:, rows] - means, curvature, out=self._steps[:, rows])
        np.multiply(curvature, self._dataset.weights[rows], out=self._weights[:, rows])

    def validation_loss(self) -> float:
        if not len(rows := self._held_out):
            return 0.0
        losses = self._loss.deviance(self._dataset.target[rows], self._scores[:, rows])
        return float(losses @ self._dataset.weights[rows])

    def _next_tree(self, index: int, chosen: Flags, threads: Threads, score: int) -> Tree:
        dataset, growth = self._regressions[score], self._growth
        seed = self._options.seed << 20 | index * len(self._scores) + score
        workspace = self._workspaces.lend(dataset, growth, self._everything, seed)
        prepared = self._everything.only(chosen)
        tree = constrained(
            grow(dataset, growth, threads, prepared, workspace=workspace), growth.trends
        )
        value, statistics = tree.value, tree.statistics
        np.multiply(self._loss.leaf_value(value), self._options.learning_rate, out=value)
        if statistics.observed is not value:
            tree = replace(tree, statistics=statistics._replace(observed=value))
        starts = np.zeros(len(tree), np.int64)
        _add_leaves(
            tree.is_split, value, statistics.counts, starts, prepared.rows, self._scores[score]
        )
        if len(prepared.rows) < len(dataset):
            others = np.flatnonzero(~chosen)
            self._scores[score, others] += value[Router(tree).route_dataset(dataset, others), 0]
        return tree


@kernel
def _add_leaves(
    is_split: Flags, value: Floats, counts: SmallInts, starts: Ints, rows: Indices, scores: Floats
) -> None:
    """Add each leaf's value to its rows' scores. Growing left `rows` laid out leaf by leaf."""
    left = 1
    for node in range(len(is_split)):
        if is_split[node]:
            starts[left], starts[left + 1] = starts[node], starts[node] + counts[left, 0]
            left += 2
            continue
        for position in range(unsigned(starts[node]), unsigned(starts[node] + counts[node, 0])):
            scores[rows[position]] += value[node, 0]
