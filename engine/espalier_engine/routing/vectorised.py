"""Routing many rows through many small trees in vector instructions, with no walk.

A cell becomes one byte: how many of its feature's thresholds lie below it. Each split then looks at
every row, and moves on those that stand at it. That is several times the comparisons of a walk, but
the processor makes dozens at once, where a walk makes one.
"""

from typing import NamedTuple

import numpy as np

from espalier_engine.routing.router import Nodes
from espalier_engine.runtime.arrays import Bytes, Floats, Indices, Ints
from espalier_engine.runtime.kernel import inlined, kernel, unsigned

_GAP = 255
_ROWS_AT_ONCE = 1024
_MOST_SETS = 50_000  # Each takes 256 bytes.


class VectorisedTrees(NamedTuple):
    """Trees laid out in bytes, with an entry in `node`, `line` and `cut` for each split."""

    edges: Floats  # [column, 256], padded with infinity.
    steps: Ints  # Of a binary search among a column's edges.
    roots: Ints  # With the end of the last tree.
    first_split: Ints  # Likewise.
    node: Bytes  # For each split, its place in its own tree.
    line: Ints  # Its column's codes: 2 × column, and 1 more where gaps count as highest.
    cut: Ints  # The highest code that goes left, or else -1 less its place in `sets`.
    sets: Bytes  # [set, code]: whether it goes right.


def vectorise(nodes: Nodes, roots: Ints, n_columns: int) -> VectorisedTrees | None:
    """Lay the trees out in bytes. None if their nodes, thresholds or levels are too many."""
    at = np.flatnonzero(nodes.left != np.arange(len(nodes.left)))
    column, starts = nodes.column[at].astype(np.int64), nodes.level_start[at]
    is_set = starts >= 0
    sizes = np.diff(starts[is_set], append=len(nodes.level_bits))
    if np.diff(roots).max() > 256 or len(sizes) > _MOST_SETS or 8 * sizes.max(initial=0) > _GAP:
        return None
    edges, cut = np.full((n_columns, 256), np.inf), -np.cumsum(is_set.astype(np.int64))
    edges[column[is_set], :_GAP] = np.arange(_GAP)  # So that a level's code is itself.
    by_column = np.flatnonzero(~is_set)[np.argsort(column[~is_set], kind="stable")]
    for own in np.split(by_column, np.flatnonzero(np.diff(column[by_column])) + 1):
        distinct, cut[own] = np.unique(nodes.threshold[at[own]], return_inverse=True)
        if len(distinct) > _GAP:
            return None
        edges[column[own[:1]], : len(distinct)] = distinct
    padded = np.append(nodes.level_bits, np.zeros(32, np.uint8))
    sets = np.unpackbits(padded[starts[is_set, None] + np.arange(32)], axis=1, bitorder="little")
    sets[:, _GAP] = nodes.gaps_right[at[is_set]]
    steps = np.frexp((edges < np.inf).sum(axis=1))[1].astype(np.int64)
    node = (at - roots[np.searchsorted(roots, at, side="right") - 1]).astype(np.uint8)
    line = 2 * column + (nodes.gaps_right[at] | is_set)
    return VectorisedTrees(edges, steps, roots, np.searchsorted(at, roots), node, line, cut, sets)


def add_scores(trees: VectorisedTrees, rows: Floats, value: Floats, scores: Floats) -> None:
    """Add the trees' values, in order, to `scores`, which is [score, row]."""
    size = min(len(rows), _ROWS_AT_ONCE)
    codes, at = np.empty((2 * rows.shape[1], size), np.uint8), np.empty(size, np.uint8)
    _add_scores(trees, rows, value, scores, codes, at, np.empty(size), np.empty(size, np.uint32))


@inlined
def _encode(
    trees: VectorisedTrees, rows: Floats, codes: Bytes, cells: Floats, below: Indices
) -> None:
    for column in range(rows.shape[1]):
        edges, low, high = trees.edges[column], codes[2 * column], codes[2 * column + 1]
        for i in range(len(rows)):
            cells[i], below[i] = rows[i, column], 0
        for power in range(trees.steps[column] - 1, -1, -1):
            step = unsigned(1 << power)
            for i in range(len(rows)):
                below[i] += step * unsigned(edges[below[i] + step - unsigned(1)] < cells[i])
        for i in range(len(rows)):
            low[i], high[i] = below[i], below[i] if cells[i] == cells[i] else _GAP


@inlined
def _find_leaves(trees: VectorisedTrees, tree: int, codes: Bytes, at: Bytes) -> None:
    """Write each row's leaf to `at`. Splits come parents first, so one pass is enough."""
    byte, first = np.uint8, trees.first_split[tree]
    for i in range(len(at)):
        at[i] = 0
    for split in range(first, trees.first_split[tree + 1]):
        line, node = codes[trees.line[split]], trees.node[split]
        left = byte(2 * (split - first) + 1)
        if trees.cut[split] >= 0:
            cut = byte(trees.cut[split])
            for i in range(len(at)):
                child = byte(left + byte(line[i] > cut))
                at[i] = child if at[i] == node else at[i]
        else:
            goes_right = trees.sets[-1 - trees.cut[split]]
            for i in range(len(at)):
                at[i] += byte(at[i] == node) * (left - node + goes_right[line[i]])


@kernel
def _add_scores(
    trees: VectorisedTrees,
    rows: Floats,
    value: Floats,
    scores: Floats,
    codes: Bytes,
    at: Bytes,
    cells: Floats,
    below: Indices,
) -> None:
    width, turns = value.shape[1], len(scores) // value.shape[1]
    for first in range(0, len(rows), len(at)):
        block = rows[first : first + len(at)]
        _encode(trees, block, codes, cells, below)
        for tree in range(len(trees.roots) - 1):
            _find_leaves(trees, tree, codes, at[: len(block)])
            own = value[trees.roots[tree] :]
            for output in range(width):
                sums = scores[output + tree % turns, first:]
                for i in range(len(block)):
                    sums[i] += own[at[i], output]
