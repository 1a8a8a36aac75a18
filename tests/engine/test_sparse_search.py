"""A sparse table's twin is the same table with its zeros written out."""

from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.growth import sharing
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.train import train
from tests.tables import arrays_of, make_dataset, sparse_values

WAYS = [
    (2, GrowthOptions("gini")),
    (4, GrowthOptions("entropy", min_samples_leaf=3)),
    (0, GrowthOptions("squared_error", max_leaf_nodes=12)),
    (0, GrowthOptions("squared_error", trends=(1, -1, 0, 1, -1, 0, 0, 0))),
    (0, GrowthOptions("poisson", max_features=2)),
    (0, GrowthOptions("absolute_error", max_depth=5)),
    (3, GrowthOptions("gini", max_features=3, has_random_cuts=True)),
    (2, GrowthOptions("gini", missing="surrogate")),
    (2, GrowthOptions("gini", max_depth=2, search="lookahead")),
    (2, GrowthOptions("gini", splitter="histogram", max_bins=8)),
]


def twins(seed, classes, rows):
    """Sparse features with negatives, repeats and gaps, one with no entry, and two dense ones."""
    random = np.random.default_rng(seed)
    table = random.normal(0.5, 2, (rows, 8))
    table[:, :3] = table[:, :3].round()
    table[:, 1:4][random.random((rows, 3)) < 0.2] = np.nan
    table[:, :6][random.random((rows, 6)) > [0.3, 0.1, 0.5, 0.2, 0.05, 0]] = 0
    table[:, 7], filled = random.integers(0, 4, rows), np.nan_to_num(table, nan=1)
    signal = np.abs(filled[:, :5] @ [1, -1, 1, 2, 3] + random.normal(size=rows))
    weights = random.uniform(0.5, 2, rows) if seed % 2 else None
    target = signal.astype(int) % classes if classes else signal
    dense = make_dataset(table, target, classes, weights, {7: 4})
    return dense, replace(dense, values=sparse_values(dense.values, np.arange(8) < 6))


def assert_same(ours, theirs):
    """Gains are sums, and a histogram adds in another order than a sweep."""
    for our, their in zip(arrays_of(ours), arrays_of(theirs), strict=True):
        np.testing.assert_allclose(our, their, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("classes", "options"), WAYS)
def test_the_tree_is_the_dense_tables(classes, options):
    for seed in range(4 if options.search == "lookahead" else 25):
        dense, sparse = twins(seed, classes, 10 + 12 * seed)
        check = assert_same if options.splitter == "histogram" else assert_identical
        check(grow(sparse, options), grow(dense, options))


def assert_identical(ours, theirs):
    np.testing.assert_equal(arrays_of(ours), arrays_of(theirs))


@pytest.mark.parametrize(("classes", "options"), WAYS[:3])
def test_threads_change_nothing(classes, options, monkeypatch):
    dense, sparse = twins(0, classes, 6000)
    monkeypatch.setattr(sharing, "_CELLS_IN_A_SLICE", 400)
    with Threads(3) as threads:
        assert_identical(grow(sparse, options, threads), grow(dense, options))


@pytest.mark.parametrize("kind", [None, "forest", "extra_trees", "boosting"])
def test_folds_and_ensembles_are_the_dense_tables(kind):
    growth = GrowthOptions()
    if kind == "boosting":
        growth = GrowthOptions(splitter="histogram", max_leaf_nodes=8, min_samples_leaf=5)
    recipe = Recipe(growth, kind and EnsembleOptions(kind, 5))
    dense, sparse = (train(each, recipe)[0] for each in twins(1, 2, 1500))
    assert sparse.validation.metrics["accuracy"] == dense.validation.metrics["accuracy"]
    for ours, theirs in zip(sparse.model.trees, dense.model.trees, strict=True):
        assert_same(ours, theirs)
