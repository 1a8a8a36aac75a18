"""Growing a tree without a search, by presetting every split from a sketch."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.criteria import TIE
from espalier_engine.growth.found import Found
from espalier_engine.growth.loop import SPLIT
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Ints
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.splits import take_splits
from espalier_engine.trees.tree import Tree, with_siblings


@lru_cache(maxsize=4)
def for_presets(options: GrowthOptions) -> GrowthOptions:
    """The options with no limit that could refuse a split, and no rounding that could move one."""
    unlimited = replace(options, max_depth=None, max_leaf_nodes=None, min_samples_leaf=1)
    steps = options.steps if options.missing == "surrogate" else ()  # Surrogates keep to them.
    return replace(unlimited, splitter="exact", search="greedy", steps=steps, is_preset=True)


def grow_as_sketched(
    dataset: Dataset, prepared: Prepared, sketch: Sketch, workspace: Workspace
) -> Tree:
    """Make a sketch's splits. One that sends every row one way gives place to that branch."""
    records = workspace.nodes.records
    level, sketched = workspace.plant(dataset, prepared), []
    places = np.zeros(1, np.int64)
    while len(level):
        waiting = np.flatnonzero(sketch.left[places])
        while len(waiting):
            _preset(workspace, level[waiting], sketch, places[waiting])
            waiting = waiting[records["left"][level[waiting]] == 0]
            places[waiting] = sketch.left[places[waiting]] + records["gaps_right"][level[waiting]]
            waiting = waiting[sketch.left[places[waiting]] > 0]
        sketched.append(places)
        left = sketch.left[places]
        level, places = workspace.children(level), with_siblings(left[left > 0])
    tree, order = assemble(workspace, dataset.schema), np.concatenate(sketched)
    if tree.surrogates is None:  # Else the grower has chosen the larger branch.
        weight, splits = tree.statistics.weight, tree.splits
        is_heavier = 2 * weight[1::2] < weight[tree.split_nodes] * (1 - TIE)
        np.copyto(splits.gaps_right, is_heavier, where=~splits.saw_gaps)
    return replace(tree, ids=sketch.ids[order], by_hand=sketch.by_hand[order])


def _preset(workspace: Workspace, nodes: Ints, sketch: Sketch, places: Ints) -> None:
    splits = take_splits(sketch.splits, sketch.split[places])
    workspace.preset(nodes, Found(splits, np.zeros(len(nodes)), splits.threshold))
    workspace.advance(nodes, SPLIT)
