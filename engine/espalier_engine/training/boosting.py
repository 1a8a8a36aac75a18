"""Second-order gradient boosting.

Newton's step for a loss is a weighted regression: on −gradient ÷ hessian, weighted by the hessian.
So each round is the grower's squared error, with a ridge.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.splitter import prepared_once
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.routing.combiner import Combination, Link, linked
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads
from espalier_engine.training.folds import Dependence, deal_rows
from espalier_engine.training.recipe import EnsembleOptions
from espalier_engine.trees.tree import Tree

MAX_TREES = 50_000

_LEAST_CURVATURE = 1e-6  # Keeps one confidently wrong row from dwarfing every gain.
_LEAST_RIDGE = 1e-3
_LONGEST_STEP = 10.0  # On a log scale, where Newton's step from a tiny rate overshoots wildly.
_RARE = 1e-12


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


def _link_of(schema: Schema, growth: GrowthOptions) -> Link:
    if schema.has_classes:
        return "logit" if schema.has_two_classes else "softmax"
    return "log" if growth.criterion == "poisson" else "identity"


class _Booster:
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
        self._link = link = _link_of(dataset.schema, growth)
        self.combination = Combination(link, self._starting_scores())
        ridge = max(growth.l2, _LEAST_RIDGE) * dataset.one_row
        self._growth = replace(growth, criterion="squared_error", loss=None, l2=ridge)
        self._everything = prepared_once(dataset, growth, threads)
        self._scores = np.repeat(np.array(self.combination.start)[:, None], len(dataset), axis=1)
        self._expected = np.empty_like(self._scores)

    def next_round(self, index: int) -> list[Tree]:
        chosen = self._learning
        if (share := self._options.subsample) < 1:
            draws = np.random.RandomState([self._options.seed, index]).random_sample(len(chosen))
            chosen = chosen & (draws <= max(share, draws[chosen].min()))
        self._update_expected()
        scores, work = range(len(self._scores)), partial(self._next_tree, index, chosen)
        if len(scores) == 1:
            return [work(self._threads, 0)]
        return self._threads.map(partial(work, ONE_THREAD), scores)

    def validation_loss(self) -> float:
        if not len(rows := self._held_out):
            return 0.0
        dataset = self._dataset
        values = linked(self._link, self._scores.T[rows], dataset.schema.width)
        actual = dataset.target[rows]
        if dataset.schema.has_classes:
            of_actual = values[np.arange(len(rows)), actual.astype(np.int64)]
            losses = -np.log(np.maximum(of_actual, _RARE))
        elif self._link == "log":
            losses = values[:, 0] - actual * self._scores[0, rows]
        else:
            losses = (values[:, 0] - actual) ** 2
        return float(losses @ dataset.weights[rows])

    def _starting_scores(self) -> tuple[float, ...]:
        dataset, rows = self._dataset, self._learning
        actual, weights = dataset.target[rows], dataset.weights[rows]
        if not dataset.schema.has_classes:
            mean = float(np.average(actual, weights=weights))
            return (math.log(mean or _RARE) if self._link == "log" else mean,)
        totals = np.bincount(actual.astype(np.int64), weights, dataset.schema.width)
        logs = np.log(np.maximum(totals / totals.sum(), _RARE)).tolist()
        return (logs[1] - logs[0],) if self._link == "logit" else tuple(logs)

    def _update_expected(self) -> None:
        """Set each row's mean, or its probability of each class, with NumPy's vector `exp`."""
        scores, expected = self._scores, self._expected
        if self._link == "identity":
            self._expected = scores
        elif self._link == "log":
            np.exp(np.minimum(scores, 300, out=expected), out=expected)
        elif self._link == "logit":
            np.exp(np.minimum(np.negative(scores, out=expected), 300, out=expected), out=expected)
            np.reciprocal(np.add(expected, 1, out=expected), out=expected)
        else:
            np.exp(np.subtract(scores, scores.max(axis=0), out=expected), out=expected)
            expected /= expected.sum(axis=0)

    def _next_tree(self, index: int, chosen: Flags, threads: Threads, score: int) -> Tree:
        dataset, link = self._dataset, self._link
        label = {"logit": 1, "softmax": score}.get(link, -1)
        steps, curvatures = np.empty((2, len(dataset)))
        floor = _LEAST_CURVATURE * (math.exp(self.combination.start[0]) if link == "log" else 1)
        figures = dataset.target, self._expected[score], dataset.weights, steps, curvatures
        _newton_steps(*figures, label, link == "log", floor)
        seed = self._options.seed << 20 | index * len(self._scores) + score
        growth = replace(self._growth, seed=seed)
        prepared = self._everything.only(chosen)
        tree = grow(dataset.with_numbers(steps, curvatures), growth, threads, prepared)
        tree = constrained(tree, growth.trends)
        value = tree.value if link == "identity" else tree.value.clip(-_LONGEST_STEP, _LONGEST_STEP)
        value = value * self._options.learning_rate
        tree = replace(tree, value=value, statistics=tree.statistics._replace(observed=value))
        counts = tree.statistics.counts[:, 0].astype(np.int64)
        starts = np.zeros(len(tree), np.int64)
        _add_leaves(tree.is_split, value[:, 0], counts, starts, prepared.rows, self._scores[score])
        if len(prepared.rows) < len(dataset):
            others = np.flatnonzero(~chosen)
            self._scores[score, others] += value[Router(tree).route_dataset(dataset, others), 0]
        return tree


@kernel
def _newton_steps(
    actual: Floats,
    expected: Floats,
    weights: Floats,
    steps: Floats,
    curvatures: Floats,
    label: int,
    is_rate: bool,
    floor: float,
) -> None:
    """Write each row's Newton step and weighted curvature. `label` is a class, or -1 for none."""
    # `expected` is that class's probability, or else the mean.
    for row in range(len(steps)):
        mean = expected[row]
        curvature = max(mean * (1 - mean) if label >= 0 else mean if is_rate else 1.0, floor)
        outcome = (1.0 if actual[row] == label else 0.0) if label >= 0 else actual[row]
        steps[row], curvatures[row] = (outcome - mean) / curvature, weights[row] * curvature


@kernel
def _add_leaves(
    is_split: Flags, value: Floats, counts: Ints, starts: Ints, rows: Indices, scores: Floats
) -> None:
    """Add each leaf's value to its rows' scores. Growing left `rows` laid out leaf by leaf."""
    left = 1
    for node in range(len(is_split)):
        if is_split[node]:
            starts[left], starts[left + 1] = starts[node], starts[node] + counts[left]
            left += 2
            continue
        for position in range(unsigned(starts[node]), unsigned(starts[node] + counts[node])):
            scores[rows[position]] += value[node]
