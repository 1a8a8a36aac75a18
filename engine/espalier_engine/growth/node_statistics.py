"""Kernels that fill in each node's samples, tally, cost, value and counts, all zero on entry."""

import math
from typing import NamedTuple

from espalier_engine.growth.criteria import ROWS, SUMS, TIE, WEIGHT, Criterion
from espalier_engine.growth.samples import Nodes, Samples, weight_at
from espalier_engine.growth.search.ordering import sort_by_key
from espalier_engine.runtime.arrays import Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import inlined, kernel, unsigned


class Outcomes(NamedTuple):
    """The targets and weight of each row of the dataset."""

    targets: Floats  # [output, row]
    weights: Floats
    first_slot: Indices  # Where each output's classes begin.


@inlined
def _weigh(outcomes: Outcomes, samples: Samples, nodes: Nodes, node: int) -> float:
    start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
    total = 0.0 if len(samples.weight) else float(stop - start)
    for position in range(start, stop if len(samples.weight) else start):
        samples.weight[position] = outcomes.weights[samples.rows[position]]
        total += samples.weight[position]
    nodes.tally[node, ROWS], nodes.tally[node, WEIGHT] = stop - start, total
    return total


@inlined
def _count_two_classes(
    target: Floats, samples: Samples, start: int, stop: int, by_class: Floats, count: SmallInts
) -> None:
    """Count a node's two classes in registers. Counts in memory would wait for the row before."""
    ones, zeros_weight, ones_weight = 0.0, 0.0, 0.0
    for position in range(start, stop):
        label, weight = target[samples.rows[position]], weight_at(samples, position)
        samples.amount[position] = weight * label
        ones += label
        zeros_weight += weight * (1 - label)
        ones_weight += weight * label
    by_class[0] = zeros_weight
    by_class[1] = ones_weight
    count[0] = stop - start - ones
    count[1] = ones


@kernel
def describe_classes(
    criterion: Criterion,
    outcomes: Outcomes,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
) -> None:
    outputs = unsigned(criterion.n_outputs)
    for node in range(len(nodes.start)):
        start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
        by_class, count, total = value[node], counts[node], _weigh(outcomes, samples, nodes, node)
        if criterion.two_classes:
            _count_two_classes(outcomes.targets[0], samples, start, stop, by_class, count)
        for output in range(unsigned(0 if criterion.two_classes else outputs)):
            target, first = outcomes.targets[output], outcomes.first_slot[output]
            for position in range(start, stop):
                slot = first + unsigned(int(target[samples.rows[position]]))
                entry, weight = position * outputs + output, weight_at(samples, position)
                if len(samples.slot):
                    samples.slot[entry] = slot
                samples.amount[entry] = weight
                count[slot] += 1
                by_class[slot] += weight
        for slot in range(len(count)):
            own = total if count[slot] == stop - start else min(by_class[slot], total)
            nodes.tally[node, SUMS + (0 if criterion.two_classes else slot)] = own
            by_class[slot] = own / total
            if not criterion.logarithmic:
                nodes.cost[node] += own * (total - own) / total / outputs
            elif own > 0:
                nodes.cost[node] += own * math.log2(total / own) / outputs


@kernel
def describe_means(
    criterion: Criterion,
    outcomes: Outcomes,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
) -> None:
    """Describe nodes by their means. Squared error centres targets, so no offset drowns them."""
    outputs = unsigned(criterion.n_outputs)
    for node in range(len(nodes.start)):
        start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
        total = _weigh(outcomes, samples, nodes, node)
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
                if len(samples.slot):
                    samples.slot[entry] = output
            if not criterion.poisson:  # What is left over is the rounding in the mean.
                mean, cost = mean + left_over / total, cost - left_over * left_over / total
            nodes.tally[node, unsigned(SUMS) + output] = left_over
            nodes.centre[node, output] = centre
            nodes.cost[node] += max(cost, 0.0) / outputs
            value[node, output], counts[node, output] = mean, stop - start


@kernel
def describe_with_ridge(
    criterion: Criterion,
    outcomes: Outcomes,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
) -> None:
    """Describe nodes in one pass. A ridge pulls toward 0, so nothing is centred."""
    target = outcomes.targets[0]
    for node in range(len(nodes.start)):
        start, stop = unsigned(nodes.start[node]), unsigned(nodes.stop[node])
        total, weighted_sum, squares = 0.0, 0.0, 0.0
        for position in range(start, stop):
            row, weight = samples.rows[position], 1.0
            if len(samples.weight):
                samples.weight[position] = weight = outcomes.weights[row]
            samples.amount[position] = amount = weight * target[row]
            total, weighted_sum = total + weight, weighted_sum + amount
            squares += amount * target[row]
        nodes.tally[node, ROWS] = counts[node, 0] = stop - start
        nodes.tally[node, WEIGHT], nodes.tally[node, SUMS] = total, weighted_sum
        value[node, 0] = weighted_sum / (total + criterion.ridge)
        spread = squares - weighted_sum**2 / total
        nodes.cost[node] = spread if spread > TIE * squares else 0.0


@kernel
def describe_by_difference(
    criterion: Criterion,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
    parent: int,
    sibling: int,
    node: int,
    least: Floats,
) -> bool:
    """Describe a node, with a ridge, as its parent less its sibling.

    Return False if the weight or cost falls below `least`, where rounding would show.
    """
    whole, part, rest = nodes.tally[parent], nodes.tally[sibling], nodes.tally[node]
    for i in range(len(rest)):
        rest[i] = whole[i] - part[i]
    apart = part[SUMS] / part[WEIGHT] - rest[SUMS] / rest[WEIGHT]
    between = apart**2 * part[WEIGHT] * rest[WEIGHT] / whole[WEIGHT]
    nodes.cost[node] = nodes.cost[parent] - nodes.cost[sibling] - between
    value[node, 0], counts[node, 0] = rest[SUMS] / (rest[WEIGHT] + criterion.ridge), rest[ROWS]
    least[node, 0], least[node, 1] = least[parent, 0], least[parent, 1]
    return bool(rest[WEIGHT] >= least[node, 0] and nodes.cost[node] >= least[node, 1])


@inlined
def _deviance(count: float, mean: float) -> float:
    """Half the Poisson deviance, as scikit-learn has it."""
    return (
        count * math.log1p((count - mean) / mean) - (count - mean) if count > TIE * mean else mean
    )


@kernel
def describe_medians(
    criterion: Criterion,
    outcomes: Outcomes,
    samples: Samples,
    nodes: Nodes,
    value: Floats,
    counts: SmallInts,
    order: Ints,
    key: Floats,
) -> None:
    """Describe nodes by their medians. A sample's amount is its distance, and its slot its rank."""
    outputs = unsigned(criterion.n_outputs)
    for node in range(len(nodes.start)):
        start, size = unsigned(nodes.start[node]), nodes.stop[node] - nodes.start[node]
        half = _weigh(outcomes, samples, nodes, node) / 2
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
                nodes.cost[node] += weight_at(samples, position) * abs(distance) / outputs
            value[node, output] = nodes.centre[node, output] = median
            counts[node, output] = size
