"""The best split of each node, over all features. `passes.py` tells how, and the kernels do it."""

import threading
from typing import NamedTuple, cast

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import SUMS, TIE, Criterion
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Nodes, Samples, take_nodes
from espalier_engine.growth.search.binned import search_bins
from espalier_engine.growth.search.bins import N_CODES, Bins, bin_features
from espalier_engine.growth.search.categories import make_groups
from espalier_engine.growth.search.exact import search_subsets, search_thresholds
from espalier_engine.growth.search.histograms import Histograms
from espalier_engine.growth.search.medians import make_ranked, search_medians
from espalier_engine.growth.search.ordering import (
    ordered_features,
    partition,
    restrict,
    sort_features,
)
from espalier_engine.growth.search.passes import SUBSETS, UNSORTED, Features, Found, Pass
from espalier_engine.growth.search.random_cuts import draw_features, search_at_random
from espalier_engine.growth.search.sweep import N_LINES
from espalier_engine.growth.shares import Share, share_nodes, share_nodes_and_features
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.splits import blank_splits
from espalier_engine.trees.tree import level_bytes

MANY_LEVELS = 10  # A category with more pays `category_penalty`.

_PREPARING = threading.Lock()
ALL_FEATURES = np.empty((0, 0), np.bool_)


class Prepared(NamedTuple):
    """Some rows of a dataset, sorted or binned for the search. Growing a tree uses it up."""

    rows: Indices
    ordering: Indices
    bins: Bins | None

    def only(self, kept: Flags) -> "Prepared":
        if kept.all():
            return Prepared(self.rows.copy(), self.ordering.copy(), self.bins)
        return Prepared(self.rows[kept], restrict(self.ordering, kept), self.bins)


def prepare(dataset: Dataset, options: GrowthOptions, threads: Threads) -> Prepared:
    bins = bin_features(dataset, options, threads) if options.splitter == "histogram" else None
    ordering = np.empty((0, len(dataset)), np.uint32)
    # Surrogates are always found exactly.
    if not (bins or options.has_random_cuts) or options.missing == "surrogate":
        ordering = sort_features(dataset, threads)
    return Prepared(np.arange(len(dataset), dtype=np.uint32), ordering, bins)


def prepared_once(
    dataset: Dataset, options: GrowthOptions, threads: Threads = ONE_THREAD
) -> Prepared:
    """`prepare`, cached on the dataset for many trees. Each grows on a part that `only` copies."""
    key = (
        options.splitter,
        options.max_bins,
        options.thresholds,
        options.missing,
        options.has_random_cuts,
    )
    with _PREPARING:
        if key not in dataset.derived:
            dataset.derived[key] = prepare(dataset, options, threads)
        return cast(Prepared, dataset.derived[key])


class Search:
    def __init__(
        self,
        dataset: Dataset,
        options: GrowthOptions,
        criterion: Criterion,
        samples: Samples,
        prepared: Prepared,
        threads: Threads,
    ) -> None:
        self._criterion, self._samples, self._threads = criterion, samples, threads
        self._by_medians, self._bins = options.criterion == "absolute_error", prepared.bins
        self._level_bytes, self._length = level_bytes(dataset.schema), SUMS + criterion.n_slots
        self._most_levels = dataset.schema.most_levels
        self.features = features_for(dataset, options, prepared)
        self._max_features = options.max_features or len(self._level_bytes)
        self._has_subsets = bool((self.features.line == SUBSETS).any())
        if self._bins:
            self._histograms = Histograms(self._bins, samples, self._length, threads)

    def find(self, nodes: Nodes) -> Found:
        scores = self._score_drawn(nodes)
        bar = scores.max(axis=1) - TIE * nodes.cost
        splittable = np.flatnonzero(bar > -np.inf)
        feature = (scores >= bar[:, None]).argmax(axis=1).astype(np.int32)
        return self.settle(nodes, splittable, feature[splittable], bar[splittable])

    def score(self, nodes: Nodes, scores_all: bool = False, drawn: Flags = ALL_FEATURES) -> Floats:
        scores = np.full((len(nodes.start), len(self._level_bytes)), -np.inf)
        this_pass = Pass(scores, _NOTHING.gain, _NOTHING, scores_all, drawn)
        shares = share_nodes_and_features(nodes.start, nodes.stop, scores.shape[1], self._threads)
        self._threads.map(lambda share: self._run(nodes, share, this_pass), shares)
        return scores

    def settle(self, nodes: Nodes, chosen: Ints, feature: SmallInts, bar: Floats) -> Found:
        """For each chosen node, the lowest cut of its feature that reaches its bar."""
        splits, nodes = blank_splits(feature, self._level_bytes[feature]), take_nodes(nodes, chosen)
        found = Found(chosen, splits, np.empty(len(bar)), np.full(len(bar), np.inf))
        this_pass = Pass(np.empty((0, 0)), bar, found, False, ALL_FEATURES)
        shares = share_nodes(nodes.start, nodes.stop, self._threads)
        self._threads.map(lambda share: self._run(nodes, share, this_pass), shares)
        return found

    def follow(self, nodes: Nodes, searched: Flags, parents: Nodes | None) -> None:
        """Make ready for the roots, or for children whose rows have just been divided."""
        if self._bins:
            self._histograms.update(nodes, searched, parents)
        ordering, moved_to = self.features.ordering, self._samples.moved_to
        if parents is None or not len(ordering):
            return
        going_on = searched[::2] | searched[1::2]
        start = parents.start[going_on]
        middle = nodes.stop[::2][going_on]
        stop = parents.stop[going_on]

        def follow_share(share: Share) -> None:
            some, lines = slice(*share[:2]), ordering[slice(*share[2:])]
            spare = np.empty((stop[some] - middle[some]).max() + 1, np.uint32)
            partition(lines, moved_to, start[some], middle[some], stop[some], spare)

        shares = share_nodes_and_features(start, stop, len(ordering), self._threads)
        self._threads.map(follow_share, shares)

    def _score_drawn(self, nodes: Nodes) -> Floats:
        """Score each node's drawn features, and the others if none of those can split it."""
        if self._max_features >= len(self._level_bytes):
            return self.score(nodes)
        drawn = np.zeros((len(nodes.start), len(self._level_bytes)), np.bool_)
        draw_features(nodes, self.features.seed, self._max_features, drawn)
        scores = self.score(nodes, drawn=drawn)
        if len(stuck := np.flatnonzero(scores.max(axis=1) == -np.inf)):
            scores[stuck] = self.score(take_nodes(nodes, stuck), drawn=~drawn[stuck])
        return scores

    def _run(self, nodes: Nodes, share: Share, this_pass: Pass) -> None:
        job = self._criterion, self.features, self._samples, nodes, share, this_pass
        if self._by_medians:
            ranked = make_ranked(self._criterion.n_outputs, int((nodes.stop - nodes.start).max()))
            search_medians(*job, ranked, make_groups(self._most_levels, self._length))
            return
        work = np.empty((N_LINES, self._length))
        if self._bins:
            kept = self._histograms.pool, self._histograms.slots(nodes)
            spare = np.zeros(self._histograms.pool.shape[1:]), np.empty(N_CODES, np.int64)
            search_bins(*job, work, self._bins, *kept, *spare)
        elif self.features.has_random_cuts:
            search_at_random(*job, work, np.empty(int((nodes.stop - nodes.start).max())))
        else:
            search_thresholds(*job, work)
        if self._has_subsets:
            search_subsets(*job, work, make_groups(self._most_levels, self._length))


_NOTHING = Found(
    np.empty(0, np.int64),
    blank_splits(np.empty(0, np.int32), np.empty(0, np.int64)),
    np.empty(0),
    np.empty(0),
)


def features_for(dataset: Dataset, options: GrowthOptions, prepared: Prepared) -> Features:
    schema, ordered = dataset.schema, ordered_features(dataset.schema)
    line, has_gaps = np.full(len(schema.features), SUBSETS), np.ones(len(schema.features), np.bool_)
    line[ordered] = np.arange(len(ordered)) if len(prepared.ordering) else UNSORTED
    if len(prepared.ordering):  # Copies of a root, as in a rollout, all end alike.
        last_rows = prepared.rows[prepared.ordering[:, -1] >> 1]
        has_gaps[ordered] = np.isnan(dataset.values[ordered, last_rows])
    classes = max(target.width for target in schema.targets)
    each_level = options.category_penalty * dataset.one_row / max(1, classes - 1)
    penalty = np.array([each_level * (len(each.levels) > MANY_LEVELS) for each in schema.features])
    trend = np.array(options.trends or [0] * len(line), np.int64)
    return Features(
        dataset.values,
        prepared.ordering,
        line,
        has_gaps,
        penalty,
        trend,
        options.min_samples_leaf,
        options.has_random_cuts,
        options.seed,
    )
