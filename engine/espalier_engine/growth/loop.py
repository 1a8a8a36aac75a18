"""The one loop that grows every tree, with no Python in it.

It visits each node twice: to search it, and then to split it. Nodes wait in a stack or, under a
leaf budget, in a heap, so that the greatest gain is split first. The loop returns after a slice of
work, and the next call resumes it. Threads with queues of their own can grow parts of one tree.
"""

import math
from typing import NamedTuple

from espalier_engine.growth.criteria import WEIGHT
from espalier_engine.growth.node_statistics import Outcomes, describe, describe_by_difference
from espalier_engine.growth.nodes import ANY_FEATURE, NODES, Node, Nodes, pop, push, size_of
from espalier_engine.growth.samples import choose_sides, divide, smaller_side
from espalier_engine.growth.search.best_split import Scratch, Search, best_split
from espalier_engine.growth.search.binned import FEW_ROWS
from espalier_engine.growth.search.histograms import (
    LEAST_REMAINDER,
    Pool,
    copy_histogram,
    kept_histogram,
    subtract,
    tally_rows,
)
from espalier_engine.growth.search.ordering import partition
from espalier_engine.growth.search.surrogates import SurrogateScratch, SurrogateSearch, place_gaps
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.intrinsics import fetch_add
from espalier_engine.runtime.kernel import inlined, kernel, signed, spliced

DESCRIBED, SEARCHED, SPLIT, GROWN = range(4)  # How far to take the nodes that are queued.


class Rules(NamedTuple):
    max_depth: int
    max_nodes: int  # Under a leaf budget, and else 0.
    min_rows_to_split: int
    least_gain: float
    derives_sums: bool  # No search reads a large node's rows, so its sums may be a difference.


class Job(NamedTuple):
    """What the threads that grow one tree share."""

    rules: Rules
    search: Search
    outcomes: Outcomes
    nodes: Nodes
    moved_to: Indices  # First the side that a split sends each position to, then where it moved.
    pool: Pool
    surrogates: SurrogateSearch


class Desk(NamedTuple):
    """What one thread has to itself."""

    queue: Ints
    spare: Indices  # An entry for each row.
    histogram: Floats  # For a node whose own is not kept.
    scratch: Scratch
    surrogates: SurrogateScratch


@kernel
def grow_slice(job: Job, desk: Desk, length: int, until: int, rows_left: int) -> tuple[int, int]:
    """Visit queued nodes until about so many rows have been, or the room for nodes is used up.

    Return the queue's length, and the rows that have come to rest in leaves.
    """
    rules, records, is_heap = job.rules, job.nodes.records, job.rules.max_nodes > 0
    in_desk = -1  # The node whose histogram the desk holds.
    settled = 0
    while length and rows_left > 0 and job.nodes.taken[NODES] <= len(records):
        index = pop(desk.queue, length, records, is_heap)
        node, length = records[index], length - 1
        first = last = index  # The nodes that this visit makes new.
        if until == DESCRIBED:
            size = len(job.search.samples.rows) // job.nodes.taken[NODES]  # Roots share equally.
            _begin(node, index * size, index * size + size, signed(0))
            last = index + 1
        elif is_heap and job.nodes.taken[NODES] >= rules.max_nodes:
            settled += size_of(node)
        elif node.gain == math.inf:
            histogram, is_tallied = _histogram_of(job, desk, node, in_desk == index)
            in_desk = in_desk if node.has_histogram or not is_tallied else -1
            best_split(job.search, desk.scratch, job.nodes, index, histogram, is_tallied)
            if until > SEARCHED and node.gain >= rules.least_gain:
                length = push(desk.queue, length, index, records, is_heap)
            else:
                settled += size_of(node)
        elif _divide(job, desk, node):
            first, last = node.left, node.left + 2
        rows_left -= size_of(node) + FEW_ROWS
        small = first + (
            last - first == 2 and size_of(records[first]) > size_of(records[first + 1])
        )
        large, is_derived = first + last - 1 - small, False
        for turn in range(last - first):  # The smaller first, since the larger may follow from it.
            is_derived = _describe(job, desk, index, small, large if turn else small)
        if last - first == 2:
            if _follow(job, desk, index, small, large, is_derived):
                in_desk = small
            for child in (large, small):
                if until == GROWN and records[child].may_split:
                    length = push(desk.queue, length, child, records, is_heap)
                else:
                    settled += size_of(records[child])
    return length, settled


@spliced
def _histogram_of(job: Job, desk: Desk, node: Node, is_in_desk: bool) -> tuple[Floats, bool]:
    """Return a node's histogram, and whether it has one. A tiny node has none."""
    bins, is_large = job.search.bins, size_of(node) >= job.pool.fewest_rows
    histogram = kept_histogram(job.pool, node) if is_large else desk.histogram
    is_tallied = bins.codes.shape[1] > 0 and size_of(node) > FEW_ROWS
    if is_tallied and not (node.has_histogram or is_in_desk):
        tally_rows(bins, job.search.samples, node, histogram)
        node.has_histogram = is_large
    return histogram, is_tallied


@spliced
def _divide(job: Job, desk: Desk, node: Node) -> bool:
    """Move a node's rows to two new children, unless it is preset to leave one too small."""
    search, nodes, rows = job.search, job.nodes, job.search.samples.rows
    column, feature = search.features.values[node.feature], search.features.records[node.feature]
    is_allowed = node.bits + feature.level_bytes <= len(nodes.bits)
    if is_allowed:
        choose_sides(node, column, rows, feature.is_subset, nodes.bits, job.moved_to)
        if node.is_preset:
            is_allowed = (
                smaller_side(node, column, rows, job.moved_to, search.criterion.skips_gaps)
                >= search.min_rows
            )
    left = fetch_add(nodes.taken, NODES, 2 if is_allowed else 0)
    is_allowed &= left + 2 <= len(nodes.records)
    if is_allowed:
        if search.criterion.skips_gaps:
            place_gaps(
                job.surrogates, desk.surrogates, search.features, rows, nodes, node, job.moved_to
            )
        middle, node.left = divide(node, rows, job.moved_to, desk.spare), left
        _begin(nodes.records[left], node.start, middle, node.depth + 1)
        _begin(nodes.records[left + 1], middle, node.stop, node.depth + 1)
    return bool(is_allowed)


@inlined
def _begin(node: Node, start: int, stop: int, depth: int) -> None:
    node.start, node.stop, node.depth = start, stop, depth
    node.left, node.feature, node.gain, node.n_surrogates = 0, ANY_FEATURE, math.inf, 0
    node.is_preset = node.has_histogram = False


@spliced
def _describe(job: Job, desk: Desk, parent: int, small: int, index: int) -> bool:
    """Describe a node, and return whether its histogram can be had by subtraction."""
    search, nodes, ranked = job.search, job.nodes, desk.scratch.ranked
    node, above = nodes.records[index], nodes.records[parent]
    is_derived = index != small and above.has_histogram and size_of(node) >= job.pool.fewest_rows
    is_described = is_derived and job.rules.derives_sums
    if is_described:
        describe_by_difference(search.criterion.ridge, nodes, parent, small, index)
        is_derived = is_described = _is_precise(node, nodes.tally[index, WEIGHT], above)
    if not is_described:
        describe(
            search.criterion,
            job.outcomes,
            search.samples,
            nodes,
            index,
            ranked.sequence,
            desk.scratch.numbers,
        )
        is_derived = is_derived and _is_precise(node, nodes.tally[index, WEIGHT], above)
    is_large = size_of(node) >= job.rules.min_rows_to_split
    node.may_split = is_large and node.cost > 0 and node.depth < job.rules.max_depth
    node.fresh_weight = above.fresh_weight if is_derived else nodes.tally[index, WEIGHT]
    node.fresh_cost = above.fresh_cost if is_derived else node.cost
    return bool(is_derived)


@inlined
def _is_precise(node: Node, weight: float, parent: Node) -> bool:
    return bool(
        weight >= LEAST_REMAINDER * parent.fresh_weight
        and node.cost >= LEAST_REMAINDER * parent.fresh_cost
    )


@spliced
def _follow(job: Job, desk: Desk, parent: int, small: int, large: int, is_derived: bool) -> bool:
    """Keep the ordering or histograms true of new children. True if the desk has the smaller's."""
    rules, nodes, bins, pool = job.rules, job.nodes, job.search.bins, job.pool
    node, smaller, larger = nodes.records[parent], nodes.records[small], nodes.records[large]
    has_room = not rules.max_nodes or nodes.taken[NODES] < rules.max_nodes
    if has_room and (smaller.may_split or larger.may_split):
        middle = nodes.records[node.left].stop
        partition(
            job.search.features.ordering, job.moved_to, node.start, middle, node.stop, desk.spare
        )
    is_derived = is_derived and has_room and larger.may_split
    if is_derived:
        tally_rows(bins, job.search.samples, smaller, desk.histogram)
        rest = kept_histogram(pool, larger)
        if larger.start // pool.fewest_rows != node.start // pool.fewest_rows:
            copy_histogram(bins.counts, kept_histogram(pool, node), rest)
        subtract(bins.counts, desk.histogram, rest, nodes.centre, parent, small, large)
        larger.has_histogram, smaller.has_histogram = True, size_of(smaller) >= pool.fewest_rows
        if smaller.has_histogram:
            copy_histogram(bins.counts, desk.histogram, kept_histogram(pool, smaller))
    return is_derived
