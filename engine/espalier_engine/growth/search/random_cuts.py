"""Extra trees' thresholds, which are drawn and not searched for."""

import math

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Limits,
    add,
    clear,
    gain_of,
    is_allowed,
    without_trend,
)
from espalier_engine.growth.nodes import Node, size_of
from espalier_engine.growth.samples import AHEAD, Samples, add_sample
from espalier_engine.growth.search.context import Scratch, Search
from espalier_engine.growth.search.cuts import column_of, conclude, draw, make_cut, no_cut
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.intrinsics import prefetch
from espalier_engine.runtime.kernel import callee, inlined, unsigned


@inlined
def _gather(column: Floats, samples: Samples, start: int, values: Floats) -> tuple[float, float]:
    """Copy out a node's values, and give their range."""
    low, high, last = math.inf, -math.inf, unsigned(len(values) - 1)
    for i in range(unsigned(len(values))):
        prefetch(column, samples.rows[start + min(i + AHEAD, last)])
        values[i] = value = column[samples.rows[start + i]]
        low, high = value if value < low else low, value if value > high else high
    return low, high


@inlined
def _sum_up_to(threshold: float, values: Floats, amounts: Floats) -> float:
    """Sum the amounts up to the threshold, in four sums so that no addition waits for the last."""
    a = b = c = d = 0.0
    for i in range(unsigned(0), unsigned(len(values) & ~3), unsigned(4)):
        four, own = values[i:], amounts[i:]
        a, b = a + own[0] * (four[0] <= threshold), b + own[1] * (four[1] <= threshold)
        c, d = c + own[2] * (four[2] <= threshold), d + own[3] * (four[3] <= threshold)
    for at in range(len(values) & ~3, len(values)):
        a += amounts[unsigned(at)] * (values[unsigned(at)] <= threshold)
    return a + b + c + d


@inlined
def _tally_up_to(
    threshold: float, values: Floats, samples: Samples, start: int, left: Floats
) -> int:
    """Tally the rows up to the threshold, with no branch on their side. Return the gaps' count."""
    rows, gaps, outputs = 0, 0, unsigned(samples.n_outputs)
    for i in range(unsigned(len(values))):
        rows, gaps = rows + (values[i] <= threshold), gaps + (values[i] != values[i])
    left[ROWS] = left[WEIGHT] = rows
    if samples.is_weighted:
        left[WEIGHT] = _sum_up_to(threshold, values, samples.weight[start:])
    if not samples.has_slots:
        left[SUMS] = _sum_up_to(threshold, values, samples.amount[start:])
        return gaps
    for i in range(unsigned(len(values))):
        for entry in range((start + i) * outputs, (start + i + unsigned(1)) * outputs):
            amount = samples.amount[entry] * (values[i] <= threshold)
            left[unsigned(SUMS) + samples.slot[entry]] += amount
    return gaps


@callee
def search_at_random(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Cut at a drawn fraction of the node's range. Gaps take a random side."""
    criterion, samples, work = search.criterion, search.samples, scratch.work
    feature, fraction = search.features.records[index], draw(search.seed, node, index)
    start, values = unsigned(node.start), scratch.numbers[: size_of(node)]
    left, total, limits = work.left, work.whole, Limits(search.min_rows, feature.trend)
    low, high = _gather(column_of(search, scratch, feature), samples, start, values)
    threshold = max(low * (1 - fraction) + high * fraction, low)
    if not threshold < high:
        threshold = low if low < high else math.inf
    clear(left)
    gaps = _tally_up_to(threshold, values, samples, start, left)
    gaps_left = gaps > 0 and low < high and int(fraction * 2**40) % 2 == 1
    if gaps_left:
        clear(work.gaps)
        for i in range(unsigned(len(values))):
            if values[i] != values[i]:
                add_sample(work.gaps, samples, start + i)
        add(left, work.gaps, 1.0)
    if not is_allowed(criterion, limits if low < high else without_trend(limits), left, total):
        return conclude(node, no_cut(), is_final)
    if is_final:
        node.threshold, node.next_value = threshold, math.nextafter(threshold, math.inf)
    gain = gain_of(criterion, left, total)
    cut = make_cut(gain, 0, 0, gaps > 0, gaps_left, left[WEIGHT], total[WEIGHT])
    return conclude(node, cut, is_final)
