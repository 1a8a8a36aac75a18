"""The rows of a growing tree, laid out node by node, and what each node holds.

A node is a range of *positions*. Splitting it moves its rows so that each child is a range
again, which keeps everything that the search reads for a node together in memory.
"""

import math
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Indices, Ints, SmallInts
from espalier.engine.growth.criteria import ROWS, SUMS, WEIGHT, Criterion
from espalier.engine.kernel import inlined, kernel, unsigned
from espalier.engine.splits import Splits, goes_right


class Samples(NamedTuple):
    """One entry for each position."""

    rows: Indices
    weight: Floats  # Empty when every row weighs 1.
    slot: Indices  # Empty when a tally has one slot.
    amount: Floats
    moved_to: Indices  # Where the last split of its node sent the row that was here.


class Nodes(NamedTuple):
    """Nodes of one depth, from left to right."""

    start: Ints
    stop: Ints
    tally: Floats  # [node, tally]
    cost: Floats  # weight × impurity; exactly 0 when the node is pure.


def lay_out(rows: Indices, weighted: bool, criterion: Criterion) -> Samples:
    count = len(rows)
    return Samples(
        rows,
        np.empty(count if weighted else 0),
        np.empty(count if criterion.n_slots > 1 else 0, np.uint32),
        np.empty(count),
        np.empty(count, np.uint32),
    )


def take_nodes(nodes: Nodes, chosen: Ints | slice) -> Nodes:
    return Nodes(nodes.start[chosen], nodes.stop[chosen], nodes.tally[chosen], nodes.cost[chosen])


@inlined
def weight_at(samples: Samples, position: int) -> float:
    return float(samples.weight[position]) if len(samples.weight) else 1.0


@inlined
def add_sample(tally: Floats, samples: Samples, position: int) -> None:
    slot = samples.slot[position] if len(samples.slot) else unsigned(0)
    tally[ROWS] += 1
    tally[WEIGHT] += weight_at(samples, position)
    tally[unsigned(SUMS) + slot] += samples.amount[position]


@inlined
def _fetch_weight(samples: Samples, weights: Floats, position: int) -> float:
    if len(samples.weight):
        samples.weight[position] = weights[samples.rows[position]]
    return weight_at(samples, position)


@kernel
def describe_classes(
    criterion: Criterion,
    target: Floats,
    weights: Floats,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
) -> None:
    """Fill in the nodes' samples, tallies, costs, class shares and counts, all zero on entry."""
    for node in range(len(nodes.start)):
        by_class, count, tally = value[node], counts[node], nodes.tally[node]
        for position in range(unsigned(nodes.start[node]), unsigned(nodes.stop[node])):
            label = unsigned(int(target[samples.rows[position]]))
            weight = _fetch_weight(samples, weights, position)
            count[label] += 1
            if len(samples.weight):
                by_class[label] += weight
            samples.amount[position] = weight * label if criterion.two_classes else weight
            if len(samples.slot):
                samples.slot[position] = label
        for label in range(len(count)):
            if not len(samples.weight):
                by_class[label] = count[label]
            tally[ROWS] += count[label]
            tally[WEIGHT] += by_class[label]
            tally[SUMS + (0 if criterion.two_classes else label)] = by_class[label]
        for label in range(len(count)):
            own, total = by_class[label], tally[WEIGHT]
            by_class[label] = own / total
            if not criterion.logarithmic:
                nodes.cost[node] += own * (total - own) / total
            elif own > 0:
                nodes.cost[node] += own * math.log2(total / own)


@kernel
def describe_numbers(
    criterion: Criterion,
    target: Floats,
    weights: Floats,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
) -> None:
    """As `describe_classes`. Targets are centred in each node, so that no offset drowns them."""
    for node in range(len(nodes.start)):
        start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
        first, total, weighted_sum, varies = target[samples.rows[start]], 0.0, 0.0, False
        for position in range(start, stop):
            number = target[samples.rows[position]]
            weight = _fetch_weight(samples, weights, position)
            samples.amount[position] = number
            total += weight
            weighted_sum += weight * number
            varies |= number != first
        mean = weighted_sum / total if varies else first
        drift, squares = 0.0, 0.0  # The drift is what rounding left in the mean.
        for position in range(start, stop):
            residual = samples.amount[position] - mean
            amount = weight_at(samples, position) * residual
            samples.amount[position] = amount
            drift += amount
            squares += amount * residual
        tally = nodes.tally[node]
        tally[ROWS], tally[WEIGHT], tally[SUMS] = stop - start, total, drift
        nodes.cost[node] = max(squares - drift * drift / total, 0.0)
        value[node, 0], counts[node, 0] = mean + drift / total, stop - start


@kernel
def divide(
    values: Floats,
    samples: Samples,
    nodes: Nodes,
    splits: Splits,
    first: int,
    last: int,
    middle: Ints,
    spare: Indices,
) -> None:
    """Move each node's rows to its children, keeping their order, and note where they meet."""
    rows, moved_to = samples.rows, samples.moved_to
    for node in range(first, last):
        start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
        column, right = values[splits.feature[node]], stop
        for position in range(start, stop):
            side = unsigned(goes_right(splits, node, column[rows[position]]))
            moved_to[position], spare[position] = side, rows[position]
            right -= side
        middle[node], left = right, start
        for position in range(start, stop):
            side = unsigned(moved_to[position])
            destination = right if side else left
            moved_to[position], rows[destination] = destination, spare[position]
            left += unsigned(1) - side
            right += side
