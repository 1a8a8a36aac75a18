"""The Python that resumes the loop between slices, and puts threads to work on one tree.

They begin as a team on one node at a time. Once there is a subtree for each they part, and a busy
one gives an idle one its largest node. Under a leaf budget there is one queue, so they never part.
"""

import operator
import queue
import threading
import time
from collections.abc import Sequence
from functools import partial

from espalier_engine.growth.job import Desk, Job
from espalier_engine.growth.loop import grow_slice
from espalier_engine.growth.nodes import check_room
from espalier_engine.growth.team import IS_OVER, assist
from espalier_engine.runtime.threads import Advance, Threads

_CELLS_IN_A_SLICE = 1 << 20  # A few milliseconds.
_SLICES_IN_A_WAIT = 8  # Slices are this much shorter while a thread waits for work.


def is_worth_threads(job: Job) -> bool:
    return _SLICES_IN_A_WAIT * len(job.search.samples.rows) > _rows_in_a_slice(job)


def _rows_in_a_slice(job: Job) -> int:
    features, rows = job.search.features, len(job.search.samples.rows)
    return max(_CELLS_IN_A_SLICE // (len(features.values) + len(features.entries) // rows + 1), 1)


class Growth:
    """Takes the nodes in the first desk's queue as far as `until`, with a thread at each desk."""

    def __init__(self, job: Job, desks: Sequence[Desk], until: int, advance: Advance) -> None:
        self._job, self._desks, self._until, self._advance = job, desks, until, advance
        self._rows, self._settled, self._reported = _rows_in_a_slice(job), 0, 0
        self._lock, self._given = threading.Lock(), queue.SimpleQueue[int | None]()
        self._busy, self._idle, self._is_over = 1, 0, False

    def run(self, length: int, threads: Threads) -> None:
        job, (leader, *others) = self._job, self._desks
        job.board[:], job.team_size = 0, len(self._desks)
        if not others:
            while length:
                length = self._slice(leader, length, self._rows)
            return
        tasks = [partial(self._lead, length), *(partial(self._assist, desk) for desk in others)]
        length, *_ = threads.map(operator.call, tasks)
        job.team_size = 1
        if length:  # There is a node for each of the others, who need not wait for a slice to end.
            self._idle = len(others)
            threads.map(partial(self._work, self._give(leader, length)), self._desks)

    def _slice(self, desk: Desk, length: int, rows: int) -> int:
        length, settled = grow_slice(self._job, desk, length, self._until, rows)
        check_room(self._job.search.nodes)
        with self._lock:
            self._settled += settled
            percent = min(100 * self._settled // len(self._job.search.samples.rows), 100)
            is_news, self._reported = percent > self._reported, percent
        if is_news:
            self._advance(percent / 100)
        return length

    def _lead(self, length: int) -> int:
        is_one_queue = self._job.rules.max_nodes > 0
        try:
            while length and (is_one_queue or length < len(self._desks)):
                length = self._slice(self._desks[0], length, 4 * self._rows if is_one_queue else 1)
        finally:
            self._job.board[IS_OVER] = True
        return length

    def _assist(self, desk: Desk) -> int:
        while assist(self._job, self._desks[0], desk):
            time.sleep(0)
        return 0

    def _work(self, length: int, desk: Desk) -> None:
        try:
            length = length if desk is self._desks[0] else self._take(desk)
            while length:
                rows = self._rows // _SLICES_IN_A_WAIT + 1 if self._idle else self._rows
                length = self._give(desk, self._slice(desk, length, rows))
        finally:  # End the work, or pass on that it has ended, whether by an error or not.
            self._is_over = True
            self._given.put(None)

    def _take(self, desk: Desk) -> int:
        """Wait for a node, and return the queue's length: 0 once the tree is grown."""
        if (index := self._given.get()) is None:
            return 0
        desk.queue[0] = index
        return 1

    def _give(self, desk: Desk, length: int) -> int:
        """Give nodes to idle threads, or take one. Return the queue's length."""
        with self._lock:
            while self._idle and length > 1:
                self._given.put(int(desk.queue[0]))
                desk.queue[: length - 1] = desk.queue[1:length]
                self._busy, self._idle, length = self._busy + 1, self._idle - 1, length - 1
            self._busy, self._idle = self._busy - (not length), self._idle + (not length)
            if self._is_over or not self._busy:
                return 0
        return length or self._take(desk)
