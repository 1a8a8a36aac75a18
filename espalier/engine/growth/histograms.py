"""Tallies by feature and bin for the large nodes of one depth.

Of two siblings only the smaller is tallied from its rows: the larger is their parent less that.
A small node has no histogram here, since tallying it afresh costs less than keeping one.
"""

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Ints
from espalier.engine.growth.bins import N_CODES, Bins
from espalier.engine.growth.criteria import ROWS, SUMS, WEIGHT
from espalier.engine.growth.samples import AHEAD, Nodes, Samples, add_sample
from espalier.engine.growth.shares import Share, share_nodes_and_features
from espalier.engine.intrinsics import add_pair, prefetch
from espalier.engine.kernel import kernel, routine, unsigned
from espalier.engine.threads import Threads

_FEWEST_ROWS = 1024
_LEAST_ROOM = 16 << 20
# A difference keeps the rounding error of its largest term, so it may shrink only this far.
_LEAST_REMAINDER = 1e-4


class Histograms:
    def __init__(self, bins: Bins, samples: Samples, tally_length: int, threads: Threads) -> None:
        self._codes, self._samples, self._threads = bins.codes, samples, threads
        self.pool = np.empty((0, bins.codes.shape[1], N_CODES, tally_length))
        room = max(_LEAST_ROOM, len(samples.rows) * bins.codes.shape[1])
        most_kept = room // max(8 * int(np.prod(self.pool.shape[1:])), 1)
        self._fewest_rows = max(
            _FEWEST_ROWS, len(samples.rows) // most_kept if most_kept else np.inf
        )
        self._starts = np.empty(0, np.int64)
        self._scale = np.empty((0, 2))  # The weight and cost of the ancestor last tallied afresh.

    def slots(self, nodes: Nodes) -> Ints:
        """Each node's place in `pool`, or -1."""
        slots = np.searchsorted(self._starts, nodes.start)
        return np.where(np.append(self._starts, -1)[slots] == nodes.start, slots, -1)

    def update(self, nodes: Nodes, searched: Flags, parents: Nodes | None) -> None:
        """`nodes` are the roots, or else the children of `parents` in pairs."""
        sizes = nodes.stop - nodes.start
        kept, scale = (
            searched & (sizes >= self._fewest_rows),
            np.c_[nodes.tally[:, WEIGHT], nodes.cost],
        )
        large = small = pairs = above = np.empty(0, np.int64)
        if parents is not None and len(self.pool):
            above = self.slots(parents)
            large = 2 * np.arange(len(above)) + (sizes[1::2] > sizes[::2])
            is_precise = (scale[large] >= _LEAST_REMAINDER * self._scale[above]).all(axis=1)
            pairs = np.flatnonzero((above >= 0) & kept[large] & is_precise)
            large, small, above = large[pairs], large[pairs] ^ 1, above[pairs]
            kept[small], scale[large] = True, self._scale[above]
        slot, pool = np.cumsum(kept) - 1, np.zeros((np.count_nonzero(kept), *self.pool.shape[1:]))
        afresh = np.setdiff1d(np.flatnonzero(kept), large)
        start, stop = nodes.start[afresh], nodes.stop[afresh]

        def tally(share: Share) -> None:
            _tally(self._codes, self._samples, start, stop, slot[afresh], share, pool)

        self._threads.map(
            tally, share_nodes_and_features(start, stop, pool.shape[1], self._threads)
        )
        if parents is not None and len(pairs):
            shifts = [nodes.centre[child] - parents.centre[pairs] for child in (small, large)]
            _subtract(self.pool, above, pool, slot[small], slot[large], *shifts)
        self.pool, self._starts, self._scale = pool, nodes.start[kept], scale[kept]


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
        if len(samples.weight):
            weight = samples.weight[position]
            for column in range(unsigned(first), unsigned(last)):
                histogram[column, row[column], ROWS] += 1
                at = unsigned(3) * (column * unsigned(N_CODES) + row[column]) + unsigned(WEIGHT)
                add_pair(histogram, at, weight, amount)
            continue
        # Where the weight is the count, each bin is packed into two numbers.
        for column in range(unsigned(first), unsigned(last)):
            add_pair(
                histogram, column * unsigned(3 * N_CODES) + unsigned(2) * row[column], 1.0, amount
            )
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
        tally_rows(codes, samples, start[node], stop[node], share[2], share[3], pool[slot[node]])


@kernel
def _subtract(
    old: Floats,
    parent: Ints,
    new: Floats,
    small: Ints,
    large: Ints,
    small_shift: Floats,
    large_shift: Floats,
) -> None:
    """A node's sums are about its own centre, which lies a shift away from its parent's."""
    for pair in range(len(parent)):
        for column in range(new.shape[1]):
            for code in range(N_CODES):
                whole, part = old[parent[pair], column, code], new[small[pair], column, code]
                rest = new[large[pair], column, code]
                if whole[ROWS] == part[ROWS]:
                    continue
                for i in range(len(rest)):
                    rest[i] = whole[i] - part[i]
                for output in range(small_shift.shape[1]):
                    rest[SUMS + output] -= part[WEIGHT] * small_shift[pair, output]
                    rest[SUMS + output] -= rest[WEIGHT] * large_shift[pair, output]
