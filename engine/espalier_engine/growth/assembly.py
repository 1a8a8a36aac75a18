"""Assembling a tree from a workspace's nodes, which are renumbered breadth first."""

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.growth.criteria import TIE, WEIGHT
from espalier_engine.growth.nodes import NODES, Nodes
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Flags, Floats, Ints, SmallInts, bounds_of, spans
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.splits import Surrogates
from espalier_engine.trees.thresholds import place_feature_thresholds
from espalier_engine.trees.tree import Statistics, Tree


def assemble(workspace: Workspace, schema: Schema) -> Tree:
    """Copy a workspace's nodes into a `Tree`, and place its thresholds."""
    nodes, options = workspace.nodes, workspace.options
    count, width = int(nodes.taken[NODES]), nodes.value.shape[1]
    order = np.empty(count, np.int64)
    is_split = np.empty(count, np.bool_)
    ids = np.empty(count, np.int32)
    counts, value = np.empty((count, width), np.int32), np.empty((count, width))
    weight, impurity = np.empty(count), np.empty(count)
    _breadth_first(nodes, order, ids, is_split, counts, value, weight, impurity)
    parents = order[is_split]
    splits, gain, next_value = workspace.found(parents)
    style, surrogates = options.thresholds, None
    if not options.is_preset:
        splits.threshold[:] = place_feature_thresholds(
            schema, splits.feature, splits.threshold, next_value, style, options.steps
        )
    searched = gain
    if options.missing == "surrogate" or workspace.has_presets:
        fall = _fall_in(nodes.records["cost"][order], np.flatnonzero(is_split))
        searched = np.where(nodes.records["is_preset"][parents], fall, gain)
        gain = fall if options.missing == "surrogate" else searched
    if options.missing == "surrogate":
        surrogates = _surrogates(workspace, parents, searched, schema)
    statistics = Statistics(counts, value, weight, impurity, gain)
    return Tree(is_split, ids, value, splits, statistics, surrogates)


@kernel
def _breadth_first(
    nodes: Nodes,
    order: Ints,
    ids: SmallInts,
    is_split: Flags,
    counts: SmallInts,
    value: Floats,
    weight: Floats,
    impurity: Floats,
) -> None:
    """List the nodes breadth first in `order`, and copy their figures in that order."""
    order[0], listed = 0, 1
    for at in range(len(order)):
        ids[at], index = at, order[at]
        left, weight[at] = nodes.records[index].left, nodes.tally[index, WEIGHT]
        impurity[at] = nodes.records[index].cost / weight[at]
        for slot in range(value.shape[1]):
            counts[at, slot], value[at, slot] = nodes.counts[index, slot], nodes.value[index, slot]
        is_split[at] = left > 0
        if left:
            order[listed], order[listed + 1], listed = left, left + 1, listed + 2


def _surrogates(
    workspace: Workspace, parents: Ints, improvement: Floats, schema: Schema
) -> Surrogates:
    nodes = workspace.nodes
    counts = nodes.records["n_surrogates"][parents].astype(np.int64)
    own = nodes.surrogates[spans(nodes.records["first_surrogate"][parents], counts)]
    feature, options = own["feature"].copy(), workspace.options
    neighbours = own["threshold"], own["next_value"]
    sizes = 2 * workspace.features["level_bytes"][feature]
    return Surrogates(
        bounds_of(counts),
        improvement,
        feature,
        place_feature_thresholds(schema, feature, *neighbours, options.thresholds, options.steps),
        own["flipped"].copy(),
        own["agreement"].copy(),
        own["adjusted"].copy(),
        bounds_of(sizes),
        nodes.bits[spans(own["bits"], sizes)],
    )


def _fall_in(cost: Floats, split_nodes: Ints) -> Floats:
    """The gain of splits whose search did not see all of their rows' sides."""
    fall = cost[split_nodes] - cost[1::2] - cost[2::2]
    return np.where(fall > TIE * cost[split_nodes], fall, 0.0)
