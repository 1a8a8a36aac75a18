"""The scores of rates and of survival, against scikit-learn and brute force."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance

from espalier_engine.data.baseline import Baseline
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.metrics.counts import count_metrics
from espalier_engine.metrics.survival import Pairs
from espalier_engine.pruning.curve import score_path
from espalier_engine.pruning.path import prune_at, weakest_link_path
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.routing.router import Router
from espalier_engine.training.folds import make_folds
from espalier_engine.training.study import cross_validate
from tests.tables import make_dataset

seeds = pytest.mark.parametrize("seed", range(3))


@seeds
def test_deviance_is_scikit_learns_and_gini_is_a_sum_over_pairs(seed):
    random = np.random.default_rng(seed)
    exposure, predicted = random.uniform(0.1, 2, 80), random.integers(1, 6, 80) / 4
    claims = random.poisson(predicted * exposure)
    found, given = (
        count_metrics(claims / exposure, predicted, exposure),
        (claims / exposure, predicted),
    )
    signs = np.sign(predicted[:, None] - predicted)
    assert found == pytest.approx(
        {
            "deviance": mean_poisson_deviance(*given, sample_weight=exposure),
            "deviance_explained": d2_tweedie_score(*given, sample_weight=exposure, power=1),
            "gini": claims @ signs @ exposure / (claims.sum() * exposure.sum()),
        }
    )


@seeds
def test_concordance_weighs_every_pair_that_can_be_compared(seed):
    random = np.random.default_rng(seed)
    times, risks = random.integers(0, 8, 50) * 1.0, random.integers(0, 5, 50) * 1.0
    has_event, weights = random.random(50) < 0.6, random.uniform(0.2, 3, 50)
    pairs = [
        (weights[first] * weights[later], (1 + np.sign(risks[first] - risks[later])) / 2)
        for first, later in product(np.flatnonzero(has_event), range(50))
        if (times[later], not has_event[later]) > (times[first], False)
    ]
    weight, in_order = np.transpose(pairs)
    found = Pairs.of(times, has_event, risks, weights).concordance(weights)
    assert found == pytest.approx(np.average(in_order, weights=weight))


@seeds
def test_the_pruning_curve_is_the_deviance_of_each_folds_pruned_tree(seed):
    random = np.random.default_rng(seed)
    table, exposure = random.normal(size=(90, 2)), random.uniform(0.1, 2, 90)
    claims, copies = random.poisson(exposure * np.exp(table[:, 0])), random.integers(1, 4, 90)
    dataset = replace(
        make_dataset(table, claims / exposure, 0, copies * exposure), exposure=exposure
    )
    options, smoothing = GrowthOptions("poisson", allows_zero=True), Smoothing(2, of_rates=True)
    path = weakest_link_path(grow(dataset, options))
    trials = cross_validate(dataset, options, make_folds(dataset, 3, seed))
    (curve,) = score_path(path, trials, dataset, "deviance", smoothings=[smoothing])
    assert len(path.alphas) > 10
    for alpha, error, standard_error in zip(path.typical_alphas(), *curve, strict=True):
        expected = np.empty(90)
        for tree, rows, _ in trials:
            served = smoothing.of(prune_at(tree, alpha))
            expected[rows] = (
                served.value[Router(served).route_dataset(dataset, rows), 0] * exposure[rows]
            )
        losses = 2 * (claims * np.log(claims.clip(1) / expected) - claims + expected)
        mean_exposure = np.average(exposure, weights=copies)
        variance = np.cov(losses, aweights=copies, ddof=0) * (copies @ copies) / copies.sum() ** 2
        assert error == pytest.approx(np.average(losses, weights=copies) / mean_exposure)
        assert standard_error == pytest.approx(np.sqrt(variance) / mean_exposure)


def test_past_follow_up_the_hazard_does_not_rest_on_the_last_two_events():
    times, has_event = np.array([20, 50, 99.99, 100]), np.ones(4, np.bool_)
    baseline = Baseline.of(times, has_event, np.ones(4))
    at_end, later = baseline.exposure(np.array([100.0, 150]), has_event[:2])
    assert at_end == pytest.approx(1 / 4 + 1 / 3 + 1 / 2 + 1)  # Nelson and Aalen's estimate.
    assert later == pytest.approx(1.5 * at_end)
