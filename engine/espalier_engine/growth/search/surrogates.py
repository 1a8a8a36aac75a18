"""Finding surrogates: on each other feature, the split that agrees best with a node's own.

Agreement is the weight that goes the same way under both, over the weight that has the split's
feature, or in the shared style, both features. A surrogate must send two rows each way, and beat
sending everything to the heavier side.

A row's *pull* is its weight if the split sends it right, minus that if left, and 0 for a gap.
"""

import math
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import TIE
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.samples import Nodes, Samples
from espalier_engine.growth.search.categories import group_of
from espalier_engine.growth.search.ordering import position_of, starts_value
from espalier_engine.growth.search.passes import SUBSETS, Features, Found
from espalier_engine.growth.search.sweep import count_present
from espalier_engine.growth.shares import Share, share_nodes, share_nodes_and_features
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Indices, Ints, bounds_of
from espalier_engine.runtime.intrinsics import add_pair
from espalier_engine.runtime.kernel import inlined, kernel, unsigned
from espalier_engine.runtime.threads import Threads
from espalier_engine.trees.splits import Splits, Surrogates, placing_surrogate
from espalier_engine.trees.tree import level_bytes

_FEWEST_ROWS = 2
_LEAST_ADJUSTED = 1e-10
_LEFT, _RIGHT, _COUNT = 0, 1, 2


class _Pulls(NamedTuple):
    pull: Floats  # [position]
    totals: Floats  # [node, left weight or right weight or count]


class _Levels(NamedTuple):
    """Work space, indexed by level. The last entry is the gaps'."""

    tally: Floats  # [level, pull or count]. All zero between searches.
    present: Ints


class _Candidates(NamedTuple):
    """The best surrogate on each feature, as [node, feature]."""

    agreed: Floats
    left: Floats  # The weight on each side of the split that has the feature too.
    right: Floats
    cut: Ints  # For a threshold, the first entry of the line above it.
    flipped: Flags


class SurrogateSearch:
    def __init__(
        self,
        dataset: Dataset,
        options: GrowthOptions,
        features: Features,
        samples: Samples,
        threads: Threads,
    ) -> None:
        self._features, self._samples, self._threads = features, samples, threads
        self._level_bytes, self._options = level_bytes(dataset.schema), options
        self._weights = dataset.weights
        if options.loss is not None:  # Altered priors steer the splits, but not their surrogates.
            self._weights = dataset.weighted_by_class(1 / np.sum(options.loss, axis=1)).weights
        self._pull = np.empty(len(samples.rows))
        self._needed = np.array(
            [not options.for_dataset_only or np.isnan(each).any() for each in dataset.values]
        )

    def place_gaps(self, nodes: Nodes, found: Found) -> tuple[Surrogates, Floats]:
        """Find the surrogates of splits whose sides are chosen, and move the gaps by them.

        Thresholds are the last value below the cut, and the second result is the first above.
        """
        count, n_features = len(nodes.start), len(self._level_bytes)
        pulls, shape = _Pulls(self._pull, np.zeros((count, 3))), (count, n_features)
        found_for = _Candidates(
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(shape, np.int64),
            np.zeros(shape, np.bool_),
        )
        job = self._features, self._samples, nodes, found.splits, pulls
        by_nodes = share_nodes(nodes.start, nodes.stop, self._threads)
        self._threads.map(lambda share: _pull(*job, share, self._weights, self._needed), by_nodes)
        self._threads.map(
            lambda share: _score_candidates(*job, share, self._levels(), found_for),
            share_nodes_and_features(nodes.start, nodes.stop, n_features, self._threads),
        )
        surrogates, cuts = self._rank(found_for, pulls.totals, found.gain)
        above = np.full(len(cuts), np.inf)
        self._threads.map(
            lambda share: _settle(*job, share, self._levels(), surrogates, cuts, above), by_nodes
        )
        return surrogates, above

    def _levels(self) -> _Levels:
        count = 8 * int(self._level_bytes.max()) + 1
        return _Levels(np.zeros((count, 2)), np.zeros(count + 1, np.int64))

    def _rank(self, found: _Candidates, totals: Floats, gain: Floats) -> tuple[Surrogates, Ints]:
        left, right = totals[:, _LEFT, None], totals[:, _RIGHT, None]
        if self._options.surrogate_style == "shared":
            left, right = found.left, found.right
        lead, room = found.agreed - np.maximum(left, right), np.minimum(left, right)
        is_useful = (lead > _LEAST_ADJUSTED * room) & (room > TIE * (left + right))
        with np.errstate(divide="ignore", invalid="ignore"):
            agreement = np.where(is_useful, found.agreed / (left + right), 0.0)
            adjusted = lead / room
        # Rounded, so that of two equal agreements the first feature wins.
        ranked = np.argsort(np.rint(agreement / -TIE), axis=1, kind="stable")
        ranked = ranked[:, : self._options.max_surrogates]
        node, place = np.nonzero(np.take_along_axis(is_useful, ranked, axis=1))
        feature = ranked[node, place]
        level_bounds = bounds_of(2 * self._level_bytes[feature])
        surrogates = Surrogates(
            bounds_of(np.bincount(node, minlength=len(totals))),
            gain,
            feature.astype(np.int32),
            np.full(len(node), np.inf),
            found.flipped[node, feature],
            agreement[node, feature],
            adjusted[node, feature],
            level_bounds,
            np.zeros(level_bounds[-1], np.uint8),
        )
        return surrogates, found.cut[node, feature]


@kernel
def _pull(
    features: Features,
    samples: Samples,
    nodes: Nodes,
    splits: Splits,
    pulls: _Pulls,
    share: Share,
    weights: Floats,
    needed: Flags,
) -> None:
    for node in range(share[0], share[1]):
        column, totals = features.values[splits.feature[node]], pulls.totals[node]
        for position in range(unsigned(nodes.start[node]), unsigned(nodes.stop[node])):
            is_present = not math.isnan(column[samples.rows[position]])
            side, weight = samples.moved_to[position], weights[samples.rows[position]] * is_present
            pulls.pull[position] = weight * (2.0 * side - 1.0)
            totals[side] += weight
            totals[_COUNT] += is_present
        splits.gaps_right[node] = totals[_LEFT] < totals[_RIGHT] * (1 - TIE)
        totals[_COUNT] *= needed[splits.feature[node]]  # With no rows counted, none are sought.


@inlined
def _threshold_surrogate(
    pull: Floats, totals: Floats, line: Indices, present: int
) -> tuple[float, float, float, int, bool]:
    left, right, count = totals[_LEFT], totals[_RIGHT], totals[_COUNT]
    for i in range(present, len(line)):
        own = pull[position_of(line[i])]
        left, right, count = left - max(-own, 0.0), right - max(own, 0.0), count - (own != 0)
    tie = TIE * (totals[_LEFT] + totals[_RIGHT])
    best, cut, flipped = max(left, right), 0, False
    below, passed = 0.0, 0.0
    for i in range(present):
        agreed = max(right - below, left + below)
        if (
            agreed > best + tie
            and starts_value(line[i])
            and min(passed, count - passed) >= _FEWEST_ROWS
        ):
            best, cut, flipped = agreed, i, left + below > right - below
        own = pull[position_of(line[i])]
        below, passed = below + own, passed + (own != 0)
    return best if cut else 0.0, left, right, cut, flipped


@inlined
def _subset_surrogate(
    pull: Floats, totals: Floats, column: Floats, rows: Indices, levels: _Levels, bits: Bytes
) -> tuple[float, float, float]:
    """Send each level where most of its weight went, and score that. Any `bits` note which way."""
    count, weight, gaps = 0, 0.0, len(levels.tally) - 1
    for i in range(len(rows)):
        level = max(group_of(column[rows[i]], gaps), unsigned(gaps * (pull[i] == 0)))
        if len(rows) < gaps:  # Else finding the levels afterwards costs less.
            levels.present[unsigned(count)] = level
            count += levels.tally[level, 1] == 0
        add_pair(levels.tally, unsigned(2) * level, pull[i], 1.0)
        weight += abs(pull[i]) * (level != gaps)
    for found in range(0 if len(rows) < gaps else gaps + 1):
        levels.present[unsigned(count)] = found
        count += levels.tally[found, 1] > 0
    tie, lead, net, on_left, on_right = TIE * weight, 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        found = levels.present[i]
        own, rows_here = levels.tally[found, 0], levels.tally[found, 1]
        levels.tally[found, 0] = levels.tally[found, 1] = 0.0
        if found == gaps:
            continue
        right = own > 0 if abs(own) > tie else totals[_RIGHT] > totals[_LEFT]
        lead, net = lead + abs(own), net + own
        on_left, on_right = on_left + rows_here * (not right), on_right + rows_here * right
        if len(bits):
            bits[(len(bits) // 2) * right + (found >> 3)] |= 1 << (found & 7)
    agreed = (weight + lead) / 2 if min(on_left, on_right) >= _FEWEST_ROWS else 0.0
    return agreed, (weight - net) / 2, (weight + net) / 2


@kernel
def _score_candidates(
    features: Features,
    samples: Samples,
    nodes: Nodes,
    splits: Splits,
    pulls: _Pulls,
    share: Share,
    levels: _Levels,
    found: _Candidates,
) -> None:
    for node in range(share[0], share[1]):
        start, stop, totals = nodes.start[node], nodes.stop[node], pulls.totals[node]
        for feature in range(share[2], share[3] if totals[_COUNT] >= 2 * _FEWEST_ROWS else 0):
            # As a surrogate, a monotonic feature could push a row against its own constraint.
            if feature == splits.feature[node] or features.trend[feature]:
                continue
            column = features.values[feature]
            if features.line[feature] == SUBSETS:
                pull = pulls.pull[start:stop]
                rows = samples.rows[start:stop]
                no_bits = splits.level_bits[:0]
                agreed, left, right = _subset_surrogate(pull, totals, column, rows, levels, no_bits)
            else:
                line = features.ordering[features.line[feature], start:stop]
                present = (
                    count_present(column, samples, line)
                    if features.has_gaps[feature]
                    else len(line)
                )
                agreed, left, right, cut, flipped = _threshold_surrogate(
                    pulls.pull, totals, line, present
                )
                found.cut[node, feature], found.flipped[node, feature] = cut, flipped
            found.agreed[node, feature] = agreed
            found.left[node, feature], found.right[node, feature] = left, right


@kernel
def _settle(
    features: Features,
    samples: Samples,
    nodes: Nodes,
    splits: Splits,
    pulls: _Pulls,
    share: Share,
    levels: _Levels,
    surrogates: Surrogates,
    cuts: Ints,
    above: Floats,
) -> None:
    for node in range(share[0], share[1]):
        start, stop = nodes.start[node], nodes.stop[node]
        pull, rows = pulls.pull[start:stop], samples.rows[start:stop]
        for index in range(surrogates.bounds[node], surrogates.bounds[node + 1]):
            column = features.values[surrogates.feature[index]]
            line = features.line[surrogates.feature[index]]
            if line == SUBSETS:
                first, last = surrogates.level_bounds[index], surrogates.level_bounds[index + 1]
                bits = surrogates.level_bits[first:last]
                _subset_surrogate(pull, pulls.totals[node], column, rows, levels, bits)
            else:
                pair = features.ordering[line, start + cuts[index] - 1 :]
                surrogates.threshold[index] = column[samples.rows[position_of(pair[0])]]
                above[index] = column[samples.rows[position_of(pair[1])]]
        for i in range(len(rows)):
            if pull[i] == 0:
                row, majority = features.values[:, rows[i]], splits.gaps_right[node]
                samples.moved_to[start + i] = placing_surrogate(surrogates, node, row, majority)[1]
