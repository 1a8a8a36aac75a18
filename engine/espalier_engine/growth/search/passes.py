"""What every kernel that searches for splits has in common.

A search has two passes. The first scores every feature. The second returns to the first
feature that ties with the best, for its lowest cut that does. So the result does not depend
on the order in which features were scored, nor on how threads shared them. One kernel serves
both passes, because a second would compile all of the search again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier_engine.growth.criteria import TIE, WEIGHT, Limits, snapped
from espalier_engine.growth.samples import Nodes, Samples
from espalier_engine.growth.search.ordering import position_of
from espalier_engine.growth.shares import Share
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints
from espalier_engine.runtime.kernel import inlined, signed, unsigned
from espalier_engine.trees.splits import Splits, join_splits, take_splits

SUBSETS, UNSORTED = -1, -2  # In `Features.line`, for the features that have none.


class Features(NamedTuple):
    values: Floats
    ordering: Indices
    line: Ints  # Each feature's line in the ordering.
    has_gaps: Flags
    penalty: Floats  # For each level past the second, in units of the node's impurity.
    trend: Ints
    min_rows: int
    has_random_cuts: bool
    seed: int


class Found(NamedTuple):
    """The splits that some nodes have. Thresholds are the last value that goes left."""

    nodes: Ints
    splits: Splits
    gain: Floats
    next_value: Floats  # The first value that goes right.


class Pass(NamedTuple):
    """A search pass: the first fills in `scores`, and the second, which has `bars`, `found`."""

    scores: Floats  # [node, feature]
    bars: Floats
    found: Found
    scores_all: bool  # Else a feature that cannot tie with the best may be left at -inf.
    drawn: Flags  # [node, feature]: those to score. Empty for all.


class Cut(NamedTuple):
    gain: float  # -inf when no cut cleared the bar.
    last_left: int  # In the line, or among the bins.
    first_right: int
    gaps_right: bool
    saw_gaps: bool


def take_found(found: Found, chosen: Ints) -> Found:
    splits = take_splits(found.splits, chosen)
    return Found(found.nodes[chosen], splits, found.gain[chosen], found.next_value[chosen])


def join_found(parts: Sequence[Found]) -> Found:
    nodes, splits, gain, next_value = zip(*parts, strict=True)
    return Found(
        np.concatenate(nodes), join_splits(splits), np.concatenate(gain), np.concatenate(next_value)
    )


@inlined
def no_cut() -> Cut:
    return Cut(-math.inf, 0, 0, False, False)


@inlined
def make_cut(
    gain: float,
    last_left: int,
    first_right: int,
    saw_gaps: bool,
    gaps_left: bool,
    on_left: float,
    weight: float,
) -> Cut:
    """Make a cut. Where there were no gaps to learn from, they follow the heavier side."""
    gaps_right = not gaps_left if saw_gaps else 2 * on_left < weight * (1 - TIE)
    return Cut(gain, last_left, first_right, gaps_right, saw_gaps)


@inlined
def is_settling(this_pass: Pass) -> bool:
    return len(this_pass.bars) > 0


@inlined
def features_of(this_pass: Pass, share: Share, node: int) -> tuple[int, int]:
    if not is_settling(this_pass):
        return share[2], share[3]
    chosen = signed(this_pass.found.splits.feature[node])
    return chosen, chosen + 1


@inlined
def is_left_out(this_pass: Pass, node: int, feature: int) -> bool:
    return len(this_pass.drawn) > 0 and not this_pass.drawn[node, feature]


@inlined
def draw(seed: int, nodes: Nodes, node: int, purpose: int) -> float:
    """A number in [0, 1), by SplitMix64 on the node's range, which no other node of a tree has."""
    bits = unsigned(seed)
    for part in (nodes.start[node] << 32 | nodes.stop[node], signed(purpose)):
        bits = (bits + unsigned(part)) * unsigned(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> unsigned(30)) * unsigned(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> unsigned(27)) * unsigned(0x94D049BB133111EB)
        bits ^= bits >> unsigned(31)
    return signed(bits >> unsigned(11)) * 2.0**-53


@inlined
def limits_of(features: Features, feature: int) -> Limits:
    return Limits(features.min_rows, features.trend[feature])


@inlined
def bar_of(this_pass: Pass, node: int, best: float, cost: float) -> float:
    """The gain to beat. It is a tie's width lower again, for what `snapped` has moved."""
    return (
        float(this_pass.bars[node] if is_settling(this_pass) else best - TIE * cost)
        - 1.5 * TIE * cost
    )


@inlined
def level_penalty(features: Features, nodes: Nodes, node: int, feature: int, levels: int) -> float:
    impurity = nodes.cost[node] / nodes.tally[node, WEIGHT]
    return float(features.penalty[feature] * max(levels - 2, 0) * impurity)


@inlined
def report(
    this_pass: Pass, node: int, feature: int, cut: Cut, cost: float, penalty: float, best: float
) -> float:
    """Record a cut, and return the best score so far. At the whole cost, none can beat it."""
    gain = snapped(cut.gain, cost)
    if is_settling(this_pass):
        found = this_pass.found
        found.splits.gaps_right[node], found.splits.saw_gaps[node] = cut.gaps_right, cut.saw_gaps
        found.gain[node] = gain
        return best
    this_pass.scores[node, feature] = gain - penalty
    return best if this_pass.scores_all else max(best, gain - penalty)


@inlined
def record_neighbours(
    this_pass: Pass, node: int, cut: Cut, column: Floats, samples: Samples, line: Indices
) -> None:
    if is_settling(this_pass) and cut.gain > -math.inf:
        high = column[samples.rows[position_of(line[cut.first_right])]]
        if not math.isnan(high):  # Missing against present keeps its infinite threshold.
            low = column[samples.rows[position_of(line[cut.last_left])]]
            this_pass.found.splits.threshold[node], this_pass.found.next_value[node] = low, high
