"""Best-first growth under `max_leaf_nodes`.

A node's best split does not depend on when it is made. So the tree still grows a depth at a
time, leaving out the splits that can no longer make the budget, and the best-first order is
played out on the result.
"""

import heapq

import numpy as np

from espalier.engine.arrays import Flags, Floats
from espalier.engine.tree import Tree


class LeafBudget:
    def __init__(self, max_leaves: int) -> None:
        self._max_splits = max_leaves - 1
        self._leaders = np.empty(0)

    def admits(self, priority: Floats) -> Flags:
        """A split's priority is the least gain from the root down to it, itself included.

        Best-first growth makes every split of a higher priority before any of a lower one.
        """
        self._leaders = np.sort(np.concatenate([self._leaders, priority]))[-self._max_splits :]
        if not len(priority) or len(self._leaders) < self._max_splits:
            return np.ones(len(priority), np.bool_)
        return priority >= float(self._leaders[0])

    def trim(self, tree: Tree) -> Tree:
        gain = (tree.surrogates.improvement if tree.surrogates else tree.statistics.gain).tolist()
        if len(gain) <= self._max_splits:
            return tree
        split_at = {node: split for split, node in enumerate(tree.split_nodes.tolist())}
        made, waiting = np.zeros(len(gain), np.bool_), [(-gain[0], 0)]
        for _ in range(self._max_splits):
            _, split = heapq.heappop(waiting)
            made[split] = True
            for child in (2 * split + 1, 2 * split + 2):
                if child in split_at:
                    heapq.heappush(waiting, (-gain[split_at[child]], split_at[child]))
        return tree.keeping(made)
