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
    gain_of,
    is_allowed,
    without_trend,
)
from espalier_engine.growth.samples import Nodes, Samples, add_sample
from espalier_engine.growth.search.bins import GAP_BIN, N_CODES, Bins
from espalier_engine.growth.search.histograms import tally_rows
from espalier_engine.growth.search.passes import (
    Cut,
    Features,
    Pass,
    bar_of,
    features_of,
    is_left_out,
    is_settling,
    limits_of,
    make_cut,
    no_cut,
    report,
)
from espalier_engine.growth.search.sweep import FACTOR, GAPS, JUDGED, LEFT, SLACK, set_gaps_aside
from espalier_engine.growth.shares import Share
from espalier_engine.runtime.arrays import Bytes, Floats, Ints
from espalier_engine.runtime.kernel import inlined, kernel, unsigned

_FEW_ROWS = 24  # Up to here, sorting a node's bins is quicker than looking through them all.


@inlined
def _list_bins(histogram: Floats, filled: Ints) -> int:
    count = 0
    for code in range(GAP_BIN):
        filled[unsigned(count)] = code
        count += histogram[code, ROWS] > 0
    return count


@inlined
def _tally_few(
    codes: Bytes,
    column: int,
    samples: Samples,
    start: int,
    stop: int,
    histogram: Floats,
    filled: Ints,
) -> int:
    """Tally a tiny node. List its bins, gaps aside, in rising order in `filled`, and count them."""
    count = 0
    for position in range(unsigned(start), unsigned(stop)):
        code = codes[samples.rows[position], column]
        if code != GAP_BIN and not histogram[code, ROWS]:
            at, count = count, count + 1
            while at and filled[at - 1] > code:
                filled[at], at = filled[at - 1], at - 1
            filled[at] = code
        add_sample(histogram[code], samples, position)
    return count


@inlined
def _columns_of(bins: Bins, first: int, last: int) -> tuple[int, int]:
    """The range of columns that a range of features has."""
    low, high = bins.codes.shape[1], 0
    for feature in range(first, last):
        if bins.column[feature] >= 0:
            low, high = min(low, bins.column[feature]), bins.column[feature] + 1
    return low, high


@inlined
def _move_left(tally: Floats, left: Floats, total: Floats, work: Floats, bar: float) -> bool:
    """Move a bin left, and return whether the cut might then clear the bar."""
    # This is the sweep's ceiling, times the weight squared.
    left[ROWS] += tally[ROWS]
    left[WEIGHT] = on_left = left[WEIGHT] + tally[WEIGHT]
    weight, ceiling = total[WEIGHT], 0.0
    for slot in range(SUMS, len(total)):
        left[slot] = own = left[slot] + tally[slot]
        ceiling += work[FACTOR, slot] * (own * weight - on_left * total[slot]) ** 2
    return not ceiling * (1 + SLACK) < bar * on_left * (weight - on_left) * weight**2


@inlined
def _best_cut(
    criterion: Criterion,
    limits: Limits,
    histogram: Floats,
    filled: Ints,
    work: Floats,
    bar: float,
    first_will_do: bool,
) -> Cut:
    best, left, total, limit = no_cut(), work[LEFT], work[JUDGED], len(filled)
    saw_gaps = work[GAPS, ROWS] > 0 and not criterion.skips_gaps
    for side in range(2 if saw_gaps else 1):
        clear(left)
        add(left, work[GAPS], side)
        for at in range(limit - (side or not saw_gaps)):
            if not _move_left(histogram[unsigned(filled[at])], left, total, work, bar):
                continue
            following = filled[at + 1] if at + 1 < len(filled) else GAP_BIN
            if not is_allowed(
                criterion, without_trend(limits) if following == GAP_BIN else limits, left, total
            ):
                continue
            gain = gain_of(criterion, left, total)
            if gain > bar:
                best = make_cut(
                    gain, filled[at], following, saw_gaps, side == 1, left[WEIGHT], total[WEIGHT]
                )
                if first_will_do:
                    limit = at + 1  # With the gaps on the left, only a lower cut can replace it.
                    break
                bar = gain
    return best


@kernel
def search_bins(
    criterion: Criterion,
    features: Features,
    samples: Samples,
    nodes: Nodes,
    share: Share,
    this_pass: Pass,
    work: Floats,
    bins: Bins,
    pool: Floats,
    slots: Ints,
    spare: Floats,
    filled: Ints,
) -> None:
    """Search ordered features by bin. `spare`, left all zero, serves a node not in `pool`."""
    for node in range(share[0], share[1]):
        start, stop, cost, best = nodes.start[node], nodes.stop[node], nodes.cost[node], -math.inf
        first, last = features_of(this_pass, share, node)
        low, high = _columns_of(bins, first, last)
        is_kept, is_tiny = slots[node] >= 0, slots[node] < 0 and stop - start <= _FEW_ROWS
        if low < high and not is_kept and not is_tiny:
            tally_rows(bins.codes, samples, start, stop, low, high, spare)
        for feature in range(first, last):
            column = bins.column[feature]
            if column < 0:
                continue
            if is_left_out(this_pass, node, feature):
                for code in range(0 if is_kept or is_tiny else N_CODES):
                    clear(spare[column, code])
                continue
            histogram = pool[slots[node], column] if is_kept else spare[column]
            if is_tiny:
                count = _tally_few(bins.codes, column, samples, start, stop, histogram, filled)
            else:
                count = _list_bins(histogram, filled)
            for i in range(work.shape[1]):
                work[GAPS, i] = histogram[GAP_BIN, i]
            set_gaps_aside(criterion, nodes.tally[node], work)
            limits = limits_of(features, feature)
            bar = bar_of(this_pass, node, best, cost)
            cut = _best_cut(
                criterion, limits, histogram, filled[:count], work, bar, is_settling(this_pass)
            )
            if is_settling(this_pass) and cut.first_right != GAP_BIN:
                this_pass.found.splits.threshold[node] = bins.highest[column, cut.last_left]
                this_pass.found.next_value[node] = bins.lowest[column, cut.first_right]
            for i in range(0 if is_kept else count + 1):
                clear(histogram[filled[i] if i < count else GAP_BIN])
            best = report(this_pass, node, feature, cut, cost, 0.0, best)
            if is_tiny and best == cost:
                break
