"""The compiled loop: its slices, its threads, preset splits and reused workspaces."""

import numba
import numpy as np
import pytest

from espalier_engine.growth import sharing, workspace
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepare
from espalier_engine.routing.router import Router
from espalier_engine.runtime.kernel import CACHE
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from tests.tables import arrays_of, random_dataset

WAYS = [
    (3, GrowthOptions("entropy")),
    (2, GrowthOptions("gini", missing="surrogate")),
    (0, GrowthOptions("squared_error", splitter="histogram")),
    (0, GrowthOptions("squared_error", splitter="histogram", l2=1, max_leaf_nodes=40)),
    (0, GrowthOptions("absolute_error", max_depth=6)),
    (3, GrowthOptions("gini", max_leaf_nodes=30)),
    (2, GrowthOptions("gini", max_features=1, has_random_cuts=True)),
]


def values_of(tree, dataset):
    return tree.value[Router(tree).route_dataset(dataset, np.arange(len(dataset)))]


@pytest.mark.parametrize(("classes", "options"), WAYS)
@pytest.mark.parametrize("seed", range(2))
def test_neither_slices_nor_threads_change_a_bit(classes, options, seed, monkeypatch):
    dataset = random_dataset(seed, classes, rows=6000)
    whole = grow(dataset, options)
    monkeypatch.setattr(sharing, "_CELLS_IN_A_SLICE", 400)
    with Threads(3) as threads:
        np.testing.assert_equal(arrays_of(grow(dataset, options, threads)), arrays_of(whole))


@pytest.mark.parametrize(("classes", "options"), WAYS)
def test_a_used_workspace_grows_what_a_fresh_one_does(classes, options):
    dataset = random_dataset(1, classes, rows=1500)
    everything = prepare(dataset, options, ONE_THREAD)
    used = workspace.Workspace(dataset, options, everything)
    for share in (1.0, 0.3, 0.7):
        kept = np.random.default_rng(0).random(len(dataset)) < share
        trees = (
            grow(dataset, options, rows=everything.only(kept), workspace=w) for w in (used, None)
        )
        np.testing.assert_equal(*map(arrays_of, trees))


def test_a_tree_reports_its_progress_and_can_be_stopped_midway(monkeypatch):
    def stop_at_half(share):
        shares.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(sharing, "_CELLS_IN_A_SLICE", 400)
    dataset, shares = random_dataset(0, 0, rows=3000), []
    grow(dataset, GrowthOptions("squared_error"), advance=shares.append)
    assert (shares == sorted(shares), len(shares) > 5, shares[-1] <= 1) == (True,) * 3
    with Threads(2) as threads, pytest.raises(KeyboardInterrupt):
        grow(dataset, GrowthOptions("squared_error"), threads, advance=stop_at_half)


def test_others_functions_keep_numbas_own_cache():
    assert str(CACHE) != numba.config.CACHE_DIR
