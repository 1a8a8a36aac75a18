"""Assembling a tree from the levels of a descent."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.growth.criteria import TIE, WEIGHT
from espalier_engine.growth.descent import Level
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.trees.splits import join_splits, join_surrogates
from espalier_engine.trees.thresholds import place_feature_thresholds
from espalier_engine.trees.tree import Statistics, Tree


def assemble(levels: Iterable[Level], schema: Schema, options: GrowthOptions) -> Tree:
    parts = _gather(levels)

    def whole(name: str) -> Any:
        """Join one array's parts and drop them, so that a large tree is never held twice."""
        return np.concatenate(parts.pop(name))

    splits, surrogates = join_splits(parts.pop("splits")), None
    tests = [(splits.feature, splits.threshold, whole("next_value"))]
    if "surrogates" in parts:
        surrogates = join_surrogates(parts.pop("surrogates"))
        tests.append((surrogates.feature, surrogates.threshold, whole("above")))
    for feature, low, high in tests:
        low[:] = place_feature_thresholds(schema, feature, low, high, options.thresholds)
    is_split = whole("is_split")
    value = whole("value")
    weight = whole("weight")
    cost = whole("cost")
    is_plain = options.missing == "learn" and options.search == "greedy"
    gain = whole("gain") if is_plain else _fall_in(cost, np.flatnonzero(is_split))
    if surrogates and options.search == "lookahead":
        surrogates = surrogates._replace(improvement=gain)
    statistics = Statistics(whole("counts"), value, weight, np.divide(cost, weight, out=cost), gain)
    return Tree(
        is_split, np.arange(len(weight), dtype=np.int32), value, splits, statistics, surrogates
    )


def _gather(levels: Iterable[Level]) -> dict[str, list[Any]]:
    parts: defaultdict[str, list[Any]] = defaultdict(list)
    for nodes, value, counts, found, surrogates in levels:
        is_split = np.zeros(len(value), np.bool_)
        is_split[found.nodes] = True
        arrays: dict[str, Any] = {
            "is_split": is_split,
            "value": value,
            "counts": counts,
            "cost": nodes.cost,
        }
        arrays |= {"weight": nodes.tally[:, WEIGHT].copy(), "gain": found.gain}
        arrays |= {"splits": found.splits, "next_value": found.next_value}
        if surrogates:
            arrays["surrogates"], arrays["above"] = surrogates
        for name, array in arrays.items():
            parts[name].append(array)
    return parts


def _fall_in(cost: Floats, split_nodes: Ints) -> Floats:
    """The gain of splits whose search did not see all of their rows' sides."""
    fall = cost[split_nodes] - cost[1::2] - cost[2::2]
    return np.where(fall > TIE * cost[split_nodes], fall, 0.0)
