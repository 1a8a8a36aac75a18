from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.routing.router import Router
from espalier_engine.runtime.errors import InvalidTreeError
from espalier_engine.trees.validation import check_tree
from tests import brute_force
from tests.tables import make_dataset, random_dataset


@pytest.mark.parametrize("batch", [0, 1, 7, 33, 700])
def test_rows_reach_the_leaves_that_a_plain_walk_reaches(batch):
    for seed in range(12):
        dataset, random = random_dataset(seed, 3, rows=150), np.random.default_rng(seed)
        tree = grow(dataset, GrowthOptions())
        columns = []
        for index, feature in enumerate(dataset.schema.features):
            cuts = tree.splits.threshold[tree.splits.feature == index]
            cuts = cuts[np.isfinite(cuts)]
            values = range(7) if feature.levels else [*cuts, *np.nextafter(cuts, 9), -1e300, 1e300]
            columns.append(random.choice([*values, np.nan], batch))
        table, router = np.transpose(columns), Router(tree)
        leaves, values = router.route(table[:, router.features])
        np.testing.assert_array_equal(values, tree.value[leaves])
        assert leaves.tolist() == [brute_force.walk(tree, row) for row in table]


def test_a_lopsided_tree_routes_every_row():
    dataset = make_dataset(np.arange(300)[:, None], np.arange(300) % 2, 2)
    tree = grow(dataset, GrowthOptions())
    assert tree.depth == 299
    assert (tree.value[Router(tree).route_dataset(dataset), 1] == dataset.target).all()


@pytest.mark.parametrize(
    ("part", "name", "damage"),
    [
        (None, "is_split", lambda array: array[::-1]),
        (None, "is_split", np.ones_like),
        (None, "value", lambda array: array * np.nan),
        (None, "value", lambda array: array[:, :1]),
        ("splits", "feature", lambda array: array + 2),
        ("splits", "feature", lambda array: array - 2),
        ("splits", "feature", lambda array: array.astype(np.int64)),
        ("splits", "threshold", lambda array: array * np.nan),
        ("splits", "level_bounds", lambda array: array + 1),
        ("splits", "level_bounds", np.zeros_like),
        ("splits", "level_bits", lambda array: array[:-1]),
        ("statistics", "gain", lambda array: array[:-1]),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(part, name, damage):
    dataset = make_dataset([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], 2, levels={1: 2})
    tree = grow(dataset, GrowthOptions())
    if part:
        arrays = getattr(tree, part)
        changes = {part: arrays._replace(**{name: damage(getattr(arrays, name))})}
    else:
        changes = {name: damage(getattr(tree, name))}
    with pytest.raises(InvalidTreeError):
        check_tree(replace(tree, **changes), dataset.schema)
