"""Training a scorecard: choosing how many splits its sum has, and writing that sum as a card."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.metrics.losses import default_metric, row_losses
from espalier_engine.model.decision import HeldOut
from espalier_engine.model.scorecard import Scale, Scorecard
from espalier_engine.routing.combiner import Combination, linked
from espalier_engine.runtime.arrays import Flags, Floats
from espalier_engine.runtime.threads import Advance, Threads
from espalier_engine.training.boosting_losses import loss_for
from espalier_engine.training.folds import Folds
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.terms import terms_of
from espalier_engine.training.tree_sums import Sum, grow_sum

_ROWS_AT_ONCE = 1 << 13
_LOG_DECIMALS = 3
_DIGITS = 3  # Of a number's standard deviation, to which its points are rounded.


def fit_scorecard(dataset: Dataset, recipe: Recipe, kept: Flags | None = None) -> Scorecard:
    """Fit a card to the `kept` rows, or to all."""
    assert recipe.ensemble
    kept = np.ones(len(dataset), np.bool_) if kept is None else kept
    most, chosen = recipe.ensemble.max_splits, recipe.ensemble.chosen_splits
    grown = grow_sum(dataset, recipe.growth, most if chosen is None else chosen, kept)
    return _card(grown, len(grown.found), dataset, recipe, kept)


def choose_splits(
    dataset: Dataset, recipe: Recipe, folds: Folds, threads: Threads, advance: Advance
) -> tuple[int, HeldOut]:
    """The number of splits with the least held-out loss, and what that gave the tested rows."""
    assert recipe.ensemble
    if threads.is_local:
        prepared_once(dataset, recipe.growth, threads)
    trials = threads.spread(partial(_trial, recipe, folds), dataset, range(folds.size), advance)
    losses = np.sum([losses for _, losses in trials], axis=0)
    # A split must save one row's share of the loss, or a line of noise would cost nothing.
    splits = int((losses * (1 + np.arange(len(losses)) / len(dataset))).argmin())
    values = []
    for fold, (grown, _) in enumerate(trials):
        rows = folds.tested(fold)
        if recipe.ensemble.points or any(recipe.growth.trends):  # The card is not quite the sum.
            card = _card(grown, splits, dataset, recipe, folds.learned(fold))
            values.append(card.score_dataset(dataset, rows).values)
        else:
            values.append(
                _values(grown.scores(rows)[min(splits, len(grown.found))], dataset, recipe)
            )
    return splits, folds.pooled(values)


def _trial(recipe: Recipe, folds: Folds, dataset: Dataset, fold: int) -> tuple[Sum, Floats]:
    assert recipe.ensemble
    most, rows = recipe.ensemble.max_splits, folds.tested(fold)
    grown = grow_sum(dataset, recipe.growth, most, folds.learned(fold))
    metric, losses = default_metric(dataset.schema, recipe.growth.criterion), np.zeros(most + 1)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE]
        values = _values(grown.scores(some).ravel(), dataset, recipe)
        every = np.arange(len(values)), np.tile(some, len(grown.totals))
        own = row_losses(values, dataset, metric, recipe.decision)(*every).reshape(-1, len(some))
        losses += np.pad(own @ dataset.weights[some], (0, most + 1 - len(own)), "edge")
    return grown, losses


def _values(scores: Floats, dataset: Dataset, recipe: Recipe) -> Floats:
    link = loss_for(dataset.schema, recipe.growth.criterion).link
    return linked(link, scores[:, None], dataset.schema.width)


def _card(grown: Sum, splits: int, dataset: Dataset, recipe: Recipe, kept: Flags) -> Scorecard:
    """Round the sum to whole ticks, with each tree's worst line at 0, and the weightiest first."""
    assert recipe.ensemble
    link = loss_for(dataset.schema, recipe.growth.criterion).link
    scale = (
        Scale.of(recipe.ensemble.points) if recipe.ensemble.points else _plain_scale(dataset, link)
    )
    splits, trees = min(splits, len(grown.found)), []
    start = grown.totals[splits, 0]
    spare = recipe.ensemble.max_splits - splits
    for tree in terms_of(grown, splits, spare, dataset, recipe.growth, kept):
        points = tree.value / scale.slope
        value = scale.points(scale.ticks(points - points[~tree.is_split].min())) * scale.slope
        trees.append(
            replace(tree, value=value, statistics=tree.statistics._replace(observed=value))
        )
        start += tree.mean_value[0] - trees[-1].mean_value[0]
    base = scale.points(scale.ticks(np.array(start / scale.slope + scale.zero)))
    combination = Combination(link, (float((base - scale.zero) * scale.slope),))
    trees.sort(key=lambda tree: -tree.statistics.impurity[0])
    return Scorecard(dataset.schema, tuple(trees), recipe.decision, combination, scale)


def _plain_scale(dataset: Dataset, link: str) -> Scale:
    if link != "identity":
        return Scale(decimals=_LOG_DECIMALS)
    size = float(dataset.target.std() or np.abs(dataset.target).max() or 1)
    return Scale(decimals=_DIGITS - 1 - math.floor(math.log10(size)))
