"""Tallies by feature and bin for the large nodes of one depth.

Of two siblings only the smaller is tallied from its rows: the larger is their parent less that.
A small node has no histogram here, since tallying it afresh costs less than keeping one.
"""

import numpy as np

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT
from espalier_engine.growth.samples import AHEAD, Nodes, Samples, add_sample, weight_at
from espalier_engine.growth.search.bins import GAP_BIN, N_CODES, Bins
from espalier_engine.growth.shares import Share, share_nodes_and_features
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints
from espalier_engine.runtime.intrinsics import add_pair, prefetch
from espalier_engine.runtime.kernel import inlined, kernel, routine, unsigned
from espalier_engine.runtime.threads import Threads

_FEWEST_ROWS = 1024
_PAST_ALL = np.array([1 << 62])
_LEAST_ROOM = 16 << 20
# A difference keeps the rounding error of its largest term, so it may shrink only this far.
LEAST_REMAINDER = 1e-4


class Histograms:
    def __init__(self, bins: Bins, samples: Samples, tally_length: int, threads: Threads) -> None:
        self._codes, self._samples, self._threads = bins.codes, samples, threads
        self.pool = np.empty((0, bins.codes.shape[1], N_CODES, tally_length))
        room = max(_LEAST_ROOM, len(samples.rows) * bins.codes.shape[1])
        most_kept = room // max(8 * int(np.prod(self.pool.shape[1:])), 1)
        self._fewest_rows = max(
            _FEWEST_ROWS, len(samples.rows) // most_kept if most_kept else np.inf
        )
        self._starts = _PAST_ALL
        self._scale = np.empty((0, 2))  # The weight and cost of the ancestor last tallied afresh.

    def slots(self, nodes: Nodes) -> Ints:
        """Each node's place in `pool`, or -1."""
        slots = self._starts.searchsorted(nodes.start)
        return np.where(self._starts[slots] == nodes.start, slots, -1)

    def update(self, nodes: Nodes, searched: Flags, parents: Nodes | None) -> None:
        """Make the histograms of `nodes`: the roots, or else the children of `parents` in pairs."""
        sizes = nodes.stop - nodes.start
        kept = searched & (sizes >= self._fewest_rows)
        scale = np.array([nodes.tally[:, WEIGHT], nodes.cost]).T
        large = small = pairs = above = np.empty(0, np.int64)
        if parents is not None and len(self.pool):
            above = self.slots(parents)
            large = 2 * np.arange(len(above)) + (sizes[1::2] > sizes[::2])
            is_precise = (scale[large] >= LEAST_REMAINDER * self._scale[above]).all(axis=1)
            pairs = np.flatnonzero((above >= 0) & kept[large] & is_precise)
            large, small, above = large[pairs], large[pairs] ^ 1, above[pairs]
            kept[small], scale[large] = True, self._scale[above]
        slot, pool = kept.cumsum() - 1, np.empty((np.count_nonzero(kept), *self.pool.shape[1:]))
        is_afresh = kept.copy()
        is_afresh[large] = False
        afresh = is_afresh.nonzero()[0]
        ranges = nodes.start[afresh], nodes.stop[afresh], slot[afresh]
        tally_nodes(self._codes, self._samples, *ranges, pool, self._threads)
        if parents is not None and len(pairs):
            on_small, on_large = (
                nodes.centre[each] - parents.centre[pairs] for each in (small, large)
            )
            old, new = (each.reshape(len(each), each[0].size) for each in (self.pool, pool))
            subtract(old, above, new, slot[small], slot[large], on_small, on_large, pool.shape[3])
        self.pool, self._scale = pool, scale[kept]
        self._starts = np.concatenate([nodes.start[kept], _PAST_ALL])


def tally_nodes(
    codes: Bytes,
    samples: Samples,
    start: Ints,
    stop: Ints,
    slot: Ints,
    pool: Floats,
    threads: Threads,
) -> None:
    shares = share_nodes_and_features(start, stop, pool.shape[1], threads)
    threads.map(lambda share: _tally(codes, samples, start, stop, slot, share, pool), shares)


@inlined
def _add(
    histogram: Floats, column: int, row: Bytes, is_weighted: bool, weight: float, amount: float
) -> None:
    """Add a row to its bin. Where the weight is the count, each bin is packed into two numbers."""
    start, code = column * unsigned(3 * N_CODES), unsigned(row[column])
    if is_weighted:
        histogram.flat[start + unsigned(3) * code] += 1
        add_pair(histogram, start + unsigned(3) * code + unsigned(WEIGHT), weight, amount)
    else:
        add_pair(histogram, start + unsigned(2) * code, 1.0, amount)


@routine
def tally_rows(
    codes: Bytes, samples: Samples, start: int, stop: int, first: int, last: int, histogram: Floats
) -> None:
    """Tally some positions into the columns `first:last` of a histogram, all zero on entry."""
    width, stop = unsigned(codes.shape[1]), unsigned(stop)
    if len(samples.slot):
        for position in range(unsigned(start), stop):
            for column in range(unsigned(first), unsigned(last)):
                add_sample(
                    histogram[column, codes[samples.rows[position], column]], samples, position
                )
        return
    for position in range(unsigned(start), stop):
        coming = samples.rows[min(position + AHEAD, stop - unsigned(1))] * width
        prefetch(codes, coming + unsigned(first))
        prefetch(codes, coming + unsigned(last - 1))
        row, amount = codes[samples.rows[position]], samples.amount[position]
        weight, column = weight_at(samples, position), unsigned(first)
        while column + unsigned(4) <= unsigned(last):  # A loop this short is slow unless unrolled.
            for ahead in range(unsigned(4)):
                _add(histogram, column + ahead, row, len(samples.weight) > 0, weight, amount)
            column += unsigned(4)
        for rest in range(column, unsigned(last)):
            _add(histogram, rest, row, len(samples.weight) > 0, weight, amount)
    for column in range(first, first if len(samples.weight) else last):
        for code in range(N_CODES - 1, -1, -1):
            count = histogram[column, 2 * code // 3, 2 * code % 3]
            amount = histogram[column, (2 * code + 1) // 3, (2 * code + 1) % 3]
            tally = histogram[column, code]
            tally[ROWS], tally[WEIGHT], tally[SUMS] = count, count, amount


@kernel
def _tally(
    codes: Bytes, samples: Samples, start: Ints, stop: Ints, slot: Ints, share: Share, pool: Floats
) -> None:
    for node in range(share[0], share[1]):
        histogram = pool[slot[node]]
        for column in range(share[2], share[3]):
            cells = histogram[column].flat
            for cell in range(N_CODES * pool.shape[3]):
                cells[cell] = 0.0
        tally_rows(codes, samples, start[node], stop[node], share[2], share[3], histogram)


@kernel
def subtract(
    old: Floats,
    parent: Ints,
    new: Floats,
    small: Ints,
    large: Ints,
    small_shift: Floats,
    large_shift: Floats,
    length: int,
) -> None:
    """Write each large child's flat histogram as its parent's less its small sibling's."""
    # A node's sums are about its own centre, which is a shift from its parent's.
    for pair in range(len(parent)):
        whole, part, rest = old[parent[pair]], new[small[pair]], new[large[pair]]
        for i in range(len(rest)):
            rest[i] = whole[i] - part[i]
        for output in range(small_shift.shape[1]):
            if small_shift[pair, output] or large_shift[pair, output]:
                for at in range(0, len(rest), length):
                    rest[at + SUMS + output] -= part[at + WEIGHT] * small_shift[pair, output]
                    rest[at + SUMS + output] -= rest[at + WEIGHT] * large_shift[pair, output]
        # Any other bin with no rows is never read, so what rounding leaves there does no harm.
        for at in range(GAP_BIN * length, len(rest), N_CODES * length):
            for i in range(0 if rest[at + ROWS] else length):
                rest[at + i] = 0.0
