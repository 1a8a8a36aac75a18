"""A tree as frozen flat arrays.

Nodes lie breadth first, so the children of the k-th split are nodes 2k + 1 and 2k + 2. The
shape is therefore one flag a node, and no array can describe a cycle.

      0            node    0  1  2  3  4
     / \\           split   0  -  1  -  -
    1   2          left    1  -  3  -  -
       / \
      3   4
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.splits import Splits, Surrogates, take_splits, take_surrogates


class Statistics(NamedTuple):
    """What training saw at each node."""

    counts: SmallInts  # [node, class], unweighted. A regression has one column, the row count.
    observed: Floats  # The value before any constraint or shrinkage. Often the very same array.
    weight: Floats
    impurity: Floats
    gain: Floats  # [split]: the fall in weight × impurity. Exactly 0 where nothing was gained.


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree, with an entry for each node in its arrays, or in `splits` for each split."""

    is_split: Flags
    ids: SmallInts  # The names that users see. They survive pruning, as positions do not.
    value: Floats  # [node, width]: class probabilities, or the predicted number.
    splits: Splits
    statistics: Statistics
    surrogates: Surrogates | None = None
    by_hand: Flags | None = None  # Of an edited tree: where a person set the split, or snipped it.

    def __len__(self) -> int:
        return len(self.is_split)

    @property
    def n_leaves(self) -> int:
        return (len(self) + 1) // 2

    @property
    def nbytes(self) -> int:
        arrays = self.is_split, self.ids, *self.splits, *self.statistics, *(self.surrogates or ())
        return sum(array.nbytes for array in arrays)

    @cached_property
    def split_nodes(self) -> Ints:
        return np.flatnonzero(self.is_split)

    @cached_property
    def left(self) -> Ints:
        """Each split's left child, by node. A leaf's entry means nothing."""
        return 2 * np.cumsum(self.is_split) - 1

    @cached_property
    def leaves_below(self) -> Ints:
        return self.summed(np.ones(len(self), np.int64))

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent, and -1 for the root."""
        return np.concatenate([[-1], np.repeat(self.split_nodes, 2)])

    @cached_property
    def _depth_bounds(self) -> list[int]:
        bounds = [0, 1]  # Each depth holds the children of the splits before it.
        while bounds[-1] < len(self):
            bounds.append(1 + 2 * int(self.split_nodes.searchsorted(bounds[-1])))
        return bounds

    @cached_property
    def depths(self) -> SmallInts:
        return np.repeat(np.arange(self.depth + 1, dtype=np.int32), np.diff(self._depth_bounds))

    @property
    def depth(self) -> int:
        return len(self._depth_bounds) - 2

    @cached_property
    def mean_value(self) -> Floats:
        """The mean of the leaves' values, by their training weight."""
        leaves = ~self.is_split
        return np.asarray(np.average(self.value[leaves], 0, self.statistics.weight[leaves]))

    @cached_property
    def features(self) -> Ints:
        """The features that the tree can consult."""
        of_surrogates = [self.surrogates.feature] if self.surrogates else []
        return np.unique(np.concatenate([self.splits.feature, *of_surrogates])).astype(np.int64)

    @cached_property
    def marks(self) -> Flags:
        """`by_hand`, or all false for a tree that was never edited."""
        return np.zeros(len(self), np.bool_) if self.by_hand is None else self.by_hand

    @cached_property
    def is_pinned(self) -> Flags:
        """For each split, whether it was set by hand or leads to one that was."""
        pinned = self.marks & self.is_split
        nodes = np.flatnonzero(pinned)
        while len(nodes := self.parent[nodes[nodes > 0]]):
            pinned[nodes] = True
        return np.asarray(pinned[self.is_split])

    def is_hand_made(self, node: int) -> bool:
        """Whether a person made this node a leaf, or set any split on the way to it."""
        while node > 0 and not self.marks[node]:
            node = self.parent[node]
        return bool(self.marks[node])

    def place_of(self, node_id: int) -> int:
        """The position of the node with this id, which must be in the tree."""
        return int(np.argmax(self.ids == node_id))

    def within(self, node: int) -> Flags:
        """Flag a node and all that lie beneath it."""
        flags, level = np.zeros(len(self), np.bool_), np.array([node])
        while len(level):
            flags[level] = True
            level = with_siblings(self.left[level[self.is_split[level]]])
        return flags

    def with_splits(self, wanted: Flags) -> Self:
        """The tree with a leaf in place of each unwanted split and all below it."""
        if wanted.all():
            return self
        kept = self.capped_by_ancestors(wanted.astype(np.float64)) > 0
        splits = np.flatnonzero(kept)
        nodes = np.flatnonzero(np.concatenate([[True], np.repeat(kept, 2)]))
        is_split = np.zeros(len(self), np.bool_)
        is_split[self.split_nodes[splits]] = True
        (counts, observed, weight, impurity, gain), value = self.statistics, self.value[nodes]
        observed = value if observed is self.value else observed[nodes]
        return type(self)(
            is_split[nodes],
            self.ids[nodes],
            value,
            take_splits(self.splits, splits),
            Statistics(counts[nodes], observed, weight[nodes], impurity[nodes], gain[splits]),
            self.surrogates and take_surrogates(self.surrogates, splits),
            None if self.by_hand is None else self.by_hand[nodes],
        )

    def ancestors_at(self, depth: int, nodes: Ints | Indices) -> Ints:
        """Each node's ancestor at that depth, or the node itself if it is no deeper."""
        above, among = np.unique(nodes.astype(np.int64), return_inverse=True)
        while (climbs := self.depths[above] > depth).any():
            above[climbs] = self.parent[above[climbs]]
        return above[among]

    def summed(self, at_leaves: Ints) -> Ints:
        """For each node, the sum of its leaves' entries."""
        sums = at_leaves.astype(np.int64)
        _sum_upwards(self.split_nodes, sums)
        return sums

    def capped_by_ancestors(self, per_split: Floats) -> Floats:
        """For each split, the least of its own figure and those of the splits above it."""
        capped = per_split.copy()
        _cap_by_ancestors(self.split_nodes, capped)
        return capped


def split_above(node: int) -> int:
    """The index, among the splits, of a node's parent."""
    return (node - 1) // 2


def is_right_child(node: int) -> bool:
    return node % 2 == 0


def with_siblings(left: Ints) -> Ints:
    """List each of these left children, followed by its right sibling."""
    return (left[:, None] + np.arange(2)).ravel()


def level_bytes(schema: Schema) -> Ints:
    """The size of a level set for each feature: 0 for one that is cut by a threshold."""
    sizes = [(len(each.levels) + 7) // 8 if each.takes_subsets else 0 for each in schema.features]
    return np.array(sizes, np.int64)


@kernel
def _cap_by_ancestors(split_nodes: Ints, figures: Floats) -> None:
    for split in range(1, len(figures)):
        figures[split] = min(figures[split], figures[(split_nodes[split] - 1) // 2])


@kernel
def _sum_upwards(split_nodes: Ints, sums: Ints) -> None:
    for split in range(len(split_nodes) - 1, -1, -1):
        sums[split_nodes[split]] = sums[2 * split + 1] + sums[2 * split + 2]
