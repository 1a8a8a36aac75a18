"""The one grower.

A tree grows a depth at a time. Each step is a kernel that runs over all the nodes of that depth:

    describe   tally each node's rows
    find       choose a split for each node that may have one
    divide     move the rows to the children
    follow     keep the sorted features sorted within the children

Python only steers, so there is no recursion, and threads share any step.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from espalier.engine.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier.engine.dataset import Dataset
from espalier.engine.errors import UnworkableError
from espalier.engine.growth.budget import LeafBudget
from espalier.engine.growth.criteria import ROWS, SUMS, TIE, WEIGHT, make_criterion
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.ordering import restrict, sort_features
from espalier.engine.growth.samples import (
    Nodes,
    describe_classes,
    describe_numbers,
    divide,
    lay_out,
    take_nodes,
)
from espalier.engine.growth.search import Found, Search
from espalier.engine.growth.shares import Share, share_nodes
from espalier.engine.growth.thresholds import place_thresholds
from espalier.engine.pruning.path import prune_at
from espalier.engine.splits import Splits, join_splits, take_splits
from espalier.engine.threads import ONE_THREAD, Threads
from espalier.engine.tree import Statistics, Tree

MAX_TREE_BYTES = 1 << 30

Element = TypeVar("Element", bound=np.generic)


def grow(dataset: Dataset, options: GrowthOptions, threads: Threads = ONE_THREAD) -> Tree:
    rows = np.arange(len(dataset), dtype=np.uint32)
    growth = _Growth(dataset, options, threads, rows)
    growth.run(sort_features(dataset, threads))
    return growth.finish()


def grow_on(dataset: Dataset, options: GrowthOptions, ordering: Indices, kept: Flags) -> Tree:
    """Grow on some of the rows, reusing the `ordering` of all of them."""
    growth = _Growth(dataset, options, ONE_THREAD, np.flatnonzero(kept).astype(np.uint32))
    growth.run(restrict(ordering, kept))
    return growth.finish()


class _Growth:
    """The arrays of a tree, gathered one depth after another."""

    def __init__(
        self, dataset: Dataset, options: GrowthOptions, threads: Threads, rows: Indices
    ) -> None:
        self._dataset, self._options, self._threads = dataset, options, threads
        self._criterion = make_criterion(options, dataset.schema)
        self._samples = lay_out(rows, bool((dataset.weights != 1).any()), self._criterion)
        self._budget = LeafBudget(options.max_leaf_nodes) if options.max_leaf_nodes else None
        self._bytes = 0
        self._is_split: list[Flags] = []
        self._value: list[Floats] = []
        self._counts: list[SmallInts] = []
        self._weight: list[Floats] = []
        self._impurity: list[Floats] = []
        self._gain: list[Floats] = []
        self._next_value: list[Floats] = []
        self._splits: list[Splits] = []

    def run(self, ordering: Indices) -> None:
        dataset, options = self._dataset, self._options
        search = Search(dataset, options, self._criterion, self._samples, ordering, self._threads)
        nodes = self._describe(np.array([0]), np.array([len(self._samples.rows)]))
        least_gain = options.min_impurity_decrease * nodes.tally[0, WEIGHT] * (1 - TIE)
        may_split, priority = self._may_split(nodes), np.array([np.inf])
        while True:
            candidates = np.flatnonzero(may_split)
            found = search.find(take_nodes(nodes, candidates))
            at = candidates[found.nodes]
            priority, wanted = np.minimum(priority[at], found.gain), found.gain >= least_gain
            if self._budget:
                wanted[wanted] = self._budget.admits(priority[wanted])
            if not wanted.all():
                found, at, priority = _only(found, wanted), at[wanted], priority[wanted]
            self._record_splits(at, found)
            if not len(at):
                return
            parents = take_nodes(nodes, at)
            middle = self._divide(parents, found.splits)
            nodes = self._describe(_pairs(parents.start, middle), _pairs(middle, parents.stop))
            may_split, priority = self._may_split(nodes), np.repeat(priority, 2)
            going_on = may_split[::2] | may_split[1::2]
            search.follow(parents.start[going_on], middle[going_on], parents.stop[going_on])

    def finish(self) -> Tree:
        splits = join_splits(self._splits)
        self._splits.clear()
        is_date = np.array([feature.type == "date" for feature in self._dataset.schema.features])
        splits.threshold[:] = place_thresholds(
            splits.threshold,
            _drain(self._next_value),
            is_date[splits.feature],
            self._options.thresholds,
        )
        statistics = Statistics(
            _drain(self._counts), _drain(self._weight), _drain(self._impurity), _drain(self._gain)
        )
        ids = np.arange(len(statistics.weight), dtype=np.int32)
        tree = Tree(_drain(self._is_split), ids, _drain(self._value), splits, statistics)
        if self._budget:
            tree = self._budget.trim(tree)
        # At an alpha of 0 this still removes the subtrees that gained nothing.
        tree = prune_at(tree, self._options.ccp_alpha)
        return replace(tree, ids=ids[: len(tree)])

    def _may_split(self, nodes: Nodes) -> Flags:
        options, depth = self._options, len(self._is_split) - 1
        if depth == options.max_depth or depth + 1 == options.max_leaf_nodes:
            return np.zeros(len(nodes.cost), np.bool_)
        enough = max(options.min_samples_split, 2 * options.min_samples_leaf)
        return (nodes.cost > 0) & (nodes.tally[:, ROWS] >= enough)

    def _describe(self, start: Ints, stop: Ints) -> Nodes:
        dataset, criterion, count = self._dataset, self._criterion, len(start)
        shape = (count, dataset.schema.target.width)
        self._reserve(12 * shape[0] * shape[1])
        nodes = Nodes(start, stop, np.zeros((count, SUMS + criterion.n_slots)), np.zeros(count))
        value, counts = np.zeros(shape), np.zeros(shape, np.int32)
        describe = describe_classes if dataset.schema.target.classes else describe_numbers

        def describe_share(share: Share) -> None:
            some = slice(*share[:2])
            table = criterion, dataset.target, dataset.weights, self._samples
            describe(*table, take_nodes(nodes, some), value[some], counts[some])

        self._threads.map(describe_share, share_nodes(start, stop, self._threads))
        self._is_split.append(np.zeros(count, np.bool_))
        self._value.append(value)
        self._counts.append(counts)
        self._weight.append(nodes.tally[:, WEIGHT].copy())
        self._impurity.append(nodes.cost / self._weight[-1])
        return nodes

    def _divide(self, nodes: Nodes, splits: Splits) -> Ints:
        middle, spare = np.empty_like(nodes.start), np.empty_like(self._samples.rows)

        def divide_share(share: Share) -> None:
            divide(self._dataset.values, self._samples, nodes, splits, *share[:2], middle, spare)

        self._threads.map(divide_share, share_nodes(nodes.start, nodes.stop, self._threads))
        return middle

    def _record_splits(self, at: Ints, found: Found) -> None:
        self._reserve(len(found.splits.level_bits))
        self._is_split[-1][at] = True
        self._gain.append(found.gain)
        self._splits.append(found.splits)
        self._next_value.append(found.next_value)

    def _reserve(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_TREE_BYTES:
            raise UnworkableError(
                f"The tree would take over {MAX_TREE_BYTES >> 20} MiB. Limit it with "
                "max_leaf_nodes or min_samples_leaf, or use fewer classes or levels."
            )


def _drain(parts: list[NDArray[Element]]) -> NDArray[Element]:
    """Join the parts and let go of them, so that a large tree is never held twice."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _pairs(left: Ints, right: Ints) -> Ints:
    both = np.empty(2 * len(left), np.int64)
    both[::2], both[1::2] = left, right
    return both


def _only(found: Found, wanted: Flags) -> Found:
    kept = np.flatnonzero(wanted)
    splits = take_splits(found.splits, kept)
    return Found(found.nodes[kept], splits, found.gain[kept], found.next_value[kept])
