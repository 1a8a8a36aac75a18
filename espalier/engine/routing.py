"""Rows to leaves.

One row's walk is a chain of dependent loads, which leaves the processor idle. So a block of
rows walks together, a level at a time, and their loads overlap. Siblings are adjacent and a
leaf points at itself, which makes a step one addition with no branch on the direction.
"""

from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Indices, Ints, SmallInts
from espalier.engine.dataset import Dataset
from espalier.engine.kernel import inlined, kernel, unsigned
from espalier.engine.splits import has_level
from espalier.engine.tree import Tree

_BLOCK = 32
_CELLS_PER_COPY = 1 << 17


class _Nodes(NamedTuple):
    column: Indices
    threshold: Floats  # Infinite at a leaf.
    left: Indices
    gaps_right: Flags
    level_start: SmallInts  # -1 unless the split is on a category.
    level_bits: Bytes


class Router:
    """A tree compiled for scoring."""

    def __init__(self, tree: Tree, features: Ints | None = None) -> None:
        """`features`, in rising order, are the columns of the rows to come."""
        splits, at = tree.splits, tree.split_nodes
        self.features: Ints = np.unique(splits.feature).astype(np.int64)
        if features is not None:
            self.features = features
        nodes = _Nodes(
            np.zeros(len(tree), np.uint32),
            np.full(len(tree), np.inf),
            np.arange(len(tree), dtype=np.uint32),
            np.zeros(len(tree), np.bool_),
            np.full(len(tree), -1, np.int32),
            splits.level_bits,
        )
        nodes.column[at] = np.searchsorted(self.features, splits.feature)
        nodes.threshold[at] = splits.threshold
        nodes.left[at] = 2 * np.arange(len(at)) + 1
        nodes.gaps_right[at] = splits.gaps_right
        nodes.level_start[at] = np.where(np.diff(splits.level_bounds), splits.level_bounds[:-1], -1)
        # Numba takes a plain tuple apart in a fraction of the time of a named one.
        self._arguments = (*nodes, tree.depth)

    def route(self, rows: Floats) -> Indices:
        """The position of each row's leaf. `rows` is [row, entry of `self.features`]."""
        if rows.shape[1] != len(self.features):
            raise ValueError(f"rows must have {len(self.features)} columns")
        leaves = np.zeros(len(rows), np.uint32)
        _route(np.ascontiguousarray(rows), leaves, self._arguments)
        return leaves

    def route_dataset(self, dataset: Dataset, rows: Ints | None = None) -> Indices:
        rows = np.arange(len(dataset)) if rows is None else rows
        pieces = np.array_split(rows, 1 + len(rows) * len(self.features) // _CELLS_PER_COPY)
        table = dataset.values.T
        return np.concatenate(
            [self.route(table[piece[:, None], self.features]) for piece in pieces]
        )


@kernel
def _route(
    rows: Floats,
    leaves: Indices,
    tree: tuple[Indices, Floats, Indices, Flags, SmallInts, Bytes, int],
) -> None:
    nodes, depth = _Nodes(*tree[:6]), tree[6]
    for start in range(0, len(rows), _BLOCK):
        block, at = rows[start : start + _BLOCK], leaves[start : start + _BLOCK]
        for _ in range(depth):
            # The constant lets the compiler drop the level test from trees that have none.
            if len(nodes.level_bits):
                moved = _step(nodes, block, at, True)
            else:
                moved = _step(nodes, block, at, False)
            if not moved:
                break


@inlined
def _step(nodes: _Nodes, block: Floats, at: Indices, has_categories: bool) -> bool:
    moved = unsigned(0)
    for lane in range(len(at)):
        node = at[lane]
        value = block[lane, nodes.column[node]]
        if value != value:
            right = nodes.gaps_right[node]
        elif has_categories and nodes.level_start[node] >= 0:
            right = has_level(nodes.level_bits, nodes.level_start[node], value)
        else:
            right = value > nodes.threshold[node]
        child = nodes.left[node] + unsigned(right)
        moved |= child ^ node
        at[lane] = child
    return moved != 0
