"""A tree's splits without its figures, linked so that a branch can be exchanged."""

from typing import NamedTuple, Self

import numpy as np

from espalier_engine.runtime.arrays import Flags, Ints, SmallInts
from espalier_engine.trees.splits import Splits, join_splits
from espalier_engine.trees.tree import Tree, with_siblings


class Sketch(NamedTuple):
    """Node 0 is the root. Nodes are never removed: they only cease to be linked to."""

    left: Ints  # 0 for a leaf. The right child follows the left.
    split: Ints  # The node's place in `splits`.
    ids: SmallInts
    by_hand: Flags
    splits: Splits
    last_id: int  # The greatest that was ever used.

    @classmethod
    def of(cls, tree: Tree) -> Self:
        left = np.where(tree.is_split, tree.left, 0)
        return cls(left, left // 2, tree.ids, tree.marks, tree.splits, int(tree.ids.max()))

    @classmethod
    def stump(cls, split: Splits) -> Self:
        left, ids = np.array([1, 0, 0]), np.arange(3, dtype=np.int32)
        return cls(left, np.zeros(3, np.int64), ids, np.zeros(3, np.bool_), split, 2)

    def split_nodes(self) -> Ints:
        """The splits that the root leads to, breadth first."""
        levels = [level := np.zeros(1, np.int64)]
        while len(left := self.left[level][self.left[level] > 0]):
            levels.append(level := with_siblings(left))
        nodes = np.concatenate(levels)
        return nodes[self.left[nodes] > 0]

    def snipped(self, node: int) -> Self:
        return self._replace(left=_with(self.left, node, 0))

    def marked(self, node: int, by_hand: bool) -> Self:
        return self._replace(by_hand=_with(self.by_hand, node, by_hand))

    def with_split(self, node: int, split: Splits) -> Self:
        """The sketch with another split at a node, above the same two branches."""
        place, splits = len(self.splits.feature), join_splits([self.splits, split])
        return self._replace(split=_with(self.split, node, place), splits=splits)

    def grafted(self, node: int, branch: "Sketch") -> Self:
        """The sketch with this branch at a node, which keeps its id. The rest take unused ones."""
        left = np.where(branch.left > 0, branch.left + len(self.left) - 1, 0)
        split = branch.split + len(self.splits.feature)
        return type(self)(
            np.append(_with(self.left, node, left[0]), left[1:]),
            np.append(_with(self.split, node, split[0]), split[1:]),
            np.append(self.ids, self.last_id + np.arange(1, len(left), dtype=np.int32)),
            np.append(self.by_hand, branch.by_hand[1:]),
            join_splits([self.splits, branch.splits]),
            self.last_id + len(left) - 1,
        )


def _with(array: np.ndarray, place: int, entry: int) -> np.ndarray:
    changed = array.copy()
    changed[place] = entry
    return changed
