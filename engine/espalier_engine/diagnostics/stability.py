"""Whether a tree's top splits come back when it is grown on other rows.

Each resample is half of the rows. That varies about as much as the bootstrap, and unlike the
bootstrap it gives the right spread for a threshold.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.profile import sample_of
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.threads import Advance, Threads
from espalier_engine.training.folds import deal_rows
from espalier_engine.trees.tree import Tree

DEPTHS = 3

_MATCHED_ROWS = 20_000


class Counterparts(NamedTuple):
    """For each [resample, top split], the split at the same depth that gets most of its rows."""

    feature: Ints  # -1 where that is a leaf.
    threshold: Floats


def resample_top_splits(
    tree: Tree,
    dataset: Dataset,
    options: GrowthOptions,
    groups: Ints | None,
    seeds: range,
    threads: Threads,
    advance: Advance,
) -> Counterparts:
    """Grow a tree on half of the rows for each seed, and match the top splits in each."""
    if options.search == "greedy" and not options.ccp_alpha:  # Nothing deeper can affect the top.
        options = replace(options, max_depth=min(options.max_depth or DEPTHS, DEPTHS))
    rows = sample_of(len(dataset), _MATCHED_ROWS)
    leaves = Router(tree).route_dataset(dataset, rows)
    tops = [(node, int(tree.depths[node])) for node in tree.split_nodes[: top_splits(tree)]]
    members = [(depth, tree.ancestors_at(depth, leaves) == node) for node, depth in tops]
    work = partial(_resample, options, groups, members)
    found = np.reshape(threads.spread(work, dataset, seeds, advance), (len(seeds), len(tops), 2))
    return Counterparts(found[..., 0].astype(np.int64), found[..., 1])


def _resample(
    options: GrowthOptions,
    groups: Ints | None,
    members: list[tuple[int, Flags]],
    dataset: Dataset,
    seed: int,
) -> list[tuple[float, float]]:
    """Grow on half of the rows, and give the feature and threshold of each top split's match."""
    half = deal_rows(dataset, 2, seed % 2**32, groups) == seed % 2
    other, found = grow(dataset, options, rows=prepared_once(dataset, options).only(half)), []
    reached = Router(other).route_dataset(dataset, sample_of(len(dataset), _MATCHED_ROWS))
    for depth, theirs in members:
        node = np.bincount(other.ancestors_at(depth, reached[theirs]), minlength=1).argmax()
        if theirs.any() and other.is_split[node]:
            split = other.split_nodes.searchsorted(node)
            found.append((other.splits.feature[split], other.splits.threshold[split]))
        else:
            found.append((-1, np.nan))
    return found


def top_splits(tree: Tree) -> int:
    """The number of splits in the top depths. They come first, since nodes lie breadth first."""
    return int((tree.depths[tree.split_nodes] < DEPTHS).sum())
