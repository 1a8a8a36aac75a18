"""The best division of a category's levels in one node.

Each level present in the node is a *group*, and the gaps are one more.

- With one slot in the tally (regression, two classes), the best subset is a prefix of the groups
  in the order of their means, unless a limit such as `min_samples_leaf` forbids it.
- Otherwise every subset is tried, up to `EXHAUSTIVE_GROUPS` groups.
- Above that the search is a heuristic: the best prefix along the first principal component of
  the groups' class shares, improved by moving one group at a time.
"""

import math

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    TIE,
    WEIGHT,
    Criterion,
    Limits,
    add,
    ceiling_factor,
    clear,
    copy,
    end_of_slots,
    gain_of,
    is_allowed,
)
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.samples import Samples, add_sample, sample_at
from espalier_engine.growth.search.binned import histogram_of
from espalier_engine.growth.search.bins import GAP_BIN
from espalier_engine.growth.search.context import Groups, Scratch, Search, Tallies
from espalier_engine.growth.search.cuts import conclude, draw, make_cut
from espalier_engine.growth.search.features import Feature
from espalier_engine.growth.search.histograms import is_tallied
from espalier_engine.growth.search.ordering import sort_by_key
from espalier_engine.growth.search.sweep import SLACK
from espalier_engine.runtime.arrays import Bytes, Floats, Ints
from espalier_engine.runtime.kernel import callee, inlined, signed, spliced, unsigned
from espalier_engine.runtime.lanes import LANES, add_four

EXHAUSTIVE_GROUPS = 14
_POWER_ITERATIONS = 8
_IMPROVING_PASSES = 8


@inlined
def group_of(level: float, gaps: int) -> int:
    return unsigned(int(level if level < gaps else float(gaps)))  # NaN is below nothing.


@inlined
def _tally_groups(
    groups: Groups, column: Floats, samples: Samples, node: Node, skips_gaps: bool
) -> int:
    """Tally a node's rows by group, with no branch on the data. Return how many are present."""
    count, gaps, start, stop = 0, len(groups.key) - 1, node.start, node.stop
    if stop - start >= gaps and not samples.has_slots:  # Finding the groups afterwards costs less.
        for position in range(unsigned(start), unsigned(stop)):
            group = group_of(column[samples.rows[position]], gaps)
            add_four(groups.tally, unsigned(LANES) * group, sample_at(samples, position))
        for group in range(unsigned(gaps + 1)):
            groups.present[unsigned(count)] = group
            count += groups.tally[group, ROWS] > 0
    else:
        for position in range(unsigned(start), unsigned(stop)):
            groups.present[unsigned(count)] = group = group_of(column[samples.rows[position]], gaps)
            count += groups.tally[group, ROWS] == 0
            add_sample(groups.tally[group], samples, position)
    if skips_gaps and groups.tally[gaps, ROWS]:
        clear(groups.tally[gaps])
        count -= 1
        for i in range(count):
            groups.present[i] = (
                groups.present[count] if groups.present[i] == gaps else groups.present[i]
            )
    return count


@inlined
def _groups_in_histogram(groups: Groups, histogram: Floats, n_levels: int, skips_gaps: bool) -> int:
    """Copy a category's bins to its groups, and return how many are present."""
    count = 0
    for level in range(n_levels + (not skips_gaps)):
        code, group = (level, level) if level < n_levels else (GAP_BIN, len(groups.key) - 1)
        copy(groups.tally[unsigned(group)], histogram[unsigned(code)])
        groups.present[unsigned(count)] = group
        count += histogram[unsigned(code), ROWS] > 0
    return count


@inlined
def _project(groups: Groups, present: Ints, work: Tallies) -> None:
    """Key each group by its first principal component, found by power iteration."""
    direction, update, total = work.direction, work.update, work.grouped
    for slot in range(SUMS, len(work.factor)):
        direction[slot] = math.sqrt(slot)  # Anything that no symmetry of the data can cancel.
    for _ in range(_POWER_ITERATIONS):
        clear(update)
        for i in range(len(present)):
            tally, key = groups.tally[present[i]], 0.0
            for slot in range(SUMS, len(work.factor)):
                key += direction[slot] * (tally[slot] / tally[WEIGHT] - total[slot] / total[WEIGHT])
            groups.key[present[i]] = key
            add(update, tally, key)
        largest = 0.0
        for slot in range(SUMS, len(work.factor)):
            largest = max(largest, abs(update[slot]))
        clear(direction)
        if largest > 0:
            add(direction, update, 1 / largest)


@inlined
def _best_prefix(
    criterion: Criterion, limits: Limits, groups: Groups, present: Ints, work: Tallies, tie: float
) -> tuple[float, float]:
    """Mark the best allowed prefix. Return its gain, and the best gain allowed or not."""
    left, total = work.left, work.grouped
    best, unlimited, length = -math.inf, -math.inf, 0
    clear(left)
    for i in range(len(present) - 1):
        add(left, groups.tally[present[i]], 1.0)
        gain = gain_of(criterion, left, total)
        unlimited = max(unlimited, gain)
        if gain > best + tie and is_allowed(criterion, limits, left, total):
            best, length = gain, i + 1
    for i in range(len(present)):
        groups.on_left[present[i]] = i < length
    return best, unlimited


@inlined
def _best_of_all(
    criterion: Criterion, limits: Limits, groups: Groups, present: Ints, work: Tallies, tie: float
) -> float:
    """Mark the best of all subsets and return its gain. In Gray code order each is one move."""
    left, total = work.left, work.grouped
    best, subset, chosen = -math.inf, 0, 0
    clear(left)
    for step in range(1, 1 << (len(present) - 1)):
        moved = 0
        while not step >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        add(left, groups.tally[present[moved]], 1.0 if subset >> moved & 1 else -1.0)
        if is_allowed(criterion, limits, left, total):
            gain = gain_of(criterion, left, total)
            if gain > best + tie:
                best, chosen = gain, subset
    for i in range(len(present)):
        groups.on_left[present[i]] = chosen >> i & 1
    return best


@inlined
def _tally_left(groups: Groups, present: Ints, left: Floats) -> None:
    clear(left)
    for i in range(len(present)):
        if groups.on_left[present[i]]:
            add(left, groups.tally[present[i]], 1.0)


@inlined
def _improve(
    criterion: Criterion,
    limits: Limits,
    groups: Groups,
    present: Ints,
    work: Tallies,
    tie: float,
    best: float,
) -> float:
    """Move one group at a time across the marked subset while that gains. Return the gain."""
    left, total = work.left, work.grouped
    _tally_left(groups, present, left)
    for _ in range(_IMPROVING_PASSES):
        before = best
        for i in range(len(present)):
            group = present[i]
            times = -1.0 if groups.on_left[group] else 1.0
            add(left, groups.tally[group], times)
            gain = gain_of(criterion, left, total)
            if gain > best + tie and is_allowed(criterion, limits, left, total):
                best, groups.on_left[group] = gain, times > 0
            else:
                add(left, groups.tally[group], -times)
        if best == before:
            break
    return best


@spliced
def _best_subset(
    criterion: Criterion,
    limits: Limits,
    groups: Groups,
    present: Ints,
    work: Tallies,
    tie: float,
    bar: float,
) -> float:
    """Mark the best subset in `groups.on_left` and return its gain, or -inf if none is allowed."""
    one_slot, few = criterion.n_slots == 1, len(present) <= EXHAUSTIVE_GROUPS
    if one_slot or few:
        for i in range(len(present)):
            tally = groups.tally[present[i]]
            groups.key[present[i]] = tally[SUMS] / tally[WEIGHT]
    else:
        _project(groups, present, work)
    sort_by_key(present, groups.key)
    best, unlimited = _best_prefix(criterion, limits, groups, present, work, tie)
    if one_slot and (best + tie >= unlimited or unlimited < bar):  # No other subset can matter.
        return best
    if few:
        return _best_of_all(criterion, limits, groups, present, work, tie)
    return _improve(criterion, limits, groups, present, work, tie, best)


@inlined
def _subset_by_keys(
    criterion: Criterion, limits: Limits, groups: Groups, present: Ints, work: Tallies, share: float
) -> float:
    """Mark that share of the groups with the lowest keys, but never none or all."""
    sort_by_key(present, groups.key)
    for i in range(len(present)):
        groups.on_left[present[i]] = i <= int(share * (len(present) - 1))
    left, total = work.left, work.grouped
    _tally_left(groups, present, left)
    return (
        gain_of(criterion, left, total) if is_allowed(criterion, limits, left, total) else -math.inf
    )


@inlined
def _ceiling(criterion: Criterion, groups: Groups, present: Ints, total: Floats) -> float:
    """A bound on any subset's gain: that of parting every group from every other."""
    ceiling = 0.0
    for slot in range(SUMS, end_of_slots(criterion)):
        mean, between = total[slot] / total[WEIGHT], 0.0
        for i in range(len(present)):
            weight = groups.tally[present[i], WEIGHT]
            between += (groups.tally[present[i], slot] - weight * mean) ** 2 / weight
        ceiling += ceiling_factor(criterion, mean) * between
    return ceiling * (1 + SLACK)


@spliced
def _search_groups(
    search: Search, scratch: Scratch, node: Node, index: int, count: int, bar: float
) -> float:
    """Mark the best subset of the tallied groups, or a random one, and return its gain.

    That may be -inf if it would fall short of the bar.
    """
    criterion, groups, work = search.criterion, scratch.groups, scratch.work
    present, limits = groups.present[:count], Limits(search.min_rows, signed(0))
    clear(work.grouped)
    for i in range(count):
        add(work.grouped, groups.tally[present[i]], 1.0)
    if _ceiling(criterion, groups, present, work.grouped) < bar:
        return -math.inf
    if not search.has_random_cuts:
        return _best_subset(criterion, limits, groups, present, work, TIE * node.cost, bar)
    for group in present:
        groups.key[group] = draw(search.seed, node, group << 32 | index)
    share = draw(search.seed, node, -1 << 32 | index)
    return _subset_by_keys(criterion, limits, groups, present, work, share)


@inlined
def _write_level_set(groups: Groups, present: Ints, gaps_right: bool, bits: Bytes) -> None:
    for i in range(len(bits)):  # Levels that the node lacks go with the gaps.
        bits[i] = 255 if gaps_right else 0
    for level in present:
        if level != len(groups.key) - 1 and groups.on_left[level] == gaps_right:
            bits[level >> 3] ^= 1 << (level & 7)


@inlined
def penalty_of(search: Search, scratch: Scratch, node: Node, feature: Feature, count: int) -> float:
    """The `category_penalty` on a feature whose `count` groups are tallied."""
    if not feature.has_many_levels or search.has_random_cuts:
        return 0.0
    levels = count - (scratch.groups.tally[-1, ROWS] > 0)
    # Luck alone gains a row's impurity for each level, or for rates half a unit of deviance.
    impurity = 0.5 if search.criterion.of_rates else node.cost / scratch.work.whole[WEIGHT]
    return float(search.level_penalty * max(levels - 2, 0) * impurity)


@inlined
def conclude_subset(
    search: Search,
    scratch: Scratch,
    node: Node,
    feature: Feature,
    count: int,
    gain: float,
    is_final: bool,
) -> float:
    """Return the marked subset's gain, and clear the groups."""
    groups, on_left, weight = scratch.groups, 0.0, 0.0
    present, gaps = groups.present[:count], len(groups.key) - 1
    saw_gaps = groups.tally[gaps, ROWS] > 0
    if is_final:
        for group in present:
            weight += groups.tally[group, WEIGHT]
            on_left += groups.tally[group, WEIGHT] * groups.on_left[group]
    cut = make_cut(gain, 0, 0, saw_gaps, groups.on_left[gaps], on_left, weight)
    if is_final:
        bits = search.nodes.bits[node.bits : node.bits + feature.level_bytes]
        _write_level_set(groups, present, cut.gaps_right, bits)
    for group in present:
        clear(groups.tally[unsigned(group)])
    return conclude(node, cut, is_final)


@callee
def search_subsets(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a category's subsets, and return the best one's gain less any penalty."""
    feature, skips_gaps = search.features.records[index], search.criterion.skips_gaps
    if feature.column >= 0 and is_tallied(search.bins, node):
        histogram = histogram_of(search, scratch, node)[feature.column]
        n_levels = search.bins.counts[feature.column]
        count = _groups_in_histogram(scratch.groups, histogram, n_levels, skips_gaps)
    else:
        column = search.features.values[feature.held]
        count = _tally_groups(scratch.groups, column, search.samples, node, skips_gaps)
    gain, penalty = -math.inf, penalty_of(search, scratch, node, feature, count)
    if count > 1:
        gain = _search_groups(search, scratch, node, index, count, bar + penalty * (1 - SLACK))
    return conclude_subset(search, scratch, node, feature, count, gain, is_final) - penalty
