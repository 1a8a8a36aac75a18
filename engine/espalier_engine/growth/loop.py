"""The one loop that grows every tree, with no Python in it.

It visits each node twice: to search it, and then to split it. Nodes wait in a stack or, under a
leaf budget, in a heap, so that the greatest gain is split first. The loop returns after a slice of
work, and the next call resumes it. Threads with queues of their own can grow parts of one tree.
"""

import math

from espalier_engine.growth.criteria import WEIGHT
from espalier_engine.growth.job import Desk, Job, Rules
from espalier_engine.growth.node_statistics import describe_by_difference
from espalier_engine.growth.nodes import (
    ANY_FEATURE,
    NODES,
    Family,
    Node,
    Nodes,
    family_of,
    pop,
    push,
    size_of,
)
from espalier_engine.growth.samples import count_sides, divide
from espalier_engine.growth.search.best_split import (
    begin_search,
    choose_features,
    draw_features,
    score_features,
    take_best,
)
from espalier_engine.growth.search.bins import N_CODES
from espalier_engine.growth.search.cuts import column_of
from espalier_engine.growth.search.histograms import LEAST_REMAINDER, is_tallied
from espalier_engine.growth.search.sparse import partition_entries, spread
from espalier_engine.growth.team import (
    DERIVE,
    N_CHOSEN,
    PARTITION,
    SCORE,
    SIDES,
    TALLY,
    is_worth_sharing,
    run_step,
)
from espalier_engine.runtime.intrinsics import fetch_add
from espalier_engine.runtime.kernel import inlined, kernel, signed, spliced

SEARCHED, SPLIT, GROWN = range(3)  # How far to take the nodes that are queued.

_VISIT = 24  # What any visit costs, in rows.


@kernel
def plant_roots(job: Job, desk: Desk) -> None:
    """Begin the nodes that are taken as roots, which share the rows equally."""
    nodes = job.search.nodes
    size = len(job.search.samples.rows) // nodes.taken[NODES]
    for index in range(nodes.taken[NODES]):
        root = nodes.records[index]
        _begin(root, index * size, index * size + size, signed(0))
        root.end_of_entries = len(job.search.features.entries)
        _describe(job, desk, index)


@kernel
def grow_slice(job: Job, desk: Desk, length: int, until: int, rows_left: int) -> tuple[int, int]:
    """Visit queued nodes until about so many rows have been, or the room for nodes is used up.

    Return the queue's length, and the rows that have come to rest in leaves.
    """
    rules, nodes, is_heap = job.rules, job.search.nodes, job.rules.max_nodes > 0
    records, settled = nodes.records, 0
    on_desk = -1  # The node whose histogram the desk holds.
    while length and rows_left > 0 and nodes.taken[NODES] <= len(records):
        index = pop(desk.queue, length, records, is_heap)
        node, length = records[index], length - 1
        rows_left -= size_of(node) + _VISIT
        if not _is_within_budget(job):
            settled += size_of(node)
        elif node.gain == math.inf:
            if is_tallied(job.search.bins, node) and not node.has_histogram and index != on_desk:
                node.has_histogram = size_of(node) >= job.search.pool.fewest_rows
                on_desk = on_desk if node.has_histogram else index
                run_step(job, desk, signed(TALLY), index, _cells_in_bins(job, node))
            _search(job, desk, index)
            if until > SEARCHED and node.gain >= rules.least_gain:
                length = push(desk.queue, length, index, records, is_heap)
            else:
                settled += size_of(node)
        elif _divide(job, desk, index):
            family = family_of(records, index)
            if _prepare_children(job, desk, family, _describe_children(job, desk, family)):
                on_desk = family.small
            for child in (family.large, family.small):
                if until == GROWN and records[child].may_split:
                    length = push(desk.queue, length, child, records, is_heap)
                else:
                    settled += size_of(records[child])
    return length, settled


@inlined
def _is_within_budget(job: Job) -> bool:
    return bool(not job.rules.max_nodes or job.search.nodes.taken[NODES] < job.rules.max_nodes)


@inlined
def _cells_in_bins(job: Job, node: Node) -> int:
    return (size_of(node) + N_CODES) * len(job.search.bins.counts)


@spliced
def _search(job: Job, desk: Desk, index: int) -> None:
    """Write the node's best split, or a gain of -inf."""
    search, scratch, node = job.search, desk.scratch, job.search.nodes.records[index]
    n_varying = begin_search(search, scratch, index)
    draw_features(search, node, scratch.is_drawn)
    for is_drawn in (True, False):  # A node that no drawn feature can split tries the others.
        count = choose_features(scratch, n_varying, is_drawn)
        cells = size_of(node) * count
        if is_worth_sharing(job, cells) and not len(search.bins.counts):
            job.board[N_CHOSEN] = count
            run_step(job, desk, signed(SCORE), index, cells)
        else:
            score_features(search, scratch, node, scratch.chosen[:count], scratch.scores)
        if take_best(search, scratch, node, count) or node.feature != ANY_FEATURE:
            break


@spliced
def _divide(job: Job, desk: Desk, index: int) -> bool:
    """Move a node's rows to two new children, unless it is preset to leave one too small."""
    search, nodes, rows = job.search, job.search.nodes, job.search.samples.rows
    node = nodes.records[index]
    feature = search.features.records[node.feature]
    if node.bits + feature.level_bytes > len(nodes.bits):
        return False
    if feature.held < 0:
        spread(search, desk.scratch, node, signed(node.feature))
    run_step(job, desk, signed(SIDES), index, size_of(node))
    if node.is_preset:
        column, skips_gaps = column_of(search, desk.scratch, feature), search.criterion.skips_gaps
        on_left, on_right, has_gaps = count_sides(node, column, rows, job.moved_to, skips_gaps)
        if min(on_left, on_right) < search.min_rows:
            node.gaps_right = on_right > on_left
            return False
        node.saw_gaps = node.saw_gaps or has_gaps
    left = fetch_add(nodes.taken, NODES, 2)
    if left + 2 > len(nodes.records):
        return False
    if search.criterion.skips_gaps:
        job.place_gaps(job.surrogates, desk.surrogates, search, node, job.moved_to)
    middle, node.left = divide(node, rows, job.moved_to, desk.spare), left
    _begin(nodes.records[left], node.start, middle, node.depth + 1)
    _begin(nodes.records[left + 1], middle, node.stop, node.depth + 1)
    return True


@inlined
def _begin(node: Node, start: int, stop: int, depth: int) -> None:
    node.start, node.stop, node.depth = start, stop, depth
    node.left, node.feature, node.gain, node.n_surrogates = 0, ANY_FEATURE, math.inf, 0
    node.first_entry = node.end_of_entries = 0
    node.is_preset = node.has_histogram = False


@inlined
def _describe(job: Job, desk: Desk, index: int) -> None:
    nodes = job.search.nodes
    node = nodes.records[index]
    for output in range(nodes.centre.shape[1]):
        nodes.centre[index, output] = 0.0
    node.cost = node.fresh_cost = job.describe(job.search, desk.scratch, job.outcomes, index)
    node.fresh_weight, node.may_split = nodes.tally[index, WEIGHT], _may_split(job.rules, node)


@inlined
def _may_split(rules: Rules, node: Node) -> bool:
    is_large = size_of(node) >= rules.min_rows_to_split
    return bool(rules.is_preset or (is_large and node.cost > 0 and node.depth < rules.max_depth))


@spliced
def _describe_children(job: Job, desk: Desk, family: Family) -> bool:
    """Describe both children. Return whether the larger's histogram can be a difference."""
    nodes = job.search.nodes
    parent, larger = nodes.records[family.parent], nodes.records[family.large]
    _describe(job, desk, family.small)
    is_derived = parent.has_histogram and size_of(larger) >= job.search.pool.fewest_rows
    is_described = is_derived and job.rules.derives_sums
    if is_described:
        describe_by_difference(job.search.criterion.ridge, nodes, family)
        larger.may_split = _may_split(job.rules, larger)
        is_derived = is_described = _is_precise(nodes, family)
    if not is_described:
        _describe(job, desk, family.large)
        is_derived = is_derived and _is_precise(nodes, family)
    if is_derived:
        larger.fresh_weight, larger.fresh_cost = parent.fresh_weight, parent.fresh_cost
    return bool(is_derived)


@inlined
def _is_precise(nodes: Nodes, family: Family) -> bool:
    parent, larger = nodes.records[family.parent], nodes.records[family.large]
    return bool(
        nodes.tally[family.large, WEIGHT] >= LEAST_REMAINDER * parent.fresh_weight
        and larger.cost >= LEAST_REMAINDER * parent.fresh_cost
    )


@spliced
def _prepare_children(job: Job, desk: Desk, family: Family, is_derived: bool) -> bool:
    """Partition the ordering and the entries between new children, and derive their histograms.

    Return whether the desk now holds the smaller child's histogram.
    """
    features, records = job.search.features, job.search.nodes.records
    node, smaller, larger = records[family.parent], records[family.small], records[family.large]
    if not (_is_within_budget(job) and (smaller.may_split or larger.may_split)):
        return False
    if len(features.ordering):
        run_step(
            job, desk, signed(PARTITION), family.parent, size_of(node) * len(features.ordering)
        )
    if len(features.entries):
        left, right, spare = records[node.left], records[node.left + 1], desk.scratch.spread.spare
        partition_entries(features.entries, job.moved_to, left, right, node, spare)
    if not (is_derived and larger.may_split):
        return False
    larger.has_histogram = True
    smaller.has_histogram = size_of(smaller) >= job.search.pool.fewest_rows
    run_step(job, desk, signed(DERIVE), family.parent, _cells_in_bins(job, smaller))
    return True
