"""The conditions that lead to a node. Paths and rules are both made of these."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from espalier_engine.data.schema import Feature, Schema
from espalier_engine.trees.splits import Surrogates, levels_by_side, levels_going_right
from espalier_engine.trees.tree import Tree, is_right_child, split_above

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
        """The intersection of the two ranges."""
        levels = self.levels if other.levels is None else other.levels
        return Range(
            max(self.above, other.above),
            min(self.up_to, other.up_to),
            levels if levels is None or self.levels is None else levels & self.levels,
            self.missing and other.missing,
        )

    @property
    def has_no_value(self) -> bool:
        return self.above >= self.up_to or self.levels == frozenset()

    def is_all_of(self, feature: Feature) -> bool:
        return self in (Range(), Range(levels=frozenset(range(len(feature.levels) or 1))))

    def holds(self, value: float) -> bool:
        if value != value:
            return self.missing
        return self.above < value <= self.up_to and (self.levels is None or value in self.levels)

    def conditions(self, feature: Feature) -> list[Condition]:
        if self.has_no_value:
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


_NO_VALUE = Range(above=math.inf)

Region = dict[int, Range]  # By feature, in the order in which the path first tests them.


class Step(NamedTuple):
    node: int
    feature: int
    condition: Condition  # The branch taken.
    saw_gaps: bool
    surrogate: tuple[int, Condition] | None = None  # The feature and test that placed a gap.


def conditions_of(region: Region, schema: Schema) -> list[Condition]:
    return [
        condition
        for feature, allowed in region.items()
        for condition in allowed.conditions(schema.features[feature])
    ]


def path_to(
    leaf: int, tree: Tree, schema: Schema, row: Mapping[int, float] | None = None
) -> tuple[list[Step], Region]:
    """The steps to a node, and its region. With surrogates they depend on `row`, by feature."""
    children = []
    while leaf:
        children.append(leaf)
        leaf = int(tree.split_nodes[split_above(leaf)])
    steps: list[Step] = []
    region: Region = {}
    for child in reversed(children):
        feature, branch = _branch_to(child, tree, schema)
        split, surrogate = split_above(child), None
        surrogates = tree.surrogates if _has_surrogates(tree, split) else None
        if surrogates and row is not None and math.isnan(row[feature]):
            _narrow(region, feature, _NO_VALUE)
            surrogate = _follow_surrogates(child, surrogates, schema, row, region)
        else:
            # A step lists only the levels that can still get this far.
            branch = replace(branch, levels=_narrow(region, feature, branch).levels)
        (condition,) = branch.conditions(schema.features[feature])
        node, saw_gaps = int(tree.split_nodes[split]), bool(tree.splits.saw_gaps[split])
        steps.append(Step(node, feature, condition, saw_gaps, surrogate))
    return steps, region


def leaf_regions(tree: Tree, schema: Schema) -> Iterator[tuple[int, Region]]:
    """Every leaf, from left to right, and what reaches it without the help of a surrogate."""
    waiting: list[tuple[int, Region]] = [(0, {})]
    while waiting:
        node, region = waiting.pop()
        if not tree.is_split[node]:
            yield node, region
            continue
        for child in (int(tree.left[node]) + 1, int(tree.left[node])):
            waiting.append((child, dict(region)))
            _narrow(waiting[-1][1], *_branch_to(child, tree, schema))


def reachable_regions(tree: Tree, schema: Schema) -> Iterator[tuple[int, Region]]:
    """`leaf_regions`, less the leaves that no row can reach and ranges that rule nothing out."""
    for leaf, region in leaf_regions(tree, schema):
        if all(each.missing or not each.has_no_value for each in region.values()):
            yield leaf, {f: r for f, r in region.items() if not r.is_all_of(schema.features[f])}


def ways_to(child: int, tree: Tree, schema: Schema) -> Iterator[Region]:
    """Each way from a split to one of its children: by its own feature, or by a surrogate."""
    feature, branch = _branch_to(child, tree, schema)
    yield {feature: branch}
    if tree.surrogates and _has_surrogates(tree, split := split_above(child)):
        unplaced, right = {feature: _NO_VALUE}, is_right_child(child)
        for index in range(*tree.surrogates.bounds[split : split + 2]):
            feature = int(tree.surrogates.feature[index])
            yield unplaced | {feature: side_of_surrogate(tree.surrogates, schema, index, right)}
            unplaced = unplaced | {feature: _passed_over(tree.surrogates, schema, index)}
        if tree.splits.gaps_right[split] == right:
            yield unplaced


def side_of_split(tree: Tree, schema: Schema, split: int, right: bool) -> Range:
    splits, feature = tree.splits, schema.features[tree.splits.feature[split]]
    missing = bool(splits.gaps_right[split]) == right and not _has_surrogates(tree, split)
    if not feature.takes_subsets:
        return _side_of_threshold(feature, float(splits.threshold[split]), right, missing)
    levels = np.flatnonzero(levels_going_right(splits, split, len(feature.levels)) == right)
    return Range(levels=frozenset(levels.tolist()), missing=missing)


def side_of_surrogate(surrogates: Surrogates, schema: Schema, index: int, right: bool) -> Range:
    feature = schema.features[surrogates.feature[index]]
    if feature.takes_subsets:
        levels = levels_by_side(surrogates, index)[right]
        return Range(levels=frozenset(levels.tolist()), missing=False)
    is_above = right != surrogates.flipped[index]
    return _side_of_threshold(feature, float(surrogates.threshold[index]), is_above, False)


def _side_of_threshold(feature: Feature, threshold: float, is_above: bool, missing: bool) -> Range:
    if feature.ordered:
        levels = (level for level in range(len(feature.levels)) if (level > threshold) == is_above)
        return Range(levels=frozenset(levels), missing=missing)
    if is_above:
        return Range(above=threshold, missing=missing)
    return Range(up_to=threshold, missing=missing)


def _branch_to(child: int, tree: Tree, schema: Schema) -> tuple[int, Range]:
    split = split_above(child)
    side = side_of_split(tree, schema, split, is_right_child(child))
    return int(tree.splits.feature[split]), side


def _has_surrogates(tree: Tree, split: int) -> bool:
    surrogates = tree.surrogates
    return bool(surrogates and surrogates.bounds[split] < surrogates.bounds[split + 1])


def _narrow(region: Region, feature: int, allowed: Range) -> Range:
    region[feature] = region.get(feature, Range()).within(allowed)
    return region[feature]


def _follow_surrogates(
    child: int, surrogates: Surrogates, schema: Schema, row: Mapping[int, float], region: Region
) -> tuple[int, Condition] | None:
    """The surrogate that places the row. `region` is narrowed by it, and by each that could not."""
    for index in range(*surrogates.bounds[split_above(child) :][:2]):
        feature = int(surrogates.feature[index])
        if (passed_over := _passed_over(surrogates, schema, index)).holds(row[feature]):
            _narrow(region, feature, passed_over)
            continue
        side = side_of_surrogate(surrogates, schema, index, is_right_child(child))
        _narrow(region, feature, side)
        return feature, side.conditions(schema.features[feature])[0]
    return None


def _passed_over(surrogates: Surrogates, schema: Schema, index: int) -> Range:
    """The values that a surrogate cannot place."""
    feature = schema.features[surrogates.feature[index]]
    if not feature.takes_subsets:
        return _NO_VALUE
    placed = np.concatenate(levels_by_side(surrogates, index)).tolist()
    return Range(levels=frozenset(range(len(feature.levels))).difference(placed))
