"""Isotonic regression on a tree's leaves: the values nearest their own that keep the constraints.

Two leaves must be in order when a row can pass from one to the other by a rise in a constrained
feature alone. Few such pairs are ever out of order, so the fit takes in only those that are, and
looks again until none is left. Leaves that are pooled share their weighted mean, which keeps the
mean of the whole tree.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Ints, bounds_of
from espalier.engine.kernel import kernel
from espalier.engine.tree import Tree

_ROUNDING = 1e-12


def constrained(tree: Tree, trends: Sequence[int]) -> Tree:
    """The tree with its leaves in order, less the splits that then make no difference.

    With a trend of 1 the number, or the last class's share, must rise with a feature; with -1 fall.
    """
    if not any(trends):
        return tree
    own, weight = tree.value[:, -1], tree.statistics.weight
    fitted, pairs, boxes = own, np.empty((2, 0), np.int64), _boxes_of(tree)
    while (found := _pairs_out_of_order(tree, boxes, np.array(trends), fitted)).size:
        pairs = np.hstack([pairs, found])
        fitted = isotonic_regression(own, weight, *pairs)
    if fitted is own:
        return tree
    least, most = _ranges_below(tree, fitted)
    value, moved = tree.value.copy(), (least == most) & (least != own)
    value[moved, 0] = 1 - least[moved]  # Of two classes, the first. A number is set below.
    value[moved, -1] = least[moved]
    return replace(tree, value=value).keeping((least < most)[tree.is_split])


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
        low, high = (
            np.where(divides & is_above, mean, low),
            np.where(divides & ~is_above, mean, high),
        )
        block = block_after


class _Boxes(NamedTuple):
    """What reaches each node, as [node, one of the tree's split features]."""

    column: Ints  # Each split's.
    above: Floats
    up_to: Floats
    takes_gaps: Flags
    levels: dict[int, Bytes]  # By column, for a category: [node, its level set].


def _boxes_of(tree: Tree) -> _Boxes:
    splits = tree.splits
    features, column = np.unique(splits.feature, return_inverse=True)
    shape, sizes = (len(tree), len(features)), np.diff(splits.level_bounds)
    above, up_to, takes_gaps = np.full(shape, -np.inf), np.full(shape, np.inf), np.ones(shape, bool)
    sets = set(zip(column[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True))
    levels = {at: np.full((len(tree), size), 255, np.uint8) for at, size in sets}
    # Surrogates may send a gap either way.
    is_fixed = (
        np.diff(tree.surrogates.bounds) == 0 if tree.surrogates else np.ones_like(sizes, bool)
    )
    for depth in range(tree.depth):
        at = np.flatnonzero(tree.depths[tree.split_nodes] == depth)
        parents, left, right = tree.split_nodes[at], 2 * at + 1, 2 * at + 2
        for box in (above, up_to, takes_gaps, *levels.values()):
            box[left] = box[right] = box[parents]
        fixed, cut = at[is_fixed[at]], at[sizes[at] == 0]
        takes_gaps[2 * fixed + 2 - splits.gaps_right[fixed], column[fixed]] = False
        np.minimum.at(up_to, (2 * cut + 1, column[cut]), splits.threshold[cut])
        np.maximum.at(above, (2 * cut + 2, column[cut]), splits.threshold[cut])
        for place, box in levels.items():
            own = at[column[at] == place]
            bits = splits.level_bits[splits.level_bounds[own, None] + np.arange(box.shape[1])]
            box[2 * own + 1] &= ~bits
            box[2 * own + 2] &= bits
    return _Boxes(column, above, up_to, takes_gaps, levels)


def _pairs_out_of_order(tree: Tree, boxes: _Boxes, trends: Ints, values: Floats) -> Ints:
    """[lower or upper, pair]: leaves that touch at a constrained split, and break its trend.

    Both sides of each such split are walked down together, for as long as they touch and their
    values overlap.
    """
    least, most = _ranges_below(tree, values)
    trend = trends[tree.splits.feature] * np.isfinite(tree.splits.threshold)
    split = np.flatnonzero(trend)
    pairs = np.array([2 * split + 1 + (trend[split] < 0), 2 * split + 2 - (trend[split] < 0)])
    across, found = boxes.column[split], [np.empty((2, 0), np.int64)]
    while pairs.size:
        overlaps = most[pairs[0]] > least[pairs[1]]
        is_done = ~tree.is_split[pairs].any(axis=0)
        found.append(pairs[:, overlaps & is_done])
        pairs, across = pairs[:, overlaps & ~is_done], across[overlaps & ~is_done]
        side = np.where(tree.is_split[pairs], pairs, len(tree)).argmin(axis=0)  # The higher one.
        left = tree.left[pairs[side, np.arange(len(side))]]
        pairs, across, tested = np.tile(pairs, 2), np.tile(across, 2), boxes.column[left // 2]
        pairs[np.tile(side, 2), np.arange(len(across))] = np.append(left, left + 1)
        touches = _touch(boxes, pairs, np.tile(tested, 2), across)
        pairs, across = pairs[:, touches], across[touches]
    return np.hstack(found)


def _touch(boxes: _Boxes, pairs: Ints, tested: Ints, across: Ints) -> Flags:
    """Whether two nodes share a value of `tested`, or else meet in it if that is `across`."""
    above, up_to = boxes.above[pairs, tested], boxes.up_to[pairs, tested]
    shares = above.max(axis=0) < up_to.min(axis=0)
    for place, box in boxes.levels.items():
        own = pairs[:, tested == place]
        shares[tested == place] = (box[own[0]] & box[own[1]]).any(axis=1)
    meets = (above.max(axis=0) == up_to.min(axis=0)) & (above < up_to).all(axis=0)
    shares |= boxes.takes_gaps[pairs, tested].all(axis=0)
    return np.asarray(np.where(tested == across, meets, shares))


def _ranges_below(tree: Tree, values: Floats) -> tuple[Floats, Floats]:
    """For each node, the least and the greatest value of its leaves."""
    least, most = values.copy(), values.copy()
    for depth in reversed(range(tree.depth)):
        at = np.flatnonzero(tree.depths[tree.split_nodes] == depth)
        least[tree.split_nodes[at]] = np.minimum(least[2 * at + 1], least[2 * at + 2])
        most[tree.split_nodes[at]] = np.maximum(most[2 * at + 1], most[2 * at + 2])
    return least, most


def _upper_set(excess: Floats, noise: Floats, ends: Ints) -> Flags:
    """The entries with the most excess in all that take in the upper end of each of their pairs."""
    count, tails = len(excess), ends.T.ravel()  # Arc 2i goes up pair i, and arc 2i + 1 back down.
    arcs, bounds = np.argsort(tails, kind="stable"), bounds_of(np.bincount(tails, minlength=count))
    room, is_above = np.tile([np.inf, 0.0], len(tails) // 2), np.zeros(count, np.bool_)
    came_by, queue = np.full(count, -1), np.empty(count, np.int64)
    _drain(excess, noise, tails, arcs, bounds, room, came_by, queue, is_above)
    return is_above


@kernel
def _drain(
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
            queue[0], head, length = source, 0, 1
            while head < length and excess[queue[head]] >= 0:
                for arc in arcs[bounds[queue[head]] : bounds[queue[head] + 1]]:
                    to = tails[arc ^ 1]
                    if room[arc] > 0 and came_by[to] < 0 and to != source and not is_stuck[to]:
                        came_by[to], queue[length] = arc, to
                        length += 1
                head += 1
            if head < length:
                at = sink = queue[head]
                amount = min(excess[source], -excess[sink])
                while at != source:
                    amount, at = min(amount, room[came_by[at]]), tails[came_by[at]]
                at = sink
                while at != source:
                    room[came_by[at]] -= amount
                    room[came_by[at] ^ 1] += amount
                    at = tails[came_by[at]]
                excess[source] -= amount
                excess[sink] += amount
            for reached in queue[:length]:
                came_by[reached], is_stuck[reached] = -1, head == length
