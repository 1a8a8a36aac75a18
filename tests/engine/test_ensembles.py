from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.explanation.contributions import contributions
from espalier_engine.growth.greedy import grow_greedily
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepare
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.training.ensembles import fit_ensemble, out_of_bag
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.trees.validation import check_tree
from tests.tables import make_dataset, predict, random_dataset, rows_at_nodes

KINDS = ["forest", "extra_trees", "boosting"]


def fitted(dataset, kind, trees=10, threads=ONE_THREAD, ensemble=(), **growth):
    growth = {"criterion": "gini" if dataset.schema.has_classes else "squared_error"} | growth
    recipe = Recipe(GrowthOptions(**growth), EnsembleOptions(kind, trees, **dict(ensemble)))
    return fit_ensemble(dataset, recipe, threads)


def values(model, table):
    return model.answer(np.asarray(table, float)[:, model.features])[2]


@pytest.mark.parametrize("splitter", ["exact", "histogram"])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", 2, 3])
def test_boosting_is_scikit_learns_where_each_value_has_a_bin(loss, splitter):
    random = np.random.default_rng(0)
    table, weights = random.integers(0, 30, (1500, 4)).astype(float), random.uniform(0.5, 2.5, 1500)
    signal = (
        np.sin(table[:, 0] / 4) + table[:, 1] * table[:, 2] / 500 + random.normal(size=1500) / 3
    )
    table[random.random(1500) < 0.1, 1] = np.nan
    classes = loss if isinstance(loss, int) else 0
    target = (
        np.digitize(signal, [0.3, 1.0][: classes - 1])
        if classes
        else random.poisson(np.exp(signal))
    )
    shared = {"max_leaf_nodes": 6, "min_samples_leaf": 40}
    theirs = {"max_iter": 8, "l2_regularization": 3, "early_stopping": False} | shared
    if classes:
        peer = ensemble.HistGradientBoostingClassifier(**theirs).fit(table, target, weights)
    else:
        peer = ensemble.HistGradientBoostingRegressor(loss, **theirs).fit(table, target, weights)
    ours = {"criterion": "log_loss" if classes else loss, "l2": 3, "splitter": splitter} | shared
    model = fitted(make_dataset(table, target, classes, weights), "boosting", 8, **ours)
    expected = peer.predict_proba(table) if classes else peer.predict(table)[:, None]
    np.testing.assert_allclose(values(model, table), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_forests_score_as_scikit_learns_do(kind):
    peers = {"forest": "RandomForest", "extra_trees": "ExtraTrees"}
    for task, (table, target) in {
        "Classifier": make_classification(3000, 12, n_informative=6, n_classes=3, random_state=0),
        "Regressor": make_friedman1(3000, 12, noise=1, random_state=0),
    }.items():
        peer = getattr(ensemble, peers[kind] + task)(30, max_features=3, random_state=0)
        peer.fit(table[:800], target[:800])
        dataset = make_dataset(table[:800], target[:800], 3 * (task == "Classifier"))
        model = fitted(dataset, kind, 30, max_features=3)
        found, actual = values(model, table[800:]), target[800:]
        score = 1 - np.mean((found[:, 0] - actual) ** 2) / actual.var()
        score = np.mean(found.argmax(axis=1) == actual) if task == "Classifier" else score
        assert score == pytest.approx(peer.score(table[800:], actual), abs=0.025)
        sizes = [np.mean([*map(len, model.trees)]), np.mean([t.tree_.node_count for t in peer])]
        assert sizes[0] == pytest.approx(sizes[1], rel=0.06)


def test_a_row_is_out_of_bag_only_for_trees_that_never_saw_it():
    dataset = make_dataset(np.arange(200)[:, None], np.arange(200))
    model = fitted(dataset, "forest", 4)
    scored, rows = out_of_bag(dataset, model.trees, EnsembleOptions("forest", 4), ONE_THREAD)
    by_tree = np.hstack([predict(tree, dataset.values.T) for tree in model.trees])
    unseen = np.ma.masked_array(by_tree, np.isclose(by_tree, dataset.targets.T)).mean(axis=1)
    assert rows.tolist() == np.flatnonzero(~unseen.mask).tolist()
    np.testing.assert_allclose(scored.values[:, 0], unseen.compressed())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(9))
def test_awkward_tables_give_sound_ensembles_on_any_threads_and_in_any_batch(kind, seed):
    dataset = random_dataset(seed, [0, 2, 3][seed % 3], rows=60)
    options = {"max_features": 1, "ensemble": {"subsample": 0.8 if seed % 2 else 1.0}}
    options |= {"splitter": "histogram"} if seed > 4 and kind != "extra_trees" else {}
    model, table = fitted(dataset, kind, 35, max_depth=5, **options), dataset.values.T
    with Threads(2) as threads:
        assert fitted(dataset, kind, 35, threads, max_depth=5, **options).digest() == model.digest()
    each = np.array([predict(tree, table) for tree in model.trees])
    expected, link, start = each.mean(axis=0), *model.combination
    if kind == "boosting":
        expected = each.reshape(35, len(start), -1).sum(axis=0).T + start
        expected = np.c_[np.zeros(60), expected] if link == "logit" else expected
    scores = expected
    if link in ("logit", "softmax"):
        expected = np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found := values(model, table), expected, atol=1e-12)
    assert (np.vstack([values(model, row[None]) for row in table]) == found).all()
    outputs = np.arange(60) % dataset.schema.width
    shapley = contributions(model, table[:, model.features], outputs)
    scores = np.c_[-scores[:, 1], scores[:, 1]] if link == "logit" else scores
    for total in (
        shapley.values.sum(axis=1),
        shapley.by_tree.sum(axis=1),
        shapley.output - shapley.base,
    ):
        np.testing.assert_allclose(shapley.base + total, scores[np.arange(60), outputs], atol=1e-10)
    for tree in model.trees[:3]:
        check_tree(tree, dataset.schema.of_a_score if start else dataset.schema)
        if kind == "extra_trees":
            assert [*map(len, rows_at_nodes(tree, dataset))] == tree.statistics.counts.sum(
                1
            ).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_monotonic_constraint_holds_for_the_whole_ensemble(kind):
    random = np.random.default_rng(0)
    table = random.random((400, 2))
    dataset = make_dataset(
        table, np.sin(9 * table[:, 0]) + table.sum(axis=1) > random.normal(1, size=400), 2
    )
    model = fitted(dataset, kind, trends=(1, -1), l2=1.0 * (kind == "boosting"))
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 40)] * 2, indexing="ij"), -1).reshape(-1, 2)
    surface = values(model, grid)[:, 1].reshape(40, 40)
    assert np.diff(surface, axis=0).min() >= 0 >= np.diff(surface, axis=1).max()
    assert np.ptp(surface) > 0.05


def test_early_stopping_keeps_the_best_round():
    table, target = make_classification(600, 8, flip_y=0.4, random_state=0)
    dataset = make_dataset(table, target, 2)
    stopping = {"early_stopping": True, "n_iter_no_change": 5}
    model = fitted(dataset, "boosting", 500, ensemble=stopping, max_leaf_nodes=8)
    assert 1 < len(model.trees) < 100
    again = fitted(dataset, "boosting", len(model.trees), ensemble=stopping, max_leaf_nodes=8)
    assert again.digest() == model.digest() != replace(model, trees=model.trees[:-1]).digest()


def test_early_stopping_leaves_a_rare_class_to_learn_from():
    target = (np.arange(1000) >= 8).astype(int)
    dataset = make_dataset(target[:, None].astype(float), target, 2)
    model = fitted(dataset, "boosting", 30, ensemble={"early_stopping": True})
    assert model.answer(np.array([[0.0], [1.0]]))[2].argmax(axis=1).tolist() == [0, 1]


def awkward_table(seed, rows=3000):
    """Numbers with gaps and ties, and a category."""
    random = np.random.default_rng(seed)
    values = np.vstack([random.normal(size=(4, rows)).round(2), random.integers(13, size=rows)])
    target = values[0] * values[1] + values[4] % 3 + random.normal(size=rows)
    values[random.random(values.shape) < 0.1] = np.nan
    target += 2 * np.isnan(values[2])
    features = (*map(Feature, "abcd"), Feature("e", "category", tuple("abcdefghijklm")))
    schema = Schema(features, (Target("y"),))
    return Dataset(schema, values, target[None], random.uniform(0.1, 2, rows))


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"max_depth": 3},
        {"max_features": 2},
        {"min_impurity_decrease": 0.004},
        {"min_samples_leaf": 200},
        {"trends": (1, 0, -1, 0, 0)},
    ],
    ids=str,
)
@pytest.mark.parametrize("columns", [4, 5])
def test_sums_by_difference_grow_the_tree_that_the_rows_do(more, columns, monkeypatch):
    whole = awkward_table(columns)
    schema = replace(whole.schema, features=whole.schema.features[:columns])
    dataset = replace(whole, schema=schema, values=whole.values[:columns])
    more = more | {"trends": more.get("trends", ())[:columns]}
    options = GrowthOptions("squared_error", splitter="histogram", max_leaf_nodes=20, l2=1, **more)
    ours = grow_greedily(dataset, options, prepare(dataset, options, ONE_THREAD))
    monkeypatch.setattr("espalier_engine.growth.search.histograms._FEWEST_ROWS", len(dataset) + 1)
    theirs = grow_greedily(dataset, options, prepare(dataset, options, ONE_THREAD), ONE_THREAD)
    assert len(ours) > 1
    np.testing.assert_equal([ours.is_split, *ours.splits], [theirs.is_split, *theirs.splits])
    for found, expected in zip(ours.statistics, theirs.statistics, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("kind", "classes"), [("boosting", 0), ("boosting", 3), ("forest", 3)])
def test_a_row_scores_to_the_bit_the_same_alone_or_among_many(kind, classes):
    dataset = awkward_table(0)
    if classes:
        schema = replace(dataset.schema, targets=(Target("y", (0, 1, 2)),))
        dataset = replace(dataset, schema=schema, targets=dataset.targets // 1 % 3)
    options = {"max_leaf_nodes": 40, "splitter": "histogram"}
    model = fitted(dataset, kind, 6, criterion="gini" if classes else "squared_error", **options)
    assert model._combiner._vectorised
    rows = awkward_table(1, 1100).values.T.copy()
    splits = model.trees[0].splits
    for row, (feature, threshold) in enumerate(zip(splits.feature, splits.threshold, strict=True)):
        rows[row :: len(splits.feature) * 2, feature] = threshold if feature < 4 else 12
    rows = rows[:, model.features]
    alone = np.vstack([model._combiner.values(row[None]) for row in rows])
    assert (model._combiner.values(rows) == alone).all()
