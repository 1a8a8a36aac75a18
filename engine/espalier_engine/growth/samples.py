"""The rows of a growing tree, laid out node by node.

A node is a range of *positions*. Splitting it moves its rows so that each child is a range
again, which keeps everything that the search reads for a node together in memory.
"""

from typing import NamedTuple

import numpy as np

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT, Criterion
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.intrinsics import prefetch
from espalier_engine.runtime.kernel import inlined, kernel, unsigned
from espalier_engine.trees.splits import Splits, has_level

AHEAD = unsigned(32)  # How many positions early to ask for a row from memory.


class Samples(NamedTuple):
    """The row at each position, and its weight. `slot` and `amount` have an entry an output."""

    rows: Indices
    weight: Floats  # Empty when every row weighs 1.
    slot: Indices  # Empty when a tally has one slot.
    amount: Floats
    moved_to: Indices  # First the side that a split sends the row to, then its new position.
    n_outputs: int


class Nodes(NamedTuple):
    """Nodes of one depth, from left to right."""

    start: Ints
    stop: Ints
    tally: Floats  # [node, tally]
    cost: Floats  # weight × impurity; exactly 0 when the node is pure.
    centre: Floats  # [node, output]: what was subtracted from the targets.


def lay_out(rows: Indices, weighted: bool, criterion: Criterion, with_slots: bool) -> Samples:
    count, outputs = len(rows), criterion.n_outputs
    return Samples(
        rows,
        np.empty(count if weighted else 0),
        np.empty(count * outputs if with_slots else 0, np.uint32),
        np.empty(count * outputs),
        np.empty(count, np.uint32),
        outputs,
    )


def take_nodes(nodes: Nodes, chosen: Ints | slice) -> Nodes:
    return Nodes._make([array[chosen] for array in nodes])


@inlined
def weight_at(samples: Samples, position: int) -> float:
    return float(samples.weight[position]) if len(samples.weight) else 1.0


@inlined
def add_sample(tally: Floats, samples: Samples, position: int) -> None:
    tally[ROWS] += 1
    tally[WEIGHT] += weight_at(samples, position)
    if not len(samples.slot):
        tally[SUMS] += samples.amount[position]
        return
    outputs = unsigned(samples.n_outputs)
    for entry in range(position * outputs, (position + unsigned(1)) * outputs):
        tally[unsigned(SUMS) + samples.slot[entry]] += samples.amount[entry]


@kernel
def choose_sides(
    values: Floats, samples: Samples, nodes: Nodes, splits: Splits, first: int, last: int
) -> None:
    for node in range(first, last):
        column, gaps_right = values[splits.feature[node]], splits.gaps_right[node]
        threshold, bits = splits.threshold[node], splits.level_bounds[node]
        is_subset, stop = bits < splits.level_bounds[node + 1], unsigned(nodes.stop[node])
        for position in range(unsigned(nodes.start[node]), stop):
            prefetch(column, samples.rows[min(position + AHEAD, stop - unsigned(1))])
            value = column[samples.rows[position]]
            if value != value:
                samples.moved_to[position] = gaps_right
            elif is_subset:
                samples.moved_to[position] = has_level(splits.level_bits, bits, value)
            else:
                samples.moved_to[position] = value > threshold


@kernel
def divide(
    rows: Indices, moved_to: Indices, starts: Ints, stops: Ints, middle: Ints, spare: Indices
) -> None:
    """Move each node's rows to their sides, keeping their order, and note where the sides meet."""
    for node in range(len(starts)):
        start, stop = unsigned(starts[node]), unsigned(stops[node])
        left, right = start, stop
        for position in range(start, stop):
            spare[position] = rows[position]
            right -= moved_to[position]
        middle[node] = right
        for position in range(start, stop):
            side = unsigned(moved_to[position])
            destination = left + ((right - left) & (unsigned(0) - side))  # With no branch.
            moved_to[position], rows[destination] = destination, spare[position]
            left += unsigned(1) - side
            right += side
