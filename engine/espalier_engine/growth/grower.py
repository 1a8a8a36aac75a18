"""Growing one tree: by whichever search its options call for, or from a sketch."""

from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.greedy import grow_greedily
from espalier_engine.growth.lookahead import grow_by_lookahead
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.presets import for_presets, grow_as_sketched
from espalier_engine.growth.priors import altered_priors, with_true_priors
from espalier_engine.growth.search.preparing import Prepared, prepare, prepared_once
from espalier_engine.growth.workspace import Workspace, workspaces_of
from espalier_engine.pruning.path import prune_at
from espalier_engine.runtime.arrays import Flags, Floats
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.tree import Tree


def grow(
    dataset: Dataset,
    options: GrowthOptions,
    threads: Threads = ONE_THREAD,
    rows: Prepared | None = None,
    advance: Advance = no_progress,
    workspace: Workspace | None = None,
) -> Tree:
    """Grow a tree on `rows`, a prepared part of the dataset, or on all of it.

    A `workspace` must have been made with these options. Its seed stands for theirs.
    """
    rows, view = rows or prepare(dataset, options, threads), SearchView(dataset, options)
    if options.search == "lookahead" and options.max_leaf_nodes != 1:
        tree = grow_by_lookahead(view.dataset, options, rows, threads, view.priors)
    else:
        tree = grow_greedily(view.dataset, options, rows, threads, advance, workspace)
    # At an alpha of 0 this still removes the subtrees that gained nothing.
    pruned = prune_at(tree := view.restored(tree), options.ccp_alpha)
    return tree if pruned is tree else replace(pruned, ids=np.arange(len(pruned), dtype=np.int32))


def fit_sketch(
    dataset: Dataset, options: GrowthOptions, sketch: Sketch, kept: Flags | None = None
) -> Tree:
    """Give each node of a sketch the figures of its rows: of those that are `kept`, or of all."""
    options, view = for_presets(options), SearchView(dataset, options)
    rows = prepared_once(dataset, options)
    workspace = workspaces_of(dataset).lend(view.dataset, options, rows)
    rows = rows.whole() if kept is None else rows.only(kept)
    return view.restored(grow_as_sketched(view.dataset, rows, sketch, workspace))


class SearchView:
    """A dataset as the search sees it: in its units, and with any loss matrix in its weights."""

    def __init__(self, dataset: Dataset, options: GrowthOptions) -> None:
        self._units, self.dataset = dataset.units, dataset.in_units()
        self.priors: Floats | None = None
        if options.loss is not None:
            self.priors = altered_priors(dataset, options.loss)
            self.dataset = dataset.weighted_by_class(self.priors)

    def restored(self, tree: Tree) -> Tree:
        """A tree that was grown on the view, with the values of the dataset itself."""
        if self.priors is not None:
            return with_true_priors(tree, self.priors)
        if self._units is None:
            return tree
        value = tree.value * self._units
        return replace(tree, value=value, statistics=tree.statistics._replace(observed=value))
