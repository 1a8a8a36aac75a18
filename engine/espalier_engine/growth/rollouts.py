"""Lookahead's search at one node: candidate splits, and the greedy subtrees that judge them."""

from dataclasses import replace

import numpy as np

from espalier_engine.growth.criteria import TIE, WEIGHT
from espalier_engine.growth.found import Found, join_found, take_found
from espalier_engine.growth.nodes import NODES
from espalier_engine.growth.objective import Objective
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.splits import blank_splits

HORIZON = 4  # The most levels in a rollout.

_MOST_FEATURES = 32
_CUTS = 5  # For each feature in each round.
_MOST_REFINED, _ROUNDS = 6, 3
_FEWEST_ROWS = 200
_ENTRIES_AT_ONCE = 1 << 20


class RolloutSearch:
    """Chooses one node's split by growing `levels` greedy levels below each candidate."""

    def __init__(
        self,
        objective: Objective,
        workspace: Workspace,
        index: int,
        levels: int,
        price: float,
        threads: Threads,
    ) -> None:
        self._objective, self._workspace, self._index = objective, workspace, index
        self._levels, self._price, self._threads = levels, price, threads
        self._as_leaf, self._lines = np.inf, workspace.features["line"]
        search, node = workspace.job.search, workspace.nodes.records[index]
        start, stop = node["start"], node["stop"]
        ordering = search.features.ordering[:, start:stop] - np.uint32(start << 1)
        self._all = self._sample = Prepared(
            workspace.table, search.samples.rows[start:stop], ordering
        )

    def best_split(self, work: float) -> Found:
        """The split with the best rollout, or none if none is worth its price. Greedy wins ties."""
        greedy = self._workspace.found(np.array([self._index]))
        scores, of_each = self._workspace.best_of_each_feature(self._index)
        leading = np.argsort(-scores[scores > -np.inf], kind="stable")[:_MOST_FEATURES]
        features = (own_best := take_found(of_each, leading)).splits.feature
        rollouts = (1 + _CUTS) * len(features) + _MOST_REFINED * _ROUNDS * _CUTS
        self._take_sample(int(work / (rollouts * len(scores) * self._levels)))
        ranges = {int(each): (0.0, 1.0) for each in features if self._lines[each] >= 0}
        pool, results = join_found([greedy, own_best]), np.empty(0)
        for _ in range(1 + _ROUNDS):
            pool = join_found(
                [pool, *(self._cuts(own_best, each, *ranges[each]) for each in ranges)]
            )
            untried = take_found(pool, np.arange(len(results), len(pool.gain)))
            results = np.append(results, self._evaluate(untried))
            ranges = self._narrowed(pool, results)
        best = np.flatnonzero(results <= results.min() + TIE * abs(results.min()))[:1]
        if self._price and results.min() >= self._as_leaf:
            best = best[:0]
        return take_found(pool, best)

    def _take_sample(self, size: int) -> None:
        count, size = len(self._all.rows), max(size, _FEWEST_ROWS)
        if size < count:
            self._sample = self._all.only(np.random.RandomState(0).permutation(count) < size)
            self._price *= size / count

    def _sorted_values(self, feature: int) -> Floats:
        rows = self._all.rows[self._all.ordering[self._lines[feature]] >> 1]
        values = self._all.table[feature][rows]
        return np.asarray(values[: np.searchsorted(values, np.inf)])

    def _cuts(self, own_best: Found, feature: int, low: float, high: float) -> Found:
        """Cuts evenly spaced between two quantiles. Gaps go as in the feature's best cut."""
        values = self._sorted_values(feature)
        wanted = values[(np.linspace(low, high, _CUTS + 2)[1:-1] * len(values)).astype(np.int64)]
        on_left = np.unique(np.searchsorted(values, wanted, side="right"))
        on_left = on_left[on_left < len(values)]
        splits = blank_splits(np.full(len(on_left), feature, np.int32), np.zeros_like(on_left))
        (model,) = np.flatnonzero(own_best.splits.feature == feature)
        splits.threshold[:] = values[on_left - 1]
        splits.saw_gaps[:] = own_best.splits.saw_gaps[model]
        if own_best.splits.saw_gaps[model]:
            splits.gaps_right[:] = own_best.splits.gaps_right[model]
        else:
            line = self._all.ordering[self._lines[feature], : len(values)]
            weights = np.cumsum(self._objective.dataset.weights[self._all.rows[line >> 1]])
            splits.gaps_right[:] = 2 * weights[on_left - 1] < weights[-1] * (1 - TIE)
        return Found(splits, np.zeros(len(on_left)), values[on_left])

    def _narrowed(self, pool: Found, results: Floats) -> dict[int, tuple[float, float]]:
        """For the leading features, the quantiles of the cuts on either side of the best so far."""
        ranges: dict[int, tuple[float, float]] = {}
        feature, threshold = pool.splits.feature, pool.splits.threshold
        for candidate in np.argsort(results, kind="stable"):
            if (
                len(ranges) < _MOST_REFINED
                and threshold[candidate] < np.inf
                and feature[candidate] not in ranges
            ):
                values = self._sorted_values(feature[candidate])
                tried = threshold[feature == feature[candidate]]
                below = tried[tried < threshold[candidate]].max(initial=-np.inf)
                above = tried[tried > threshold[candidate]].min(initial=np.inf)
                low, high = np.searchsorted(values, [below, above], side="right") / len(values)
                if low < high and low < 1:
                    ranges[int(feature[candidate])] = low, high
        return ranges

    def _evaluate(self, candidates: Found) -> Floats:
        entries = len(candidates.gain) * len(self._sample.rows) * (len(self._sample.ordering) + 4)
        batches = np.array_split(np.arange(len(candidates.gain)), 1 + entries // _ENTRIES_AT_ONCE)
        results = self._threads.map(
            lambda batch: self._roll_out(take_found(candidates, batch)),
            [each for each in batches if len(each)],
        )
        return np.concatenate([np.empty(0), *results])

    def _roll_out(self, candidates: Found) -> Floats:
        """The objective of the best subtree below each candidate. Infinite if it is not allowed."""
        table, rows, ordering, *_ = self._sample
        count = len(candidates.gain)
        objective = self._objective
        offsets = np.arange(count, dtype=np.uint32)[:, None] * np.uint32(len(rows) << 1)
        copies = (ordering[:, None, :] + offsets).reshape(len(ordering), count * len(rows))
        prepared = Prepared(table, np.tile(rows, count), copies)
        options = replace(self._workspace.options, max_depth=self._levels)
        workspace = Workspace(objective.dataset, options, prepared, count)
        roots = workspace.plant(objective.dataset, prepared)
        workspace.preset(roots, candidates)
        workspace.advance(roots)
        nodes = workspace.nodes
        records = nodes.records[: (made := nodes.taken[NODES])]
        own = objective.of(nodes.value[:made], nodes.tally[:made, WEIGHT], records["cost"])
        own += self._price
        self._as_leaf, left = own[0], records["left"]
        for depth in reversed(range(self._levels)):
            at = np.flatnonzero((records["depth"] == depth) & (left > 0))
            split = own[left[at]] + own[left[at] + 1]
            own[at] = np.minimum(own[at], split) if self._price and depth else split
        return np.where(left[roots] > 0, own[roots], np.inf)
