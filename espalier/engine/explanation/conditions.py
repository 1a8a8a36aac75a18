"""The conditions that lead to a node. Paths and rules are both made of these."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from espalier.engine.schema import Feature, Schema
from espalier.engine.splits import levels_going_right
from espalier.engine.tree import Tree, is_right_child, split_above

Operator = Literal["<=", ">", "in", "is_missing", "is_present"]


class Condition(NamedTuple):
    feature: Feature
    operator: Operator
    value: str | float | tuple[str, ...] | None = None  # As a user would write it.
    or_missing: bool = False


@dataclass(frozen=True)
class Range:
    """The values of one feature that reach a node: `above < x <= up_to`, or else `levels`."""

    above: float = -math.inf
    up_to: float = math.inf
    levels: frozenset[int] | None = None
    missing: bool = True

    def within(self, other: "Range") -> "Range":
        levels = self.levels if other.levels is None else other.levels
        return Range(
            max(self.above, other.above),
            min(self.up_to, other.up_to),
            levels if levels is None or self.levels is None else levels & self.levels,
            self.missing and other.missing,
        )

    def conditions(self, feature: Feature) -> list[Condition]:
        if self.above >= self.up_to or self.levels == frozenset():
            return [Condition(feature, "is_missing", or_missing=True)]
        found = []
        if self.levels is not None and len(self.levels) < len(feature.levels):
            names = tuple(feature.levels[level] for level in sorted(self.levels))
            found.append(Condition(feature, "in", names, self.missing))
        if self.above > -math.inf:
            found.append(Condition(feature, ">", feature.decode(self.above), self.missing))
        if self.up_to < math.inf:
            found.append(Condition(feature, "<=", feature.decode(self.up_to), self.missing))
        return found or [Condition(feature, "is_present")]


Region = dict[int, Range]  # By feature, in the order in which the path first tests them.


class Step(NamedTuple):
    node: int
    feature: int
    condition: Condition  # The branch taken.
    saw_gaps: bool


def conditions_of(region: Region, schema: Schema) -> list[Condition]:
    return [
        condition
        for feature, allowed in region.items()
        for condition in allowed.conditions(schema.features[feature])
    ]


def path_to(leaf: int, tree: Tree, schema: Schema) -> tuple[list[Step], Region]:
    children = []
    while leaf:
        children.append(leaf)
        leaf = int(tree.split_nodes[split_above(leaf)])
    steps: list[Step] = []
    region: Region = {}
    for child in reversed(children):
        feature, branch = _branch_to(child, tree, schema)
        region[feature] = region.get(feature, Range()).within(branch)
        # A step lists only the levels that can still get this far.
        (condition,) = replace(branch, levels=region[feature].levels).conditions(
            schema.features[feature]
        )
        split = split_above(child)
        node, saw_gaps = int(tree.split_nodes[split]), bool(tree.splits.saw_gaps[split])
        steps.append(Step(node, feature, condition, saw_gaps))
    return steps, region


def leaf_regions(tree: Tree, schema: Schema) -> Iterator[tuple[int, Region]]:
    """Every leaf and what reaches it, from left to right."""
    left_child = 2 * np.cumsum(tree.is_split) - 1
    waiting: list[tuple[int, Region]] = [(0, {})]
    while waiting:
        node, region = waiting.pop()
        if not tree.is_split[node]:
            yield node, region
            continue
        for child in (int(left_child[node]) + 1, int(left_child[node])):
            feature, branch = _branch_to(child, tree, schema)
            waiting.append((child, region | {feature: region.get(feature, Range()).within(branch)}))


def _branch_to(child: int, tree: Tree, schema: Schema) -> tuple[int, Range]:
    splits, split, right = tree.splits, split_above(child), is_right_child(child)
    feature, missing = int(splits.feature[split]), bool(splits.gaps_right[split]) == right
    if n_levels := len(schema.features[feature].levels):
        levels = np.flatnonzero(levels_going_right(splits, split, n_levels) == right)
        return feature, Range(levels=frozenset(levels.tolist()), missing=missing)
    threshold = float(splits.threshold[split])
    if right:
        return feature, Range(above=threshold, missing=missing)
    return feature, Range(up_to=threshold, missing=missing)
