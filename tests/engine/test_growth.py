from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.growth import workspace
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.ordering import sort_features
from espalier_engine.growth.search.preparing import prepare
from espalier_engine.model.model import TreeModel
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.thresholds import place_thresholds
from espalier_engine.trees.validation import check_tree
from tests import brute_force
from tests.tables import make_dataset, random_dataset, rows_at_nodes

TASKS = [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error", 0)]
TASKS += [("absolute_error", 0), ("poisson", 0)]


def digest(dataset, tree):
    return TreeModel(dataset.schema, (tree,)).digest()


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(("min_samples_leaf", "outputs"), [(1, None), (3, None), (1, 2)])
def test_every_split_is_the_first_best_that_brute_force_finds(
    criterion, n_classes, min_samples_leaf, outputs
):
    options = GrowthOptions(criterion, min_samples_leaf=min_samples_leaf)
    for seed in range(15):
        dataset = random_dataset(seed, n_classes, outputs=outputs)
        tree = grow(dataset, options)
        check_tree(tree, dataset.schema)
        rows = rows_at_nodes(tree, dataset)
        for node in range(len(tree)):
            statistics, cost = tree.statistics, brute_force.cost(dataset, rows[node], criterion)
            assert (
                statistics.counts[node].sum() / (outputs or 1)
                == len(rows[node])
                >= min_samples_leaf
            )
            assert statistics.weight[node] * statistics.impurity[node] == pytest.approx(cost)
            candidates = list(brute_force.all_splits(dataset, rows[node], options))
            best = max((gain for gain, _, _ in candidates), default=0)
            if not tree.is_split[node]:
                assert best == pytest.approx(0)
                continue
            split = np.searchsorted(tree.split_nodes, node)
            _, feature, left = next(each for each in candidates if each[0] > best - 1e-10)
            assert statistics.gain[split] == pytest.approx(best)
            assert tree.splits.feature[split] == feature
            if dataset.schema.features[feature].type == "number":
                assert rows[2 * split + 1].tolist() == left.tolist()


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_no_ceiling_hides_the_best_cut_of_a_large_node(criterion, n_classes):
    dataset = random_dataset(4, n_classes, rows=300)
    signal = np.nan_to_num(dataset.values[-1]) > 0.3
    dataset = replace(dataset, targets=np.where(signal, 1.0, dataset.targets))
    options = GrowthOptions(criterion, max_depth=1)
    best = max(gain for gain, _, _ in brute_force.all_splits(dataset, np.arange(300), options))
    assert grow(dataset, options).statistics.gain[0] == pytest.approx(best)


@pytest.mark.parametrize(
    ("left", "right", "criterion", "before", "after"),
    [
        ("AAAAA", "ABBBB", "gini", 0.48, 0.16),
        ("AAAAA", "ABBBB", "entropy", 0.971, 0.361),
        ("A" * 36 + "B" * 4, "A" * 4 + "B" * 36, "gini", 0.5, 0.18),
    ],
)
def test_textbook_gains(left, right, criterion, before, after):
    table = [[0]] * len(left) + [[1]] * len(right)
    dataset = make_dataset(table, [label == "B" for label in left + right], 2)
    impurity = grow(dataset, GrowthOptions(criterion)).statistics.impurity
    assert [impurity[0], impurity[1:].mean()] == pytest.approx([before, after], abs=5e-4)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_a_weight_of_three_is_three_copies(criterion, n_classes):
    for seed in range(20):
        dataset = random_dataset(seed, n_classes)
        copies = np.random.default_rng(seed).integers(1, 4, len(dataset))
        rows = np.repeat(np.arange(len(dataset)), copies)
        values = np.ascontiguousarray(dataset.values[:, rows])
        repeated = replace(
            dataset,
            values=values,
            targets=dataset.targets.take(rows, axis=1),
            weights=np.ones(len(rows)),
        )
        first = grow(replace(dataset, weights=copies * 1.0), GrowthOptions(criterion))
        second = grow(repeated, GrowthOptions(criterion))
        np.testing.assert_array_equal(first.splits.feature, second.splits.feature)
        np.testing.assert_array_equal(first.splits.threshold, second.splits.threshold)
        np.testing.assert_allclose(first.value, second.value, atol=1e-12)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("more", [{}, {"missing": "surrogate"}, {"splitter": "histogram"}], ids=str)
def test_threads_change_nothing(criterion, n_classes, more):
    if criterion == "absolute_error" and "splitter" in more:
        more = {"max_leaf_nodes": 30}
    random = np.random.default_rng(0)
    table = random.normal(size=(40_000, 9)).round(2)
    table[:, 7] = random.integers(0, 12, len(table))
    table[:, 8] = -table[:, 0]
    signal = table[:, 0] + table[:, 1] * table[:, 2] + table[:, 7] % 2
    table[random.random(len(table)) < 0.1, 1] = np.nan
    target = np.floor(signal) % n_classes if n_classes else np.abs(signal)
    dataset = make_dataset(table, target, n_classes, random.uniform(0.1, 2, len(table)), {7: 12})
    options = GrowthOptions(criterion, max_depth=6, **more)
    alone = grow(dataset, options)
    for count in (2, 5):
        with Threads(count) as threads:
            assert digest(dataset, grow(dataset, options, threads)) == digest(dataset, alone)
    assert "splitter" in more or 8 not in alone.splits.feature


def test_a_fold_grows_as_its_rows_would_alone():
    for seed in range(30):
        dataset = random_dataset(seed, 3, rows=60)
        kept = np.random.default_rng(seed).random(60) < 0.7
        values = np.ascontiguousarray(dataset.values[:, kept])
        alone = replace(
            dataset,
            values=values,
            targets=dataset.targets.compress(kept, axis=1),
            weights=dataset.weights[kept],
        )
        fold = grow(
            dataset, GrowthOptions(), rows=prepare(dataset, GrowthOptions(), Threads()).only(kept)
        )
        assert digest(dataset, fold) == digest(dataset, grow(alone, GrowthOptions()))


def test_sorting_is_stable_and_exact_at_any_scale():
    random = np.random.default_rng(0)
    crowded = np.append(1e15 + random.integers(0, 500, 1999), -1e300)
    clustered = random.integers(-200, 200, 2000) * 1e6 + random.integers(0, 3, 2000) * 1e-6
    edges = random.choice([0.0, -0.0, 5e-324, -5e-324, 1.7e308, -1.7e308, np.nan], 2000)
    table = np.transpose([crowded, clustered, edges, np.full(2000, np.nan), np.zeros(2000)])
    table[::9, 0] = np.nan
    for line, values in zip(
        sort_features(make_dataset(table, np.zeros(2000))), table.T, strict=True
    ):
        np.testing.assert_array_equal(line >> 1, np.argsort(values, kind="stable"))
        firsts = np.unique(np.sort(values), return_index=True)[1]
        np.testing.assert_array_equal(np.flatnonzero(line & 1), firsts)


def test_weights_of_wildly_different_sizes_still_give_a_sound_tree():
    for seed in range(100):
        criterion, n_classes = TASKS[seed % len(TASKS)]
        dataset = random_dataset(seed, n_classes)
        weights = 10.0 ** np.random.default_rng(seed).integers(-30, 30, len(dataset))
        tree = grow(replace(dataset, weights=weights), GrowthOptions(criterion))
        check_tree(tree, dataset.schema)
        sizes = [len(rows) for rows in rows_at_nodes(tree, dataset)]
        assert sizes == tree.statistics.counts.sum(axis=1).tolist()
        assert min(sizes) > 0


def test_many_levels_and_many_classes_still_find_a_plain_division():
    level = np.arange(4000) % 200
    target = np.where(level % 3 == 0, 0, np.random.default_rng(0).integers(1, 4, 4000))
    dataset = make_dataset(level[:, None], target, 4, levels={0: 200})
    tree = grow(dataset, GrowthOptions(max_depth=1))
    assert [(target == 0).sum(), 0, 0, 0] in tree.statistics.counts.tolist()


def test_the_penalty_keeps_a_lucky_category_from_winning():
    random = np.random.default_rng(1)
    table = np.transpose([random.integers(0, 60, 400), random.normal(size=400)])
    dataset = make_dataset(
        table, table[:, 1] + 2.5 * random.normal(size=400) > 0, 2, levels={0: 60}
    )
    assert grow(dataset, GrowthOptions(category_penalty=0)).splits.feature[0] == 0
    assert grow(dataset, GrowthOptions()).splits.feature[0] == 1


@pytest.mark.parametrize(
    ("low", "high", "midpoint", "roundest"),
    [
        (0.1, 0.2, 0.15, 0.1),
        (-0.1, 0.3, 0.1, 0),
        (1, 2, 1.5, 1),
        (8, 13, 10.5, 10),
        (-13, -10, -11.5, -12),
        (1234.5, 1391, 1312.75, 1300),
        (2e-9, 6e-9, 4e-9, 4e-9),
        (1.2e308, 1.6e308, 1.4e308, 1.4e308),
        (1.0, 1.0000000000000002, 1.0, 1.0),
        (0.0, 5e-324, 0.0, 0.0),
    ],
)
def test_thresholds_are_tidy(low, high, midpoint, roundest):
    ends = np.array([low], float), np.array([high], float), np.array([False])
    assert place_thresholds(*ends, "midpoint")[0] == midpoint
    assert place_thresholds(*ends, "round")[0] == roundest


@pytest.mark.parametrize("style", ["midpoint", "round"])
def test_a_threshold_always_lies_between_its_neighbours(style):
    random = np.random.default_rng(0)
    low = random.normal(size=3000) * 10.0 ** random.integers(-320, 307, 3000)
    high = np.nextafter(low + np.abs(low) * 10.0 ** random.integers(-17, 1, 3000), np.inf)
    thresholds = place_thresholds(low, high, np.zeros(3000, bool), style)
    assert ((low <= thresholds) & (thresholds < high)).all()


def test_a_tree_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(workspace, "MAX_TREE_BYTES", 1000)
    with pytest.raises(InfeasibleError, match="max_leaf_nodes"):
        grow(random_dataset(0, 4, rows=200), GrowthOptions())


def test_absolute_error_divides_many_levels_by_their_medians():
    level = np.arange(600) % 40
    target = np.where(np.arange(600) % 97 == 0, 1e6, 10.0 * (level % 3 == 0))
    tree = grow(
        make_dataset(level[:, None], target, levels={0: 40}), GrowthOptions("absolute_error", 1)
    )
    assert tree.value[1:, 0].tolist() == [0, 10]
    assert tree.statistics.counts[2, 0] == (level % 3 == 0).sum()
