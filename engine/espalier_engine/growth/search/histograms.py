"""Tallies by feature and bin.

Of two siblings only the smaller is tallied from its rows: the larger is their parent less that.
A small node's histogram is not kept, since tallying its children afresh costs less.
"""

from typing import NamedTuple

import numpy as np

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT, add, clear
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.samples import AHEAD, Samples, add_sample, weight_at
from espalier_engine.growth.search.bins import GAP_BIN, N_CODES, Bins
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.runtime.intrinsics import add_four, prefetch
from espalier_engine.runtime.kernel import inlined, routine, spliced, unsigned

# A difference keeps the rounding error of its largest term, so it may shrink only this far.
LEAST_REMAINDER = 1e-4

_FEWEST_ROWS = 256
_LEAST_ROOM = 16 << 20
_LANES = 4  # A tally of one slot is padded to this, so that one instruction adds a row to it.


class Pool(NamedTuple):
    """The kept histograms. Nodes of `fewest_rows` begin that far apart, so each has a place."""

    histograms: Floats  # [place, column, bin, tally]
    fewest_rows: int


def make_pool(rows: int, columns: int, tally_length: int) -> Pool:
    most = max(_LEAST_ROOM, rows * columns) // max(
        8 * columns * N_CODES * max(tally_length, _LANES), 1
    )
    fewest = max(_FEWEST_ROWS, rows // most) if most and columns else rows + 1
    return Pool(make_histograms(rows // fewest, columns, tally_length), fewest)


def make_histograms(count: int, columns: int, tally_length: int) -> Floats:
    """Return histograms of which no tally of one slot straddles two cache lines."""
    shape = count, columns, N_CODES, max(tally_length, _LANES)
    size = count * columns * N_CODES * shape[-1]
    room = np.empty(size + _LANES)
    start = -room.ctypes.data // 8 % _LANES
    return room[start : start + size].reshape(shape)


@spliced
def kept_histogram(pool: Pool, node: Node) -> Floats:
    return pool.histograms[node.start // pool.fewest_rows]  # type: ignore[no-any-return]


@routine
def tally_rows(bins: Bins, samples: Samples, node: Node, histogram: Floats) -> None:
    codes, width = bins.codes, unsigned(bins.codes.shape[1])
    start, stop = unsigned(node.start), unsigned(node.stop)
    for column in range(width):
        cells = histogram[column].flat
        for cell in range(unsigned(bins.counts[column] * histogram.shape[2])):
            cells[cell] = 0.0
        clear(histogram[column, GAP_BIN])
    if samples.has_slots:
        for position in range(start, stop):
            for column in range(width):
                add_sample(
                    histogram[column, codes[samples.rows[position], column]], samples, position
                )
        return
    for position in range(start, stop):
        coming = samples.rows[min(position + AHEAD, stop - unsigned(1))] * width
        prefetch(codes, coming)
        prefetch(codes, coming + width - unsigned(1))
        row, column = codes[samples.rows[position]], unsigned(0)
        weight, amount = weight_at(samples, position), samples.amount[position]
        while column + unsigned(4) <= width:  # A loop this short is slow unless unrolled.
            for ahead in range(unsigned(4)):
                _add(histogram, column + ahead, row[column + ahead], weight, amount)
            column += unsigned(4)
        for rest in range(column, width):
            _add(histogram, rest, row[rest], weight, amount)


@inlined
def _add(histogram: Floats, column: int, code: int, weight: float, amount: float) -> None:
    cell = (column * unsigned(N_CODES) + unsigned(code)) * unsigned(_LANES)
    add_four(histogram, cell, 1.0, weight, amount, 0.0)


@routine
def subtract(
    n_bins: Ints,
    part: Floats,
    rest: Floats,
    centres: Floats,
    parent: int,
    small: int,
    large: int,
) -> None:
    """Turn a parent's histogram into its larger child's, by taking the smaller's away."""
    for column in range(len(rest)):
        ours, others = rest[column].flat, part[column].flat
        for cell in range(unsigned(n_bins[column] * rest.shape[2])):
            ours[cell] -= others[cell]
        gaps = rest[column, GAP_BIN]
        add(gaps, part[column, GAP_BIN], -1.0)
        for output in range(centres.shape[1]):  # Each node's sums are about its own centre.
            on_small = centres[small, output] - centres[parent, output]
            on_large = centres[large, output] - centres[parent, output]
            if on_small or on_large:
                for at in range(n_bins[column] + 1):
                    code = at if at < n_bins[column] else GAP_BIN
                    rest[column, code, SUMS + output] -= part[column, code, WEIGHT] * on_small
                    rest[column, code, SUMS + output] -= rest[column, code, WEIGHT] * on_large
        if not gaps[ROWS]:  # Any other empty bin is never read, so rounding does no harm there.
            clear(gaps)


@routine
def copy_histogram(n_bins: Ints, source: Floats, target: Floats) -> None:
    for column in range(len(target)):
        ours, theirs = target[column].flat, source[column].flat
        for cell in range(unsigned(n_bins[column] * target.shape[2])):
            ours[cell] = theirs[cell]
        for i in range(target.shape[2]):
            target[column, GAP_BIN, i] = source[column, GAP_BIN, i]
