"""CART's way to grow: each node takes the split that gains most there and then."""

import math
from collections.abc import Iterator

import numpy as np

from espalier.engine.arrays import Ints
from espalier.engine.dataset import Dataset
from espalier.engine.growth.assembly import assemble
from espalier.engine.growth.budget import LeafBudget
from espalier.engine.growth.criteria import TIE, WEIGHT
from espalier.engine.growth.descent import Descent, Level
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.passes import Found, take_found
from espalier.engine.growth.samples import Nodes
from espalier.engine.growth.search import Prepared
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree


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
