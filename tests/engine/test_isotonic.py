from itertools import product

import numpy as np
import pytest
from scipy.optimize import nnls

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.isotonic import constrained, isotonic_regression
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.routing.router import Router
from tests.tables import make_dataset, predict

TRENDS = (1, -1, 0, 0)
CELLS = [[*np.arange(9) / 2, np.nan]] * 3 + [[*range(5), np.nan]]  # A cell for every threshold.
GRID = np.array(list(product(*CELLS)))


def nearest_in_order(values, weights, lower, upper):
    """By SciPy's non-negative least squares, on the dual problem."""
    steps = np.zeros((len(values), len(lower)))
    steps[lower, np.arange(len(lower))], steps[upper, np.arange(len(lower))] = 1, -1
    roots = np.sqrt(weights)
    forces, _ = nnls(steps / roots[:, None], values * roots, maxiter=100_000)
    return values - steps @ forces / weights


def steps_up(on_grid):
    """Each pair of rows of the grid that differ by one rise, with the lesser entry first."""
    cube = on_grid.reshape(10, 10, 10, 6)
    lower = np.append(cube[:8], cube[:, 1:9])
    return lower, np.append(cube[1:9], cube[:, :8])


def awkward_tree(seed, missing):
    random = np.random.default_rng(seed)
    table = random.integers(0, 5, (150, 4)).astype(float)
    table[random.random(table.shape) < 0.1] = np.nan
    n_classes = seed % 2 * 2
    target = random.integers(0, 2, 150) if n_classes else random.normal(size=150)
    dataset = make_dataset(table, target, n_classes, random.uniform(0.2, 3, 150), {3: 5})
    criterion = "gini" if n_classes else "squared_error"
    return dataset, grow(dataset, GrowthOptions(criterion, 7, missing=missing, trends=TRENDS))


@pytest.mark.parametrize("seed", range(30))
def test_the_regression_is_the_nearest_on_any_order(seed):
    random = np.random.default_rng(seed)
    values, weights = random.integers(0, 6, 25) / 5, random.choice([0.01, 1, 1, 50], 25)
    lower, upper = random.integers(0, 25, (2, random.integers(1, 60)))
    lower, upper = np.append(lower[lower != upper], 0), np.append(upper[lower != upper], 1)
    fitted = isotonic_regression(values, weights, lower, upper)
    assert (fitted[lower] <= fitted[upper]).all()
    np.testing.assert_allclose(fitted, nearest_in_order(values, weights, lower, upper), atol=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_leaves_get_the_nearest_values_that_keep_the_constraints(seed):
    _, tree = awkward_tree(seed, "learn")
    router = Router(tree)
    leaves = router.route(GRID[:, router.features])[0].astype(int)
    pairs = np.unique(np.array(steps_up(leaves)), axis=1)
    own, weight = tree.value[:, -1], tree.statistics.weight
    expected = nearest_in_order(own, weight, *pairs[:, pairs[0] != pairs[1]])
    assert not np.allclose(expected, own)
    served = predict(constrained(tree, TRENDS), GRID)
    np.testing.assert_allclose(served[:, -1], expected[leaves], atol=1e-8)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("seed", range(10))
def test_any_pruning_and_shrinkage_stays_in_order_and_keeps_the_mean(seed, missing):
    dataset, grown = awkward_tree(seed, missing)
    kept = np.random.default_rng(seed).random(len(grown.split_nodes)) < 0.9
    tree = (smoothing := Smoothing(seed % 3 * 4, 1, TRENDS)).of(grown.with_splits(kept))
    lower, upper = steps_up(predict(tree, GRID)[:, -1])
    assert (lower <= upper).all()
    mean = np.average(predict(tree, dataset.values.T)[:, -1], weights=dataset.weights)
    assert mean == pytest.approx(np.average(dataset.target, weights=dataset.weights))
    twins = ~tree.is_split[1::2] & ~tree.is_split[2::2] & smoothing.pooled(tree)[1::2]
    assert (tree.value[1::2, -1] != tree.value[2::2, -1])[twins].all()
