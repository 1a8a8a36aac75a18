"""Growing boosting's small trees best first, a leaf at a time.

Under a leaf budget the descent tries many splits that the budget later drops, which for hundreds
of trees is most of the work. Here the same kernels are steered to one split at a time, so none is
wasted, and the tree is the same. Nodes are numbered as they are made.
"""

import heapq
import math

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.criteria import SUMS, TIE, WEIGHT, make_criterion
from espalier_engine.growth.descent import Level
from espalier_engine.growth.node_statistics import (
    Outcomes,
    describe_by_difference,
    describe_with_ridge,
)
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Nodes, choose_sides, divide, lay_out, take_nodes
from espalier_engine.growth.search.binned import search_bins
from espalier_engine.growth.search.bins import N_CODES
from espalier_engine.growth.search.categories import make_groups
from espalier_engine.growth.search.exact import search_subsets
from espalier_engine.growth.search.histograms import LEAST_REMAINDER, subtract, tally_nodes
from espalier_engine.growth.search.passes import SUBSETS, Found, Pass, take_found
from espalier_engine.growth.search.random_cuts import draw_features
from espalier_engine.growth.search.splitter import ALL_FEATURES, Prepared, features_for
from espalier_engine.growth.search.sweep import N_LINES
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.splits import blank_splits
from espalier_engine.trees.tree import Tree, level_bytes

_TALLY = SUMS + 1
_MOST_LEAVES = 256
_MOST_BYTES = 256 << 20
_FEWEST_ROWS = 512  # To keep a histogram for.
_WORTH_THREADS = 2_000_000  # Cells. Between tallies a helper falls asleep, and is slow to wake.
_NO_SHIFT = np.zeros((1, 0))


def suits_best_first(dataset: Dataset, options: GrowthOptions) -> bool:
    leaves = options.max_leaf_nodes or math.inf
    room = leaves * len(dataset.values) * N_CODES * _TALLY * 8
    is_small = leaves <= _MOST_LEAVES and room <= _MOST_BYTES
    return options.l2 > 0 and options.splitter == "histogram" and is_small


class BestFirst:
    def __init__(
        self, dataset: Dataset, options: GrowthOptions, prepared: Prepared, threads: Threads
    ) -> None:
        assert prepared.bins
        assert options.max_leaf_nodes
        self._dataset, self._options, self._threads = dataset, options, threads
        self._bins, self._features = prepared.bins, features_for(dataset, options, prepared)
        self._criterion = make_criterion(options, dataset.schema)
        self._outcomes = Outcomes(dataset.targets, dataset.weights, np.zeros(1, np.uint32))
        self._samples = lay_out(prepared.rows, dataset.is_weighted, self._criterion, False)
        self._spare_rows = np.empty_like(prepared.rows)
        count, width = 2 * options.max_leaf_nodes - 1, len(dataset.values)

        start, stop = np.zeros((2, count), np.int64)
        tally, centre = np.zeros((count, _TALLY)), np.zeros((count, 1))
        self._nodes = Nodes(start, stop, tally, np.zeros(count), centre)
        self._value, self._counts = np.zeros((count, 1)), np.zeros((count, 1), np.int32)
        self._depths, self._left = [0], dict[int, int]()
        self._waiting: list[tuple[float, int]] = []

        self._level_bytes = level_bytes(dataset.schema)
        splits = blank_splits(np.zeros(count, np.int32), np.full(count, self._level_bytes.max()))
        self._found = Found(np.arange(count), splits, np.zeros(count), np.full(count, np.inf))
        self._is_drawing = (options.max_features or width) < width
        drawn = np.zeros((count, width), np.bool_) if self._is_drawing else ALL_FEATURES
        scores = np.full((count, width), -np.inf)
        self._scoring = Pass(scores, np.empty(0), self._found, False, drawn)
        self._settling = Pass(scores, np.zeros(count), self._found, False, ALL_FEATURES)

        shape = self._bins.codes.shape[1], N_CODES, _TALLY
        self._pool, self._slots = np.empty((options.max_leaf_nodes, *shape)), np.full(count, -1)
        self._least = np.zeros((count, 2))  # The weight and cost down to which a difference holds.
        self._work = np.empty((N_LINES, _TALLY))
        self._spare = np.zeros(shape), np.empty(N_CODES, np.int64)
        self._groups = None
        if (self._features.line == SUBSETS).any():
            self._groups = make_groups(dataset.schema.most_levels, _TALLY)

    def grow(self) -> Tree:
        self._nodes.stop[0] = len(self._samples.rows)
        self._describe(0)
        self._tally(0, 0)
        self._search(0, 1)
        least_gain = self._options.min_impurity_decrease * self._nodes.tally[0, WEIGHT] * (1 - TIE)
        while self._waiting and len(self._depths) < len(self._value):
            loss, node = heapq.heappop(self._waiting)
            if -loss < least_gain:
                break
            self._split(node)
        return assemble([self._as_one_level()], self._dataset.schema, self._options)

    def _split(self, node: int) -> None:
        nodes, samples, splits = self._nodes, self._samples, self._found.splits
        self._left[node] = left = len(self._depths)
        self._depths += [self._depths[node] + 1] * 2
        choose_sides(self._dataset.values, samples, nodes, splits, node, node + 1)
        ranges = nodes.start[node : node + 1], nodes.stop[node : node + 1], nodes.stop[left:]
        divide(samples.rows, samples.moved_to, *ranges, self._spare_rows)
        start, middle, stop = nodes.start.item(node), nodes.stop.item(left), nodes.stop.item(node)
        nodes.start[left], nodes.start[left + 1], nodes.stop[left + 1] = start, middle, stop
        small, large = (left, left + 1) if middle - start <= stop - middle else (left + 1, left)
        self._describe(small)
        is_kept = max(middle - start, stop - middle) >= _FEWEST_ROWS
        is_derived = is_kept and describe_by_difference(
            self._criterion, nodes, self._value, self._counts, node, small, large, self._least
        )
        if not is_derived or self._groups:  # A category is searched in the rows themselves.
            self._describe(large, is_derived)
        if len(self._depths) == len(self._value):
            return
        if is_kept:
            self._tally(small, len(self._left))
        if is_derived:
            self._slots[large] = self._slots[node]
            flat = self._pool.reshape(len(self._pool), -1)
            whole, part = self._slots[node : node + 1], self._slots[small : small + 1]
            subtract(flat, whole, flat, part, whole, _NO_SHIFT, _NO_SHIFT, _TALLY)
        elif is_kept:
            self._tally(large, self._slots.item(node))
        self._search(left, left + 2)

    def _describe(self, node: int, is_derived: bool = False) -> None:
        one = slice(node, node + 1)
        job = self._criterion, self._outcomes, self._samples, take_nodes(self._nodes, one)
        describe_with_ridge(*job, self._value[one], self._counts[one])
        if not is_derived:
            self._least[node, 0] = LEAST_REMAINDER * self._nodes.tally.item(node, WEIGHT)
            self._least[node, 1] = LEAST_REMAINDER * self._nodes.cost.item(node)

    def _tally(self, node: int, slot: int) -> None:
        self._slots[node], one = slot, slice(node, node + 1)
        ranges = self._nodes.start[one], self._nodes.stop[one], self._slots[one]
        is_large = self._counts.item(node) * self._pool.shape[1] >= _WORTH_THREADS
        threads = self._threads if is_large else ONE_THREAD
        tally_nodes(self._bins.codes, self._samples, *ranges, self._pool, threads)

    def _search(self, first: int, last: int) -> None:
        """Queue those of these nodes that have a split."""
        nodes, scores, drawn = self._nodes, self._scoring.scores, self._scoring.drawn
        searched = [node for node in range(first, last) if self._may_split(node)]
        if self._is_drawing:
            some, count = slice(first, last), self._options.max_features or 0
            draw_features(take_nodes(nodes, some), self._features.seed, count, drawn[some])
        self._run(searched, self._scoring)
        if self._is_drawing:  # A node that none of its drawn features can split tries the others.
            drawn[first:last] ^= True
            self._run([node for node in searched if scores[node].max() == -np.inf], self._scoring)
        splittable = []
        for node in searched:
            own = scores[node].tolist()
            if (bar := max(own) - TIE * nodes.cost.item(node)) > -math.inf:
                self._settling.bars[node] = bar
                self._found.splits.feature[node] = [each >= bar for each in own].index(True)
                splittable.append(node)
        splits = self._found.splits
        for node in range(first, last) if self._groups else ():
            size = self._level_bytes[splits.feature[node]] * (node in splittable)
            splits.level_bounds[node + 1] = splits.level_bounds[node] + size
        self._run(splittable, self._settling)
        for node in splittable:
            heapq.heappush(self._waiting, (-self._found.gain.item(node), node))

    def _may_split(self, node: int) -> bool:
        options, nodes = self._options, self._nodes
        enough = max(options.min_samples_split, 2 * options.min_samples_leaf)
        is_shallow = self._depths[node] < (options.max_depth or math.inf)
        return is_shallow and nodes.cost.item(node) > 0 and self._counts.item(node) >= enough

    def _run(self, chosen: list[int], this_pass: Pass) -> None:
        if not chosen:
            return
        share = chosen[0], chosen[-1] + 1, 0, len(self._level_bytes)
        job = self._criterion, self._features, self._samples, self._nodes, share, this_pass
        search_bins(*job, self._work, self._bins, self._pool, self._slots, *self._spare)
        if self._groups:
            search_subsets(*job, self._work, self._groups)

    def _as_one_level(self) -> Level:
        order = [0]
        for node in order:
            order += [self._left[node], self._left[node] + 1] if node in self._left else []
        at = np.array(order)
        made = np.flatnonzero([node in self._left for node in order])
        found = take_found(self._found, at[made])._replace(nodes=made)
        return Level(take_nodes(self._nodes, at), self._value[at], self._counts[at], found, None)
