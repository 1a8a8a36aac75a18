"""Growing one tree, by whichever search its options call for."""

from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.greedy import Presets, grow_greedily
from espalier_engine.growth.lookahead import grow_by_lookahead
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.priors import altered_priors, with_true_priors
from espalier_engine.growth.search.preparing import Prepared, prepare
from espalier_engine.growth.workspace import Workspace
from espalier_engine.pruning.path import prune_at
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.tree import Tree


def grow(
    dataset: Dataset,
    options: GrowthOptions,
    threads: Threads = ONE_THREAD,
    rows: Prepared | None = None,
    advance: Advance = no_progress,
    presets: Presets | None = None,
    workspace: Workspace | None = None,
) -> Tree:
    """Grow a tree on `rows`, a prepared part of the dataset, or on all of it.

    A `workspace` must have been made with these options. Its seed stands for theirs.
    """
    if (units := dataset.units) is not None:
        tree = grow(dataset.in_units(), options, threads, rows, advance, presets, workspace)
        value = tree.value * units
        return replace(tree, value=value, statistics=tree.statistics._replace(observed=value))
    factors = None if options.loss is None else altered_priors(dataset, options.loss)
    weighted = dataset if factors is None else dataset.weighted_by_class(factors)
    rows = rows or prepare(dataset, options, threads)
    if options.search == "lookahead" and presets is None:
        tree = grow_by_lookahead(weighted, options, rows, threads, factors)
    else:
        tree = grow_greedily(weighted, options, rows, threads, advance, presets, workspace)
    if factors is not None:
        tree = with_true_priors(tree, factors)
    # At an alpha of 0 this still removes the subtrees that gained nothing.
    pruned = prune_at(tree, options.ccp_alpha)
    return tree if pruned is tree else replace(pruned, ids=np.arange(len(pruned), dtype=np.int32))
