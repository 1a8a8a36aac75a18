"""Assembling a tree from a workspace's nodes, which are renumbered breadth first."""

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.growth.criteria import TIE, WEIGHT
from espalier_engine.growth.nodes import NODES, Records
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Floats, Ints, bounds_of, spans
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.splits import Surrogates
from espalier_engine.trees.thresholds import place_feature_thresholds
from espalier_engine.trees.tree import Statistics, Tree


def assemble(workspace: Workspace, schema: Schema) -> Tree:
    nodes, options = workspace.job.nodes, workspace.options
    order = np.empty(nodes.taken[NODES], np.int64)
    _breadth_first(nodes.records, order)
    is_split = nodes.records["left"][order] > 0
    parents, cost = order[is_split], nodes.records["cost"][order]
    splits, gain, next_value = workspace.found(parents)
    style, surrogates = options.thresholds, None
    splits.threshold[:] = place_feature_thresholds(
        schema, splits.feature, splits.threshold, next_value, style
    )
    searched, is_preset = gain, nodes.records["is_preset"][parents]
    if options.missing == "surrogate" or is_preset.any():
        fall = _fall_in(cost, np.flatnonzero(is_split))
        searched = np.where(is_preset, fall, gain)
        gain = fall if options.missing == "surrogate" else searched
    if options.missing == "surrogate":
        surrogates = _surrogates(workspace, parents, searched, schema)
    value, weight = nodes.value[order], nodes.tally[order, WEIGHT]
    statistics = Statistics(
        nodes.counts[order], value, weight, np.divide(cost, weight, out=cost), gain
    )
    return Tree(
        is_split, np.arange(len(order), dtype=np.int32), value, splits, statistics, surrogates
    )


@kernel
def _breadth_first(records: Records, order: Ints) -> None:
    order[0], count = 0, 1
    for at in range(len(order)):
        left = records[order[at]].left
        if left:
            order[count], order[count + 1], count = left, left + 1, count + 2


def _surrogates(
    workspace: Workspace, parents: Ints, improvement: Floats, schema: Schema
) -> Surrogates:
    nodes = workspace.job.nodes
    counts = nodes.records["n_surrogates"][parents].astype(np.int64)
    own = nodes.surrogates[spans(nodes.records["first_surrogate"][parents], counts)]
    feature, style = own["feature"].copy(), workspace.options.thresholds
    sizes = 2 * workspace.features["level_bytes"][feature]
    return Surrogates(
        bounds_of(counts),
        improvement,
        feature,
        place_feature_thresholds(schema, feature, own["threshold"], own["next_value"], style),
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
