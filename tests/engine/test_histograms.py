from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.bins import GAP_BIN, bin_features
from espalier_engine.model.model import TreeModel
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from tests.tables import make_dataset, predict, random_dataset

TASKS = [("gini", 2), ("gini", 4), ("entropy", 3), ("squared_error", 0), ("poisson", 0)]


def assert_same_as_exact(dataset, options, threads=ONE_THREAD):
    trees = grow(dataset, options), grow(dataset, replace(options, splitter="histogram"), threads)
    assert len({TreeModel(dataset.schema, (tree,)).digest() for tree in trees}) == 1


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("outputs", [None, 2])
def test_with_a_bin_for_each_value_it_is_the_exact_search(criterion, n_classes, outputs):
    for seed in range(20):
        dataset = random_dataset(seed, n_classes, rows=20 + 10 * seed, outputs=outputs)
        assert_same_as_exact(dataset, GrowthOptions(criterion, min_samples_leaf=1 + seed % 3))


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("weighted", [False, True])
def test_subtraction_and_sampling_lose_nothing_on_a_large_table(criterion, n_classes, weighted):
    random = np.random.default_rng(0)
    table = random.integers(0, 200, (80_000, 4)) * 0.1
    table[random.choice(80_000, 30), 0] = random.uniform(20, 30, 30)  # Too rare for the sample.
    signal = table[:, 0] + table[:, 1] * (table[:, 2] > 7) + random.normal(size=80_000) + 9
    table[random.random(80_000) < 0.1, 1] = np.nan
    target = signal // 7 % n_classes if n_classes else signal
    if criterion == "squared_error":
        target = target + 1e9 * (table[:, 3] > 18)
    weights = random.uniform(0.5, 2, 80_000) if weighted else None
    assert_same_as_exact(
        make_dataset(table, target, n_classes, weights), GrowthOptions(criterion, 8)
    )


@pytest.mark.parametrize("max_bins", [2, 32, 255])
def test_bins_are_quantiles_and_a_common_value_wastes_none(max_bins):
    random = np.random.default_rng(0)
    plain = np.sort(random.lognormal(size=200_000))
    table = np.column_stack(
        [plain, plain * (random.random(200_000) < 0.1), np.full(200_000, np.nan)]
    )
    options = GrowthOptions(splitter="histogram", max_bins=max_bins)
    bins = bin_features(make_dataset(table, np.zeros(200_000)), options, ONE_THREAD)
    np.testing.assert_allclose(
        np.bincount(bins.codes[:, 0]), [200_000 / max_bins] * max_bins, rtol=0.05
    )
    assert 0.9 * max_bins <= len(np.unique(bins.codes[:, 1])) <= max_bins
    assert (bins.codes[:, 2] == GAP_BIN).all()
    for column in (0, 1):
        codes, values = bins.codes[:, column], table[:, column]
        assert (
            (bins.lowest[column, codes] <= values) & (values <= bins.highest[column, codes])
        ).all()


def test_on_blobs_32_bins_are_within_two_points_and_more_bins_come_closer():
    table, target = make_blobs(24_000, 20, centers=3, cluster_std=6, random_state=0)
    dataset = make_dataset(table[:4000], target[:4000], 3)

    def accuracy(options):
        shares = predict(grow(dataset, options), table[4000:])
        return (shares.argmax(axis=1) == target[4000:]).mean()

    for depth in (2, 4, 6, 10):
        exact = GrowthOptions(max_depth=depth)
        assert accuracy(replace(exact, splitter="histogram", max_bins=32)) > accuracy(exact) - 0.02
    best = grow(dataset, GrowthOptions(max_depth=1)).statistics.gain[0]
    options = [
        GrowthOptions(max_depth=1, splitter="histogram", max_bins=n) for n in (2, 8, 32, 128)
    ]
    shortfalls = [1 - grow(dataset, each).statistics.gain[0] / best for each in options]
    assert shortfalls == sorted(shortfalls, reverse=True)
    assert 0 <= shortfalls[-1] < 0.005 < shortfalls[0]


@pytest.mark.parametrize("count", [1, 2])
def test_a_wide_table_is_tallied_in_every_column(count):
    table = np.random.default_rng(0).integers(0, 30, (6000, 150)) * 1.0
    dataset = make_dataset(table, table[:, [0, 31, 32, 74, 75, 107, 149]].sum(axis=1))
    with Threads(count) as threads:
        assert_same_as_exact(dataset, GrowthOptions("squared_error", max_leaf_nodes=80), threads)
