"""Features as byte codes, for the histogram search.

A feature with few enough values has a bin for each. Any other is cut at the quantiles of a sample.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.options import MAX_BINS, GrowthOptions
from espalier_engine.growth.search.ordering import sort_lines
from espalier_engine.runtime.arrays import Bytes, Floats, Indices, Ints, even_slices
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.runtime.structs import Struct
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.thresholds import place_feature_thresholds

GAP_BIN = MAX_BINS
N_CODES = MAX_BINS + 1

_SAMPLE = 1 << 15
_GOLDEN = 0.6180339887498949
_BLOCK, _CELLS = 512, 2048


@dataclass
class Bins(Struct):
    codes: Annotated[Bytes, "row", "column"]  # So one cache line serves all of a row's features.
    column: Ints  # Each feature's column; -1 if it is sparse, or has more levels than bins.
    counts: Ints  # Of each column's bins, the gaps' aside.
    lowest: Annotated[Floats, "column", "bin"]  # The least value that falls in the bin.
    highest: Annotated[Floats, "column", "bin"]


NO_BINS = Bins(np.empty((0, 0), np.uint8), *np.empty((2, 0), np.int64), *np.empty((2, 0, N_CODES)))


def bin_features(dataset: Dataset, options: GrowthOptions, threads: Threads) -> Bins:
    """Choose the bins of each dense feature, and encode every row."""
    fits = [not f.takes_subsets or len(f.levels) <= MAX_BINS for f in dataset.schema.features]
    table, count = dataset.columns, len(dataset)
    features = np.flatnonzero(fits & (table.line >= 0))
    # Evenly spread but never periodic, so that no order of the rows can bias it.
    sample = np.arange(count)
    if count > _SAMPLE:
        sample = np.sort((sample[:_SAMPLE] * _GOLDEN % 1 * count).astype(np.int64))
    edges = threads.map(
        lambda feature: _edges(dataset, feature, sample, options), features.tolist()
    )
    lowest, highest = np.full((2, len(features), N_CODES), np.inf)
    for index, (low, high) in enumerate(edges):
        lowest[index, : len(low)], highest[index, : len(high)] = low, high
    codes, column = np.empty((count, len(features)), np.uint8), np.full(len(dataset.values), -1)
    column[features] = np.arange(len(features))
    guide = _make_guide(highest)

    def encode(rows: slice) -> None:
        lines, spare = table.line[features], np.empty(_BLOCK, np.uint32)
        _encode(table.dense, lines, guide, rows.start, rows.stop, codes, spare)

    threads.map(encode, even_slices(count, threads.count))
    return Bins(codes, column, np.array([len(low) for low, _ in edges], np.int64), lowest, highest)


def _edges(
    dataset: Dataset, feature: int, sample: Ints, options: GrowthOptions
) -> tuple[Floats, Floats]:
    """The lowest and the highest value of each of a feature's bins."""
    if (described := dataset.schema.features[feature]).takes_subsets:
        levels = np.arange(len(described.levels), dtype=np.float64)
        return levels, levels
    values = dataset.values[feature]
    sampled = values[sample]
    (line,) = sort_lines([sampled], len(sample), ONE_THREAD)
    line = line[: np.count_nonzero(~np.isnan(sampled))]
    firsts = np.flatnonzero(line & 1)
    distinct = sampled[line[firsts] >> 1]
    sizes = np.diff(firsts, append=len(line))
    if len(distinct) <= options.max_bins:
        if len(sample) < len(values):  # The sample may have missed a rare value.
            strays = values[~np.isin(values, distinct) & ~np.isnan(values)]
            known, distinct = distinct, np.union1d(distinct, strays)
            sizes, seen = np.ones(len(distinct), np.int64), sizes
            sizes[np.searchsorted(distinct, known)] = seen
        if len(distinct) <= options.max_bins:
            return distinct, distinct
    starts = _quantile_starts(sizes, options.max_bins)
    chosen = np.full(len(starts), feature)
    low, high = distinct[starts - 1], distinct[starts]
    cuts = place_feature_thresholds(dataset.schema, chosen, low, high, options.thresholds)
    return np.append(-np.inf, np.nextafter(cuts, np.inf)), np.append(cuts, np.inf)


def _quantile_starts(sizes: Ints, n_bins: int) -> Ints:
    """Which distinct values open a bin. One that could fill several takes only one."""
    capped = sizes.astype(np.float64)
    while capped.max() > (fair := capped.sum() / n_bins) * 1.01:
        capped = np.minimum(capped, fair)
    bin_of_value = ((np.cumsum(capped) - capped / 2) / fair).astype(np.int64)
    return np.flatnonzero(np.diff(bin_of_value)) + 1


class _Guide(NamedTuple):
    """For each column, a grid of equal cells that says near which bin to start the search."""

    origin: Floats
    scale: Floats
    first: Bytes  # [column, cell]: the first bin that a value in the cell can fall in.
    steps: Ints  # Of binary search from there.
    edges: Floats  # [column, bin], padded with infinity.


def _make_guide(highest: Floats) -> _Guide:
    is_finite = np.isfinite(highest)
    origin = np.where(is_finite[:, 0], highest[:, 0], 0.0)
    top = highest.max(axis=1, where=is_finite, initial=-np.inf)
    with np.errstate(all="ignore"):
        scale = (_CELLS - 1) / (top - origin)
        scale[~(np.isfinite(scale) & (scale > 0))] = 1.0
        scaled = (highest - origin[:, None]) * scale[:, None]
        cells = np.clip(scaled, 0, _CELLS - 1).astype(np.int64)
    crowd = np.zeros((len(highest), _CELLS), np.int64)
    np.add.at(crowd, (np.nonzero(is_finite)[0], cells[is_finite]), 1)
    first, steps = np.cumsum(crowd, axis=1) - crowd, np.frexp(crowd.max(axis=1))[1]
    edges = np.hstack([highest, np.full_like(highest, np.inf)])
    return _Guide(origin, scale, first.astype(np.uint8), steps.astype(np.int64), edges)


@kernel
def _encode(
    values: Floats, features: Ints, guide: _Guide, start: int, stop: int, codes: Bytes, at: Indices
) -> None:
    """Write the rows' bin codes. Each step runs over a block, so no load waits for the last."""
    for first in range(start, stop, len(at)):
        block = codes[first : min(first + len(at), stop)]
        for column in range(len(features)):
            source = values[features[column], first : first + len(block)]
            edges = guide.edges[column]
            origin, scale, starts = guide.origin[column], guide.scale[column], guide.first[column]
            for i in range(len(block)):
                cell = (source[i] - origin) * scale
                at[i] = int(min(cell, _CELLS - 1.0) if cell > 0 else 0.0)
            for i in range(len(block)):
                at[i] = starts[at[i]]
            for power in range(guide.steps[column] - 1, -1, -1):
                step = unsigned(1 << power)
                for i in range(len(block)):
                    at[i] += step * unsigned(edges[at[i] + step - unsigned(1)] < source[i])
            for i in range(len(block)):
                block[i, column] = at[i] if source[i] == source[i] else GAP_BIN
