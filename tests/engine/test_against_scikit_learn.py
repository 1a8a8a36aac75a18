import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_blobs, make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.metrics.scores import metrics_from_leaves, training_metrics
from espalier_engine.model.model import TreeModel
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.pruning.path import weakest_link_path
from tests.tables import make_dataset, predict

TASKS = [
    ("gini", 2),
    ("gini", 3),
    ("entropy", 2),
    ("entropy", 3),
    ("squared_error", 0),
    ("poisson", 0),
]


def fit_both(criterion, n_classes, gaps=False, **limits):
    """Real weights and large leaves leave no ties, and float32 values read alike in both."""
    if n_classes:
        table, target = make_classification(
            1500, 8, n_informative=5, n_redundant=0, n_classes=n_classes, flip_y=0.3, random_state=0
        )
    else:
        table, target = make_friedman1(1500, 8, noise=1, random_state=0)
        target = target.clip(0.1)
    random, limits = np.random.default_rng(0), {"min_samples_leaf": 8} | limits
    table = table.astype(np.float32).astype(float)
    # These add up without rounding, which would make scikit-learn split some pure nodes.
    weights = random.integers(512, 2048, 1500) / 1024
    if gaps:
        table[random.random(table.shape) < 0.1] = np.nan
    dataset = make_dataset(table, target, n_classes, weights)
    peer = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    fitted = peer(criterion=criterion, random_state=0, **limits).fit(table, target, weights)
    return (
        dataset,
        TreeModel(dataset.schema, (grow(dataset, GrowthOptions(criterion, **limits)),)),
        fitted,
    )


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"max_depth": 4, "gaps": True},
        {"min_samples_leaf": 25},
        {"min_samples_split": 200},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 23},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"min_impurity_decrease": 0.005, "min_samples_leaf": 10},
        {"ccp_alpha": 0.006, "min_samples_leaf": 20},
    ],
    ids=str,
)
def test_trees_probabilities_and_importances_agree(criterion, n_classes, limits):
    dataset, model, peer = fit_both(criterion, n_classes, **limits)
    table = dataset.values.T
    expected = peer.predict_proba(table) if n_classes else peer.predict(table)[:, None]
    assert (len(model.tree), model.tree.depth) == (peer.tree_.node_count, peer.get_depth())
    np.testing.assert_allclose(predict(model.tree, table), expected, atol=1e-9)
    np.testing.assert_allclose(model.importances(), peer.feature_importances_, atol=1e-9)
    thresholds = peer.tree_.threshold[peer.tree_.feature >= 0]
    np.testing.assert_allclose(np.sort(model.tree.splits.threshold), np.sort(thresholds))


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_pruning_paths_agree(criterion, n_classes):
    dataset, model, peer = fit_both(criterion, n_classes, min_samples_leaf=25)
    expected = peer.cost_complexity_pruning_path(dataset.values.T, dataset.target, dataset.weights)
    path = weakest_link_path(model.tree)
    np.testing.assert_allclose(path.alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.total_costs, expected.impurities)


@pytest.mark.parametrize("depth", [2, 4, 6, 10])
def test_the_root_split_on_blobs_is_the_same(depth):
    table, target = make_blobs(4000, 20, centers=3, cluster_std=6, random_state=0)
    tree = grow(make_dataset(table, target, 3), GrowthOptions(max_depth=depth))
    peer = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(table, target)
    assert tree.splits.feature[0] == peer.tree_.feature[0]
    assert tree.splits.threshold[0] == pytest.approx(peer.tree_.threshold[0], rel=1e-6)
    accuracy = (predict(tree, table).argmax(axis=1) == target).mean()
    assert accuracy == pytest.approx(peer.score(table, target), abs=0.002)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_metrics_agree(n_classes):
    dataset, model, peer = fit_both("gini", n_classes, max_depth=4)
    actual, weighted = dataset.target, {"sample_weight": dataset.weights}
    predicted, shares = peer.predict(dataset.values.T), peer.predict_proba(dataset.values.T)
    scores = shares[:, 1] if n_classes == 2 else shares
    for found in (
        training_metrics(model, dataset),
        metrics_from_leaves(model, np.ones(n_classes), False),
    ):
        for ours, theirs in [
            (found["accuracy"], metrics.accuracy_score(actual, predicted, **weighted)),
            (found["auc"], metrics.roc_auc_score(actual, scores, multi_class="ovr", **weighted)),
            (found["brier"], metrics.brier_score_loss(actual, scores, **weighted)),
            (found["confusion_matrix"], metrics.confusion_matrix(actual, predicted, **weighted)),
            (
                list(found["recall"].values()),
                metrics.recall_score(actual, predicted, average=None, **weighted),
            ),
            (
                list(found["precision"].values()),
                metrics.precision_score(actual, predicted, average=None, **weighted),
            ),
        ]:
            np.testing.assert_allclose(ours, theirs)


def test_regression_metrics_agree():
    dataset, model, peer = fit_both("squared_error", 0, max_depth=4)
    pair = (dataset.target, peer.predict(dataset.values.T))
    weighted = {"sample_weight": dataset.weights}
    expected = {
        "rmse": metrics.root_mean_squared_error(*pair, **weighted),
        "r2": metrics.r2_score(*pair, **weighted),
        "mae": metrics.mean_absolute_error(*pair, **weighted),
    }
    assert training_metrics(model, dataset) == pytest.approx(expected)
    assert metrics_from_leaves(model, np.ones(1), True) == pytest.approx(expected | {"mae": None})


def test_absolute_error_agrees():
    dataset, model, peer = fit_both("absolute_error", 0, max_depth=3, min_samples_leaf=30)
    np.testing.assert_allclose(
        predict(model.tree, dataset.values.T)[:, 0], peer.predict(dataset.values.T)
    )
    np.testing.assert_allclose(model.importances(), peer.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_several_outputs_agree(criterion):
    dataset, _, _ = fit_both(criterion, 0, max_depth=1)
    table = dataset.values.T
    targets = np.column_stack([dataset.target, 20 * table[:, 6] * table[:, 7]])
    limits = {"max_depth": 3, "min_samples_leaf": 30}
    tree = grow(
        make_dataset(table, targets, 0, dataset.weights), GrowthOptions(criterion, **limits)
    )
    peer = DecisionTreeRegressor(criterion=criterion, **limits).fit(table, targets, dataset.weights)
    np.testing.assert_allclose(predict(tree, table), peer.predict(table))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("squared_error", 0)])
def test_a_monotonic_tree_fits_its_rows_better(criterion, n_classes):
    """scikit-learn clips its leaves to bounds that are tighter than the constraints need."""
    dataset, _, peer = fit_both(criterion, n_classes, max_depth=5, min_samples_leaf=20)
    trends, table = (1, -1, 1, 1, 0, 0, -1, 0), dataset.values.T
    peer.set_params(monotonic_cst=trends).fit(table, dataset.target, dataset.weights)
    tree = grow(dataset, GrowthOptions(criterion, 5, min_samples_leaf=20, trends=trends))
    theirs = peer.predict_proba(table)[:, 1] if n_classes else peer.predict(table)
    ours = predict(constrained(tree, trends), table)[:, -1]
    errors = [(each - dataset.target) ** 2 @ dataset.weights for each in (ours, theirs)]
    assert errors[0] < errors[1]
