"""Forests, and fitting an ensemble of any kind to a dataset or to each of its folds."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.growth.workspace import workspaces_of
from espalier_engine.model.decision import HeldOut, Scored
from espalier_engine.model.model import Ensemble, Model
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.routing.combiner import Combination
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.training.boosting import boost
from espalier_engine.training.folds import Folds
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.scorecards import fit_scorecard
from espalier_engine.trees.tree import Tree

MAX_BYTES = 2 << 30

_of_thread = threading.local()


def grow_forest(
    dataset: Dataset,
    growth: GrowthOptions,
    options: EnsembleOptions,
    kept: Flags | None,
    threads: Threads,
    advance: Advance,
) -> tuple[Tree, ...]:
    """Grow a forest or extra trees on the `kept` rows, or on all."""
    growth = replace(growth, has_random_cuts=options.kind == "extra_trees")
    if threads.is_local:
        prepared_once(dataset, growth, threads)
    work = partial(_grow_one, growth, options, kept)
    return tuple(threads.spread(work, dataset, range(options.n_estimators), advance))


def out_of_bag(
    dataset: Dataset, trees: tuple[Tree, ...], options: EnsembleOptions, threads: Threads
) -> HeldOut | None:
    """The rows that some tree never drew, and the mean value that such trees give each."""

    def route(index: int) -> tuple[Ints, Indices]:
        rows = np.flatnonzero(_draws(options, index, len(dataset)) == 0)
        return rows, Router(trees[index]).route_dataset(dataset, rows)

    sums, votes = np.zeros((len(dataset), dataset.schema.width)), np.zeros(len(dataset))
    for first in range(0, len(trees), threads.count):
        some = range(first, min(first + threads.count, len(trees)))
        for index, (rows, leaves) in zip(some, threads.map(route, some), strict=True):
            sums[rows] += trees[index].value[leaves]
            votes[rows] += 1
    rows = np.flatnonzero(votes)
    scored = Scored(sums[rows] / votes[rows, None], np.arange(len(rows)))
    return HeldOut(scored, rows) if len(rows) else None


def _draws(options: EnsembleOptions, index: int, rows: int) -> Ints:
    """How often the bootstrap draws each row for one tree."""
    # To make a generator takes ten times as long as to seed one.
    random = _of_thread.random = getattr(_of_thread, "random", None) or np.random.RandomState()
    random.seed([options.seed, index])
    return np.bincount(random.randint(rows, size=rows), minlength=rows)


def _grow_one(
    growth: GrowthOptions,
    options: EnsembleOptions,
    kept: Flags | None,
    dataset: Dataset,
    index: int,
) -> Tree:
    """Grow the forest's tree of this index, with its own seed and any bootstrap sample."""
    everything, workspaces = prepared_once(dataset, growth), workspaces_of(dataset)
    if options.kind == "forest":
        times = _draws(options, index, len(dataset) if kept is None else int(kept.sum()))
        if kept is not None:
            draws, times = times, np.zeros(len(dataset), np.int64)
            times[kept] = draws
        kept, dataset = times > 0, dataset.reweighted(dataset.weights * np.maximum(times, 1))
    workspace = workspaces.lend(dataset, growth, everything, options.seed << 20 | index)
    rows = everything.whole() if kept is None else everything.only(kept)
    tree = grow(dataset, growth, rows=rows, workspace=workspace)
    tree = constrained(tree, growth.trends)
    if tree.nbytes * options.n_estimators > MAX_BYTES:
        raise InfeasibleError(
            f"The forest would take over {MAX_BYTES >> 30} GiB. Ask for fewer trees, or limit them "
            "with min_samples_leaf or max_leaf_nodes."
        )
    return tree


# What else to learn from a fold's model and its held-out rows. It may run on another machine.
Inspection = Callable[[Model, Dataset, Ints], Floats]


def fit_ensemble(
    dataset: Dataset,
    recipe: Recipe,
    threads: Threads = ONE_THREAD,
    advance: Advance = no_progress,
    kept: Flags | None = None,
) -> Model:
    """Fit the recipe's ensemble on the `kept` rows, or on all."""
    growth, options, dependence = recipe.growth, recipe.ensemble, recipe.dependence
    assert options
    # Once glibc has freed a block this large, it keeps smaller ones for the next tree to use, and
    # does not have the system clear new pages for each.
    np.empty(31 << 20, np.uint8)
    if options.kind == "scorecard":
        return fit_scorecard(dataset, recipe, kept)
    if options.kind == "boosting":
        trees, combination = boost(dataset, growth, options, kept, dependence, threads, advance)
    else:
        trees = grow_forest(dataset, growth, options, kept, threads, advance)
        combination = Combination()
    return Ensemble(dataset.schema, trees, recipe.decision, combination)


def cross_predict(
    dataset: Dataset,
    recipe: Recipe,
    folds: Folds,
    threads: Threads,
    advance: Advance = no_progress,
    usable: Flags | None = None,
    inspect: Inspection | None = None,
) -> tuple[HeldOut, list[Floats]]:
    """Each row's value from the model that did not see it. Only `usable` rows are learned from."""
    work = partial(_predict_fold, recipe, folds, usable, inspect)
    results = threads.spread(work, dataset, range(folds.size), advance)
    held_out = folds.pooled([found for found, _ in results])
    return held_out, [each for _, each in results if each is not None]


def _predict_fold(
    recipe: Recipe,
    folds: Folds,
    usable: Flags | None,
    inspect: Inspection | None,
    dataset: Dataset,
    fold: int,
) -> tuple[Floats, Floats | None]:
    kept, rows = folds.learned(fold), folds.tested(fold)
    if usable is not None and (kept & usable).any():
        kept &= usable
    model = fit_ensemble(dataset, recipe, kept=kept)
    found = inspect(model, dataset, rows) if inspect else None
    return model.score_dataset(dataset, rows).values, found
