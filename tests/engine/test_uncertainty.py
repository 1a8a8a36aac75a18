"""Intervals of metrics, differences and ratios: against plain formulas, and by their coverage."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn import metrics

from espalier_engine.metrics.influences import concordance_influence
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.metrics.scores import metrics_of
from espalier_engine.metrics.uncertainty import differences_of, intervals_of, with_intervals
from espalier_engine.model.decision import LIKELIEST, Scored
from tests.engine.simulation import DESIGNS, Design, coverages, sample
from tests.tables import make_dataset


def drawn(**design):
    return sample(Design(**design), np.random.default_rng(1))


def reach(found):
    return (found["interval"][1] - found["interval"][0]) / 2


def test_accuracy_recall_and_precision_have_wilsons_intervals():
    ((scored, decision), _), dataset, *_ = drawn(rows=300)
    found = intervals_of(scored, dataset, decision)
    decided, actual = decision.classes(scored.values), dataset.target
    for interval, rows in [
        (found["accuracy"], actual >= 0),
        (found["recall"]["1"], actual == 1),
        (found["precision"]["0"], decided == 0),
    ]:
        test = stats.binomtest((decided == actual)[rows].sum(), rows.sum())
        assert interval == pytest.approx(test.proportion_ci(method="wilson"))


def test_a_difference_in_auc_has_delongs_variance():
    models, dataset, *_ = drawn(rows=300)
    ones, wins = dataset.target == 1, []
    for scored, _ in models:
        score = scored.values[:, 1]
        wins.append((np.sign(score[ones, None] - score[~ones]) + 1) / 2)
    gain = wins[0] - wins[1]
    error = np.hypot(stats.sem(gain.mean(axis=0)), stats.sem(gain.mean(axis=1)))
    found = differences_of(*models, dataset)["auc"]
    assert found["difference"] == pytest.approx(gain.mean())
    assert reach(found) == pytest.approx(error * stats.t.ppf(0.975, ones.sum() - 1))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_differences_vary_as_scikit_learns_do_when_a_cluster_is_left_out(classes):
    models, dataset, groups, _ = drawn(rows=1200, classes=classes, cluster=6)
    dataset = dataset.reweighted(np.random.default_rng(0).uniform(0.5, 2, len(dataset)))
    actual, weights = dataset.target, dataset.weights

    def scores(scored, decision, rows):
        y, values, by = actual[rows], scored.values[rows], {"sample_weight": weights[rows]}
        if not classes:
            return {
                "rmse": metrics.root_mean_squared_error(y, values, **by),
                "mae": metrics.mean_absolute_error(y, values, **by),
                "r2": metrics.r2_score(y, values, **by),
            }
        aucs = [metrics.roc_auc_score(y == k, values[:, k], **by) for k in range(classes)]
        return {"auc": np.mean(aucs), "log_loss": metrics.log_loss(y, values, **by)}

    def difference(rows):
        one, other = (scores(*model, rows) for model in models)
        return {name: one[name] - other[name] for name in one}

    found, blocks = differences_of(*models, dataset, groups // 4), groups // 4
    left_out = [difference(blocks != block) for block in range(50)]
    for name, whole in difference(blocks >= 0).items():
        error = np.std([each[name] for each in left_out]) * np.sqrt(49)
        assert found[name]["difference"] == pytest.approx(whole)
        assert reach(found[name]) == pytest.approx(2.05 * error, rel=0.08)


@pytest.mark.parametrize("risk", ["claims", "survival"])
def test_the_scores_of_rates_vary_as_they_do_when_a_cluster_is_left_out(risk):
    models, dataset, groups, _ = drawn(rows=2400, classes=0, risk=risk, rarity=0, cluster=24)
    dataset = dataset.reweighted(dataset.weights * np.random.default_rng(0).uniform(0.5, 2, 2400))

    def scores(rows):
        return [
            metrics_of(each._replace(given=rows), dataset.take(rows), rule) for each, rule in models
        ]

    left_out = [scores(np.flatnonzero(groups != group)) for group in range(100)]
    found = intervals_of(models[0][0], dataset, LIKELIEST, groups)
    differences = differences_of(*models, dataset, groups)
    further = {"concordance"} if risk == "survival" else {"rmse", "r2", "mae"}
    assert set(found) == set(differences) == {"deviance", "deviance_explained", "gini"} | further
    for name in found.keys() - {"rmse", "r2", "mae"}:
        own, other = np.array([[each[name] for each in both] for both in left_out]).T
        assert np.diff(found[name]) / 2 == pytest.approx(2 * np.std(own) * 99**0.5, rel=0.08)
        assert reach(differences[name]) == pytest.approx(
            2 * np.std(own - other) * 99**0.5, rel=0.08
        )


def test_concordance_has_the_variance_that_r_gives():
    """The figures are from `concordancefit` in survival 3.5-3."""
    at = np.arange(60)
    rows = (at * 7 % 23 + at % 5 * 3.0, at % 3 > 0, 9.0 - at % 5 + at * 3 % 4)
    for weights, clusters, expected in [
        (np.ones(60), at, [0.64169381107492, 0.00162806589943]),
        (1 + at % 4 / 2, at // 3, [0.64284301443924, 0.00299765144643]),
    ]:
        concordance, moves = concordance_influence(*rows, weights)
        assert [concordance, (np.bincount(clusters, moves) ** 2).sum()] == pytest.approx(expected)


def test_a_rate_has_garwoods_interval_whatever_the_exposures():
    _, dataset, _, side = drawn(rows=300, classes=0, risk="claims", rarity=2)
    dataset = replace(dataset, targets=dataset.targets * side)
    claims = round(dataset.weights @ dataset.target)
    exposure = np.bincount(side, dataset.exposure)
    for scale in (1, 1e-6):
        grouping = Grouping.of(dataset.reweighted(dataset.weights * scale), side * 1, 2, None)
        rate, low, high = grouping.numbers(dataset.target)
        assert rate * exposure == pytest.approx([0, claims])
        assert low * exposure == pytest.approx([0, stats.gamma.ppf(0.025, claims)])
        assert high * exposure == pytest.approx(stats.gamma.ppf(0.975, [1, claims + 1]))


@pytest.mark.parametrize("events", [0, 1])
def test_a_ranking_of_fewer_than_two_events_has_no_interval(events):
    models, dataset, *_ = drawn(rows=50, classes=0, risk="survival")
    dataset = replace(dataset, targets=((np.arange(50) < events) / dataset.exposure)[None])
    found = intervals_of(models[0][0], dataset, LIKELIEST)
    assert {name for name in found if found[name]} == ({"deviance"} if events else set())
    assert not any(each["interval"] for each in differences_of(*models, dataset).values())


def test_copies_in_one_cluster_tell_no_more_than_one_row():
    ((scored, decision), _), dataset, *_ = drawn(rows=2000)
    rows = np.repeat(np.arange(2000), 5)
    once = intervals_of(scored, dataset, decision)
    copied = intervals_of(scored._replace(given=rows), dataset.take(rows), decision, rows)
    for name in ("accuracy", "auc", "brier", "log_loss", "loss"):
        assert np.diff(copied[name]) == pytest.approx(np.diff(once[name]), rel=0.005)


def test_the_scale_of_the_weights_and_the_numbers_of_the_clusters_do_not_matter():
    ((scored, decision), _), dataset, groups, _ = drawn(weights="random", cluster=5)
    found = intervals_of(scored, dataset, decision, groups)
    other = intervals_of(scored, dataset.reweighted(dataset.weights * 1e9), decision, groups * 999)
    for name in ("accuracy", "auc", "brier"):
        assert other[name] == pytest.approx(found[name])


def test_a_ratio_of_means_has_fiellers_interval():
    random, side = np.random.default_rng(0), np.repeat([0, 1], 40)
    values, grouping = random.normal(3 + side), Grouping(side, np.ones(80), 2)
    ratio, low, high = (each[1] for each in grouping.ratios(values, grouping.means(values), 0))

    def excess(guess):
        return stats.ttest_ind(values[40:], guess * values[:40]).statistic ** 2 - 2.022691**2

    assert ratio == pytest.approx(values[40:].mean() / values[:40].mean())
    expected = [optimize.brentq(excess, 0, ratio), optimize.brentq(excess, ratio, 9)]
    assert [low, high] == pytest.approx(expected)


def test_a_group_without_events_has_a_ratio_but_is_no_reference():
    side = np.repeat([0, 1], 50)
    flags, grouping = np.arange(100) < 20, Grouping(side, np.ones(100), 2)
    ratio, low, high = grouping.ratios(flags, grouping.shares(flags), 0)
    assert (ratio[1], low[1]) == (0, 0)
    assert 0.15 < high[1] < 0.25
    assert np.isnan(grouping.ratios(flags, grouping.shares(flags), 1)).all()


def test_too_few_rows_have_no_interval_and_a_perfect_score_has_some_doubt():
    scored = Scored(np.array([[0.9, 0.1], [0.2, 0.8]]), np.repeat([0, 1], 10))

    def intervals(target, groups=None):
        return intervals_of(scored, make_dataset(np.zeros((20, 1)), target, 2), LIKELIEST, groups)

    assert 0.6 < intervals(scored.given)["auc"][0] < 0.8
    one_class = intervals(np.zeros(20))
    assert (one_class["auc"], one_class["brier"], one_class["recall"]["1"]) == (None, None, None)
    assert intervals(np.arange(20) == 0)["auc"] is None
    one_cluster = intervals(np.arange(20) % 2, np.zeros(20, int))
    assert (one_cluster["accuracy"], one_cluster["auc"], one_cluster["brier"]) == (None, None, None)


@pytest.mark.parametrize("classes", [0, 3])
def test_each_target_has_its_intervals_around_its_scores(classes):
    random = np.random.default_rng(0)
    dataset = make_dataset(np.zeros((200, 1)), random.integers(0, 3, (200, 2)), classes)
    values = random.dirichlet([1, 1, 1], (7, 2)).reshape(7, 6)[:, : dataset.schema.width]
    scored = Scored(values, random.integers(0, 7, 200))
    plain = metrics_of(scored, dataset, LIKELIEST)
    for target, scores in with_intervals(scored, dataset, LIKELIEST).items():
        intervals = scores.pop("intervals")
        assert scores == plain[target]
        assert set(intervals) == set(scores) - {"confusion_matrix"}
        for name in set(scores) - {"confusion_matrix", "ks", "recall", "precision"}:
            assert intervals[name][0] < scores[name] < intervals[name][1]


@pytest.mark.parametrize(
    "design", ["sampled by class", "rare, weights, clusters", "numbers, weights, clusters"]
)
def test_intervals_hold_the_truth_about_95_times_in_100(design):
    found = coverages(DESIGNS[design], trials=250, population=400_000)
    assert min(found.values()) > 0.88
    assert 0.93 < np.mean(list(found.values())) < 0.975


def test_they_would_not_if_clusters_were_ignored():
    found = coverages(DESIGNS["20 clusters"], trials=60, population=100_000, ignoring_clusters=True)
    assert found["accuracy"] < 0.8
