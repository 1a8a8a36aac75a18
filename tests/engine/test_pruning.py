import numpy as np
import pytest

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.curve import (
    Curve,
    pooled_predictions,
    route_held_out,
    score_path,
)
from espalier_engine.pruning.path import cost_of, prune_at, weakest_link_path
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.training.folds import Dependence, deal_rows, make_folds
from espalier_engine.training.study import cross_validate
from espalier_engine.trees.validation import check_tree
from tests import brute_force
from tests.tables import make_dataset, predict, random_dataset, rows_at_nodes


def node_costs(tree, dataset, criterion, cost):
    costs = []
    for rows in rows_at_nodes(tree, dataset):
        if cost == "error" and criterion != "squared_error":
            totals = np.bincount(dataset.target[rows].astype(int), dataset.weights[rows])
            costs.append(totals.sum() - totals.max())
        else:
            costs.append(brute_force.cost(dataset, rows, criterion))
    return np.array(costs) / dataset.weights.sum()


@pytest.mark.parametrize("cost", ["impurity", "error"])
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("entropy", 3), ("squared_error", 0)]
)
def test_each_step_is_the_smallest_best_of_all_subtrees(cost, criterion, n_classes):
    for seed in range(40):
        dataset = random_dataset(seed, n_classes)
        tree = grow(dataset, GrowthOptions(criterion, max_leaf_nodes=16))
        costs = node_costs(tree, dataset, criterion, cost)
        subtrees = list(brute_force.all_subtrees(tree))
        totals = np.array([costs[leaves].sum() for leaves in subtrees])
        sizes = np.array([len(leaves) for leaves in subtrees])
        path = weakest_link_path(tree, cost_of(cost, dataset.schema))
        assert path.alphas[0] == 0
        assert (np.diff(path.alphas) > 0).all()
        assert (np.diff(path.leaves) < 0).all()
        for alpha in [*path.alphas, *path.alphas * 0.999, path.alphas[-1] + 1]:
            priced = totals + alpha * sizes
            best = min(np.flatnonzero(priced < priced.min() + 1e-12), key=sizes.__getitem__)
            step = path.step_at(alpha)
            pruned = path.subtree(step)
            check_tree(pruned, dataset.schema)
            assert sorted(pruned.ids[~pruned.is_split]) == sorted(subtrees[best])
            assert path.leaves[step] == sizes[best]
            assert path.total_costs[step] == pytest.approx(totals[best])


def row_losses(values, target, metric):
    if metric == "squared_error":
        return (values[:, 0] - target) ** 2
    actual = np.eye(values.shape[1])[target.astype(int)]
    return {
        "brier": ((values - actual) ** 2).sum(axis=1),
        "error": values.argmax(axis=1) != target,
        "log_loss": -np.log(np.maximum((values * actual).sum(axis=1), np.finfo(float).eps)),
    }[metric]


@pytest.mark.parametrize("cost", ["impurity", "error"])
@pytest.mark.parametrize("metric", ["brier", "error", "log_loss", "squared_error"])
def test_one_pass_scores_every_alpha_as_pruning_at_each_would(cost, metric):
    for seed in range(6):
        is_numbers = metric == "squared_error"
        dataset = random_dataset(seed, 0 if is_numbers else 3, rows=120)
        options = GrowthOptions("squared_error" if is_numbers else "gini")
        path = weakest_link_path(grow(dataset, options), cost_of(cost, dataset.schema))
        trials = cross_validate(dataset, options, make_folds(dataset, 4, seed))
        smoothing = Smoothing(seed % 2 * 7)
        _, curve = score_path(path, trials, dataset, metric, smoothings=[Smoothing(1), smoothing])
        for step, alpha in enumerate(path.typical_alphas()):
            values = np.empty((120, dataset.schema.target.width))
            for tree, rows, _ in trials:
                own = weakest_link_path(tree, path.cost)
                subtree = smoothing.of(own.subtree(own.step_at(alpha)))
                values[rows] = predict(subtree, dataset.values.T[rows])
            served = [(smoothing.of(prune_at(t, alpha, path.cost)), rows) for t, rows, _ in trials]
            scored, _ = pooled_predictions(
                [route_held_out(t, dataset, rows) for t, rows in served], 120
            )
            np.testing.assert_array_equal(scored.values[scored.given], values)
            losses = row_losses(values, dataset.target, metric)
            assert curve.error[step] == pytest.approx(np.average(losses, weights=dataset.weights))
            if (dataset.weights == 1).all():
                assert curve.standard_error[step] == pytest.approx(losses.std() / np.sqrt(120))


def test_the_rules_choose_the_smallest_tree_that_is_good_enough():
    curve = Curve(np.array([0.3, 0.2, 0.2, 0.26, 0.24, 0.4]), np.full(6, 0.05))
    assert (curve.choose("min"), curve.choose("one_se")) == (2, 4)


def test_folds_are_stratified_and_follow_the_seed():
    target = np.repeat([0, 1, 2], [100, 20, 5])
    dataset = make_dataset(np.zeros((125, 1)), target, 3)
    folds = deal_rows(dataset, 5, 0)
    assert all(np.bincount(target[folds == fold]).tolist() == [20, 4, 1] for fold in range(5))
    assert (folds == deal_rows(dataset, 5, 0)).all()
    assert (folds != deal_rows(dataset, 5, 1)).any()


def test_a_group_shares_a_fold_and_rare_classes_still_spread():
    groups = np.repeat(np.arange(50), 4)
    dataset = make_dataset(np.zeros((200, 1)), groups < 5, 2)
    folds = deal_rows(dataset, 5, 0, groups)
    assert (folds.reshape(50, 4) == folds[::4, None]).all()
    assert sorted(folds[:20:4]) == [0, 1, 2, 3, 4]
    assert np.bincount(folds).tolist() == [40] * 5


@pytest.mark.parametrize("seed", range(20))
def test_a_forward_fold_learns_only_from_earlier_rows_of_other_groups(seed):
    random = np.random.default_rng(seed)
    times = random.integers(0, random.choice([2, 5, 100]), 200).astype(float)
    groups = (times + random.integers(0, 2, 200)).astype(int) * 9 + random.integers(0, 9, 200)
    dependence = Dependence(groups if seed % 2 else None, times)
    folds = make_folds(make_dataset(np.zeros((200, 1)), times), 5, 0, dependence)
    for fold in range(folds.size):
        learned, tested = folds.learned(fold), folds.tested(fold)
        assert times[learned].max() < times[tested].min()
        if seed % 2:
            assert set(groups[learned]).isdisjoint(groups[tested])
        else:
            assert learned.sum() == (times < times[tested].min()).sum()
    assert times[folds.tested(folds.size - 1)].max() == times.max()
