"""The rows of a growing tree, laid out node by node.

A node is a range of *positions*. Splitting it moves its rows so that each child is a range
again, which keeps everything that the search reads for a node together in memory.
"""

from dataclasses import dataclass

import numpy as np

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT, Criterion
from espalier_engine.growth.nodes import Node
from espalier_engine.runtime.arrays import Bytes, Floats, Indices
from espalier_engine.runtime.intrinsics import prefetch
from espalier_engine.runtime.kernel import inlined, routine, signed, unsigned
from espalier_engine.runtime.lanes import Four, add_four, four
from espalier_engine.runtime.structs import Struct
from espalier_engine.trees.splits import has_level

AHEAD = unsigned(32)  # How many positions early to ask for a row from memory.


@dataclass
class Samples(Struct):
    """The row at each position, and its weight. `slot` and `amount` have an entry an output."""

    rows: Indices
    weight: Floats
    slot: Indices
    amount: Floats
    n_outputs: int
    is_weighted: bool  # If not, `weight` is never filled in.
    has_slots: bool  # Likewise, where a tally has only one.


def make_samples(criterion: Criterion, rows: Indices) -> Samples:
    entries = len(rows) * criterion.n_outputs
    has_slots = criterion.n_slots > 1 or criterion.by_medians
    arrays = np.empty(len(rows)), np.empty(entries, np.uint32), np.empty(entries)
    return Samples(rows, *arrays, criterion.n_outputs, False, has_slots)


@inlined
def weight_at(samples: Samples, position: int) -> float:
    return float(samples.weight[position]) if samples.is_weighted else 1.0


@inlined
def sample_at(samples: Samples, position: int) -> Four:
    """The tally of one row, where a tally has one slot."""
    return four(1.0, weight_at(samples, position), samples.amount[position], 0.0)


@inlined
def add_sample(tally: Floats, samples: Samples, position: int) -> None:
    """Add the row at this position to a tally."""
    if not samples.has_slots:
        add_four(tally, 0, sample_at(samples, position))
        return
    tally[ROWS] += 1
    tally[WEIGHT] += weight_at(samples, position)
    outputs = unsigned(samples.n_outputs)
    for entry in range(position * outputs, (position + unsigned(1)) * outputs):
        tally[unsigned(SUMS) + samples.slot[entry]] += samples.amount[entry]


@routine
def choose_sides(
    node: Node, column: Floats, is_subset: bool, bits: Bytes, rows: Indices, sides: Indices
) -> None:
    """Write 1 for each of these rows that the node's split sends right, and else 0."""
    threshold, gaps_right, first_bit = node.threshold, node.gaps_right, node.bits
    for position in range(unsigned(len(rows))):
        prefetch(column, rows[min(position + AHEAD, unsigned(len(rows) - 1))])
        value = column[rows[position]]
        if value != value:
            sides[position] = gaps_right
        elif is_subset:
            sides[position] = has_level(bits, first_bit, value)
        else:
            sides[position] = value > threshold


@routine
def count_sides(
    node: Node, column: Floats, rows: Indices, sides: Indices, skips_gaps: bool
) -> tuple[int, int, bool]:
    """The rows that go left, those that go right, and whether gaps are among them."""
    counted, on_right, has_gaps = 0, 0, False
    for position in range(unsigned(node.start), unsigned(node.stop)):
        is_gap = column[rows[position]] != column[rows[position]]
        if not (skips_gaps and is_gap):
            counted, on_right = counted + 1, on_right + signed(sides[position])
            has_gaps |= is_gap
    return counted - on_right, on_right, has_gaps


@routine
def divide(node: Node, rows: Indices, moved_to: Indices, spare: Indices) -> int:
    """Move a node's rows to their sides, in order, and return where the sides meet.

    `moved_to` holds each position's side, and is left with its new position.
    """
    start, stop = unsigned(node.start), unsigned(node.stop)
    left, right = start, stop
    for position in range(start, stop):
        spare[position - start] = rows[position]
        right -= moved_to[position]
    for position in range(start, stop):
        side = unsigned(moved_to[position])
        destination = left + ((right - left) & (unsigned(0) - side))  # With no branch.
        moved_to[position], rows[destination] = destination, spare[position - start]
        left += unsigned(1) - side
        right += side
    return signed(left)
