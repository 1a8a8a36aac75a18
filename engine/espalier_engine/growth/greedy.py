"""Greedy growth, as in CART: each node takes the split that gains most there and then."""

from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.found import Found
from espalier_engine.growth.loop import GROWN, SPLIT
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Flags, Ints
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.splits import Splits, take_splits
from espalier_engine.trees.tree import Tree


class Presets(NamedTuple):
    """The top of a tree, laid out as a `Tree` is. Growth goes on from its leaves."""

    is_split: Flags
    splits: Splits


def grow_greedily(
    dataset: Dataset,
    options: GrowthOptions,
    prepared: Prepared,
    threads: Threads = ONE_THREAD,
    advance: Advance = no_progress,
    presets: Presets | None = None,
    workspace: Workspace | None = None,
) -> Tree:
    workspace = workspace or Workspace(dataset, options, prepared)
    leaves = workspace.plant(dataset, prepared)
    if presets is not None:
        leaves = _below(presets, workspace, leaves)
    workspace.advance(workspace.splittable(leaves), GROWN, threads, advance)
    return assemble(workspace, dataset.schema)


def _below(presets: Presets, workspace: Workspace, level: Ints) -> Ints:
    """Make the preset splits, a depth at a time, and return their leaves."""
    leaves, seen, made = [], 0, 0
    while len(level):
        is_split = presets.is_split[seen : seen + len(level)]
        parents, seen = level[is_split], seen + len(level)
        splits = take_splits(presets.splits, np.arange(made, made := made + len(parents)))
        # With nothing between a threshold and the next value, it stays where it is.
        workspace.preset(
            parents, Found(splits, np.zeros(len(parents)), np.nextafter(splits.threshold, np.inf))
        )
        workspace.advance(parents, SPLIT)
        leaves.append(level[~is_split])
        if len(level := workspace.children(parents)) < 2 * len(parents):
            raise InfeasibleError(
                "A preset split leaves too few rows on one side, or too many leaves."
            )
    return np.concatenate(leaves)
