"""The split search for absolute error.

No running sum can give its cost. So a node's rows are held in a linked list in the order of their
targets. Taking one out moves the median about one place, so the cost of every suffix of a sequence
comes in O(n), and the same from the other end gives every prefix.

No order of a category's levels is sure to hold the best subset. Every subset is tried up to
`EXHAUSTIVE_GROUPS` groups, and above that the cuts of the order of their medians.
"""

import math

from espalier_engine.growth.criteria import ROWS, TIE, WEIGHT, Criterion, Limits, follows_trend
from espalier_engine.growth.nodes import Node, size_of
from espalier_engine.growth.samples import Samples, weight_at
from espalier_engine.growth.search.categories import conclude_subset, penalty_of
from espalier_engine.growth.search.context import Groups, RankedRows, Scratch, Search
from espalier_engine.growth.search.cuts import (
    column_of,
    conclude,
    count_present,
    line_of,
    make_cut,
    no_cut,
    record_neighbours,
)
from espalier_engine.growth.search.ordering import position_of, sort_by_key, starts_value
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.kernel import callee, inlined, routine, signed

EXHAUSTIVE_GROUPS = 10


@routine
def load_node(ranked: RankedRows, samples: Samples, node: Node) -> None:
    """Copy a node's samples into `ranked`, in the order of their targets."""
    start = node.start
    for row in range(size_of(node)):
        for output in range(samples.n_outputs):
            entry = (start + row) * samples.n_outputs + output
            ranked.rank[output, row] = rank = samples.slot[entry]
            ranked.row[output, rank], ranked.value[output, rank] = row, samples.amount[entry]
            ranked.weight[output, rank] = weight_at(samples, start + row)


@routine
def _add_side_costs(ranked: RankedRows, output: int, size: int, count: int, side: int) -> None:
    """Add the cost of the left (0) or right (1) side of each cut in `sequence[:count]`."""
    value = ranked.value[output]
    weight = ranked.weight[output]
    down = ranked.links[0]
    up = ranked.links[1]
    total = total_sum = below = below_sum = 0.0
    for rank in range(size):
        down[rank], up[rank] = rank - 1, rank + 1
        total += weight[rank]
        total_sum += weight[rank] * value[rank]
    at = 0
    for left_on in range(size, 0, -1):
        cut = count - left_on if side else left_on
        if left_on <= count:
            while 2 * (below + weight[at]) < total and up[at] < size:
                below = below + weight[at]
                below_sum = below_sum + weight[at] * value[at]
                at = up[at]
            while 2 * below >= total and down[at] >= 0:
                at = down[at]
                below, below_sum = below - weight[at], below_sum - weight[at] * value[at]
            ranked.cost[cut] += value[at] * (2 * below - total) + total_sum - 2 * below_sum
            ranked.median[side, cut] = value[at]
        rank = ranked.rank[
            output, ranked.sequence[cut if side and left_on <= count else left_on - 1]
        ]
        if rank == at and left_on > 1:  # Step off this row before it goes.
            if up[at] < size:
                below = below + weight[at]
                below_sum = below_sum + weight[at] * value[at]
                at = up[at]
            else:
                at = down[at]
                below, below_sum = below - weight[at], below_sum - weight[at] * value[at]
        if rank < at:
            below, below_sum = below - weight[rank], below_sum - weight[rank] * value[rank]
        total, total_sum = total - weight[rank], total_sum - weight[rank] * value[rank]
        up[down[rank]], down[up[rank]] = up[rank], down[rank]  # Both ends share a spare entry.


@routine
def _best_cut(
    ranked: RankedRows,
    limits: Limits,
    size: int,
    count: int,
    unordered_cut: int,
    bar: float,
    is_final: bool,
) -> tuple[float, int]:
    """The gain and length of the best prefix of the sequence above `bar`, or else the first."""
    outputs, best, length = len(ranked.rank), -math.inf, 0
    for cut in range(count + 1):
        ranked.cost[cut] = 0.0
    for each in range(2 * outputs):
        _add_side_costs(ranked, each // 2, size, count, each % 2)
    for cut in range(limits.min_rows, count - limits.min_rows + 1):
        gain = (ranked.cost[0] - ranked.cost[cut]) / outputs
        in_order = (
            not limits.trend
            or cut == unordered_cut
            or follows_trend(limits, ranked.median[0, cut], ranked.median[1, cut])
        )
        if ranked.may_cut[cut] and in_order and gain > max(bar, best):
            best, length = gain, cut
            if is_final:
                break
    return best, length


@callee
def search_line_by_medians(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a sorted feature under absolute error."""
    feature, rows, ranked = search.features.records[index], search.samples.rows, scratch.ranked
    column, line = column_of(search, scratch, feature), line_of(search, scratch, feature, node)
    present = count_present(column, rows, line) if feature.has_gaps else len(line)
    best = no_cut()
    size = len(line)
    start = node.start
    limits = Limits(search.min_rows, feature.trend)
    n_gaps = 0 if search.criterion.skips_gaps else size - present
    for side in range(2 if n_gaps else 1):
        lead, count = n_gaps * side, present + n_gaps
        for i in range(size):
            at = (i + lead) % size
            ranked.sequence[at] = signed(position_of(line[i])) - start
            ranked.may_cut[at] = i > 0 and starts_value(line[i]) != 0
        gain, length = _best_cut(
            ranked, limits, size, count, -1 if side else present, bar, is_final
        )
        if length and not (is_final and best.gain > bar and length - lead >= best.first_right):
            on_left = weight = 0.0
            for i in range(count):
                weight += ranked.weight[0, ranked.rank[0, ranked.sequence[i]]]
                on_left = weight if i < length else on_left
            best = make_cut(
                gain, length - lead - 1, length - lead, n_gaps > 0, side == 1, on_left, weight
            )
            bar = bar if is_final else gain
    if is_final:
        record_neighbours(node, best, column, rows, line)
    return conclude(node, best, is_final)


@inlined
def _find_groups(
    criterion: Criterion, ranked: RankedRows, groups: Groups, column: Floats, rows: Indices
) -> int:
    """Tally the groups, key them by their medians, and return how many there are."""
    count = 0
    for row in range(len(rows)):
        level = column[rows[row]]
        gaps = -1 if criterion.skips_gaps else len(groups.key) - 1
        ranked.group[row] = group = gaps if math.isnan(level) else int(level)
        if group >= 0:
            groups.present[count] = group
            count += groups.tally[group, ROWS] == 0
            groups.tally[group, ROWS] += 1
            groups.tally[group, WEIGHT] += ranked.weight[0, ranked.rank[0, row]]
    for rank in range(len(rows)):
        group = ranked.group[ranked.row[0, rank]]
        if group >= 0:
            if 2 * groups.tally[group, -1] < groups.tally[group, WEIGHT]:
                groups.key[group] = ranked.value[0, rank]
            groups.tally[group, -1] += ranked.weight[0, rank]
    sort_by_key(groups.present[:count], groups.key)
    return count


@routine
def _cost_of_subset(
    ranked: RankedRows, groups: Groups, size: int, left: float, right: float
) -> float:
    """The marked subset's cost: the sum above each side's median, less the sum below it."""
    cost = 0.0
    for output in range(len(ranked.rank)):
        to_go_left, to_go_right = left / 2, right / 2
        for rank in range(size):
            group = ranked.group[ranked.row[output, rank]]
            if group < 0:
                continue
            weight, is_left = ranked.weight[output, rank], groups.on_left[group]
            below = min(to_go_left if is_left else to_go_right, weight)
            to_go_left = to_go_left - below * is_left
            to_go_right = to_go_right - below * (not is_left)
            cost += ranked.value[output, rank] * (weight - 2 * below)
    return cost / len(ranked.rank)


@inlined
def _best_of_all(
    limits: Limits, ranked: RankedRows, groups: Groups, present: Ints, size: int, tie: float
) -> float:
    """Mark the best of all subsets, and return its gain."""
    best, chosen, whole = -math.inf, 0, 0.0
    for subset in range(1 << (len(present) - 1)):  # The empty one gives the cost of no split.
        left = right = left_rows = right_rows = 0.0
        for i in range(len(present)):
            groups.on_left[present[i]] = is_left = subset >> i & 1
            rows, weight = groups.tally[present[i], ROWS], groups.tally[present[i], WEIGHT]
            left, left_rows = left + weight * is_left, left_rows + rows * is_left
            right, right_rows = right + weight * (1 - is_left), right_rows + rows * (1 - is_left)
        if not subset or min(left_rows, right_rows) >= limits.min_rows:
            cost = _cost_of_subset(ranked, groups, size, left, right)
            if not subset:
                whole = cost
            elif whole - cost > best + tie:
                best, chosen = whole - cost, subset
    for i in range(len(present)):
        groups.on_left[present[i]] = chosen >> i & 1
    return best


@inlined
def _best_by_medians(
    limits: Limits, ranked: RankedRows, groups: Groups, present: Ints, size: int
) -> float:
    """Mark the best prefix of the groups in the order of their medians, and return its gain."""
    count, skipped = 0, size
    for i in range(len(present)):  # Each key becomes the place of the group's next row.
        groups.key[present[i]] = count
        for row in range(int(groups.tally[present[i], ROWS])):
            ranked.may_cut[count] = row == 0
            count += 1
    for row in range(size):
        group = ranked.group[row]
        if group < 0:
            skipped -= 1
            ranked.sequence[skipped] = row
        else:
            ranked.sequence[int(groups.key[group])] = row
            groups.key[group] += 1
    gain, length = _best_cut(ranked, limits, size, count, count, -math.inf, False)
    for i in range(len(present)):
        groups.on_left[present[i]] = groups.key[present[i]] <= length
    return gain


@callee
def search_subsets_by_medians(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a category's subsets under absolute error."""
    feature, ranked, groups = search.features.records[index], scratch.ranked, scratch.groups
    column, rows = search.features.values[feature.held], search.samples.rows[node.start : node.stop]
    count = _find_groups(search.criterion, ranked, groups, column, rows)
    limits = Limits(search.min_rows, signed(0))
    present, gain = groups.present[:count], -math.inf
    if count > EXHAUSTIVE_GROUPS:
        gain = _best_by_medians(limits, ranked, groups, present, size_of(node))
    elif count > 1:
        gain = _best_of_all(limits, ranked, groups, present, size_of(node), TIE * node.cost)
    penalty = penalty_of(search, scratch, node, feature, count)
    return conclude_subset(search, scratch, node, feature, count, gain, is_final) - penalty
