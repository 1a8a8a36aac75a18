"""Describing a node from its rows: their samples, and its tally, cost, value and counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from espalier_engine.growth.criteria import ROWS, SUMS, TIE, WEIGHT, Criterion
from espalier_engine.growth.nodes import Family, Node, Nodes, size_of
from espalier_engine.growth.samples import Samples, weight_at
from espalier_engine.growth.search.context import Scratch, Search
from espalier_engine.growth.search.ordering import sort_by_key
from espalier_engine.runtime.arrays import Floats, Indices, SmallInts
from espalier_engine.runtime.kernel import callee, inlined, spliced, unsigned
from espalier_engine.runtime.structs import Struct


@dataclass
class Outcomes(Struct):
    """The targets and weight of each row of the dataset."""

    targets: Annotated[Floats, "output", "row"]
    weights: Floats
    first_slot: Indices  # Where each output's classes begin.


class Figures(NamedTuple):
    """One node's lines of `Nodes`."""

    tally: Floats
    centre: Floats
    value: Floats
    counts: SmallInts


# Fills in a node's samples and figures, and returns its cost.
Describer = Callable[[Search, Scratch, Outcomes, int], float]


def describer_for(criterion: Criterion) -> Describer:
    if criterion.ridge:
        return with_ridge
    if criterion.by_medians:
        return by_medians
    return by_classes if criterion.has_classes else by_means


@spliced
def _figures_of(nodes: Nodes, index: int) -> Figures:
    return Figures(nodes.tally[index], nodes.centre[index], nodes.value[index], nodes.counts[index])


@inlined
def _weigh(outcomes: Outcomes, samples: Samples, node: Node, tally: Floats) -> float:
    total = float(size_of(node))
    if samples.is_weighted:
        total = 0.0
        for position in range(unsigned(node.start), unsigned(node.stop)):
            samples.weight[position] = outcomes.weights[samples.rows[position]]
            total += samples.weight[position]
    tally[ROWS], tally[WEIGHT] = size_of(node), total
    return total


@inlined
def _count_two_classes(target: Floats, samples: Samples, node: Node, own: Figures) -> None:
    """Count a node's two classes in registers. Counts in memory would wait for the row before."""
    ones, zeros_weight, ones_weight = 0.0, 0.0, 0.0
    for position in range(unsigned(node.start), unsigned(node.stop)):
        label, weight = target[samples.rows[position]], weight_at(samples, position)
        samples.amount[position] = weight * label
        ones += label
        zeros_weight += weight * (1 - label)
        ones_weight += weight * label
    own.value[0], own.value[1] = zeros_weight, ones_weight
    own.counts[0], own.counts[1] = size_of(node) - ones, ones


@inlined
def _count_classes(outcomes: Outcomes, samples: Samples, node: Node, own: Figures) -> None:
    outputs = unsigned(samples.n_outputs)
    for slot in range(len(own.counts)):
        own.counts[slot], own.value[slot] = 0, 0.0
    for output in range(outputs):
        target, first = outcomes.targets[output], outcomes.first_slot[output]
        for position in range(unsigned(node.start), unsigned(node.stop)):
            slot = first + unsigned(int(target[samples.rows[position]]))
            entry, weight = position * outputs + output, weight_at(samples, position)
            samples.slot[entry], samples.amount[entry] = slot, weight
            own.counts[slot] += 1
            own.value[slot] += weight


@callee
def by_classes(search: Search, scratch: Scratch, outcomes: Outcomes, index: int) -> float:
    """Describe a node by its class shares, for Gini or entropy."""
    criterion, samples = search.criterion, search.samples
    node, own = search.nodes.records[index], _figures_of(search.nodes, index)
    total, cost = _weigh(outcomes, samples, node, own.tally), 0.0
    if criterion.two_classes:
        _count_two_classes(outcomes.targets[0], samples, node, own)
    else:
        _count_classes(outcomes, samples, node, own)
    for slot in range(len(own.counts)):
        weight = total if own.counts[slot] == size_of(node) else min(own.value[slot], total)
        own.tally[SUMS + (0 if criterion.two_classes else slot)] = weight
        own.value[slot] = weight / total
        if not criterion.logarithmic:
            cost += weight * (total - weight) / total / criterion.n_outputs
        elif weight > 0:
            cost += weight * math.log2(total / weight) / criterion.n_outputs
    return cost


@callee
def by_means(search: Search, scratch: Scratch, outcomes: Outcomes, index: int) -> float:
    """Describe a node by its mean, for squared error or Poisson.

    Squared error centres the targets, so that a large offset costs no precision.
    """
    criterion, samples = search.criterion, search.samples
    node, own = search.nodes.records[index], _figures_of(search.nodes, index)
    start, stop, outputs = unsigned(node.start), unsigned(node.stop), unsigned(criterion.n_outputs)
    total, whole_cost = _weigh(outcomes, samples, node, own.tally), 0.0
    for output in range(outputs):
        target = outcomes.targets[output]
        first, weighted_sum, varies = target[samples.rows[start]], 0.0, False
        for position in range(start, stop):
            number = target[samples.rows[position]]
            samples.amount[position * outputs + output] = number
            weighted_sum += weight_at(samples, position) * number
            varies |= number != first
        mean = weighted_sum / total if varies else first
        centre, left_over, cost = 0.0 if criterion.poisson else mean, 0.0, 0.0
        for position in range(start, stop):
            entry, weight = position * outputs + output, weight_at(samples, position)
            number = samples.amount[entry] - centre
            samples.amount[entry] = weight * number
            left_over += weight * number
            cost += weight * (_deviance(number, mean) if criterion.poisson else number * number)
            if samples.has_slots:
                samples.slot[entry] = output
        if not criterion.poisson:  # What is left over is the rounding in the mean.
            mean, cost = mean + left_over / total, cost - left_over * left_over / total
        own.tally[unsigned(SUMS) + output], own.centre[output] = left_over, centre
        own.value[output], own.counts[output] = mean, stop - start
        whole_cost += max(cost, 0.0) / outputs
    return whole_cost


@inlined
def _deviance(count: float, mean: float) -> float:
    """Half the Poisson deviance, as scikit-learn has it."""
    return (
        count * math.log1p((count - mean) / mean) - (count - mean) if count > TIE * mean else mean
    )


@callee
def with_ridge(search: Search, scratch: Scratch, outcomes: Outcomes, index: int) -> float:
    """Describe a node by its mean under a ridge.

    A ridge pulls toward 0, so nothing is centred, and one pass will do.
    """
    criterion, samples = search.criterion, search.samples
    node, own = search.nodes.records[index], _figures_of(search.nodes, index)
    target, total, weighted_sum, squares = outcomes.targets[0], 0.0, 0.0, 0.0
    for position in range(unsigned(node.start), unsigned(node.stop)):
        row, weight = samples.rows[position], 1.0
        if samples.is_weighted:
            samples.weight[position] = weight = outcomes.weights[row]
        samples.amount[position] = amount = weight * target[row]
        total, weighted_sum = total + weight, weighted_sum + amount
        squares += amount * target[row]
    own.tally[ROWS] = own.counts[0] = size_of(node)
    own.tally[WEIGHT], own.tally[SUMS] = total, weighted_sum
    own.value[0] = weighted_sum / (total + criterion.ridge)
    spread = squares - weighted_sum**2 / total
    return spread if spread > TIE * squares else 0.0


@inlined
def describe_by_difference(ridge: float, nodes: Nodes, family: Family) -> None:
    """With a ridge, describe the larger child as its parent less its sibling, with no samples."""
    parent, sibling, index = family
    whole, part, rest = nodes.tally[parent], nodes.tally[sibling], nodes.tally[index]
    for i in range(len(rest)):
        rest[i] = whole[i] - part[i]
    apart = part[SUMS] / part[WEIGHT] - rest[SUMS] / rest[WEIGHT]
    between = apart**2 * part[WEIGHT] * rest[WEIGHT] / whole[WEIGHT]
    nodes.records[index].cost = nodes.records[parent].cost - nodes.records[sibling].cost - between
    nodes.value[index, 0], nodes.counts[index, 0] = rest[SUMS] / (rest[WEIGHT] + ridge), rest[ROWS]
    nodes.centre[index, 0] = 0.0


@callee
def by_medians(search: Search, scratch: Scratch, outcomes: Outcomes, index: int) -> float:
    """Describe a node by its median, for absolute error.

    A sample's amount is its distance from the median, and its slot is its rank.
    """
    criterion, samples = search.criterion, search.samples
    node, own = search.nodes.records[index], _figures_of(search.nodes, index)
    start, size, outputs = unsigned(node.start), size_of(node), unsigned(criterion.n_outputs)
    order, key = scratch.ranked.sequence, scratch.numbers
    half, cost = _weigh(outcomes, samples, node, own.tally) / 2, 0.0
    for output in range(outputs):
        for i in range(size):
            order[i], key[i] = i, outcomes.targets[output, samples.rows[start + unsigned(i)]]
        sort_by_key(order[:size], key)
        below, lower, upper = 0.0, 0.0, 0.0
        for rank in range(size):
            if below < half * (1 - TIE):
                lower = key[order[rank]]
            if below <= half * (1 + TIE):
                upper = key[order[rank]]
            below += weight_at(samples, start + unsigned(order[rank]))
        median = lower + (upper - lower) / 2
        for rank in range(size):
            position, distance = start + unsigned(order[rank]), key[order[rank]] - median
            samples.slot[position * outputs + output] = rank
            samples.amount[position * outputs + output] = distance
            cost += weight_at(samples, position) * abs(distance) / outputs
        own.value[output] = own.centre[output] = median
        own.tally[unsigned(SUMS) + output], own.counts[output] = 0.0, size
    return cost
