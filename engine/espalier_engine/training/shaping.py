"""Repeating on each fold what was done to a tree by hand.

The splits that were set by hand stay, as do those above any edit. Every other branch is grown
again, to as many leaves and no deeper. A branch that was kept beneath a new split is grown on the
rows that it was first grown on, so that a fold pays for keeping it as the tree does.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import fit_sketch, grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.growth.workspace import workspaces_of
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, SmallInts
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.tree import Tree

MakeTree = Callable[[Dataset, GrowthOptions, Flags], Tree]  # From the flagged rows.


class Shaping(NamedTuple):
    """The splits of an edited tree that a person fixed, and the drafts that grew the others."""

    fixed: SmallInts  # The ids of the splits that stay.
    drafts: tuple[Tree, ...]  # Each other split was grown in the first that has its id.
    alpha: float  # The price at which the tree was pruned, and its new branches are.

    @property
    def tree(self) -> Tree:
        """The edited tree, before any pruning or smoothing."""
        return self.drafts[-1]

    def repeated_on(self, dataset: Dataset) -> MakeTree:
        return partial(_grow_shaped, self.tree, list(_free_branches(self, dataset)))


class Branch(NamedTuple):
    """A part of an edited tree that the grower chose."""

    node: int
    rows: Flags  # That it was grown on.
    leaves: int
    depth: int


def _free_branches(shaping: Shaping, dataset: Dataset) -> Iterator[Branch]:
    tree = shaping.tree
    is_free = tree.is_split & ~np.isin(tree.ids, shaping.fixed)
    tops = np.flatnonzero(is_free & ~np.append(False, is_free[tree.parent[1:]]))
    for draft in shaping.drafts:
        is_own = np.isin(tree.ids[tops], draft.ids[draft.is_split])
        own, tops = tops[is_own].tolist(), tops[~is_own]
        leaves = Router(draft).route_dataset(dataset) if own else None
        for node in own:
            rows = draft.within(draft.place_of(tree.ids[node]))[leaves]
            depth = tree.depths[tree.within(node)].max() - tree.depths[node]
            yield Branch(node, rows, int(tree.leaves_below[node]), int(depth))


def _grow_shaped(
    tree: Tree, branches: list[Branch], dataset: Dataset, options: GrowthOptions, learned: Flags
) -> Tree:
    sketch, prepared = Sketch.of(tree), prepared_once(dataset, options)
    largest = replace(without_limits(options), max_leaf_nodes=tree.n_leaves)
    for node, rows, leaves, depth in branches:
        sketch = sketch.snipped(node)
        if (kept := rows & learned).any():
            workspace = workspaces_of(dataset).lend(dataset, largest, prepared, options.seed)
            workspace.limit(depth, leaves)
            sized = replace(largest, max_leaf_nodes=leaves, max_depth=depth)
            branch = grow(dataset, sized, rows=prepared.only(kept), workspace=workspace)
            sketch = sketch.grafted(node, Sketch.of(branch))
    return fit_sketch(dataset, options, sketch, learned)


def without_limits(options: GrowthOptions) -> GrowthOptions:
    """The options with none of those that decide a tree's size."""
    unpriced = replace(options, ccp_alpha=0.0, min_impurity_decrease=0.0)
    return replace(unpriced, max_depth=None, max_leaf_nodes=None)
