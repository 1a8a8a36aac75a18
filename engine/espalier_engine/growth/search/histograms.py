"""Tallies by feature and bin.

Of two siblings only the smaller is tallied from its rows: the larger is their parent less that.
A small node's histogram is not kept, since tallying its children afresh costs less.
"""

from dataclasses import dataclass
from typing import Annotated

from espalier_engine.growth.criteria import ROWS, SUMS, WEIGHT, clear, copy
from espalier_engine.growth.nodes import Family, Node, Nodes, size_of
from espalier_engine.growth.samples import AHEAD, Samples, add_sample, sample_at
from espalier_engine.growth.search.bins import GAP_BIN, N_CODES, Bins
from espalier_engine.growth.search.features import Feature
from espalier_engine.runtime.arrays import Bytes, Floats, Indices, Ints, aligned_zeros
from espalier_engine.runtime.intrinsics import prefetch
from espalier_engine.runtime.kernel import inlined, routine, spliced, unsigned
from espalier_engine.runtime.lanes import LANES, Four, add_four, if_above, lanes, load, store
from espalier_engine.runtime.structs import Struct
from espalier_engine.trees.splits import has_level

# A difference keeps the rounding error of its largest term, so it may shrink only this far.
LEAST_REMAINDER = 1e-4

FEW_ROWS = 24  # Up to here, sorting a node's bins is quicker than looking through them all.

COLUMNS_AT_ONCE = 32  # Their bins stay in the cache while all of a node's rows pass.

_FEWEST_ROWS = 256
_LEAST_ROOM, _FEWEST_KEPT = 16 << 20, 16
# Columns a power of two apart would all keep their first bins in the same few places in the cache.
_BINS_APART = N_CODES + 14

Histogram = Annotated[Floats, "column", "bin", "tally"]


@dataclass
class Pool(Struct):
    """The kept histograms. Nodes of `fewest_rows` begin that far apart, so each has a place."""

    histograms: Annotated[Floats, "place", "column", "bin", "tally"]
    fewest_rows: int


def make_pool(rows: int, columns: int, tally_length: int) -> Pool:
    size = max(8 * columns * N_CODES * tally_length, 1)
    # A wide table's are large, and may take as much room as the table itself.
    most = max(_LEAST_ROOM, rows * columns, min(_FEWEST_KEPT * size, 8 * rows * columns)) // size
    fewest = max(_FEWEST_ROWS, rows // most) if most and columns else rows + 1
    return Pool(make_histograms(rows // fewest, columns, tally_length), fewest)


def make_histograms(count: int, columns: int, tally_length: int) -> Floats:
    return aligned_zeros(count, columns, _BINS_APART, tally_length)


@spliced
def kept_histogram(pool: Pool, node: Node) -> Histogram:
    return pool.histograms[node.start // pool.fewest_rows]  # type: ignore[no-any-return]


@inlined
def is_tallied(bins: Bins, node: Node) -> bool:
    """Whether a node is searched by a histogram."""
    return len(bins.counts) > 0 and size_of(node) > FEW_ROWS


@inlined
def _cells_in_use(bins: Bins, histogram: Histogram, column: int) -> int:
    """A column's floats, up to a whole number of vectors' worth of bins."""
    return unsigned((bins.counts[column] + LANES - 1) // LANES * LANES * histogram.shape[2])


@routine
def tally_rows(
    bins: Bins, samples: Samples, node: Node, histogram: Histogram, first: int, end: int
) -> None:
    """Tally a node's rows in the columns `first:end`."""
    start, stop, rows = unsigned(node.start), unsigned(node.stop), samples.rows
    codes, width = bins.codes, unsigned(len(bins.counts))
    first, end = unsigned(first), unsigned(end)
    for column in range(first, end):
        cells = histogram[column].flat
        for cell in range(_cells_in_use(bins, histogram, column)):
            cells[cell] = 0.0
        clear(histogram[column, GAP_BIN])
    if samples.has_slots:
        for position in range(start, stop):
            for column in range(first, end):
                add_sample(histogram[column, codes[rows[position], column]], samples, position)
        return
    for position in range(start, stop):
        coming = rows[min(position + AHEAD, stop - unsigned(1))] * width
        prefetch(codes, coming + first)
        prefetch(codes, coming + end - unsigned(1))
        row, column = codes[rows[position]], first
        sample = sample_at(samples, position)
        while column + unsigned(4) <= end:  # A loop this short is slow unless unrolled.
            for ahead in range(unsigned(4)):
                _add(histogram, column + ahead, row[column + ahead], sample)
            column += unsigned(4)
        for rest in range(column, end):
            _add(histogram, rest, row[rest], sample)


@inlined
def _add(histogram: Histogram, column: int, code: int, sample: Four) -> None:
    add_four(histogram, (column * unsigned(_BINS_APART) + unsigned(code)) * unsigned(LANES), sample)


@inlined
def _subtract_column(whole: Floats, part: Floats, rest: Floats, cells: int) -> None:
    """Subtract, and leave no rounding error in a bin that is emptied. `rest` may be `whole`."""
    if rest.shape[1] == LANES:  # Else the rows are not in every vector.
        for cell in range(unsigned(0), cells, unsigned(LANES)):
            difference = load(whole, cell) - load(part, cell)
            store(rest, cell, if_above(lanes(difference)[ROWS], 0.0, difference, 0.0))
        return
    for code in range(cells // unsigned(rest.shape[1])):
        is_filled = whole[code, ROWS] > part[code, ROWS]
        for i in range(unsigned(rest.shape[1])):
            rest[code, i] = whole[code, i] - part[code, i] if is_filled else 0.0


@routine
def derive_histogram(
    bins: Bins, pool: Pool, nodes: Nodes, family: Family, part: Histogram, first: int, end: int
) -> None:
    """Make the larger child's histogram, given the smaller's, and keep that too if it is large."""
    parent, small, large = family
    whole = kept_histogram(pool, nodes.records[parent])
    rest = kept_histogram(pool, nodes.records[large])
    for column in range(first, end):
        cells, theirs, ours = _cells_in_use(bins, rest, column), part[column], rest[column]
        _subtract_column(whole[column], theirs, ours, cells)
        if cells < N_CODES * ours.shape[1]:
            gaps = whole[column, GAP_BIN:], theirs[GAP_BIN:], ours[GAP_BIN:]
            _subtract_column(*gaps, unsigned(ours.shape[1]))
        for output in range(nodes.centre.shape[1]):  # Each node's sums are about its own centre.
            on_small = nodes.centre[small, output] - nodes.centre[parent, output]
            on_large = nodes.centre[large, output] - nodes.centre[parent, output]
            if on_small or on_large:
                for at in range(bins.counts[column] + 1):
                    code = at if at < bins.counts[column] else GAP_BIN
                    if ours[code, ROWS]:
                        ours[code, SUMS + output] -= theirs[code, WEIGHT] * on_small
                        ours[code, SUMS + output] -= ours[code, WEIGHT] * on_large
        if nodes.records[small].has_histogram:
            kept = kept_histogram(pool, nodes.records[small])[column]
            for cell in range(cells):
                kept.flat[cell] = theirs.flat[cell]
            copy(kept[GAP_BIN], theirs[GAP_BIN])


@routine
def choose_sides_by_bin(
    bins: Bins,
    node: Node,
    feature: Feature,
    bits: Bytes,
    by_bin: Ints,
    rows: Indices,
    sides: Indices,
) -> None:
    """`choose_sides` for a split between bins, by codes that a tally is about to read anyway."""
    column, width = unsigned(feature.column), unsigned(len(bins.counts))
    for code in range(bins.counts[column]):
        value = bins.highest[column, code]
        by_bin[code] = (
            has_level(bits, node.bits, value) if feature.is_subset else value > node.threshold
        )
    by_bin[GAP_BIN] = node.gaps_right
    for i in range(unsigned(len(rows))):
        prefetch(bins.codes, rows[min(i + AHEAD, unsigned(len(rows) - 1))] * width + column)
        sides[i] = by_bin[bins.codes[rows[i], column]]
