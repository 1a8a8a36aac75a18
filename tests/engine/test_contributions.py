from itertools import combinations
from math import comb

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.tree import DecisionTreeRegressor

from espalier_engine.explanation.conditions import path_to, ways_to
from espalier_engine.explanation.contributions import contributions
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import TreeModel
from espalier_engine.pruning.smoothing import Smoothing
from tests.tables import make_dataset, random_dataset


def value_knowing(known, model, row, output, node=0):
    """The definition: follow the row where the deciding feature is known, and else the weight."""
    tree = model.tree
    if not tree.is_split[node]:
        return tree.value[node, output]
    left = 2 * int(np.searchsorted(tree.split_nodes, node)) + 1
    (taken,) = (
        child
        for child in (left, left + 1)
        for way in ways_to(child, tree, model.schema)
        if all(allowed.holds(row[feature]) for feature, allowed in way.items())
    )
    step = path_to(taken, tree, model.schema, row)[0][-1]
    if (step.surrogate[0] if step.surrogate else step.feature) in known:
        return value_knowing(known, model, row, output, taken)
    values = [value_knowing(known, model, row, output, child) for child in (left, left + 1)]
    return np.average(values, weights=tree.statistics.weight[left : left + 2])


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("seed", range(12))
def test_contributions_are_the_shapley_values_by_brute_force(seed, missing):
    dataset = random_dataset(seed, n_classes := [0, 2, 3][seed % 3])
    options = GrowthOptions("gini" if n_classes else "squared_error", missing=missing)
    model = TreeModel(dataset.schema, (Smoothing(seed % 2 * 3).of(grow(dataset, options)),))
    features, outputs = model.routers[0].features.tolist(), np.arange(2) % dataset.schema.width
    found = contributions(model, dataset.values.T[:2, features], outputs).values
    for row, output, shapley in zip(dataset.values.T, outputs, found, strict=False):
        row, count = dict(enumerate(row)), len(features)
        worth = {
            frozenset(known): value_knowing(known, model, row, output)
            for size in range(count + 1)
            for known in combinations(features, size)
        }
        expected = [
            sum(
                (worth[known | {feature}] - worth[known]) / (count * comb(count - 1, len(known)))
                for known in worth
                if feature not in known
            )
            for feature in features
        ]
        np.testing.assert_allclose(shapley, expected, atol=1e-12)
        assert model.tree.mean_value[output] == pytest.approx(worth[frozenset()])


@pytest.mark.filterwarnings("ignore")
def test_contributions_are_those_of_the_shap_package():
    import shap

    matrix, target = make_regression(3000, 15, noise=5, random_state=0)
    matrix = matrix.astype(np.float32).astype(float)
    peer = DecisionTreeRegressor(min_samples_leaf=10, random_state=0).fit(matrix, target)
    dataset = make_dataset(matrix, target)
    model = TreeModel(
        dataset.schema, (grow(dataset, GrowthOptions("squared_error", min_samples_leaf=10)),)
    )
    found, explainer = np.zeros((50, 15)), shap.TreeExplainer(peer)
    used = model.routers[0].features
    found[:, used] = contributions(model, matrix[:50, used], np.zeros(50, int)).values
    np.testing.assert_allclose(found, explainer.shap_values(matrix[:50]), atol=1e-9)
    np.testing.assert_allclose(model.tree.mean_value, explainer.expected_value)


@pytest.mark.parametrize("features", [1, 300])
def test_contributions_add_up_in_a_very_deep_tree(features):
    rows = np.arange(1500 if features == 1 else features)
    matrix = rows[:, None] if features == 1 else np.eye(features)
    dataset = make_dataset(matrix, rows % 2, 2, np.where(rows % 7, 1, 1e-20))
    model = TreeModel(dataset.schema, (grow(dataset, GrowthOptions()),))
    assert model.tree.depth > 100
    some = matrix[::37, model.routers[0].features].astype(float)
    total = contributions(model, some, np.ones(len(some), int)).values.sum(axis=1)
    output = model.routers[0].route(some)[1][:, 1]
    np.testing.assert_allclose(total + model.tree.mean_value[1], output, atol=1e-9)
