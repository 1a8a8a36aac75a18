"""The memory that growing a tree needs, which is allocated once and reused for many trees."""

import threading
from typing import cast

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import TIE, WEIGHT, Criterion, make_criterion, tally_length
from espalier_engine.growth.found import Found, found_at
from espalier_engine.growth.job import Desk, Job, Rules
from espalier_engine.growth.loop import GROWN, SEARCHED, plant_roots
from espalier_engine.growth.node_statistics import Outcomes, describer_for
from espalier_engine.growth.nodes import BITS, MAX_TREE_BYTES, NODE, SURROGATE, Nodes, check_room
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import make_samples
from espalier_engine.growth.search.binned import search_bins
from espalier_engine.growth.search.bins import NO_BINS
from espalier_engine.growth.search.categories import search_subsets
from espalier_engine.growth.search.context import Search, make_scratch
from espalier_engine.growth.search.features import Features
from espalier_engine.growth.search.histograms import make_pool
from espalier_engine.growth.search.medians import search_line_by_medians, search_subsets_by_medians
from espalier_engine.growth.search.preparing import MANY_LEVELS, Prepared, describe_features
from espalier_engine.growth.search.random_cuts import search_at_random
from espalier_engine.growth.search.sparse import search_entries
from espalier_engine.growth.search.surrogates import (
    make_surrogate_scratch,
    place_gaps,
    surrogate_search,
)
from espalier_engine.growth.search.sweep import search_line
from espalier_engine.growth.sharing import Growth, is_worth_threads
from espalier_engine.growth.team import BOARD_SIZE, do_part
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.runtime.structs import UNUSED
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.tree import with_siblings

_UNLIMITED = 2**31 - 1


class Workspace:
    """The nodes, scratch space and searchers with which the loop grows a tree."""

    has_presets: bool
    seed: int  # Of the next tree.

    def __init__(
        self, dataset: Dataset, options: GrowthOptions, prepared: Prepared, n_roots: int = 1
    ) -> None:
        """Make room for trees on at most the prepared rows. Several roots share them equally."""
        schema, rows = dataset.schema, len(prepared.rows)
        self.options, self.table = options, prepared.table
        self.seed, self._roots = options.seed, np.arange(n_roots)
        self.features = describe_features(schema, options, prepared)
        self._most_levels, self._n_entries = schema.most_levels, len(prepared.entries)
        self._most_bytes = int(self.features["level_bytes"].max())
        self._other_classes = max(1, max(target.width for target in schema.targets) - 1)
        criterion = make_criterion(options, schema)
        self.nodes = self._make_nodes(criterion, rows, schema.width)
        self._may_split = self.nodes.records["may_split"]
        reads_rows = (self.features["column"] < 0).any()
        first_slots = np.array([part.start for part in schema.outputs], np.uint32)
        self.job = Job(
            rules=Rules(
                max_depth=min(options.max_depth or _UNLIMITED, _UNLIMITED),
                max_nodes=2 * options.max_leaf_nodes - 1 if options.max_leaf_nodes else 0,
                min_rows_to_split=max(options.min_samples_split, 2 * options.min_samples_leaf),
                derives_sums=bool(criterion.ridge and not reads_rows),
                is_preset=options.is_preset,
            ),
            search=self._make_search(criterion, prepared),
            outcomes=Outcomes(dataset.targets, dataset.weights, first_slots),
            moved_to=np.empty(rows, np.uint32),
            describe=describer_for(criterion),
            do_part=do_part,
            place_gaps=place_gaps if criterion.skips_gaps else UNUSED,
            surrogates=UNUSED,
            board=np.zeros(BOARD_SIZE, np.int64),
        )
        self._desks = [self._make_desk()]

    @property
    def desk(self) -> Desk:
        """The calling thread's desk."""
        return self._desks[0]

    def _make_search(self, criterion: Criterion, prepared: Prepared) -> Search:
        options, bins, rows = self.options, prepared.bins or NO_BINS, len(prepared.rows)
        of_lines, of_subsets = search_line, search_subsets
        if criterion.by_medians:
            of_lines, of_subsets = search_line_by_medians, search_subsets_by_medians
        if options.has_random_cuts and not prepared.bins:
            of_lines = search_at_random
        is_sparse = len(self.table.dense) < len(self.table)
        return Search(
            criterion,
            Features(self.features, self.table.dense, prepared.ordering, prepared.entries),
            make_samples(criterion, prepared.rows),
            self.nodes,
            bins,
            make_pool(rows, len(bins.counts), tally_length(criterion)),
            of_thresholds=search_bins if prepared.bins else of_lines,
            of_subsets=of_subsets if self.features["is_subset"].any() else UNUSED,
            of_entries=search_entries if is_sparse else UNUSED,
            of_spread=of_lines if is_sparse else UNUSED,
            min_rows=options.min_samples_leaf,
            max_features=options.max_features or len(self.features),
            has_random_cuts=options.has_random_cuts,
        )

    def _make_nodes(self, criterion: Criterion, rows: int, width: int) -> Nodes:
        options, n_features = self.options, len(self.features)
        at_depth = 2 ** min(options.max_depth or 31, 31)
        leaves = min(rows // len(self._roots), options.max_leaf_nodes or at_depth, at_depth)
        count = min(2 * leaves * len(self._roots), MAX_TREE_BYTES // (12 * width))
        count += n_features + 1  # For `best_of_each_feature`.
        n_surrogates = count // 2 * min(options.max_surrogates, n_features) * criterion.skips_gaps
        level_bytes = self._most_bytes * (2 * count + 2 * n_surrogates)
        return Nodes(
            records=np.empty(count, NODE),
            tally=np.zeros((count, tally_length(criterion))),
            centre=np.empty((count, criterion.n_outputs)),
            value=np.empty((count, width)),
            counts=np.empty((count, width), np.int32),
            bits=np.empty(min(level_bytes, MAX_TREE_BYTES), np.uint8),
            surrogates=np.empty(n_surrogates, SURROGATE),
            taken=np.zeros(3, np.int64),
        )

    def _make_desk(self) -> Desk:
        search, surrogates = self.job.search, UNUSED
        if search.criterion.skips_gaps:
            surrogates = make_surrogate_scratch(self._most_levels, len(self.features))
        return Desk(
            queue=np.empty(len(self.nodes.records), np.int64),
            spare=np.empty(len(self.job.moved_to) + 1, np.uint32),
            scratch=make_scratch(search, self._most_levels, self._n_entries),
            surrogates=surrogates,
        )

    def plant(self, dataset: Dataset, prepared: Prepared) -> Ints:
        """Start a new tree on the prepared rows, which this uses up, and return its roots."""
        options, job, search = self.options, self.job, self.job.search
        search.samples.rows, search.samples.is_weighted = prepared.rows, dataset.is_weighted
        search.features.ordering, search.features.entries = prepared.ordering, prepared.entries
        search.seed = self.seed
        if self._most_levels > MANY_LEVELS:
            search.level_penalty = options.category_penalty * dataset.one_row / self._other_classes
        job.outcomes.targets, job.outcomes.weights = dataset.targets, dataset.weights
        if search.criterion.skips_gaps:
            job.surrogates = surrogate_search(dataset, options, len(prepared.rows))
        self.nodes.taken[:], self.has_presets = (len(self._roots), 0, 0), False
        plant_roots(job, self._desks[0])
        if options.min_impurity_decrease:
            weight = self.nodes.tally[0, WEIGHT] * (1 - TIE)
            job.rules.least_gain = options.min_impurity_decrease * weight
        return self._roots

    def limit(self, max_depth: int, max_leaves: int) -> None:
        """Hold the next trees to a size that is within that of the options."""
        self.job.rules.max_depth, self.job.rules.max_nodes = max_depth, 2 * max_leaves - 1

    def splittable(self, indices: Ints) -> Ints:
        return np.asarray(indices[self._may_split[indices]])

    def children(self, indices: Ints) -> Ints:
        left = self.nodes.records["left"][indices].astype(np.int64)
        return with_siblings(left[left > 0])

    def advance(
        self,
        indices: Ints,
        until: int = GROWN,
        threads: Threads = ONE_THREAD,
        advance: Advance = no_progress,
    ) -> None:
        """Run the loop on these nodes until they are `SEARCHED`, `SPLIT` or `GROWN`."""
        is_heap = self.job.rules.max_nodes > 0
        if is_heap and len(indices) > 1:  # In this order they are a heap.
            own = self.nodes.records[indices]
            indices = indices[np.lexsort((own["start"], own["depth"], -own["gain"]))]
        self._desks[0].queue[: len(indices)] = indices
        is_shared = threads.count > 1 and until == GROWN and is_worth_threads(self.job)
        count = threads.count if is_shared else 1
        self._desks += [self._make_desk() for _ in range(count - len(self._desks))]
        Growth(self.job, self._desks[:count], until, advance).run(len(indices), threads)

    def found(self, indices: Ints) -> Found:
        """Return the splits of nodes that have one, whether or not they are made."""
        return found_at(self.job.search, indices, self._most_bytes)

    def preset(self, indices: Ints, found: Found) -> None:
        """Give nodes these splits, which the loop then makes without a search.

        One that leaves a side under `min_samples_leaf` is not made, and its `gaps_right` then
        tells which side has more.
        """
        records, bits, taken = self.nodes.records, self.nodes.bits, self.nodes.taken
        splits, self.has_presets = found.splits, True
        start, taken[BITS] = int(taken[BITS]), taken[BITS] + len(splits.level_bits)
        check_room(self.nodes)
        bits[start : taken[BITS]] = splits.level_bits
        fields = {n: getattr(splits, n) for n in ("feature", "threshold", "gaps_right", "saw_gaps")}
        fields |= {"gain": found.gain, "next_value": found.next_value, "is_preset": True}
        for name, values in (fields | {"bits": start + splits.level_bounds[:-1]}).items():
            records[name][indices] = values

    def best_of_each_feature(self, index: int) -> tuple[Floats, Found]:
        """Return each feature's score at a node, and the best splits of those that have one."""
        nodes, bits_taken = self.nodes, int(self.nodes.taken[BITS])
        probes = np.arange(len(nodes.records) - len(self.features), len(nodes.records))
        nodes.records[probes], nodes.tally[probes] = nodes.records[index], nodes.tally[index]
        nodes.records["feature"][probes] = np.arange(len(probes))
        nodes.records["gain"][probes] = np.inf
        self.advance(probes, SEARCHED)
        scores = nodes.records["score"][probes]
        found, nodes.taken[BITS] = self.found(probes[scores > -np.inf]), bits_taken
        return scores, found


class Workspaces(threading.local):
    """A workspace for each thread, for many trees on parts of the same rows."""

    def __init__(self) -> None:
        self._own: dict[bool, Workspace] = {}  # One that searches, and one for presets.

    def lend(
        self, dataset: Dataset, options: GrowthOptions, rows: Prepared, seed: int = 0
    ) -> Workspace:
        """Return this thread's workspace, which is made again only if the options differ."""
        own = self._own.get(options.is_preset)
        if own is None or (own.options is not options and own.options != options):
            own = self._own[options.is_preset] = Workspace(dataset, options, rows)
        own.seed = seed
        return own


def workspaces_of(dataset: Dataset) -> Workspaces:
    """Return the workspaces that last as long as the dataset does."""
    return cast(Workspaces, dataset.derived.setdefault(Workspaces, Workspaces()))
