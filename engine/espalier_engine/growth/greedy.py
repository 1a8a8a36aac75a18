"""Greedy growth, as in CART: each node takes the split that gains most there and then."""

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.loop import GROWN
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.tree import Tree


def grow_greedily(
    dataset: Dataset,
    options: GrowthOptions,
    prepared: Prepared,
    threads: Threads = ONE_THREAD,
    advance: Advance = no_progress,
    workspace: Workspace | None = None,
) -> Tree:
    """Grow a tree on the prepared rows, which this uses up."""
    workspace = workspace or Workspace(dataset, options, prepared)
    roots = workspace.plant(dataset, prepared)
    workspace.advance(workspace.splittable(roots), GROWN, threads, advance)
    return assemble(workspace, dataset.schema)
