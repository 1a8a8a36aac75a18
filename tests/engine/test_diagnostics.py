import numpy as np
import pytest
from scipy import stats

from espalier_engine.data.profile import profiles_of
from espalier_engine.data.sparse import Held
from espalier_engine.diagnostics.drift import feature_drift, leaf_drift
from espalier_engine.diagnostics.importance import correlated_pairs
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.model.model import TreeModel
from tests.tables import make_dataset


@pytest.mark.parametrize("rows", [2, 3, 5, 6, 7, 30, 1000])
def test_intervals_are_scipys(rows):
    values, one = np.random.default_rng(rows).normal(size=rows), np.zeros(rows, int)
    _, low, high = Grouping(one, np.full(rows, 0.1), 1).means(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    np.testing.assert_allclose([*low, *high], expected, atol=1e-3 * stats.sem(values))
    for flags in (values > 0.5, values > 9):
        _, low, high = Grouping(one, np.ones(rows), 1).shares(flags)
        expected = stats.binomtest(flags.sum(), rows).proportion_ci(method="wilson")
        np.testing.assert_allclose([*low, *high], expected, atol=1e-12)


def population(random, rows, shift=0.0):
    gappy = np.where(random.random(rows) < 0.01, np.nan, random.exponential(size=rows))
    columns = [random.normal(shift, size=rows), gappy, random.zipf(1.5, rows) % 200]
    return np.transpose([*columns, random.random(rows) < 0.03])


@pytest.mark.parametrize("training", [200, 5000])
def test_a_sample_of_any_size_from_the_training_population_raises_no_alarm(training):
    random, alarms = np.random.default_rng(0), []
    for _ in range(10):
        table = population(random, training)
        dataset = make_dataset(table, random.random(training) < 0.3, 2, levels={2: 200})
        model = TreeModel(dataset.schema, (grow(dataset, GrowthOptions()),))
        profiles = profiles_of(dataset)

        def is_alarming(sample, model=model, profiles=profiles):
            found = list(map(feature_drift, model.schema.features, profiles, map(Held, sample.T)))
            found.append(
                leaf_drift(model, model.routers[0].route(sample[:, model.routers[0].features])[0])
            )
            return any(each.is_alarming(len(found)) for each in found)

        alarms += [is_alarming(population(random, rows)) for rows in (1, 5, 20, 50, 300, 3000) * 3]
        assert is_alarming(population(random, 300, shift=1.0))
    assert np.mean(alarms) <= 0.01


def test_psi_is_the_textbook_figure():
    dataset = make_dataset(np.repeat([[0], [1]], [50, 50], axis=0), np.zeros(100), levels={0: 2})
    drift = feature_drift(
        *dataset.schema.features, *profiles_of(dataset), Held(np.repeat([0.0, 1], [80, 20]))
    )
    assert drift.psi == pytest.approx(0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5))


def test_strong_ties_are_found_among_numbers_and_categories():
    x, other, noise = np.random.default_rng(0).normal(size=(3, 500))
    table = np.transpose([x, -np.exp(x + 0.3 * noise), other, other > 0, np.arange(500) % 100])
    dataset = make_dataset(table, x, levels={3: 2, 4: 100})
    pairs = {(a, b): tie for a, b, tie in correlated_pairs(dataset, profiles_of(dataset), range(5))}
    assert list(pairs) == [(0, 1), (2, 3)]
    assert pairs[0, 1] == pytest.approx(stats.spearmanr(table[:, 0], table[:, 1]).statistic)
