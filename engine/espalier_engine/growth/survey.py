"""Searching sets of rows that belong to no one tree, each among features of its own."""

import math
from typing import Annotated

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.found import Found
from espalier_engine.growth.job import Desk, Job
from espalier_engine.growth.nodes import BITS, size_of
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import choose_sides
from espalier_engine.growth.search.best_split import (
    begin_search,
    choose_features,
    score_features,
    take_best,
)
from espalier_engine.growth.search.histograms import is_tallied, tally_rows
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints
from espalier_engine.runtime.kernel import kernel, unsigned


class Survey:
    """A workspace whose nodes are filled from outside. It searches a dense table's histograms."""

    def __init__(self, dataset: Dataset, options: GrowthOptions, prepared: Prepared) -> None:
        """`options.max_leaf_nodes` is the most sets at once. The dataset's arrays may change."""
        self._dataset, self._penalty = dataset, options.category_penalty
        self._workspace = Workspace(dataset, options, prepared)
        self._job, self._desk = self._workspace.job, self._workspace.desk
        self._job.search.samples.rows = np.empty_like(prepared.rows)
        self._job.search.samples.is_weighted = True
        self._scores = self._workspace.nodes.records["score"]

    def search(
        self, rows: Indices, starts: Ints, stops: Ints, allowed: Flags, ridge: float
    ) -> Floats:
        """Score the best split of each range of `rows`, among its line of `allowed` features."""
        self._job.search.level_penalty = self._penalty * self._dataset.one_row
        self._job.search.criterion.ridge = ridge
        _search_each(self._job, self._desk, rows, starts, stops, allowed)
        return np.asarray(self._scores[: len(starts)])

    def found(self, place: int) -> Found:
        return self._workspace.found(np.array([place]))

    def sides(self, place: int, rows: Indices) -> Indices:
        """1 for each of these rows that a set's split sends right, and else 0."""
        sides = np.empty_like(rows)
        _sides(self._job, place, rows, sides)
        return sides


@kernel
def _search_each(
    job: Job,
    desk: Desk,
    rows: Indices,
    starts: Ints,
    stops: Ints,
    allowed: Annotated[Flags, "set", "feature"],
) -> None:
    search, scratch, bins = job.search, desk.scratch, job.search.bins
    search.nodes.taken[BITS] = 0
    for index in range(len(starts)):
        node, own = search.nodes.records[index], rows[starts[index] : stops[index]]
        node.start, node.stop, node.has_histogram, node.score = 0, len(own), False, -math.inf
        node.first_entry = node.end_of_entries = 0
        for position in range(unsigned(len(own))):
            search.samples.rows[position] = own[position]
        node.cost = job.describe(search, scratch, job.outcomes, index)
        if size_of(node) < job.rules.min_rows_to_split or not node.cost > 0:
            continue
        for feature in range(len(scratch.is_drawn)):
            scratch.is_drawn[feature] = allowed[index, feature]
        count = choose_features(scratch, begin_search(search, scratch, index), True)
        if is_tallied(bins, node) and 3 * count > len(bins.counts):
            tally_rows(bins, search.samples, node, scratch.histogram, 0, len(bins.counts))
        elif is_tallied(bins, node):
            for feature in scratch.chosen[:count]:
                column = search.features.records[feature].column
                tally_rows(
                    bins, search.samples, node, scratch.histogram, max(column, 0), column + 1
                )
        score_features(search, scratch, node, scratch.chosen[:count], scratch.scores)
        take_best(search, scratch, node, count)


@kernel
def _sides(job: Job, index: int, rows: Indices, sides: Indices) -> None:
    features, nodes = job.search.features, job.search.nodes
    node = nodes.records[index]
    feature = features.records[node.feature]
    choose_sides(node, features.values[feature.held], feature.is_subset, nodes.bits, rows, sides)
