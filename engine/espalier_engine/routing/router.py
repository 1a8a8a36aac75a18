"""Routing rows to the leaves of one tree.

One row's walk is a chain of dependent loads, which leaves the processor idle. So a block of
rows walks together, two levels at a time, and their loads overlap. Siblings are adjacent and a
leaf points at itself, which makes a step one addition with no branch on the direction.
"""

from typing import Any, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.intrinsics import is_rare
from espalier_engine.runtime.kernel import inlined, kernel, unsigned
from espalier_engine.trees.splits import NO_SURROGATES, Surrogates, has_level, placing_surrogate
from espalier_engine.trees.tree import Tree

_BLOCK = 32
_LEVELS_BETWEEN_CHECKS = 4  # For an early exit, which a lopsided tree needs.


class Nodes(NamedTuple):
    """A tree laid out for walking, with an entry for each node. A leaf's `left` is itself."""

    column: Indices
    threshold: Floats  # Infinite at a leaf, and NaN for a category.
    left: Indices
    gaps_right: Flags
    level_start: SmallInts  # -1 unless the split is on a category.
    level_bits: Bytes


def compile_nodes(tree: Tree, features: Ints) -> Nodes:
    """Lay a tree out for walking, with each split's feature as its place in `features`."""
    splits, at = tree.splits, tree.split_nodes
    nodes = Nodes(
        np.zeros(len(tree), np.uint32),
        np.full(len(tree), np.inf),
        np.arange(len(tree), dtype=np.uint32),
        np.zeros(len(tree), np.bool_),
        np.full(len(tree), -1, np.int32),
        splits.level_bits,
    )
    nodes.column[at] = np.searchsorted(features, splits.feature)
    is_set = np.diff(splits.level_bounds) > 0
    nodes.threshold[at] = np.where(is_set, np.nan, splits.threshold)
    nodes.left[at] = 2 * np.arange(len(at)) + 1
    nodes.gaps_right[at] = splits.gaps_right
    nodes.level_start[at] = np.where(is_set, splits.level_bounds[:-1], -1)
    return nodes


class Router:
    """A tree compiled for scoring."""

    def __init__(self, tree: Tree, features: Ints | None = None) -> None:
        """Compile the tree for rows whose columns are `features`, in rising order."""
        self.features = tree.features if features is None else features
        surrogates, nodes = tree.surrogates or NO_SURROGATES, compile_nodes(tree, self.features)
        columns = np.searchsorted(self.features, surrogates.feature).astype(np.int32)
        self.nodes, self.has_surrogates = nodes, len(columns) > 0
        # Numba takes a plain tuple apart in a fraction of the time of a named one.
        self.arrays = tuple(nodes), tuple(surrogates._replace(feature=columns))
        self._arguments, self._width = (*self.arrays, tree.value, tree.depth), tree.value.shape[1]

    def route(self, rows: Floats) -> tuple[Indices, Floats]:
        """Each row's leaf, by position, and its value. `rows` is [row, one of `self.features`]."""
        if rows.shape[1] != len(self.features):
            raise ValueError(f"rows must have {len(self.features)} columns")
        leaves, values = np.zeros(len(rows), np.uint32), np.empty((len(rows), self._width))
        _route(np.ascontiguousarray(rows), leaves, values, *self._arguments)
        return leaves, values

    def route_dataset(self, dataset: Dataset, rows: Ints | None = None) -> Indices:
        pieces = dataset.matrices(self.features, rows)
        return np.concatenate([self.route(piece())[0] for piece in pieces])

    def mark_consulted(self, rows: Floats, consulted: Flags) -> None:
        """Set each cell of `consulted`, shaped like `rows`, that its row's path tests."""
        if not rows.shape == consulted.shape == (len(rows), len(self.features)):
            raise ValueError(f"rows must have {len(self.features)} columns")
        _mark_consulted(np.ascontiguousarray(rows), consulted, *self.arrays)


@kernel
def _mark_consulted(
    rows: Floats, consulted: Flags, arrays: tuple[Any, ...], surrogate_arrays: tuple[Any, ...]
) -> None:
    nodes, surrogates = Nodes(*arrays), Surrogates(*surrogate_arrays)
    for row in range(len(rows)):
        node = unsigned(0)
        while nodes.left[node] != node:
            consulted[row, nodes.column[node]] = True
            node = child_of(nodes, surrogates, rows[row], node)


@kernel
def _route(
    rows: Floats,
    leaves: Indices,
    values: Floats,
    arrays: tuple[Any, ...],
    surrogate_arrays: tuple[Any, ...],
    value: Floats,
    depth: int,
) -> None:
    """Write each row's leaf and its value. `leaves` must begin at the root, as zeros."""
    nodes, surrogates = Nodes(*arrays), Surrogates(*surrogate_arrays)
    for start in range(0, len(rows), _BLOCK):
        block, at = rows[start : start + _BLOCK], leaves[start : start + _BLOCK]
        for level in range(0, depth, 2):
            if level % _LEVELS_BETWEEN_CHECKS == 0 and all_arrived(nodes, at):
                break
            descend_twice(nodes, surrogates, block, at, 1)
        answers = values[start : start + _BLOCK]
        for output in range(value.shape[1]):
            for lane in range(len(at)):
                answers[lane, output] = value[at[lane], output]


@inlined
def all_arrived(nodes: Nodes, at: Indices) -> bool:
    lane = 0
    while lane < len(at) and nodes.left[at[lane]] == at[lane]:
        lane += 1
    return lane == len(at)


@inlined
def descend_twice(
    nodes: Nodes, surrogates: Surrogates, block: Floats, at: Indices, stride: int
) -> None:
    """Move each lane of `at` two levels down. Lane `i` follows row `i × stride`."""
    for lane in range(unsigned(len(at))):
        row = block[lane * unsigned(stride)]
        at[lane] = child_of(nodes, surrogates, row, child_of(nodes, surrogates, row, at[lane]))


@inlined
def child_of(nodes: Nodes, surrogates: Surrogates, row: Floats, node: int) -> int:
    """The child that the row goes to. For a leaf it is the leaf itself."""
    value, threshold, left = row[nodes.column[node]], nodes.threshold[node], nodes.left[node]
    # One comparison tells the side, and also whether this is a gap or a category.
    if not is_rare((value != value) | (threshold != threshold)):
        return unsigned(left) + unsigned(value > threshold)
    if value == value:
        is_right = has_level(nodes.level_bits, nodes.level_start[node], value)
        return unsigned(left) + unsigned(is_right)
    right = bool(nodes.gaps_right[node])
    if len(surrogates.feature) and left != node:
        _, right = placing_surrogate(surrogates, left // 2, row, right)
    return unsigned(left) + unsigned(right)


def columns_outside(rows: Floats, ranges: Floats, is_complete: Flags) -> list[int]:
    """The columns with a value beyond `ranges`, or with a gap though they should be complete.

    `ranges` is [low or high, column].
    """
    if ranges.shape != (2, rows.shape[1]) or len(is_complete) != rows.shape[1]:
        raise ValueError("each column needs a low, a high and a flag")
    outside = np.zeros(rows.shape[1], np.bool_)
    is_any = _mark_outside(rows, ranges, is_complete, outside)
    return np.flatnonzero(outside).tolist() if is_any else []


@inlined
def is_outside(value: float, low: float, high: float, is_complete: bool) -> bool:
    return (value < low) | (value > high) | ((value != value) & is_complete)


@kernel
def _mark_outside(rows: Floats, ranges: Floats, is_complete: Flags, outside: Flags) -> bool:
    found, low, high = False, ranges[0], ranges[1]
    for row in rows:
        beyond = 0
        for at in range(len(row)):  # With no branch, so that it is vectorised.
            beyond += is_outside(row[at], low[at], high[at], is_complete[at])
        if beyond:
            found = True
            for at in range(len(row)):
                outside[at] |= is_outside(row[at], low[at], high[at], is_complete[at])
    return found
