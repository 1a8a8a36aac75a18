"""Isotonic regression on a tree's leaves: the values nearest their own that keep the constraints.

Two leaves must be in order when a row can pass from one to the other by a rise in a constrained
feature alone. There are many such pairs, so the fit takes in only each leaf's worst, and looks
again until none is out of order. Leaves that are pooled share their weighted mean, which keeps the
mean of the whole tree.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints, bounds_of
from espalier_engine.runtime.kernel import inlined, kernel
from espalier_engine.trees.splits import Splits
from espalier_engine.trees.tree import Tree

_ROUNDING = 1e-12


def constrained(tree: Tree, trends: Sequence[int]) -> Tree:
    """The tree with its leaves in order, less the splits that then make no difference.

    With a trend of 1 the number, or the last class's share, must rise with a feature; with -1 fall.
    """
    if not any(trends):
        return tree
    own, weight, boxes = tree.value[:, -1].copy(), tree.statistics.weight, _boxes_of(tree)
    trend = np.array(trends)[tree.splits.feature] * np.isfinite(tree.splits.threshold)
    fitted, pairs, waiting = own, np.empty((2, 0), int), np.empty((2 * tree.depth + 1, 2), int)
    while True:
        least, most = fitted.copy(), fitted.copy()
        _fill_ranges(tree.split_nodes, least, most)
        worst = np.tile(np.arange(len(tree)), (2, 1))
        _find_violations(boxes, trend, least, most, waiting, worst)
        side, leaves = np.nonzero(worst != np.arange(len(tree)))
        if not len(leaves):
            break
        found = np.where(side, [leaves, worst[1, leaves]], [worst[0, leaves], leaves])
        pairs = np.hstack([pairs, found])
        fitted = isotonic_regression(own, weight, *pairs)
    if fitted is own:
        return tree
    value, moved = tree.value.copy(), (least == most) & (least != own)
    value[moved, 0] = 1 - least[moved]  # Of two classes, the first. A number is set below.
    value[moved, -1] = least[moved]
    return replace(tree, value=value).with_splits((least < most)[tree.is_split] | tree.is_pinned)


def isotonic_regression(values: Floats, weights: Floats, lower: Ints, upper: Ints) -> Floats:
    """The nearest values, by weighted squares, with each `lower` at most its `upper`.

    Every block of entries is divided into those that end above its mean and the rest, which is a
    minimum cut, until no block divides.
    """
    entries, ends = np.unique([lower, upper], return_inverse=True)
    own, weight, ends = values[entries], weights[entries], ends.reshape(2, -1)
    block = np.zeros(len(own), np.int64)
    low, high = np.full(len(own), -np.inf), np.full(len(own), np.inf)
    while True:
        totals, sizes = np.bincount(block, weight * own), np.bincount(block)
        mean = np.where(sizes[block] > 1, (totals / np.bincount(block, weight))[block], own)
        mean = mean.clip(low, high)  # Rounding must not undo an earlier division.
        ends = ends[:, block[ends[0]] == block[ends[1]]]
        is_above = _upper_set(weight * (own - mean), _ROUNDING * weight * np.abs(own).max(), ends)
        blocks, block_after = np.unique(2 * block + is_above, return_inverse=True)
        if len(blocks) == len(sizes):
            fitted = values.copy()
            fitted[entries] = mean
            return fitted
        count_above = np.bincount(block, is_above)[block]
        divides = (count_above > 0) & (count_above < sizes[block])
        low = np.where(divides & is_above, mean, low)
        high = np.where(divides & ~is_above, mean, high)
        block = block_after


class _Boxes(NamedTuple):
    """What reaches each node, as [node, column], with a column for each feature that is split."""

    split_of: Ints  # By node, and -1 for a leaf.
    column: Ints  # By split.
    above: Floats
    up_to: Floats
    takes_gaps: Flags
    levels: Bytes  # Column `c` has the bytes `level_bounds[c]:level_bounds[c + 1]`.
    level_bounds: Ints


def _boxes_of(tree: Tree) -> _Boxes:
    splits = tree.splits
    _, first, column = np.unique(splits.feature, return_index=True, return_inverse=True)
    shape, level_bounds = (len(tree), len(first)), bounds_of(np.diff(splits.level_bounds)[first])
    boxes = _Boxes(
        np.where(tree.is_split, tree.left // 2, -1),
        column,
        np.full(shape, -np.inf),
        np.full(shape, np.inf),
        np.ones(shape, np.bool_),
        np.full((len(tree), level_bounds[-1]), 255, np.uint8),
        level_bounds,
    )
    has_surrogates = np.zeros(len(column), np.bool_)
    if tree.surrogates:
        has_surrogates = np.diff(tree.surrogates.bounds) > 0
    _narrow_boxes(boxes, tree.split_nodes, splits, has_surrogates)
    return boxes


@kernel
def _narrow_boxes(boxes: _Boxes, split_nodes: Ints, splits: Splits, has_surrogates: Flags) -> None:
    """Give each child its parent's box, narrowed by the split between them."""
    for split, node in enumerate(split_nodes):
        left, right, column = 2 * split + 1, 2 * split + 2, boxes.column[split]
        for child in (left, right):
            for each in range(boxes.above.shape[1]):
                boxes.above[child, each] = boxes.above[node, each]
                boxes.up_to[child, each] = boxes.up_to[node, each]
                boxes.takes_gaps[child, each] = boxes.takes_gaps[node, each]
            for byte in range(boxes.levels.shape[1]):
                boxes.levels[child, byte] = boxes.levels[node, byte]
        if not has_surrogates[split]:  # They may send a gap either way.
            boxes.takes_gaps[left if splits.gaps_right[split] else right, column] = False
        bits = splits.level_bits[splits.level_bounds[split] : splits.level_bounds[split + 1]]
        for byte in range(len(bits)):
            boxes.levels[left, boxes.level_bounds[column] + byte] &= ~bits[byte]
            boxes.levels[right, boxes.level_bounds[column] + byte] &= bits[byte]
        if not len(bits):
            boxes.up_to[left, column] = min(boxes.up_to[node, column], splits.threshold[split])
            boxes.above[right, column] = max(boxes.above[node, column], splits.threshold[split])


@kernel
def _fill_ranges(split_nodes: Ints, least: Floats, most: Floats) -> None:
    """Give each split's node the least and the greatest value of its leaves."""
    for split in range(len(split_nodes) - 1, -1, -1):
        least[split_nodes[split]] = min(least[2 * split + 1], least[2 * split + 2])
        most[split_nodes[split]] = max(most[2 * split + 1], most[2 * split + 2])


@inlined
def _are_adjacent(boxes: _Boxes, one: int, other: int, column: int, across: int) -> bool:
    """Whether two nodes share a value in `column`, or else meet in it if that is `across`."""
    above = max(boxes.above[one, column], boxes.above[other, column])
    up_to = min(boxes.up_to[one, column], boxes.up_to[other, column])
    if column == across:
        has_values = boxes.above[one, column] < boxes.up_to[one, column]
        return bool(above == up_to and has_values)
    first, last = boxes.level_bounds[column], boxes.level_bounds[column + 1]
    shares = first == last and above < up_to
    for byte in range(first, last):
        shares |= boxes.levels[one, byte] & boxes.levels[other, byte] != 0
    return bool(shares or (boxes.takes_gaps[one, column] and boxes.takes_gaps[other, column]))


@kernel
def _find_violations(
    boxes: _Boxes, trend: Ints, least: Floats, most: Floats, waiting: Ints, worst: Ints
) -> None:
    """For each leaf, find the highest leaf that should be below it and the lowest to be above.

    Both sides of each constrained split are walked down together, while they touch and their
    values overlap. In a pair, the first should be the lower.
    """
    for split in range(len(trend)):
        waiting[0, 0] = 2 * split + (1 if trend[split] > 0 else 2)
        waiting[0, 1] = 2 * split + (2 if trend[split] > 0 else 1)
        size = abs(trend[split])
        while size:
            size -= 1
            lower, upper = waiting[size, 0], waiting[size, 1]
            if most[lower] <= least[upper]:
                continue
            opened = max(boxes.split_of[lower], boxes.split_of[upper])
            if opened < 0:
                if most[lower] > most[worst[0, upper]]:
                    worst[0, upper] = lower
                if most[upper] < most[worst[1, lower]]:
                    worst[1, lower] = upper
                continue
            is_lower = opened == boxes.split_of[lower]
            other, column = upper if is_lower else lower, boxes.column[opened]
            for child in (2 * opened + 1, 2 * opened + 2):
                if _are_adjacent(boxes, child, other, column, boxes.column[split]):
                    waiting[size, 0] = child if is_lower else other
                    waiting[size, 1] = other if is_lower else child
                    size += 1


def _upper_set(excess: Floats, noise: Floats, ends: Ints) -> Flags:
    """Mark the set with the most excess in all that holds the upper end of each of its pairs."""
    count, tails = len(excess), ends.T.ravel()  # Arc 2i goes up pair i, and arc 2i + 1 back down.
    arcs, bounds = np.argsort(tails, kind="stable"), bounds_of(np.bincount(tails, minlength=count))
    room, is_above = np.tile([np.inf, 0.0], len(tails) // 2), np.zeros(count, np.bool_)
    came_by, queue = np.full(count, -1), np.empty(count, np.int64)
    _max_flow(excess, noise, tails, arcs, bounds, room, came_by, queue, is_above)
    return is_above


@kernel
def _max_flow(
    excess: Floats,
    noise: Floats,
    tails: Ints,
    arcs: Ints,
    bounds: Ints,
    room: Floats,
    came_by: Ints,
    queue: Ints,
    is_stuck: Flags,
) -> None:
    """Send each excess along the shortest path to a shortfall. Mark all that cannot reach one."""
    for source in range(len(excess)):
        while excess[source] > noise[source] and not is_stuck[source]:
            queue[0], head, length, is_open = source, 0, 1, True
            while head < length and is_open:
                entry = queue[head]
                if excess[entry] < 0:
                    is_open = _augment(excess, tails, room, came_by, source, entry)
                for arc in arcs[bounds[entry] : bounds[entry + 1]]:
                    to = tails[arc ^ 1]
                    if room[arc] > 0 and came_by[to] < 0 and to != source and not is_stuck[to]:
                        came_by[to], queue[length] = arc, to
                        length += 1
                head += 1
            for reached in queue[:length]:
                came_by[reached], is_stuck[reached] = -1, is_open


@inlined
def _augment(
    excess: Floats, tails: Ints, room: Floats, came_by: Ints, source: int, sink: int
) -> bool:
    """Send as much as the path takes. True if the sink is filled, so the search can go on."""
    at, spare = sink, excess[source]
    while at != source:
        spare, at = min(spare, room[came_by[at]]), tails[came_by[at]]
    at, amount = sink, min(spare, -excess[sink])
    while at != source:
        room[came_by[at]] -= amount
        room[came_by[at] ^ 1] += amount
        at = tails[came_by[at]]
    excess[source] -= amount
    excess[sink] += amount
    return bool(amount < spare)
