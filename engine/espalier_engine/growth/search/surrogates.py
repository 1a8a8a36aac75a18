"""Finding surrogates: on each other feature, the split that agrees best with a node's own.

Agreement is the weight that goes the same way under both, over the weight that has the split's
feature, or in the shared style, both features. A surrogate must send two rows each way, and beat
sending everything to the heavier side.

A row's *pull* is its weight if the split sends it right, minus that if left, and 0 for a gap.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.criteria import TIE
from espalier_engine.growth.nodes import BITS, SURROGATES, Node, Nodes, Records
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.categories import group_of
from espalier_engine.growth.search.context import Search
from espalier_engine.growth.search.cuts import count_present
from espalier_engine.growth.search.features import Features
from espalier_engine.growth.search.ordering import position_of, sort_by_key, starts_value
from espalier_engine.runtime.arrays import Bytes, Floats, Indices, Ints
from espalier_engine.runtime.intrinsics import add_pair, fetch_add
from espalier_engine.runtime.kernel import callee, inlined, routine, spliced, unsigned
from espalier_engine.runtime.structs import Struct
from espalier_engine.trees.splits import has_level

_FEWEST_ROWS = 2
_LEAST_ADJUSTED = 1e-10
_CANDIDATE = np.dtype(
    [("agreement", float), ("adjusted", float), ("cut", int), ("flipped", bool)], align=True
)


@dataclass
class SurrogateSearch(Struct):
    weights: Floats  # [row]
    pull: Floats  # [position]
    most: int
    is_shared: bool
    only_for_gaps: bool  # A split on a feature that has none needs no surrogates.


@dataclass
class SurrogateScratch(Struct):
    tally: Annotated[Floats, "level", "pull or count"]  # Last the gaps'. Zero between searches.
    present: Ints
    candidates: Annotated[Records, _CANDIDATE]  # [feature]
    useful: Ints
    rank: Floats


class _Sides(NamedTuple):
    """The weight that a split sends each way, and the rows that have its feature."""

    left: float
    right: float
    rows: float


def surrogate_search(dataset: Dataset, options: GrowthOptions, rows: int) -> SurrogateSearch:
    if options.loss is not None:  # Altered priors steer splits, but not surrogates.
        dataset = dataset.weighted_by_class(1 / np.sum(options.loss, axis=1))
    is_shared, most = options.surrogate_style == "shared", options.max_surrogates
    return SurrogateSearch(
        dataset.weights, np.empty(rows), most, is_shared, options.for_dataset_only
    )


def make_surrogate_scratch(n_levels: int, n_features: int) -> SurrogateScratch:
    levels = np.zeros((n_levels + 1, 2)), np.zeros(n_levels + 2, np.int64)
    return SurrogateScratch(
        *levels,
        np.empty(n_features, _CANDIDATE),
        np.empty(n_features, np.int64),
        np.empty(n_features),
    )


@inlined
def _pull(
    search: SurrogateSearch, node: Node, column: Floats, rows: Indices, sides: Indices
) -> _Sides:
    left = right = count = 0.0
    for position in range(unsigned(node.start), unsigned(node.stop)):
        is_present = not math.isnan(column[rows[position]])
        side, weight = sides[position], search.weights[rows[position]] * is_present
        search.pull[position] = weight * (2.0 * side - 1.0)
        left, right, count = left + weight * (1.0 - side), right + weight * side, count + is_present
    return _Sides(left, right, count)


@inlined
def _threshold_surrogate(
    pull: Floats, totals: _Sides, line: Indices, present: int
) -> tuple[float, float, float, int, bool]:
    """Find the threshold on a sorted feature that agrees best with the split.

    Return the weight that agrees, the weight with both features that the split sends left and
    right, the cut's place in the line, and whether it is flipped.
    """
    left, right, count = totals.left, totals.right, totals.rows
    for i in range(present, len(line)):
        own = pull[position_of(line[i])]
        left, right, count = left - max(-own, 0.0), right - max(own, 0.0), count - (own != 0)
    tie = TIE * (totals.left + totals.right)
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


@routine
def _subset_surrogate(
    pull: Floats,
    totals: _Sides,
    column: Floats,
    rows: Indices,
    levels: SurrogateScratch,
    bits: Bytes,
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
    if len(rows) >= gaps:
        for found in range(gaps + 1):
            levels.present[unsigned(count)] = found
            count += levels.tally[found, 1] > 0
    tie, lead, net, on_left, on_right = TIE * weight, 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        found = levels.present[i]
        own, rows_here = levels.tally[found, 0], levels.tally[found, 1]
        levels.tally[found, 0] = levels.tally[found, 1] = 0.0
        if found == gaps:
            continue
        right = own > 0 if abs(own) > tie else totals.right > totals.left
        lead, net = lead + abs(own), net + own
        on_left, on_right = on_left + rows_here * (not right), on_right + rows_here * right
        if len(bits):
            bits[(len(bits) // 2) * right + (found >> 3)] |= 1 << (found & 7)
    agreed = (weight + lead) / 2 if min(on_left, on_right) >= _FEWEST_ROWS else 0.0
    return agreed, (weight - net) / 2, (weight + net) / 2


@spliced
def _rank_candidates(
    search: SurrogateSearch,
    scratch: SurrogateScratch,
    features: Features,
    rows: Indices,
    node: Node,
    totals: _Sides,
    no_bits: Bytes,
) -> int:
    """List the useful surrogates' features in `scratch.useful`, and count those to keep."""
    start, stop, count = node.start, node.stop, 0
    for index in range(len(features.records)):
        feature = features.records[index]
        column = features.values[index]
        own = scratch.candidates[index]
        # As a surrogate, a monotonic feature could push a row against its own constraint.
        if index == node.feature or feature.trend:
            continue
        if feature.is_subset:
            pull, own.flipped = search.pull[start:stop], False
            agreed, left, right = _subset_surrogate(
                pull, totals, column, rows[start:stop], scratch, no_bits
            )
        else:
            line = features.ordering[feature.line, start:stop]
            present = count_present(column, rows, line) if feature.has_gaps else len(line)
            agreed, left, right, own.cut, own.flipped = _threshold_surrogate(
                search.pull, totals, line, present
            )
        if not search.is_shared:
            left, right = totals.left, totals.right
        lead, room = agreed - max(left, right), min(left, right)
        if lead > _LEAST_ADJUSTED * room and room > TIE * (left + right):
            own.agreement, own.adjusted = agreed / (left + right), lead / room
            # Rounded, so that of two equal agreements the first feature wins.
            scratch.useful[count], scratch.rank[index] = index, np.rint(own.agreement / -TIE)
            count += 1
    sort_by_key(scratch.useful[:count], scratch.rank)
    return min(count, search.most)


@inlined
def _goes_right(features: Features, nodes: Nodes, node: Node, row: int) -> bool:
    for index in range(node.first_surrogate, node.first_surrogate + node.n_surrogates):
        own = nodes.surrogates[index]
        value, feature = features.values[own.feature, row], features.records[own.feature]
        if value != value:
            continue
        if not feature.is_subset:
            return bool((value > own.threshold) != own.flipped)
        if has_level(nodes.bits, own.bits, value):
            return False
        if has_level(nodes.bits, own.bits + feature.level_bytes, value):
            return True
    return bool(node.gaps_right)


@callee
def place_gaps(
    search: SurrogateSearch, scratch: SurrogateScratch, tree: Search, node: Node, sides: Indices
) -> None:
    """Find the surrogates of a split whose sides are chosen, and move the gaps by them."""
    features, rows, nodes = tree.features, tree.samples.rows, tree.nodes
    start, stop, best = node.start, node.stop, scratch.useful[:0]
    totals = _pull(search, node, features.values[node.feature], rows, sides)
    node.gaps_right = totals.left < totals.right * (1 - TIE)
    is_needed = not search.only_for_gaps or features.records[node.feature].has_gaps
    if is_needed and totals.rows >= 2 * _FEWEST_ROWS:
        count = _rank_candidates(search, scratch, features, rows, node, totals, nodes.bits[:0])
        best = scratch.useful[:count]
    node.first_surrogate = fetch_add(nodes.taken, SURROGATES, len(best))
    node.n_surrogates = len(best)
    for place, index in enumerate(best):
        own, found = nodes.surrogates[node.first_surrogate + place], scratch.candidates[index]
        feature, column = features.records[index], features.values[index]
        own.feature, own.flipped = index, found.flipped
        own.agreement, own.adjusted = found.agreement, found.adjusted
        own.threshold = own.next_value = math.inf
        own.bits = fetch_add(nodes.taken, BITS, 2 * feature.level_bytes)
        if own.bits + 2 * feature.level_bytes > len(nodes.bits):
            node.n_surrogates = 0  # There is no more room, and the tree will be refused.
        elif feature.is_subset:
            bits = nodes.bits[own.bits : own.bits + 2 * feature.level_bytes]
            for i in range(len(bits)):
                bits[i] = 0
            _subset_surrogate(
                search.pull[start:stop], totals, column, rows[start:stop], scratch, bits
            )
        else:
            pair = features.ordering[feature.line, start + found.cut - 1 :]
            own.threshold = column[rows[position_of(pair[0])]]
            own.next_value = column[rows[position_of(pair[1])]]
    for position in range(start, stop):
        if search.pull[position] == 0:
            sides[position] = _goes_right(features, nodes, node, rows[position])
