from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.growth import lookahead
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import TreeModel
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.validation import check_tree
from tests.tables import make_dataset, predict, random_dataset, rows_at_nodes


def objective(tree, dataset, criterion):
    values = predict(tree, dataset.values.T)
    if dataset.schema.has_classes:
        return dataset.weights @ (values.argmax(axis=1) != dataset.target)
    return dataset.weights @ np.abs(values[:, 0] - dataset.target) ** (
        1 + (criterion == "squared_error")
    )


@pytest.mark.parametrize(
    "limits", [{"max_depth": 3}, {"max_leaf_nodes": 5, "min_samples_leaf": 3}], ids=str
)
@pytest.mark.parametrize(
    ("criterion", "n_classes", "missing"),
    [
        ("gini", 2, "learn"),
        ("entropy", 3, "surrogate"),
        ("squared_error", 0, "learn"),
        ("absolute_error", 0, "learn"),
    ],
)
def test_it_keeps_the_limits_and_is_never_worse_than_greedy(criterion, n_classes, missing, limits):
    options, wins = GrowthOptions(criterion, missing=missing, **limits), 0
    for seed in range(15):
        dataset = random_dataset(seed, n_classes)
        tree = grow(dataset, replace(options, search="lookahead"))
        check_tree(tree, dataset.schema)
        sizes = [len(rows) for rows in rows_at_nodes(tree, dataset)]
        assert sizes == tree.statistics.counts.sum(axis=1).tolist()
        assert min(sizes) >= options.min_samples_leaf
        assert tree.depth <= limits.get("max_depth", 4)
        assert tree.n_leaves <= limits.get("max_leaf_nodes", 8)
        saved = objective(grow(dataset, options), dataset, criterion) - objective(
            tree, dataset, criterion
        )
        assert saved > -1e-9
        wins += saved > 1e-9
    assert wins >= 3


def xor_table(rows, seed, is_binary=False):
    table = np.random.default_rng(seed).uniform(-0.4, 0.6, (rows, 22))
    table = (table > 0.1) * 1.0 if is_binary else table
    return table, (table[:, 7] > 0.05) ^ (table[:, 15] > 0.12)


@pytest.mark.parametrize("limit", [{"max_depth": 2}, {"max_leaf_nodes": 4}], ids=str)
@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("squared_error", 0)])
@pytest.mark.parametrize("is_binary", [False, True])
def test_it_finds_xor_among_twenty_noise_features(is_binary, criterion, n_classes, limit):
    for seed in range(2):
        dataset = make_dataset(*xor_table(1000, seed, is_binary), n_classes)
        tree = grow(dataset, GrowthOptions(criterion, search="lookahead", **limit))
        table, target = xor_table(2000, 99, is_binary)
        assert tree.features.tolist() == [7, 15]
        assert ((predict(tree, table)[:, -1] > 0.5) == target).mean() > 0.98


def test_on_a_sample_of_a_large_table_it_still_finds_xor_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(lookahead, "_WORK_PER_DEPTH", 5e6)
    dataset = make_dataset(*xor_table(30_000, 0), 2)
    options = GrowthOptions(max_depth=2, search="lookahead")
    with Threads(3) as threads:
        trees = grow(dataset, options), grow(dataset, options, threads)
    assert len({TreeModel(dataset.schema, (tree,)).digest() for tree in trees}) == 1
    assert objective(trees[0], dataset, "gini") < 0.02 * len(dataset)


def test_on_pure_noise_it_mostly_leaves_the_greedy_tree():
    kept = 0
    for seed in range(8):
        random = np.random.default_rng(seed)
        dataset = make_dataset(random.normal(size=(500, 6)), random.random(500) < 0.3, 2)
        trees = [
            grow(dataset, GrowthOptions(max_depth=3, search=each))
            for each in ("greedy", "lookahead")
        ]
        kept += len({TreeModel(dataset.schema, (tree,)).digest() for tree in trees}) == 1
    assert kept >= 7
