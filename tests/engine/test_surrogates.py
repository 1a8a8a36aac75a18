import numpy as np
import pytest

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.trees.validation import check_tree
from tests import brute_force
from tests.tables import random_dataset, rows_at_nodes


@pytest.mark.parametrize(
    ("criterion", "n_classes", "splitter"),
    [
        ("gini", 2, "exact"),
        ("entropy", 3, "histogram"),
        ("squared_error", 0, "exact"),
        ("absolute_error", 0, "exact"),
    ],
)
def test_splits_and_surrogates_are_the_best_that_brute_force_finds(criterion, n_classes, splitter):
    options, checked = GrowthOptions(criterion, missing="surrogate", splitter=splitter), 0
    for seed in range(25):
        dataset = random_dataset(seed, n_classes)
        tree = grow(dataset, options)
        check_tree(tree, dataset.schema)
        rows, surrogates = rows_at_nodes(tree, dataset), tree.surrogates
        assert [len(each) for each in rows] == tree.statistics.counts.sum(axis=1).tolist()
        for split, node in enumerate(tree.split_nodes):
            best = max(gain for gain, _, _ in brute_force.all_splits(dataset, rows[node], options))
            assert surrogates.improvement[split] == pytest.approx(best)
            whole, *sides = (
                brute_force.cost(dataset, rows[each], criterion)
                for each in (node, 2 * split + 1, 2 * split + 2)
            )
            assert tree.statistics.gain[split] == pytest.approx(whole - sum(sides))
            own = slice(*surrogates.bounds[split : split + 2])
            found = dict(zip(surrogates.feature[own], surrogates.agreement[own], strict=True))
            assert (np.diff(surrogates.agreement[own]) <= 1e-9).all()
            primary = tree.splits.feature[split]
            placed = rows[node][~np.isnan(dataset.values[primary, rows[node]])]
            right, weights = np.isin(placed, rows[2 * split + 2]), dataset.weights[placed]
            majority = max(weights[right].sum(), weights[~right].sum())
            for index, feature in enumerate(dataset.schema.features):
                values = dataset.values[index, placed]
                agreed = brute_force.best_agreement(values, feature.takes_subsets, weights, right)
                # Levels follow their own majorities, which the two-row rule may then veto.
                if index in found or (
                    index != primary and not feature.takes_subsets and agreed > majority + 1e-9
                ):
                    assert found[index] == pytest.approx(agreed / weights.sum())
                    assert agreed > majority
                    checked += 1
    assert checked > 50
