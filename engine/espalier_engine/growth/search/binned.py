"""The histogram search: the best cut between two bins."""

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    Limits,
    add,
    clear,
    gain_of,
    is_allowed,
    without_trend,
)
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.samples import Samples, add_sample
from espalier_engine.growth.search.bins import GAP_BIN, Bins
from espalier_engine.growth.search.categories import Groups
from espalier_engine.growth.search.features import Cut, make_cut, no_cut
from espalier_engine.growth.search.sweep import FACTOR, GAPS, JUDGED, LEFT, SLACK, set_gaps_aside
from espalier_engine.runtime.arrays import Bytes, Floats, Ints
from espalier_engine.runtime.kernel import inlined, routine, signed, unsigned

FEW_ROWS = 24  # Up to here, sorting a node's bins is quicker than looking through them all.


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
def _skip(histogram: Floats, filled: Ints, at: int, work: Floats, bar: float) -> int:
    """Move bins left until a cut might clear the bar, by the sweep's ceiling. Return the last."""
    left, total = work[LEFT], work[JUDGED]
    weight, rows, on_left = total[WEIGHT], left[ROWS], left[WEIGHT]
    if len(total) == SUMS + 1:  # Then all stays in registers.
        left_sum, mean = left[SUMS], total[SUMS] / weight
        bar /= work[FACTOR, SUMS] * (1 + SLACK)
        while at < len(filled):
            tally = histogram[unsigned(filled[unsigned(at)])]
            rows, on_left, left_sum = (
                rows + tally[ROWS],
                on_left + tally[WEIGHT],
                left_sum + tally[SUMS],
            )
            if not (left_sum - on_left * mean) ** 2 < bar * on_left * (weight - on_left):
                break
            at += 1
        left[SUMS] = left_sum
    else:
        while at < len(filled):
            tally, ceiling = histogram[unsigned(filled[unsigned(at)])], 0.0
            rows, on_left = rows + tally[ROWS], on_left + tally[WEIGHT]
            for slot in range(SUMS, len(total)):
                left[slot] = own = left[slot] + tally[slot]
                ceiling += work[FACTOR, slot] * (own * weight - on_left * total[slot]) ** 2
            if not ceiling * (1 + SLACK) < bar * on_left * (weight - on_left) * weight**2:
                break
            at += 1
    left[ROWS], left[WEIGHT] = rows, on_left
    return at


@inlined
def _best_cut(
    criterion: Criterion,
    limits: Limits,
    histogram: Floats,
    filled: Ints,
    work: Floats,
    bar: float,
    is_final: bool,
) -> Cut:
    best, left, total, limit = no_cut(), work[LEFT], work[JUDGED], len(filled)
    saw_gaps = work[GAPS, ROWS] > 0 and not criterion.skips_gaps
    for side in range(2 if saw_gaps else 1):
        clear(left)
        add(left, work[GAPS], side)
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


@routine
def best_bin_cut(
    criterion: Criterion,
    limits: Limits,
    samples: Samples,
    node: Node,
    whole: Floats,
    bins: Bins,
    column: int,
    histogram: Floats,
    is_tallied: bool,
    filled: Ints,
    work: Floats,
    bar: float,
    is_final: bool,
) -> Cut:
    if is_tallied:
        count = _list_bins(histogram, bins.counts[column], filled)
    else:
        count = _tally_few(bins.codes, column, samples, node, histogram, filled)
    for i in range(len(whole)):
        work[GAPS, i] = histogram[GAP_BIN, i]
    set_gaps_aside(criterion, whole, work)
    best = _best_cut(criterion, limits, histogram, filled[:count], work, bar, is_final)
    if is_final and best.first_right != GAP_BIN:
        node.threshold = bins.highest[column, best.last_left]
        node.next_value = bins.lowest[column, best.first_right]
    if not is_tallied:
        for i in range(count):
            clear(histogram[filled[i]])
        clear(histogram[GAP_BIN])
    return best


@routine
def groups_in_histogram(groups: Groups, histogram: Floats, n_levels: int, skips_gaps: bool) -> int:
    """Copy a category's bins to its groups, and return how many are present."""
    count = 0
    for level in range(n_levels + (not skips_gaps)):
        code, group = (level, level) if level < n_levels else (GAP_BIN, len(groups.key) - 1)
        if histogram[code, ROWS]:
            add(groups.tally[group], histogram[code], 1.0)
            groups.present[count], count = group, count + 1
    return count
