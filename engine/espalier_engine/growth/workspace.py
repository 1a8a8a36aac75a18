"""The memory in which trees grow, and the Python that resumes the loop. One serves many trees."""

import math
import queue
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import SUMS, TIE, WEIGHT, make_criterion
from espalier_engine.growth.loop import DESCRIBED, GROWN, SEARCHED, Desk, Job, Rules, grow_slice
from espalier_engine.growth.node_statistics import Outcomes
from espalier_engine.growth.nodes import BITS, NODE, NODES, SURROGATE, Nodes, Records
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Samples
from espalier_engine.growth.search.best_split import Scratch, Search
from espalier_engine.growth.search.bins import N_CODES, NO_BINS
from espalier_engine.growth.search.categories import make_groups
from espalier_engine.growth.search.features import Features
from espalier_engine.growth.search.histograms import make_histograms, make_pool
from espalier_engine.growth.search.medians import make_ranked
from espalier_engine.growth.search.preparing import Prepared, describe_features
from espalier_engine.growth.search.surrogates import make_surrogate_scratch, surrogate_search
from espalier_engine.growth.search.sweep import N_LINES
from espalier_engine.runtime.arrays import Bytes, Floats, Ints
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.kernel import kernel
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, no_progress
from espalier_engine.trees.splits import Splits, join_splits, take_splits

MAX_TREE_BYTES = 1 << 30

_CELLS_IN_A_SLICE = 1 << 20  # A few milliseconds.
_UNLIMITED, _ALL_ROWS = 2**31 - 1, 2**62


class Found(NamedTuple):
    """Splits that are not yet made. Thresholds are the last value that goes left."""

    splits: Splits
    gain: Floats
    next_value: Floats  # The first value that goes right.


def take_found(found: Found, chosen: Ints) -> Found:
    return Found(take_splits(found.splits, chosen), found.gain[chosen], found.next_value[chosen])


def join_found(parts: Sequence[Found]) -> Found:
    splits, gain, next_value = zip(*parts, strict=True)
    return Found(join_splits(splits), np.concatenate(gain), np.concatenate(next_value))


@kernel
def _copy_splits(
    records: Records,
    bits: Bytes,
    features: Records,
    indices: Ints,
    splits: Splits,
    gain: Floats,
    next_value: Floats,
) -> None:
    for at, index in enumerate(indices):
        node, start = records[index], splits.level_bounds[at]
        splits.feature[at], splits.threshold[at] = node.feature, node.threshold
        splits.gaps_right[at], splits.saw_gaps[at] = node.gaps_right, node.saw_gaps
        gain[at], next_value[at] = node.gain, node.next_value
        size = features[node.feature].level_bytes
        for byte in range(size):
            splits.level_bits[start + byte] = bits[node.bits + byte]
        splits.level_bounds[at + 1] = start + size


class Workspace:
    job: Job
    has_presets: bool

    def __init__(
        self, dataset: Dataset, options: GrowthOptions, prepared: Prepared, n_roots: int = 1
    ) -> None:
        """Make room for trees on at most the prepared rows. Several roots share them equally."""
        schema, rows = dataset.schema, len(prepared.rows)
        self.options, self._rows, self._n_roots = options, rows, n_roots
        self._criterion = criterion = make_criterion(options, schema)
        self._bins, self._length = prepared.bins or NO_BINS, SUMS + criterion.n_slots
        self.features = describe_features(dataset, options, prepared)
        self._most_levels, self._most_bytes = (
            schema.most_levels,
            int(self.features["level_bytes"].max()),
        )
        self._first_slots = np.array([part.start for part in schema.outputs], np.uint32)
        self._other_classes = max(1, max(target.width for target in schema.targets) - 1)
        self._nodes = self._make_nodes(schema.width)
        entries = rows * criterion.n_outputs
        self._samples = np.empty(rows), np.empty(entries, np.uint32), np.empty(entries)
        self._moved_to = np.empty(rows, np.uint32)
        self._pool = make_pool(rows, self._bins.codes.shape[1], self._length)
        self._desks = [self._make_desk()]
        reads_rows = (self.features["column"] < 0).any()
        self._rules = Rules(
            min(options.max_depth or _UNLIMITED, _UNLIMITED),
            2 * options.max_leaf_nodes - 1 if options.max_leaf_nodes else 0,
            max(options.min_samples_split, 2 * options.min_samples_leaf),
            0.0,
            bool(criterion.ridge and not reads_rows),
        )

    def _make_nodes(self, width: int) -> Nodes:
        options, each_root = self.options, self._rows // self._n_roots
        leaves = min(
            each_root, options.max_leaf_nodes or math.inf, 2 ** min(options.max_depth or 31, 31)
        )
        count = min(2 * int(leaves) * self._n_roots, MAX_TREE_BYTES // (12 * width))
        count += len(self.features) + 1  # For `best_of_each_feature`.
        n_surrogates = (
            count
            // 2
            * min(options.max_surrogates, len(self.features))
            * self._criterion.skips_gaps
        )
        level_bytes = self._most_bytes * (2 * count + 2 * n_surrogates)
        return Nodes(
            np.empty(count, NODE),
            np.empty((count, self._length)),
            np.empty((count, self._criterion.n_outputs)),
            np.empty((count, width)),
            np.empty((count, width), np.int32),
            np.empty(min(level_bytes, MAX_TREE_BYTES), np.uint8),
            np.empty(n_surrogates, SURROGATE),
            np.zeros(3, np.int64),
        )

    def _make_desk(self) -> Desk:
        criterion, rows, n_features = self._criterion, self._rows, len(self.features)
        (histogram,) = make_histograms(1, self._bins.codes.shape[1], self._length)
        scratch = Scratch(
            np.empty(n_features),
            np.empty(n_features, np.bool_),
            np.empty((N_LINES, self._length)),
            np.empty(rows),
            np.empty(N_CODES, np.int64),
            np.zeros(histogram.shape[1:]),
            make_groups(self._most_levels, self._length),
            make_ranked(criterion.n_outputs, rows * criterion.by_medians),
        )
        waiting, spare = np.empty(len(self._nodes.records), np.int64), np.empty(rows + 1, np.uint32)
        return Desk(
            waiting,
            spare,
            histogram,
            scratch,
            make_surrogate_scratch(self._most_levels, n_features),
        )

    def plant(self, dataset: Dataset, prepared: Prepared, seed: int | None = None) -> Ints:
        """Begin anew, on rows that this uses up, and return the roots."""
        options, criterion, nodes = self.options, self._criterion, self._nodes
        has_slots = criterion.n_slots > 1 or criterion.by_medians
        search = Search(
            criterion,
            Features(self.features, dataset.values, prepared.ordering),
            Samples(
                prepared.rows, *self._samples, criterion.n_outputs, dataset.is_weighted, has_slots
            ),
            self._bins,
            options.min_samples_leaf,
            options.max_features or len(self.features),
            options.category_penalty * dataset.one_row / self._other_classes,
            options.has_random_cuts,
            options.seed if seed is None else seed,
        )
        outcomes = Outcomes(dataset.targets, dataset.weights, self._first_slots)
        surrogates = surrogate_search(dataset, options, len(prepared.rows))
        self.job = Job(self._rules, search, outcomes, nodes, self._moved_to, self._pool, surrogates)
        roots, nodes.taken[:], self.has_presets = (
            np.arange(self._n_roots),
            (self._n_roots, 0, 0),
            False,
        )
        self._desks[0].queue[: len(roots)] = roots
        grow_slice(self.job, self._desks[0], len(roots), DESCRIBED, _ALL_ROWS)
        if options.min_impurity_decrease:
            least = options.min_impurity_decrease * (nodes.tally[0, WEIGHT] * (1 - TIE))
            self.job = self.job._replace(rules=self._rules._replace(least_gain=float(least)))
        return roots

    def splittable(self, indices: Ints) -> Ints:
        return np.asarray(indices[self._nodes.records["may_split"][indices]])

    def children(self, indices: Ints) -> Ints:
        left = self._nodes.records["left"][indices].astype(np.int64)
        return (left[left > 0, None] + np.arange(2)).ravel()

    def advance(
        self,
        indices: Ints,
        until: int = GROWN,
        threads: Threads = ONE_THREAD,
        advance: Advance = no_progress,
    ) -> None:
        """Take these nodes as far as `until`."""
        rows = max(_CELLS_IN_A_SLICE // len(self.features), 1)
        if self._rules.max_nodes and len(indices) > 1:  # In this order they are a heap.
            own = self._nodes.records[indices]
            indices = indices[np.lexsort((own["start"], own["depth"], -own["gain"]))]
        self._desks[0].queue[: len(indices)] = indices
        sharing = _Sharing(len(self.job.search.samples.rows), advance)
        is_shared = until == GROWN and not self._rules.max_nodes and self._rows > rows // 8
        count = threads.count if is_shared else 1
        self._desks += [self._make_desk() for _ in range(count - len(self._desks))]

        def work(place: int) -> None:
            desk = self._desks[place]
            with sharing:
                length = len(indices) if place == 0 else sharing.take(desk)
                while length:
                    each = rows // 8 if sharing.has_idle else rows
                    length, settled = grow_slice(self.job, desk, length, until, each)
                    self._check_room()
                    length = sharing.after_slice(desk, length, settled)

        threads.map(work, range(count))

    def _check_room(self) -> None:
        nodes = self._nodes
        if nodes.taken[NODES] > len(nodes.records) or nodes.taken[BITS] > len(nodes.bits):
            raise InfeasibleError(
                f"The tree would take over {MAX_TREE_BYTES >> 20} MiB. Limit it with "
                "max_leaf_nodes or min_samples_leaf, or use fewer classes or levels."
            )

    def found(self, indices: Ints) -> Found:
        """Return the splits of nodes that have one, whether or not they are made."""
        count, nodes = len(indices), self._nodes
        flags, bits = np.empty((2, count), np.bool_), np.empty(count * self._most_bytes, np.uint8)
        splits = Splits(
            np.empty(count, np.int32),
            np.empty(count),
            flags[0],
            flags[1],
            np.zeros(count + 1, np.int64),
            bits,
        )
        gain, next_value = np.empty(count), np.empty(count)
        _copy_splits(nodes.records, nodes.bits, self.features, indices, splits, gain, next_value)
        return Found(
            splits._replace(level_bits=bits[: splits.level_bounds[-1]].copy()), gain, next_value
        )

    def preset(self, indices: Ints, found: Found) -> None:
        """Give nodes these splits. One that leaves a side under `min_samples_leaf` is not made."""
        (records, *_, bits, _, taken), splits, self.has_presets = self._nodes, found.splits, True
        start, taken[BITS] = int(taken[BITS]), taken[BITS] + len(splits.level_bits)
        self._check_room()
        bits[start : taken[BITS]] = splits.level_bits
        fields = {n: getattr(splits, n) for n in ("feature", "threshold", "gaps_right", "saw_gaps")}
        fields |= {"gain": found.gain, "next_value": found.next_value, "is_preset": True}
        for name, values in (fields | {"bits": start + splits.level_bounds[:-1]}).items():
            records[name][indices] = values

    def best_of_each_feature(self, index: int) -> tuple[Floats, Found]:
        """Return each feature's score at a node, and the best splits of those that have one."""
        nodes, bits_taken = self._nodes, int(self._nodes.taken[BITS])
        probes = np.arange(len(nodes.records) - len(self.features), len(nodes.records))
        nodes.records[probes], nodes.tally[probes] = nodes.records[index], nodes.tally[index]
        nodes.records["feature"][probes], nodes.records["gain"][probes] = (
            np.arange(len(probes)),
            np.inf,
        )
        self.advance(probes, SEARCHED)
        scores = nodes.records["score"][probes]
        found, nodes.taken[BITS] = self.found(probes[scores > -np.inf]), bits_taken
        return scores, found


def reused_workspace(dataset: Dataset, options: GrowthOptions, everything: Prepared) -> Workspace:
    """Return this thread's workspace for an ensemble's trees, which lasts as the dataset does."""
    key, options = ("workspace", threading.get_ident()), replace(options, seed=0)
    found: Workspace | None = dataset.derived.get(key)
    if found is None or found.options != options:
        dataset.derived[key] = found = Workspace(dataset, options, everything)
    return found


class _Sharing:
    """How threads share a tree: between slices, a busy one gives an idle one its largest node."""

    def __init__(self, rows: int, advance: Advance) -> None:
        self._rows, self._advance, self._settled, self._reported = rows, advance, 0, 0
        self._lock, self._given = threading.Lock(), queue.SimpleQueue[int | None]()
        self._busy, self._idle, self._is_over = 1, 0, False

    @property
    def has_idle(self) -> bool:
        return self._idle > 0

    def take(self, desk: Desk) -> int:
        """Wait for a node, and return the queue's length: 0 once the tree is grown."""
        with self._lock:
            self._idle += 1
        if (index := self._given.get()) is None:
            return 0
        desk.queue[0] = index
        return 1

    def after_slice(self, desk: Desk, length: int, settled: int) -> int:
        with self._lock:
            self._settled += settled
            while self._idle and length > 1:
                self._given.put(int(desk.queue[0]))
                desk.queue[: length - 1] = desk.queue[1:length]
                self._busy, self._idle, length = self._busy + 1, self._idle - 1, length - 1
            self._busy -= not length
            if self._is_over or not self._busy:
                return 0
        if (percent := 100 * self._settled // self._rows) > self._reported:
            self._reported = percent
            self._advance(min(percent / 100, 1))
        return length or self.take(desk)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        """End the work, or pass on that it has ended, whether by an error or not."""
        self._is_over = True
        self._given.put(None)
