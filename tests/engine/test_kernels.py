"""The loop's bookkeeping, step by step, beside naive twins in NumPy."""

import platform
import re
from dataclasses import dataclass, replace

import numba
import numpy as np
import pytest

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT, add
from espalier_engine.growth.loop import SEARCHED, SPLIT
from espalier_engine.growth.nodes import NODE, pop, push
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.binned import _most_gain
from espalier_engine.growth.search.bins import GAP_BIN
from espalier_engine.growth.search.preparing import prepare
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.lanes import four
from espalier_engine.runtime.structs import Struct
from espalier_engine.runtime.threads import ONE_THREAD
from tests.tables import make_dataset, sparse_values


def awkward(seed, classes=0, rows=3000):
    random = np.random.default_rng(seed)
    table = np.column_stack([random.normal(size=(rows, 3)), random.integers(0, 9, (rows, 2))])
    table[:, 1] = table[:, 1].round(1) * (random.random(rows) < 0.3)
    signal = table[:, :3].sum(axis=1) + table[:, 4] % 3 + random.normal(size=rows)
    table[random.random(table.shape) < [0, 0.1, 0.2, 0, 0.1]] = np.nan
    target, weights = signal // 1 % classes if classes else signal, random.uniform(0.5, 2, rows)
    return make_dataset(table, target, classes, weights, {4: 9})


def splits_made(dataset, options, depth=4):
    """Grow most of the rows a depth at a time, and yield each node as it has just been split."""
    kept = np.random.default_rng(0).random(len(dataset)) < 0.8
    prepared = prepare(dataset, options, ONE_THREAD).only(kept)
    np.testing.assert_array_equal(prepared.rows, np.flatnonzero(kept))
    workspace = Workspace(dataset, options, prepared)
    level, records = workspace.plant(dataset, prepared), workspace.nodes.records
    for _ in range(depth):
        for index in workspace.splittable(level):
            before = prepared.rows[records["start"][index] : records["stop"][index]].copy()
            workspace.advance(np.array([index]), SPLIT)
            if records["left"][index]:
                yield workspace, prepared, index, before
        level = workspace.children(level)


def children_to_search(workspace, prepared, parent):
    for index in workspace.splittable(workspace.children(np.array([parent]))):
        node = workspace.nodes.records[index]
        yield index, node, prepared.rows[node["start"] : node["stop"]]


@pytest.mark.parametrize("splitter", ["exact", "histogram"])
def test_rows_go_to_their_sides_in_order(splitter):
    dataset = awkward(0)
    for workspace, prepared, index, before in splits_made(
        dataset, GrowthOptions("squared_error", splitter=splitter), 6
    ):
        node, splits = workspace.nodes.records[index], workspace.found(np.array([index])).splits
        values = dataset.values[node["feature"], before]
        levels = np.flatnonzero(np.unpackbits(splits.level_bits, bitorder="little"))
        right = np.isin(values, levels) | (values > node["threshold"])
        right[np.isnan(values)] = node["gaps_right"]
        after = prepared.rows[node["start"] : node["stop"]]
        np.testing.assert_array_equal(after, [*before[~right], *before[right]])
        assert workspace.nodes.records[node["left"]]["stop"] == node["stop"] - right.sum()


def test_each_childs_lines_and_entries_are_as_if_sorted_afresh():
    dense = awkward(1)
    dataset = replace(dense, values=sparse_values(dense.values, np.arange(5) == 1))
    for workspace, prepared, parent, _ in splits_made(dataset, GrowthOptions("squared_error")):
        for _, node, rows in children_to_search(workspace, prepared, parent):
            lines = prepared.ordering[:, node["start"] : node["stop"]]
            for line, values in zip(lines, dense.values[[0, 2, 3]][:, rows], strict=True):
                order = np.argsort(values, kind="stable")
                rising = np.nan_to_num(values[order], nan=np.inf)
                np.testing.assert_array_equal(line >> 1, node["start"] + order)
                np.testing.assert_array_equal(line[1:] & 1, rising[1:] != rising[:-1])
            values = dense.values[1, rows]
            order = (order := np.argsort(values, kind="stable"))[values[order] != 0]
            entries = prepared.entries[node["first_entry"] : node["end_of_entries"]]
            np.testing.assert_array_equal(entries["position"], node["start"] + order)
            np.testing.assert_array_equal(entries["value"], values[order])


@pytest.mark.parametrize(("classes", "l2"), [(0, 0), (0, 1), (2, 0), (4, 0)])
def test_a_histogram_by_subtraction_is_that_of_the_rows(classes, l2):
    dataset, checked = awkward(2, classes), 0
    options = GrowthOptions("gini" if classes else "squared_error", splitter="histogram", l2=l2)
    for workspace, prepared, parent, _ in splits_made(dataset, options):
        pool, bins = workspace.job.search.pool, prepared.bins
        for index, node, rows in children_to_search(workspace, prepared, parent):
            target, weights = dataset.target[rows], dataset.weights[rows]
            amounts = [target - workspace.nodes.centre[index, 0]]
            amounts = target == np.arange(classes)[:, None] if classes > 2 else amounts
            tallies = np.column_stack([np.ones(len(rows)), weights, *(weights * amounts)])
            np.testing.assert_allclose(
                workspace.nodes.tally[index, : tallies.shape[1]], tallies.sum(axis=0), atol=1e-8
            )
            for column in range(len(bins.counts) if node["has_histogram"] else 0):
                naive = np.zeros((GAP_BIN + 1, tallies.shape[1]))
                np.add.at(naive, bins.codes[rows, column], tallies)
                used = [*range(bins.counts[column]), GAP_BIN]
                kept = pool.histograms[node["start"] // pool.fewest_rows, column, used]
                np.testing.assert_allclose(kept[:, : tallies.shape[1]], naive[used], atol=1e-8)
                assert not kept[kept[:, ROWS] == 0, WEIGHT : SUMS + 1].any()
                checked += 1
    assert checked > 20


@pytest.mark.parametrize(("classes", "l2"), [(0, 0), (0, 1), (2, 0)])
def test_four_cuts_at_a_time_gain_to_the_bit_what_one_does(classes, l2):
    """A score comes from the vector scan, and the final search, one cut at a time, must find it."""
    criterion = "gini" if classes else "squared_error"
    options = GrowthOptions(criterion, splitter="histogram", l2=l2, min_samples_leaf=7)
    for workspace, prepared, parent, _ in splits_made(awkward(3, classes), options):
        for index, *_ in children_to_search(workspace, prepared, parent):
            scores, found = workspace.best_of_each_feature(index)
            np.testing.assert_array_equal(found.gain, scores[scores > -np.inf])


def test_a_random_cut_gains_what_its_sides_do_and_each_feature_is_drawn_alike():
    dataset, drawn = awkward(4, rows=200), []
    options = GrowthOptions("squared_error", max_features=1, has_random_cuts=True)
    prepared = prepare(dataset, options, ONE_THREAD)
    workspace = Workspace(dataset, options, prepared)
    for workspace.seed in range(500):
        root, records = workspace.plant(dataset, prepared.whole()), workspace.nodes.records
        workspace.advance(root, SEARCHED)
        workspace.advance(root, SPLIT)
        assert records["gain"][0] == pytest.approx(records["cost"][:3] @ [1, -1, -1])
        drawn.append(records["feature"][0])
    np.testing.assert_allclose(np.bincount(drawn), 100, atol=30)


def test_the_heap_gives_nodes_as_a_sort_would():
    @numba.njit
    def through_heap(records, queue):
        for index in range(len(records)):
            push(queue, index, index, records, True)
        return [pop(queue, length, records, True) for length in range(len(records), 0, -1)]

    records, random = np.zeros(200, NODE), np.random.default_rng(0)
    records["gain"], records["depth"] = random.integers(0, 5, (2, 200))
    records["start"] = random.permutation(200)
    expected = np.lexsort((records["start"], records["depth"], -records["gain"]))
    assert through_heap(records, np.empty(200, np.int64)) == expected.tolist()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It names x86's instructions.")
def test_tallies_are_added_and_cuts_judged_by_vector_instructions():
    dataset, options = awkward(0), GrowthOptions("squared_error", splitter="histogram")
    search = Workspace(dataset, options, prepare(dataset, options, ONE_THREAD)).job.search

    @numba.njit
    def both(search, histogram, total):
        add(total, histogram[0], 1.0)
        return _most_gain(search, histogram, len(histogram), total, four(0.0, 0.0, 0.0, 0.0))

    both(search, np.ones((8, 4)), np.full(4, 8.0))
    (assembly,) = both.inspect_asm().values()
    assert {"add", "mul", "div", "max"} <= set(re.findall(r"\tv?([a-z]+)pd\t", assembly))


@dataclass
class Holder(Struct):
    numbers: Floats


@pytest.mark.parametrize("array", [np.ones(4)[::2], np.ones((2, 2)), np.ones(2, np.float32)])
def test_a_struct_refuses_an_array_that_a_kernel_would_misread(array):
    with pytest.raises(TypeError, match="float64, 1d, C"):
        Holder(array)
