"""Compiling the kernels, or loading them from the cache, before a request has to wait."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.profile import profiles_of
from espalier_engine.data.scanning import Lexicon, RowForm
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.explanation.contributions import contributions
from espalier_engine.growth.grower import grow
from espalier_engine.growth.job import Job
from espalier_engine.growth.node_statistics import by_medians, with_ridge
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.binned import search_bins
from espalier_engine.growth.search.categories import search_subsets
from espalier_engine.growth.search.context import Search
from espalier_engine.growth.search.medians import search_line_by_medians, search_subsets_by_medians
from espalier_engine.growth.search.random_cuts import search_at_random
from espalier_engine.growth.search.sparse import search_entries
from espalier_engine.growth.search.surrogates import place_gaps
from espalier_engine.growth.search.sweep import search_line
from espalier_engine.growth.team import do_part
from espalier_engine.metrics.losses import default_metric
from espalier_engine.metrics.survival import Pairs
from espalier_engine.model.model import Ensemble
from espalier_engine.pruning.curve import score_path
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.pruning.path import weakest_link_path
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.routing.one_row import RowRouter, leaf_of
from espalier_engine.routing.router import Router, columns_outside
from espalier_engine.runtime.kernel import CACHE
from espalier_engine.runtime.structs import compile_field
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.folds import Dependence, make_folds
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.study import cross_validate
from espalier_engine.trees.splits import blank_splits
from espalier_engine.trees.tree import Statistics, Tree

_FINISHED = CACHE / "compiled" / "finished"


def is_compiled() -> bool:
    return _FINISHED.exists()


def warm_up_scoring() -> None:
    """Load the kernels that requests for predictions use, by scoring a tiny model."""
    no_splits, value = blank_splits(np.empty(0, np.int32), np.empty(0, np.int64)), np.zeros((1, 1))
    statistics = Statistics(np.ones((1, 1), np.int32), value, np.ones(1), np.zeros(1), np.empty(0))
    leaf = Tree(np.zeros(1, np.bool_), np.zeros(1, np.int32), value, no_splits, statistics)
    Router(leaf).route(np.empty((1, 0)))
    forest = Ensemble(Schema((), (Target("y"),)), (leaf,))
    contributions(forest, np.empty((1, 0)), np.zeros(1, int))
    for rows in (1, 1000):
        forest.answer(np.empty((rows, 0)))
    columns_outside(value, np.zeros((2, 1)), np.zeros(1, np.bool_))
    (form := RowForm.of(Lexicon.of([]), [b"{}"], [])).scan(b"[{}]")
    leaf_of(b"[{}]", RowRouter.of(Router(leaf), form, np.empty((2, 0)), np.empty(0, np.bool_)))
    weakest_link_path(Smoothing(1).of(Smoothing(1, of_rates=True).of(leaf)))
    Pairs.of(np.ones(1), np.ones(1, np.bool_), np.ones(1), np.ones(1))
    leaf.summed(np.ones(1, np.int64))
    forest.consulted(np.empty((1, 0)))


def warm_up_training() -> None:
    """Load the kernels of a default training, by training on a tiny table."""
    _train_sample(GrowthOptions("gini", 2))
    _train_sample(GrowthOptions("squared_error", 1))


def _warm_up_the_rest() -> None:
    rising = GrowthOptions("squared_error", 1)
    constrained(grow(_sample(rising, False), rising), (-1,))
    boosting = EnsembleOptions("boosting", 1, early_stopping=True)
    recipe = Recipe(GrowthOptions(max_leaf_nodes=3, splitter="histogram"), boosting)
    binned = GrowthOptions("squared_error", splitter="histogram")
    fit_ensemble(_sample(binned, False), Recipe(binned, EnsembleOptions("scorecard")))
    with Threads(2) as threads:  # On enough rows for the two to be a team.
        fit_ensemble(_sample(GrowthOptions(), False, 100_000), recipe, threads)


def _compile_callees() -> None:
    for searcher in (
        search_line,
        search_subsets,
        search_bins,
        search_at_random,
        search_entries,
        search_line_by_medians,
        search_subsets_by_medians,
    ):
        compile_field(Search, "of_thresholds", searcher)
    compile_field(Job, "place_gaps", place_gaps)
    for describer in (by_medians, with_ridge):
        compile_field(Job, "describe", describer)


def compile_all() -> None:
    """Compile and cache every kernel, in two processes since the compiler holds the GIL."""
    if not is_compiled():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
            callees = other.submit(_compile_callees)
            warm_up_scoring()
            compile_field(Job, "do_part", do_part)
            warm_up_training()  # By now it finds its searchers in the cache.
            _warm_up_the_rest()
            callees.result()
        _FINISHED.parent.mkdir(exist_ok=True)
        _FINISHED.touch()


def _train_sample(options: GrowthOptions) -> None:
    profiles_of(dataset := _sample(options, with_category=True))
    folds = make_folds(dataset, 2, 0, Dependence(np.arange(len(dataset))))
    assert folds
    trials = cross_validate(dataset, options, folds)
    metric = default_metric(dataset.schema, options.criterion)
    score_path(weakest_link_path(trials[0].tree), trials, dataset, metric)


def _sample(options: GrowthOptions, with_category: bool, size: int = 300) -> Dataset:
    rows = np.arange(size)
    features = (Feature("x"), Feature("z", "category", ("a", "b")))[: 1 + with_category]
    target = Target("y", (0, 1, 2) if options.criterion == "gini" else ())
    values = np.array([100 * rows // size, rows % 2], np.float64)[: len(features)]
    return Dataset(Schema(features, (target,)), values, values[:1] // 34, np.ones(len(rows)))
