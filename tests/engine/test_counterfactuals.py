from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from espalier_engine.data.profile import profiles_of
from espalier_engine.explanation.counterfactuals import Search
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import TreeModel
from tests.tables import make_dataset, predict

TENTHS, WHOLE, LEVELS, GRADES = range(4)
POSSIBLE = [np.arange(8) / 10, np.arange(-2.0, 4), np.arange(4.0), np.arange(3.0)]


def awkward_dataset(random):
    table = np.transpose([random.permutation(np.resize(values, 60)) for values in POSSIBLE])
    table[random.random(table.shape) < 0.15] = np.nan
    dataset = make_dataset(table, random.random(60) < 0.2, 2, levels={LEVELS: 4, GRADES: 3})
    features = [
        replace(feature, low=np.nanmin(values), high=np.nanmax(values), ordered=place == GRADES)
        for place, (feature, values) in enumerate(
            zip(dataset.schema.features, table.T, strict=True)
        )
    ]
    return replace(dataset, schema=replace(dataset.schema, features=tuple(features)))


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("seed", range(10))
def test_brute_force_finds_no_nearer_counterfactual(seed, missing):
    dataset = awkward_dataset(random := np.random.default_rng(seed))
    model = TreeModel(dataset.schema, (grow(dataset, GrowthOptions(max_depth=5, missing=missing)),))
    fixed, spreads = set(random.choice(4, seed % 3).tolist()), np.nanstd(dataset.values, axis=1)
    search, checked = Search(model, profiles_of(dataset), model.at_nodes.decided[0] == 1, fixed), 0

    def is_wanted(rows):
        return predict(model.tree, rows).argmax(axis=1) == 1

    for row in dataset.values.T[~is_wanted(dataset.values.T)][:15]:
        choices = [[row[f]] + ([] if f in fixed else list(POSSIBLE[f])) for f in range(4)]
        others = np.array(list(product(*choices)))
        others = others[is_wanted(others)]
        is_changed = (others != row) & ~np.isnan(others)
        sizes = np.where(np.isnan(row) | (np.arange(4) == LEVELS), 1, abs(others - row) / spreads)
        costs = sorted(
            (changed.sum(), size[changed].sum(), tuple(np.flatnonzero(changed)))
            for changed, size in zip(is_changed, sizes, strict=True)
        )
        for found in search.nearest(dict(enumerate(row))):
            assert (len(found.changes), found.distance) == pytest.approx(costs[0][:2])
            assert all(
                value in POSSIBLE[f] and f not in fixed for f, value in found.changes.items()
            )
            changed = np.array([[found.changes.get(f, row[f]) for f in range(4)]])
            assert model.routers[0].route(changed[:, model.routers[0].features])[0] == found.leaf
            assert is_wanted(changed)
            costs = [each for each in costs if not found.changes.keys() <= set(each[2])]
        assert costs == []
        checked += 1
    assert checked == 15
