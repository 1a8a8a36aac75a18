"""The histogram search: the best cut between two bins."""

import math

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    Limits,
    add,
    clear,
    copy,
    gain_of,
    is_allowed,
    snapped,
    without_trend,
)
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.samples import Samples, add_sample
from espalier_engine.growth.search.bins import GAP_BIN
from espalier_engine.growth.search.context import Scratch, Search, Tallies
from espalier_engine.growth.search.cuts import Cut, conclude, make_cut, no_cut
from espalier_engine.growth.search.histograms import Histogram, is_tallied, kept_histogram
from espalier_engine.growth.search.sweep import SLACK, may_clear, set_gaps_aside
from espalier_engine.runtime.arrays import Bytes, Floats, Ints
from espalier_engine.runtime.kernel import callee, inlined, signed, spliced, unsigned
from espalier_engine.runtime.lanes import LANES, Four, four, if_above, lane_of_each, lanes, load


@spliced
def histogram_of(search: Search, scratch: Scratch, node: Node) -> Histogram:
    return kept_histogram(search.pool, node) if node.has_histogram else scratch.histogram


@inlined
def _list_bins(histogram: Floats, n_bins: int, filled: Ints) -> int:
    count = 0
    for code in range(unsigned(n_bins)):
        filled[unsigned(count)] = code
        count += histogram[code, ROWS] > 0
    return count


@inlined
def _tally_few(
    codes: Bytes, column: int, samples: Samples, node: Node, histogram: Floats, filled: Ints
) -> int:
    """Tally a tiny node. List its bins, gaps aside, in rising order in `filled`, and count them."""
    count = 0
    for position in range(unsigned(node.start), unsigned(node.stop)):
        code = codes[samples.rows[position], column]
        if code != GAP_BIN and not histogram[code, ROWS]:
            at, count = count, count + 1
            while at and filled[at - 1] > code:
                filled[at], at = filled[at - 1], at - 1
            filled[at] = code
        add_sample(histogram[code], samples, position)
    return count


@inlined
def _skip(histogram: Floats, filled: Ints, at: int, work: Tallies, bar: float) -> int:
    """Move bins left until a cut might clear the bar, by the sweep's ceiling. Return the last."""
    left, total = work.left, work.judged
    weight, rows, on_left = total[WEIGHT], left[ROWS], left[WEIGHT]
    if len(work.factor) == 1 + SUMS:  # Then all stays in registers.
        left_sum, mean = left[SUMS], total[SUMS] / weight
        bar /= work.factor[SUMS] * (1 + SLACK)
        while at < len(filled):
            tally = histogram[unsigned(filled[unsigned(at)])]
            rows, on_left = rows + tally[ROWS], on_left + tally[WEIGHT]
            left_sum += tally[SUMS]
            if not (left_sum - on_left * mean) ** 2 < bar * on_left * (weight - on_left):
                break
            at += 1
        left[SUMS] = left_sum
        left[ROWS], left[WEIGHT] = rows, on_left
        return at
    while at < len(filled):
        add(left, histogram[unsigned(filled[unsigned(at)])], 1.0)
        if may_clear(work, bar):
            break
        at += 1
    return at


@spliced
def _best_cut(
    criterion: Criterion,
    limits: Limits,
    histogram: Floats,
    filled: Ints,
    work: Tallies,
    bar: float,
    is_final: bool,
) -> Cut:
    """The best cut between bins above the bar, with gaps on either side. If final, the lowest."""
    best, left, total, limit = no_cut(), work.left, work.judged, len(filled)
    saw_gaps = work.gaps[ROWS] > 0 and not criterion.skips_gaps
    for side in range(2 if saw_gaps else 1):
        clear(left)
        add(left, work.gaps, side)
        end = limit if saw_gaps and side == 0 else limit - 1
        reach, at = filled[: max(end, 0)], signed(-1)
        while True:
            at = _skip(histogram, reach, at + 1, work, bar)
            if at >= end:
                break
            following = filled[at + 1] if at + 1 < len(filled) else GAP_BIN
            own = without_trend(limits) if following == GAP_BIN else limits
            if not is_allowed(criterion, own, left, total):
                continue
            gain = gain_of(criterion, left, total)
            if gain > bar:
                best = make_cut(
                    gain, filled[at], following, saw_gaps, side == 1, left[WEIGHT], total[WEIGHT]
                )
                if is_final:
                    limit = at + 1  # With the gaps on the left, only a lower cut can replace it.
                    break
                bar = gain
    return best


@inlined
def _most_gain(search: Search, histogram: Floats, n_bins: int, total: Floats, start: Four) -> float:
    """The most that a cut gains, for squares of one slot: `gain_of` to the bit, four at a time."""
    ridge, scale, too_few = search.criterion.ridge, search.criterion.scale, search.min_rows - 1.0
    rows, weight, whole_sum = total[ROWS], total[WEIGHT], total[SUMS]
    best, d = four(-math.inf, -math.inf, -math.inf, -math.inf), start
    for code in range(unsigned(0), unsigned(n_bins), unsigned(LANES)):
        a = d + load(histogram[code], 0)
        b = a + load(histogram[code + unsigned(1)], 0)
        c = b + load(histogram[code + unsigned(2)], 0)
        d = c + load(histogram[code + unsigned(3)], 0)
        left_rows, on_left = lane_of_each(ROWS, a, b, c, d), lane_of_each(WEIGHT, a, b, c, d)
        left_sum, on_right = lane_of_each(SUMS, a, b, c, d), weight - on_left
        if ridge:
            rest = whole_sum - left_sum
            gain = left_sum * left_sum / (on_left + ridge) + rest * rest / (on_right + ridge)
            gain = gain - whole_sum**2 / (weight + ridge)
        else:
            excess = left_sum - on_left * (whole_sum / weight)
            gain = excess * excess * (weight / (on_left * on_right)) * scale
        gain = if_above(if_above(on_left, on_right, on_right, on_left), 0.0, gain, 0.0)
        fewer = if_above(left_rows, rows - left_rows, rows - left_rows, left_rows)
        gain = if_above(fewer, too_few, gain, -math.inf)
        best = if_above(gain, best, gain, best)
    first, second, third, fourth = lanes(best)
    return float(max(max(first, second), max(third, fourth)))


@callee
def search_bins(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a binned feature: by the node's histogram, or in a tiny node by its rows."""
    criterion, bins, work, filled = search.criterion, search.bins, scratch.work, scratch.filled
    feature, is_large = search.features.records[index], is_tallied(bins, node)
    column, n_bins = feature.column, bins.counts[feature.column]
    histogram = histogram_of(search, scratch, node)[column] if is_large else scratch.few
    is_plain = not (search.samples.has_slots or criterion.logarithmic or criterion.skips_gaps)
    if is_large and is_plain and not (is_final or feature.trend):
        gain = -math.inf
        for gaps_left in range(1 + (histogram[GAP_BIN, ROWS] > 0)):
            start = load(histogram[GAP_BIN], 0) * gaps_left
            gain = max(gain, _most_gain(search, histogram, n_bins, work.whole, start))
        return snapped(gain, node.cost)
    if is_large:
        count = _list_bins(histogram, n_bins, filled)
    else:
        count = _tally_few(bins.codes, column, search.samples, node, histogram, filled)
    copy(work.gaps, histogram[GAP_BIN])
    set_gaps_aside(criterion, work)
    limits = Limits(search.min_rows, feature.trend)
    cut = _best_cut(criterion, limits, histogram, filled[:count], work, bar, is_final)
    if is_final and cut.first_right != GAP_BIN:
        node.threshold = bins.highest[column, cut.last_left]
        node.next_value = bins.lowest[column, cut.first_right]
    if not is_large:
        for i in range(count):
            clear(histogram[filled[i]])
        clear(histogram[GAP_BIN])
    return conclude(node, cut, is_final)
