"""Threads that share the steps of one large node.

A leader runs the loop, and posts each long step on a board in as many parts as there are threads.
Whoever is free claims a part, so the leader waits only for one that is already begun. A step
lasts microseconds, which is why the others spin and do not sleep. No part's result depends on how
a step is divided.
"""

from espalier_engine.growth.job import Desk, Job
from espalier_engine.growth.nodes import family_of, size_of
from espalier_engine.growth.samples import choose_sides
from espalier_engine.growth.search.best_split import begin_search, score_features
from espalier_engine.growth.search.binned import histogram_of
from espalier_engine.growth.search.bins import N_CODES
from espalier_engine.growth.search.cuts import column_of
from espalier_engine.growth.search.histograms import (
    COLUMNS_AT_ONCE,
    choose_sides_by_bin,
    derive_histogram,
    tally_rows,
)
from espalier_engine.growth.search.ordering import partition
from espalier_engine.runtime.intrinsics import atomic_load, atomic_store, fetch_add
from espalier_engine.runtime.kernel import callee, inlined, kernel, routine

SIDES, TALLY, DERIVE, PARTITION, SCORE = range(5)  # The steps.
# The board: how many parts are still to be claimed and finished, and what they are parts of.
UNCLAIMED, UNFINISHED, STEP, NODE_INDEX, N_CHOSEN, IS_OVER, BOARD_SIZE = range(7)

_FEWEST_CELLS = 4096  # In a step that is worth sharing.
_PATIENCE = 1 << 20  # Spins, before an idle thread offers its core to the system.


@inlined
def _range_of(part: int, parts: int, length: int) -> tuple[int, int]:
    return length * part // parts, length * (part + 1) // parts


@callee
def do_part(
    job: Job, leader: Desk, desk: Desk, step: int, index: int, part: int, parts: int
) -> None:
    """Do one of a step's parts, on its share of the node's rows, lines, columns or features."""
    search, records, bins = job.search, job.search.nodes.records, job.search.bins
    node = records[index]
    if step == SIDES:
        feature = search.features.records[node.feature]
        first, end = _range_of(part, parts, size_of(node))
        rows = search.samples.rows[node.start + first : node.start + end]
        sides, bits = job.moved_to[node.start + first :], search.nodes.bits
        if feature.column >= 0 and not node.is_preset and len(rows) > N_CODES:
            choose_sides_by_bin(bins, node, feature, bits, desk.scratch.filled, rows, sides)
        else:
            column = column_of(search, leader.scratch, feature)
            choose_sides(node, column, feature.is_subset, bits, rows, sides)
    elif step == TALLY:
        histogram = histogram_of(search, leader.scratch, node)
        start, stop = _range_of(part, parts, len(bins.counts))
        for first in range(start, stop, COLUMNS_AT_ONCE):
            end = min(first + COLUMNS_AT_ONCE, stop)
            tally_rows(bins, search.samples, node, histogram, first, end)
    elif step == DERIVE:
        family, smaller = family_of(records, index), leader.scratch.histogram
        start, stop = _range_of(part, parts, len(bins.counts))
        for first in range(start, stop, COLUMNS_AT_ONCE):
            end = min(first + COLUMNS_AT_ONCE, stop)
            tally_rows(bins, search.samples, records[family.small], smaller, first, end)
            derive_histogram(bins, search.pool, search.nodes, family, smaller, first, end)
    elif step == PARTITION:
        first, end = _range_of(part, parts, len(search.features.ordering))
        lines, middle = search.features.ordering[first:end], records[node.left].stop
        partition(lines, job.moved_to, node.start, middle, node.stop, desk.spare)
    else:
        first, end = _range_of(part, parts, job.board[N_CHOSEN])
        features, scores = leader.scratch.chosen[first:end], leader.scratch.scores[first:end]
        begin_search(search, desk.scratch, index)
        score_features(search, desk.scratch, node, features, scores)


@inlined
def is_worth_sharing(job: Job, cells: int) -> bool:
    return job.team_size > 1 and cells >= _FEWEST_CELLS


@inlined
def _claim_parts(job: Job, leader: Desk, desk: Desk) -> None:
    board, parts = job.board, job.team_size
    while atomic_load(board, UNCLAIMED) > 0:
        unclaimed = fetch_add(board, UNCLAIMED, -1)
        if unclaimed > 0:
            job.do_part(job, leader, desk, board[STEP], board[NODE_INDEX], parts - unclaimed, parts)
            fetch_add(board, UNFINISHED, -1)


@routine
def run_step(job: Job, desk: Desk, step: int, index: int, cells: int) -> None:
    """Do a step on a node, with the team if there is one and the step reads so many cells."""
    if not is_worth_sharing(job, cells):
        job.do_part(job, desk, desk, step, index, 0, 1)
        return
    board = job.board
    board[STEP], board[NODE_INDEX], board[UNFINISHED] = step, index, job.team_size
    atomic_store(board, UNCLAIMED, job.team_size)
    _claim_parts(job, desk, desk)
    while atomic_load(board, UNFINISHED) > 0:
        pass


@kernel
def assist(job: Job, leader: Desk, desk: Desk) -> bool:
    """Do parts until none has come for a while. Return whether more may."""
    spins = 0
    while spins < _PATIENCE and not atomic_load(job.board, IS_OVER):
        spins += 1
        if atomic_load(job.board, UNCLAIMED) > 0:
            _claim_parts(job, leader, desk)
            spins = 0
    return spins == _PATIENCE
