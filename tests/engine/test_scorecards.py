"""A sum of small trees, against scikit-learn's ridge fits and a search of every cut."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from espalier_engine.explanation.conditions import leaf_regions
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.scorecard import Points
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.scorecards import fit_scorecard
from espalier_engine.training.train import train
from espalier_engine.training.tree_sums import grow_sum
from tests.tables import make_dataset

GROWTH = GrowthOptions("log_loss", max_depth=3, min_samples_leaf=10, splitter="histogram")


def table(criterion="log_loss", rows=1200, seed=0):
    """Three main effects, one that joins two features, and a column of noise."""
    random = np.random.default_rng(seed)
    values = (
        np.column_stack([random.integers(0, 20, (rows, 3)), random.integers(0, 5, (rows, 2))]) * 1.0
    )
    first, second, third, level, _ = values.T
    signal = first / 10 - (second > 12) + np.isin(level, [1, 3]) + (first > 9) * (third > 14) - 1.5
    values[random.random(rows) < 0.1, 1] = np.nan
    target = {
        "log_loss": random.random(rows) < 1 / (1 + np.exp(-signal)),
        "squared_error": 100 * (signal + random.normal(size=rows)),
        "poisson": random.poisson(np.exp(signal)),
    }[criterion]
    return make_dataset(values, target, 2 * (criterion == "log_loss"), levels={3: 5})


def recipe(growth=GROWTH, **options):
    return Recipe(growth, EnsembleOptions("scorecard", **options))


@pytest.mark.parametrize("criterion", ["log_loss", "squared_error", "poisson"])
def test_the_values_are_those_of_a_ridge_fit_on_the_nodes(criterion):
    dataset, learned = table(criterion), np.arange(1200) % 4 > 0
    dataset = dataset.reweighted(1.0 + np.arange(1200) % 3)
    grown = grow_sum(dataset, replace(GROWTH, criterion=criterion), 12, learned)
    design = (grown.members[:, :, None] == np.arange(25)).any(axis=0)
    for split in reversed(range(12)):
        design[:, grown.parents[split]] |= design[:, 2 * split + 1] | design[:, 2 * split + 2]
    weights, strict = dataset.weights[learned], {"solver": "newton-cholesky", "tol": 1e-10}
    peer = {
        "log_loss": LogisticRegression(C=1 / grown.ridge, **strict),
        "squared_error": Ridge(grown.ridge),
        "poisson": PoissonRegressor(alpha=grown.ridge / weights.sum(), **strict),
    }[criterion].fit(design[learned, 1:] * 1.0, dataset.target[learned], weights)
    expected = design[:, 1:] @ peer.coef_.ravel() + peer.intercept_
    np.testing.assert_allclose(grown.scores(np.arange(1200))[-1], expected, atol=1e-6)


@pytest.mark.parametrize("noise", [0.01, 0.3, 0.5, 5])
def test_the_ridge_is_fifty_times_the_noise_over_the_signal_within_its_limits(noise):
    random = np.random.default_rng(0)
    values = random.choice([-1.0, 1.0], (3000, 1))
    dataset = make_dataset(values, 1e6 + 7 * (values[:, 0] + random.normal(0, noise, 3000)), 0)
    grown = grow_sum(dataset, replace(GROWTH, criterion="squared_error"), 1, np.ones(3000, bool))
    assert grown.ridge == pytest.approx(np.clip(50 * noise**2, 1, 40), rel=0.1)


def test_each_stage_is_the_sum_that_stops_there_and_begins_with_the_best_cut():
    dataset, rows = table("squared_error"), np.arange(1200)
    options, everyone = replace(GROWTH, criterion="squared_error"), rows >= 0
    stages = grow_sum(dataset, options, 15, everyone).scores(rows)
    for splits in (0, 1, 4, 9):
        np.testing.assert_allclose(
            stages[splits], grow_sum(dataset, options, splits, everyone).scores(rows)[-1]
        )
    centred = dataset.target - dataset.target.mean()
    cuts = [dataset.values[feature] <= cut for feature in (0, 2, 4) for cut in range(19)]
    best = max(
        cuts, key=lambda left: sum(centred[s].sum() ** 2 / (s.sum() + 40) for s in (left, ~left))
    )
    assert ((stages[1] < stages[0]) == best).all()


@pytest.mark.parametrize(("most_features", "splits"), [(1, 31), (2, 7), (3, 31)])
@pytest.mark.parametrize("seed", range(3))
def test_a_card_keeps_its_limits_and_is_its_sum(most_features, splits, seed):
    dataset, growth = table(seed=seed), replace(GROWTH, max_depth=most_features)
    grown = grow_sum(dataset, growth, splits - 3, np.ones(1200, bool))
    card = fit_scorecard(dataset, recipe(growth, max_splits=splits, chosen_splits=splits - 3))
    assert card.n_splits <= splits
    joined = [len(region) for tree in card.trees for _, region in leaf_regions(tree, card.schema)]
    assert max(joined) <= most_features
    if most_features == 1:
        assert len({tree.features[0] for tree in card.trees}) == len(card.trees)
    scores = card.scores(dataset.matrix(card.features, np.arange(1200)))
    rounding = 0.0005 * (2 * len(card.trees) + 1)
    np.testing.assert_allclose(scores, grown.scores(np.arange(1200))[-1], atol=rounding)
    assert all(
        ticks[~tree.is_split].min() == 0 for tree, ticks in zip(card.trees, card.ticks, strict=True)
    )


@pytest.mark.parametrize("label", [0, 1])
def test_points_are_whole_and_stand_for_their_odds(label):
    dataset = table()
    plain, card = (
        fit_scorecard(dataset, recipe(points=each)) for each in (None, Points(600, 50, 20, label))
    )
    scores = card.scores(dataset.matrix(card.features, np.arange(1200)))
    shares = card.score_dataset(dataset).values
    assert (scores % 1 == 0).all()
    np.testing.assert_allclose(
        shares[:, label] / shares[:, 1 - label], 50 * 2 ** ((scores - 600) / 20)
    )
    np.testing.assert_allclose(shares, plain.score_dataset(dataset).values, atol=0.04)


def test_a_constrained_card_never_goes_against_its_trends():
    dataset, growth = table(), replace(GROWTH, trends=(1, -1, 1, 0, 1))
    card = fit_scorecard(dataset, recipe(growth, points=Points(600, 50, 20, 1)))
    for feature in (0, 1, 2, 4):
        rows = np.repeat(dataset.values.T[:200], 20, axis=0)
        rows[:, feature] = np.tile(np.arange(20), 200)
        rises = np.diff(card.scores(rows[:, card.features]).reshape(200, 20))
        assert (rises * growth.trends[feature] >= 0).all()


def test_the_folds_choose_few_splits_for_noise_and_score_as_new_rows_do():
    dataset, later = table(), table(rows=20_000, seed=1)
    fit, _ = train(dataset, recipe())
    brier = ((fit.model.score_dataset(later).values[:, 1] - later.target) ** 2).mean()
    assert fit.validation.metrics["brier"] == pytest.approx(brier, abs=0.012)
    assert 4 <= fit.model.n_splits < 31
    shuffled = replace(
        dataset, targets=np.random.default_rng(0).permutation(dataset.targets, axis=1)
    )
    assert train(shuffled, recipe())[0].model.n_splits <= 3


def test_a_rare_class_that_one_cut_finds_does_not_overshoot():
    values = np.arange(20_000.0)[:, None] // 100
    card = fit_scorecard(make_dataset(values, values[:, 0] >= 198, 2), recipe(max_splits=3))
    low, high = card.values(np.array([[0.0], [199.0]]))[:, 1]
    assert (low < 0.005, 0.5 < high < 0.99) == (True, True)
