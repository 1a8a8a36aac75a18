"""The loop that grows a tree a depth at a time.

A tree grows a depth at a time. Each step is a kernel that runs over all the nodes of that depth:

    describe   tally each node's rows
    find       choose a split for each node that may have one
    divide     move the rows to the children
    follow     keep the sorted features, or the histograms, true of the children

Python only steers, so there is no recursion, and threads share any step. There may be several
roots, whose trees then grow side by side.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import ROWS, SUMS, make_criterion
from espalier_engine.growth.node_statistics import (
    Outcomes,
    describe_classes,
    describe_means,
    describe_medians,
    describe_with_ridge,
)
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Nodes, choose_sides, divide, lay_out, take_nodes
from espalier_engine.growth.search.passes import Found
from espalier_engine.growth.search.splitter import Prepared, Search
from espalier_engine.growth.search.surrogates import SurrogateSearch
from espalier_engine.growth.shares import Share, share_nodes
from espalier_engine.runtime.arrays import Flags, Floats, Ints, SmallInts, interleave
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.splits import Splits, Surrogates

MAX_TREE_BYTES = 1 << 30

# From the nodes of a depth, and those of them that may split, to the splits that are made.
Chooser = Callable[[int, Nodes, Ints], Found]


class Level(NamedTuple):
    """The nodes of one depth."""

    nodes: Nodes
    value: Floats
    counts: SmallInts
    found: Found
    surrogates: tuple[Surrogates, Floats] | None  # With the first value above each threshold.


class Descent:
    def __init__(
        self, dataset: Dataset, options: GrowthOptions, prepared: Prepared, threads: Threads
    ) -> None:
        self._dataset, self._options, self._threads, self._bytes = dataset, options, threads, 0
        self._criterion = criterion = make_criterion(options, dataset.schema)
        first_slots = np.array([part.start for part in dataset.schema.outputs], np.uint32)
        self._outcomes = Outcomes(dataset.targets, dataset.weights, first_slots)
        with_slots = criterion.n_slots > 1 or options.criterion == "absolute_error"
        self.samples = lay_out(prepared.rows, dataset.is_weighted, criterion, with_slots)
        self._spare_rows = np.empty_like(prepared.rows)
        self.search = Search(dataset, options, criterion, self.samples, prepared, threads)
        self._surrogates = None
        if options.missing == "surrogate":
            self._surrogates = SurrogateSearch(
                dataset, options, self.search.features, self.samples, threads
            )

    def greedy(self, _: int, nodes: Nodes, candidates: Ints) -> Found:
        found = self.search.find(take_nodes(nodes, candidates))
        return found._replace(nodes=candidates[found.nodes])

    def levels(self, choose: Chooser, max_depth: float, n_roots: int = 1) -> Iterator[Level]:
        """Grow the trees, yielding each depth. The roots share the rows equally, in order."""
        ends = np.arange(n_roots + 1) * (len(self.samples.rows) // n_roots)
        nodes, value, counts = self._describe(ends[:-1], ends[1:])
        depth, parents = 0, None
        while True:
            may_split = self._may_split(nodes) & (depth < max_depth)
            self.search.follow(nodes, may_split, parents)
            found = choose(depth, nodes, np.flatnonzero(may_split))
            self._reserve(len(found.splits.level_bits))
            parents = take_nodes(nodes, found.nodes)
            middle, surrogates = self._divide(parents, found)
            yield Level(nodes, value, counts, found, surrogates)
            if not len(middle):
                return
            start, stop = interleave(parents.start, middle), interleave(middle, parents.stop)
            (nodes, value, counts), depth = self._describe(start, stop), depth + 1

    def smaller_side(self, splits: Splits) -> Ints:
        """With one split for each root, the fewest rows that each would send one way."""
        size = len(self.samples.rows) // len(splits.feature)
        start, unused = np.arange(len(splits.feature)) * size, np.empty((0, 0))
        roots = Nodes(start, start + size, unused, np.empty(0), unused)
        choose_sides(self._dataset.values, self.samples, roots, splits, 0, len(start))
        is_counted = np.ones((len(start), size), np.bool_)
        if self._surrogates:  # Gaps have yet to be placed, and count for neither side.
            rows = self.samples.rows[:size]
            is_counted = ~np.isnan(self._dataset.values[splits.feature[:, None], rows])
        on_right = (self.samples.moved_to.reshape(-1, size) & is_counted).sum(
            axis=1, dtype=np.int64
        )
        return np.asarray(np.minimum(on_right, is_counted.sum(axis=1) - on_right))

    def _may_split(self, nodes: Nodes) -> Flags:
        enough = max(self._options.min_samples_split, 2 * self._options.min_samples_leaf)
        return (nodes.cost > 0) & (nodes.tally[:, ROWS] >= enough)

    def _describe(self, start: Ints, stop: Ints) -> tuple[Nodes, Floats, SmallInts]:
        schema, criterion, count = self._dataset.schema, self._criterion, len(start)
        self._reserve(12 * count * schema.width)
        tally = np.zeros((count, SUMS + criterion.n_slots))
        centre = np.zeros((count, criterion.n_outputs))
        nodes = Nodes(start, stop, tally, np.zeros(count), centre)
        value, counts = np.zeros((count, schema.width)), np.zeros((count, schema.width), np.int32)

        def describe(share: Share) -> None:
            some = slice(*share[:2])
            job = (
                criterion,
                self._outcomes,
                self.samples,
                take_nodes(nodes, some),
                value[some],
                counts[some],
            )
            if self._options.criterion == "absolute_error":
                largest = (stop[some] - start[some]).max()
                describe_medians(*job, np.empty(largest, np.int64), np.empty(largest))
            elif criterion.ridge:
                describe_with_ridge(*job)
            else:
                (describe_classes if schema.has_classes else describe_means)(*job)

        self._threads.map(describe, share_nodes(start, stop, self._threads))
        return nodes, value, counts

    def _divide(self, nodes: Nodes, found: Found) -> tuple[Ints, tuple[Surrogates, Floats] | None]:
        samples, values = self.samples, self._dataset.values
        middle = np.empty_like(nodes.start)
        shares = share_nodes(nodes.start, nodes.stop, self._threads)
        self._threads.map(
            lambda share: choose_sides(values, samples, nodes, found.splits, *share[:2]), shares
        )
        surrogates = self._surrogates.place_gaps(nodes, found) if self._surrogates else None

        def divide_share(share: Share) -> None:
            some = slice(*share[:2])
            ranges = nodes.start[some], nodes.stop[some], middle[some]
            divide(samples.rows, samples.moved_to, *ranges, self._spare_rows)

        self._threads.map(divide_share, shares)
        return middle, surrogates

    def _reserve(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_TREE_BYTES:
            raise InfeasibleError(
                f"The tree would take over {MAX_TREE_BYTES >> 20} MiB. Limit it with "
                "max_leaf_nodes or min_samples_leaf, or use fewer classes or levels."
            )
