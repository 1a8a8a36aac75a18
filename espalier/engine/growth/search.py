"""The best split of each node, over all features.

The search has two passes. The first scores every feature. The second returns to the first
feature that ties with the best, for its lowest cut that does. So the result does not depend
on the order in which features were scored, nor on how threads shared them.
"""

import math
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Flags, Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.growth.criteria import ROWS, SUMS, TIE, WEIGHT, Criterion
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.growth.ordering import ordered_features, partition, position_of
from espalier.engine.growth.samples import Nodes, Samples, take_nodes
from espalier.engine.growth.shares import Share, share_nodes, share_nodes_and_features
from espalier.engine.growth.subsets import (
    Groups,
    best_subset,
    forget_groups,
    make_groups,
    record_subset,
    tally_groups,
)
from espalier.engine.growth.sweep import N_LINES, Cut, best_threshold, prepare_ceilings
from espalier.engine.kernel import inlined, kernel
from espalier.engine.splits import Splits, blank_splits
from espalier.engine.threads import Threads
from espalier.engine.tree import level_bytes

MANY_LEVELS = 10  # A category with more pays `category_penalty`.


class Found(NamedTuple):
    """One entry for each node that has a split. Thresholds are the last value that goes left."""

    nodes: Ints
    splits: Splits
    gain: Floats
    next_value: Floats  # The first value that goes right.


class _Features(NamedTuple):
    values: Floats
    ordering: Indices
    line: Ints  # Each feature's line in the ordering; -1 for a category.
    has_gaps: Flags
    penalty: Floats  # For each level past the second, in units of the node's impurity.


class Search:
    def __init__(
        self,
        dataset: Dataset,
        options: GrowthOptions,
        criterion: Criterion,
        samples: Samples,
        ordering: Indices,
        threads: Threads,
    ) -> None:
        self._criterion, self._samples, self._threads = criterion, samples, threads
        levels = np.array([len(feature.levels) for feature in dataset.schema.features])
        self._most_levels, self._level_bytes = int(levels.max()), level_bytes(dataset.schema)
        ordered = ordered_features(dataset.schema)
        line, has_gaps = np.full(len(levels), -1), np.zeros(len(levels), np.bool_)
        line[ordered] = np.arange(len(ordered))
        last_rows = samples.rows[ordering[:, -1] >> 1]
        has_gaps[ordered] = np.isnan(dataset.values[ordered, last_rows])
        penalty = np.where(levels > MANY_LEVELS, _penalty(dataset, options), 0.0)
        self._features = _Features(dataset.values, ordering, line, has_gaps, penalty)

    def find(self, nodes: Nodes) -> Found:
        scores = self._score(nodes)
        bar = scores.max(axis=1) - TIE * nodes.cost
        splittable = np.flatnonzero(bar > -np.inf)
        if len(splittable) < len(bar):
            nodes, scores, bar = take_nodes(nodes, splittable), scores[splittable], bar[splittable]
        feature = (scores >= bar[:, None]).argmax(axis=1).astype(np.int32)
        splits = blank_splits(feature, self._level_bytes[feature])
        found = Found(splittable, splits, np.empty(len(bar)), np.full(len(bar), np.inf))

        def settle(share: Share) -> None:
            _search(*self._arguments(), nodes, share, _NO_SCORES, bar, found)

        self._threads.map(settle, share_nodes(nodes.start, nodes.stop, self._threads))
        return found

    def follow(self, start: Ints, middle: Ints, stop: Ints) -> None:
        """Keep the ordering true for nodes whose rows have just been divided."""
        ordering, moved_to = self._features.ordering, self._samples.moved_to

        def follow_share(share: Share) -> None:
            nodes, lines = slice(*share[:2]), ordering[slice(*share[2:])]
            spare = np.empty((stop[nodes] - middle[nodes]).max() + 1, np.uint32)
            partition(lines, moved_to, start[nodes], middle[nodes], stop[nodes], spare)

        shares = share_nodes_and_features(start, stop, len(ordering), self._threads)
        self._threads.map(follow_share, shares)

    def _score(self, nodes: Nodes) -> Floats:
        """[node, feature]. A feature that cannot tie with the best may be left at -inf."""
        scores = np.full((len(nodes.start), len(self._level_bytes)), -np.inf)

        def score(share: Share) -> None:
            _search(*self._arguments(), nodes, share, scores, _NOTHING_FOUND.gain, _NOTHING_FOUND)

        shares = share_nodes_and_features(nodes.start, nodes.stop, scores.shape[1], self._threads)
        self._threads.map(score, shares)
        return scores

    def _arguments(self) -> tuple[Criterion, _Features, Samples, Groups, Floats]:
        length = SUMS + self._criterion.n_slots
        groups, work = make_groups(self._most_levels, length), np.empty((N_LINES, length))
        return self._criterion, self._features, self._samples, groups, work


_NO_SCORES = np.empty((0, 0))
_NOTHING_FOUND = Found(
    np.empty(0, np.int64),
    blank_splits(np.empty(0, np.int32), np.empty(0, np.int64)),
    np.empty(0),
    np.empty(0),
)


def _penalty(dataset: Dataset, options: GrowthOptions) -> float:
    # Weights count as copies of a row. Weights that average under 1 cannot be meant that way.
    one_row = min(1.0, float(dataset.weights.mean()))
    return options.category_penalty * one_row / max(1, len(dataset.schema.target.classes) - 1)


@inlined
def _steadied(gain: float, cost: float) -> float:
    """Exactly nothing or exactly everything, where only rounding says otherwise."""
    if gain >= cost - TIE * cost:
        return cost
    return 0.0 if abs(gain) <= TIE * cost else gain


@inlined
def _record(found: Found, node: int, cut: Cut, cost: float) -> None:
    splits = found.splits
    splits.gaps_right[node], splits.saw_gaps[node] = cut.gaps_right, cut.saw_gaps
    found.gain[node] = _steadied(cut.gain, cost)


@inlined
def _record_values(
    found: Found, node: int, column: Floats, samples: Samples, pair: Indices
) -> None:
    high = column[samples.rows[position_of(pair[1])]]
    if not math.isnan(high):  # Missing against present keeps its infinite threshold.
        found.splits.threshold[node] = column[samples.rows[position_of(pair[0])]]
        found.next_value[node] = high


@kernel
def _search(
    criterion: Criterion,
    features: _Features,
    samples: Samples,
    groups: Groups,
    work: Floats,
    nodes: Nodes,
    share: Share,
    scores: Floats,
    bars: Floats,
    found: Found,
) -> None:
    """Either pass: fill in `scores`, or if there are `bars`, fill in `found`.

    One kernel serves both, because a second would compile all of the search again.
    """
    settling = len(bars) > 0
    for node in range(share[0], share[1]):
        start, stop = nodes.start[node], nodes.stop[node]
        total, cost, best = nodes.tally[node], nodes.cost[node], -math.inf
        first, last = share[2], share[3]
        if settling:
            first = found.splits.feature[node]
            last = first + 1
        prepare_ceilings(criterion, total, work)
        for feature in range(first, last):
            column, line = features.values[feature], features.line[feature]
            if line >= 0:
                # One tie's width lower again allows for what `_steadied` has moved.
                bar = (bars[node] if settling else best - TIE * cost) - 1.5 * TIE * cost
                positions, has_gaps = (
                    features.ordering[line, start:stop],
                    features.has_gaps[feature],
                )
                cut = best_threshold(
                    criterion, column, has_gaps, samples, positions, total, work, bar, settling
                )
                score = _steadied(cut.gain, cost)
                if settling and cut.on_left:
                    _record_values(found, node, column, samples, positions[cut.on_left - 1 :])
            else:
                present = groups.present[: tally_groups(groups, column, samples, start, stop)]
                gain = best_subset(criterion, groups, present, total, TIE * cost)
                if settling:
                    bounds = found.splits.level_bounds
                    bits = found.splits.level_bits[bounds[node] : bounds[node + 1]]
                    cut = record_subset(groups, present, total, gain, bits)
                extra_levels = max(len(present) - (groups.tally[-1, ROWS] > 0) - 2, 0)
                penalty = features.penalty[feature] * extra_levels * cost / total[WEIGHT]
                score = _steadied(gain, cost) - penalty
                forget_groups(groups, present)
            if settling:
                _record(found, node, cut, cost)
            else:
                scores[node, feature], best = score, max(best, score)
                if best == cost:  # A later feature can only tie, and would lose the tie.
                    break
