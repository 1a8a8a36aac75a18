"""What a split gains, from the tallies of its two sides.

A *tally* describes a set of rows as [rows, weight, sum, sum, …], where each row adds an
*amount* to one *slot* among the sums:

    squared error   one slot; the amount is weight × (target − the node's mean)
    with a ridge    one slot; the amount is weight × target
    Poisson         one slot; the amount is weight × target
    two classes     one slot; the amount is the weight of a row of the second class, else 0
    more classes    a slot for each; the amount is the row's weight

A tally is padded with zeros to whole vectors, so that one instruction adds a row to most.

Several outputs each have their own slots. Gini is squared error on class indicators, and entropy
is Poisson deviance on them, so two formulas serve all four: a sum of squares and a sum of
logarithms. Both measure how far the sides stray from their expected sums, which avoids
subtracting one large impurity from another. Absolute error has no tally: see `medians.py`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from espalier_engine.data.schema import Schema
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.kernel import inlined, routine, signed, unsigned
from espalier_engine.runtime.lanes import LANES, four, load, store
from espalier_engine.runtime.structs import Struct

ROWS, WEIGHT, SUMS = 0, 1, 2

# Gains closer than this share of their node's cost differ by rounding alone, and are tied.
TIE = 1e-11


@dataclass
class Criterion(Struct):
    """A split criterion, as the flags and sizes that the kernels read."""

    logarithmic: bool
    poisson: bool
    allows_zero: bool
    of_rates: bool  # Weights are exposures, so a row is no unit of anything.
    by_medians: bool
    has_classes: bool
    two_classes: bool
    skips_gaps: bool  # A feature is judged on the rows that have it, as surrogates need.
    scale: float  # From the formula's units to the criterion's, which is a mean over outputs.
    n_outputs: int
    n_slots: int
    ridge: float


class Limits(NamedTuple):
    """What a split on one feature in one node must meet."""

    min_rows: int  # On each side.
    trend: int  # If not 0, the sides' means must rise (1) or fall (-1).


def make_criterion(options: GrowthOptions, schema: Schema) -> Criterion:
    two_classes, n_outputs = schema.has_two_classes, len(schema.targets)
    scale = {"entropy": 1 / math.log(2), "gini": 2.0 if two_classes else 1.0}
    return Criterion(
        options.criterion in ("entropy", "poisson"),
        options.criterion == "poisson",
        options.allows_zero,
        schema.targets[0].is_rate,
        options.criterion == "absolute_error",
        schema.has_classes,
        two_classes,
        options.missing == "surrogate",
        scale.get(options.criterion, 1.0) / n_outputs,
        n_outputs,
        1 if two_classes else schema.width,
        float(options.l2),
    )


def tally_length(criterion: Criterion) -> int:
    return -(-(SUMS + criterion.n_slots) // LANES) * LANES


@inlined
def clear(tally: Floats) -> None:
    zeros = four(0.0, 0.0, 0.0, 0.0)
    store(tally, 0, zeros)
    for at in range(unsigned(LANES), unsigned(len(tally)), unsigned(LANES)):
        store(tally, at, zeros)


@inlined
def add(tally: Floats, other: Floats, times: float) -> None:
    store(tally, 0, load(tally, 0) + times * load(other, 0))  # Mostly there is no more.
    for at in range(unsigned(LANES), unsigned(len(tally)), unsigned(LANES)):
        store(tally, at, load(tally, at) + times * load(other, at))


@inlined
def copy(tally: Floats, other: Floats) -> None:
    store(tally, 0, load(other, 0))
    for at in range(unsigned(LANES), unsigned(len(tally)), unsigned(LANES)):
        store(tally, at, load(other, at))


@inlined
def end_of_slots(criterion: Criterion) -> int:
    return SUMS + criterion.n_slots


@inlined
def without_trend(limits: Limits) -> Limits:
    """The limits with no trend, for a split of missing against present, which have no order."""
    return Limits(limits.min_rows, signed(0))


@inlined
def follows_trend(limits: Limits, left: float, right: float) -> bool:
    return (right - left) * limits.trend >= 0


@inlined
def is_allowed(criterion: Criterion, limits: Limits, left: Floats, total: Floats) -> bool:
    """Whether a split meets the least size, the trend and Poisson's need of a sum above 0."""
    if min(left[ROWS], total[ROWS] - left[ROWS]) < limits.min_rows:
        return False
    if criterion.poisson and not criterion.allows_zero:
        for slot in range(SUMS, end_of_slots(criterion)):
            if total[slot] > 0 and min(left[slot], total[slot] - left[slot]) <= TIE * total[slot]:
                return False
    if not limits.trend:
        return True
    on_right = (total[SUMS] - left[SUMS]) / (total[WEIGHT] - left[WEIGHT] + criterion.ridge)
    return follows_trend(limits, left[SUMS] / (left[WEIGHT] + criterion.ridge), on_right)


@inlined
def _divergence(observed: float, expected: float) -> float:
    return observed * math.log(observed / expected) if observed > 0 and expected > 0 else 0.0


@routine
def gain_of(criterion: Criterion, left: Floats, total: Floats) -> float:
    """The fall in weight × impurity from sending `left` one way and the rest the other."""
    weight, on_left = total[WEIGHT], left[WEIGHT]
    on_right, gain = weight - on_left, 0.0
    if on_left <= 0 or on_right <= 0:  # One side is too light to register beside the other.
        return 0.0
    if criterion.ridge:  # This is never more than the plain gain, so the ceilings hold.
        ridge, rest = criterion.ridge, total[SUMS] - left[SUMS]
        apart = left[SUMS] ** 2 / (on_left + ridge) + rest**2 / (on_right + ridge)
        return float(apart - total[SUMS] ** 2 / (weight + ridge))
    if criterion.n_slots == 1 and not criterion.logarithmic:  # The commonest, with no loop.
        excess = left[SUMS] - on_left * (total[SUMS] / weight)
        return float(excess**2 * (weight / (on_left * on_right)) * criterion.scale)
    for slot in range(SUMS, end_of_slots(criterion)):
        mean, rest = total[slot] / weight, total[slot] - left[slot]
        if not criterion.logarithmic:
            gain += (left[slot] - on_left * mean) ** 2
            continue
        gain += _divergence(left[slot], on_left * mean) + _divergence(rest, on_right * mean)
        if criterion.two_classes:
            other = (weight - total[slot]) / weight
            gain += _divergence(on_left - left[slot], on_left * other)
            gain += _divergence(on_right - rest, on_right * other)
    if not criterion.logarithmic:
        gain *= weight / (on_left * on_right)
    return gain * criterion.scale


@inlined
def steepest_rise(criterion: Criterion, left: Floats, total: Floats) -> float:
    """For entropy, the most that the gain can grow for each unit of weight that moves left.

    The left side's cost never falls, and the right side's falls fastest when it loses its
    rarest class.
    """
    rarest = on_right = total[WEIGHT] - left[WEIGHT]
    for slot in range(SUMS, end_of_slots(criterion)):
        rest = total[slot] - left[slot]
        if rest > 0:
            rarest = min(rarest, rest)
        if criterion.two_classes and rest < on_right:
            rarest = min(rarest, on_right - rest)
    return criterion.scale * criterion.n_outputs * (1 + math.log(on_right / rarest))


@inlined
def ceiling_factor(criterion: Criterion, mean: float) -> float:
    """The factor on each slot that makes the squares formula at least the true gain.

    For the logarithms that is Pearson's chi-squared, which bounds them at a fraction of the cost.
    """
    if not criterion.logarithmic:
        return criterion.scale
    variance = mean * (1 - mean) if criterion.two_classes else mean
    return criterion.scale / variance if variance > 0 else 0.0


@inlined
def snapped(gain: float, cost: float) -> float:
    """The gain, made exactly 0 or exactly `cost` where only rounding says otherwise."""
    if gain >= cost - TIE * cost:
        return cost
    return 0.0 if abs(gain) <= TIE * cost else gain
