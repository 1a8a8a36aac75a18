"""Whether a tree's top splits come back when it is grown on other rows.

Each resample is half of the rows. That varies about as much as the bootstrap, and unlike the
bootstrap it gives the right spread for a threshold.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.growth.grower import grow
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.search import prepare
from espalier.engine.profile import sample_of
from espalier.engine.pruning.folds import deal_folds
from espalier.engine.routing import Router
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree

DEPTHS = 3

_MATCHED_ROWS = 20_000


class Counterparts(NamedTuple):
    """[resample, top split]: the split at the same depth that gets most of its rows."""

    feature: Ints  # -1 where that is a leaf.
    threshold: Floats


def resample_top_splits(
    tree: Tree,
    dataset: Dataset,
    options: GrowthOptions,
    groups: Ints | None,
    seeds: range,
    threads: Threads,
    advance: Callable[[float], None],
) -> Counterparts:
    if options.search == "greedy" and not options.ccp_alpha:  # Nothing deeper can affect the top.
        options = replace(options, max_depth=min(options.max_depth or DEPTHS, DEPTHS))
    everything, rows = prepare(dataset, options, threads), sample_of(len(dataset), _MATCHED_ROWS)
    leaves = Router(tree).route_dataset(dataset, rows)
    tops = [(node, int(tree.depths[node])) for node in tree.split_nodes[: top_splits(tree)]]
    members = [tree.ancestors_at(depth, leaves) == node for node, depth in tops]

    def resample(seed: int) -> list[tuple[float, float]]:
        half = deal_folds(dataset, 2, seed % 2**32, groups) == seed % 2
        other, found = grow(dataset, options, rows=everything.only(half)), []
        reached = Router(other).route_dataset(dataset, rows)
        for (_, depth), theirs in zip(tops, members, strict=True):
            node = np.bincount(other.ancestors_at(depth, reached[theirs]), minlength=1).argmax()
            if theirs.any() and other.is_split[node]:
                split = other.split_nodes.searchsorted(node)
                found.append((other.splits.feature[split], other.splits.threshold[split]))
            else:
                found.append((-1, np.nan))
        advance((seeds.index(seed) + 1) / len(seeds))
        return found

    found = np.array(threads.map(resample, seeds)).reshape(len(seeds), len(tops), 2)
    return Counterparts(found[..., 0].astype(np.int64), found[..., 1])


def top_splits(tree: Tree) -> int:
    """How many there are. They are the first, since nodes lie breadth first."""
    return int((tree.depths[tree.split_nodes] < DEPTHS).sum())
