"""Greedy growth, as in CART: each node takes the split that gains most there and then.

A node's best split does not depend on when it is made. So under `max_leaf_nodes` the tree still
grows a depth at a time, less the splits that can no longer make the budget, and the best-first
order is played out on the result.
"""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.criteria import TIE, WEIGHT
from espalier_engine.growth.descent import Descent, Level
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Nodes
from espalier_engine.growth.search.passes import Found, take_found
from espalier_engine.growth.search.splitter import Prepared
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.tree import Tree


def grow_greedily(
    dataset: Dataset, options: GrowthOptions, prepared: Prepared, threads: Threads
) -> Tree:
    budget = LeafBudget(options.max_leaf_nodes) if options.max_leaf_nodes else None
    max_depth = min(options.max_depth or math.inf, (options.max_leaf_nodes or math.inf) - 1)
    # Nothing else holds the descent, so its memory is free before the tree is put together.
    levels = _Greedy(Descent(dataset, options, prepared, threads), options, budget).levels(
        max_depth
    )
    del prepared
    tree = assemble(levels, dataset.schema, options)
    return budget.trim(tree) if budget else tree


class LeafBudget:
    def __init__(self, max_leaves: int) -> None:
        self._max_splits = max_leaves - 1
        self._leaders = np.empty(0)

    def admits(self, priority: Floats) -> Flags:
        """Mark the splits that can still make the budget.

        A split's priority is the least gain from the root down to it, itself included. Best-first
        growth makes every split of a higher priority before any of a lower one.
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
        return tree.with_splits(made)


class _Greedy:
    def __init__(self, descent: Descent, options: GrowthOptions, budget: LeafBudget | None) -> None:
        self._descent = descent
        self._budget = budget
        self._least_gain = options.min_impurity_decrease
        self._priority = np.array([np.inf])

    def levels(self, max_depth: float) -> Iterator[Level]:
        return self._descent.levels(self._choose, max_depth)

    def _choose(self, depth: int, nodes: Nodes, candidates: Ints) -> Found:
        if not depth:
            self._least_gain *= nodes.tally[0, WEIGHT] * (1 - TIE)
        found = self._descent.greedy(depth, nodes, candidates)
        wanted = found.gain >= self._least_gain
        if self._budget:
            priority = np.minimum(self._priority[found.nodes], found.gain)
            wanted[wanted] = self._budget.admits(priority[wanted])
            self._priority = np.repeat(priority[wanted], 2)
        return found if wanted.all() else take_found(found, np.flatnonzero(wanted))
