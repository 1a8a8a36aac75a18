"""The search of sparse features, which reads only their cells that are not 0.

A feature is scored from its entries alone: the zeros are what is left of the node. The one that
wins is *spread* into a column and a line, so it is cut by the very code that cuts a dense one.
"""

import math

import numpy as np

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Limits,
    add,
    clear,
    gain_of,
    is_allowed,
    snapped,
)
from espalier_engine.growth.nodes import Node, Records, size_of
from espalier_engine.growth.samples import Samples, add_sample, weight_at
from espalier_engine.growth.search.context import Scratch, Search, Tallies
from espalier_engine.growth.search.features import ENTRY
from espalier_engine.growth.search.ordering import entry_of
from espalier_engine.growth.search.sweep import SLACK, may_clear
from espalier_engine.runtime.arrays import Indices
from espalier_engine.runtime.kernel import callee, inlined, routine, signed, spliced, unsigned
from espalier_engine.runtime.lanes import four, store

NO_ENTRIES = np.empty(0, ENTRY)


@inlined
def list_sparse_features(search: Search, scratch: Scratch, node: Node) -> int:
    """Add those with an entry in the node to the dense features, and count them all."""
    count, entries, previous = len(search.features.values), search.features.entries, -1
    for at in range(unsigned(node.first_entry), unsigned(node.end_of_entries)):
        if entries[at].feature != previous:
            scratch.varying[count] = previous = signed(entries[at].feature)
            scratch.spread.first_entry[previous], count = at, count + 1
        scratch.spread.end_of_entries[unsigned(previous)] = at + unsigned(1)
    return count


@inlined
def _first_entry_from(entries: Records, node: Node, feature: int) -> int:
    low, high = node.first_entry, node.end_of_entries
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if entries[middle].feature < feature else (low, middle)
    return int(low)


@routine
def spread(search: Search, scratch: Scratch, node: Node, feature: int) -> None:
    """Write out a sparse feature for a node's rows, as `column_of` and `line_of` give it."""
    rows, column, line = search.samples.rows, scratch.spread.column, scratch.spread.line
    entries = search.features.entries
    first = _first_entry_from(entries, node, feature)
    own = entries[first : _first_entry_from(entries, node, feature + 1)]
    for position in range(unsigned(node.start), unsigned(node.stop)):
        column[rows[position]] = 0.0
    negatives, zeros, previous = 0, size_of(node) - len(own), 0.0
    for i in range(len(own)):
        column[rows[own[i].position]] = value = own[i].value
        is_new = value != previous and not math.isnan(previous)
        line[i if value < 0 else i + zeros] = entry_of(own[i].position, is_new)
        negatives, previous = negatives + (value < 0), value
    at = negatives
    for position in range(unsigned(node.start), unsigned(node.stop)):
        if column[rows[position]] == 0:
            line[unsigned(at)], at = entry_of(position, at == negatives), at + 1


@inlined
def _skip(samples: Samples, own: Records, at: int, end: int, work: Tallies, bar: float) -> int:
    """Move entries while their cuts fall short of the bar, all in registers. Return the next."""
    weight, on_left, left_sum = work.whole[WEIGHT], work.left[WEIGHT], work.left[SUMS]
    mean, bar = work.whole[SUMS] / weight, bar / (work.factor[SUMS] * (1 + SLACK))
    first, step = at, 1 if at < end else -1
    while at != end:
        position = unsigned(own[unsigned(at)].position)
        heavier, more = on_left + weight_at(samples, position), left_sum + samples.amount[position]
        if not (more - heavier * mean) ** 2 < bar * heavier * (weight - heavier):
            break
        at, on_left, left_sum = at + step, heavier, more
    store(work.left, 0, four(work.left[ROWS] + abs(at - first), on_left, left_sum, 0.0))
    return at


@inlined
def _best_from_one_end(
    search: Search, work: Tallies, own: Records, at: int, end: int, trend: int, bar: float
) -> float:
    """Move entries to one side, from either end toward the zeros. Return the most that it gains."""
    best, step, limits = -math.inf, 1 if at < end else -1, Limits(search.min_rows, trend)
    while at != end:
        if not search.samples.has_slots:
            at = _skip(search.samples, own, at, end, work, max(bar, best))
            if at == end:
                break
        entry, at = own[unsigned(at)], at + step
        add_sample(work.left, search.samples, unsigned(entry.position))
        is_cut = may_clear(work, max(bar, best)) and (at == end or own[at].value != entry.value)
        if is_cut and is_allowed(search.criterion, limits, work.left, work.whole):
            best = max(best, gain_of(search.criterion, work.left, work.whole))
    return best


@spliced
def _best_gain(search: Search, work: Tallies, own: Records, trend: int, bar: float) -> float:
    """The most that a cut on one feature's entries gains, where that clears the bar."""
    best, negatives, present = -math.inf, 0, len(own)
    clear(work.gaps)
    while present and math.isnan(own[present - 1].value):
        present -= 1
        add_sample(work.gaps, search.samples, unsigned(own[present].position))
    while negatives < present and own[negatives].value < 0:
        negatives += 1
    has_gaps, no_trend = present < len(own), Limits(search.min_rows, signed(0))
    if has_gaps and is_allowed(search.criterion, no_trend, work.gaps, work.whole):
        best = gain_of(search.criterion, work.gaps, work.whole)  # Missing against present.
    for with_gaps in range(1 + has_gaps):
        # From above, the entries are the right side, so the trend is turned about.
        for at, end, way in ((0, negatives, trend), (present - 1, negatives - 1, -trend)):
            if at != end:
                clear(work.left)
                add(work.left, work.gaps, with_gaps)
                gain = _best_from_one_end(search, work, own, at, end, way, max(bar, best))
                best = max(best, gain)
    return best


@callee
def search_entries(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a sparse feature. A final search, random cuts and medians spread it first."""
    if is_final or search.has_random_cuts or search.criterion.by_medians:
        spread(search, scratch, node, index)
        return search.of_spread(search, scratch, node, index, bar, is_final)
    first, end = scratch.spread.first_entry[index], scratch.spread.end_of_entries[index]
    own, trend = search.features.entries[first:end], search.features.records[index].trend
    return snapped(_best_gain(search, scratch.work, own, trend, bar), node.cost)


@routine
def partition_entries(
    entries: Records, moved_to: Indices, left: Node, right: Node, parent: Node, spare: Records
) -> None:
    """Follow a node's split, stably and with no branch, and give its children their ranges."""
    on_left, on_right = unsigned(parent.first_entry), unsigned(0)
    boundary = unsigned(right.start)
    for at in range(unsigned(parent.first_entry), unsigned(parent.end_of_entries)):
        feature, value, position = entries[at].feature, entries[at].value, entries[at].position
        position = moved_to[position]
        for target in (entries[on_left], spare[on_right]):
            target.feature, target.position, target.value = feature, position, value
        on_left += unsigned(position < boundary)
        on_right += unsigned(position >= boundary)
    for i in range(on_right):
        entries[on_left + i] = spare[i]
    left.first_entry, left.end_of_entries = parent.first_entry, on_left
    right.first_entry, right.end_of_entries = on_left, parent.end_of_entries
