"""The best split of one node.

Every feature is scored. The first that ties with the best is then searched again, for its lowest
cut that does. So rounding decides neither the feature nor the cut.
"""

import math
from typing import NamedTuple

from espalier_engine.growth.criteria import TIE, WEIGHT, Criterion, Limits, snapped
from espalier_engine.growth.nodes import ANY_FEATURE, BITS, Node, Nodes
from espalier_engine.growth.samples import Samples
from espalier_engine.growth.search.binned import best_bin_cut, groups_in_histogram
from espalier_engine.growth.search.bins import Bins
from espalier_engine.growth.search.categories import (
    Groups,
    finish_subset,
    search_groups,
    tally_groups,
)
from espalier_engine.growth.search.features import Cut, Features, count_present, draw
from espalier_engine.growth.search.medians import (
    RankedRows,
    load_node,
    subset_by_medians,
    threshold_by_medians,
)
from espalier_engine.growth.search.random_cuts import random_cut
from espalier_engine.growth.search.sweep import best_threshold, prepare_ceilings
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints
from espalier_engine.runtime.intrinsics import fetch_add
from espalier_engine.runtime.kernel import inlined, spliced


class Search(NamedTuple):
    """How a tree's nodes are searched."""

    criterion: Criterion
    features: Features
    samples: Samples
    bins: Bins
    min_rows: int  # On each side.
    max_features: int
    level_penalty: float  # For each level past the second, in units of the node's impurity.
    has_random_cuts: bool
    seed: int


class Scratch(NamedTuple):
    """What one thread needs for a search."""

    scores: Floats  # [feature]
    is_drawn: Flags
    work: Floats  # The lines of `sweep.py`.
    numbers: Floats  # An entry for each row.
    filled: Ints  # An entry for each bin.
    few: Floats  # One feature's histogram, for a tiny node. All zero between searches.
    groups: Groups
    ranked: RankedRows


@inlined
def _draw_features(seed: int, node: Node, count: int, is_drawn: Flags) -> None:
    """Mark `count` features by Floyd's method, all choices being equally likely."""
    for feature in range(len(is_drawn)):
        is_drawn[feature] = (
            count >= len(is_drawn) if node.feature == ANY_FEATURE else feature == node.feature
        )
    if node.feature == ANY_FEATURE and count < len(is_drawn):
        for last in range(len(is_drawn) - count, len(is_drawn)):
            feature = int(draw(seed, node, -1 - last) * (last + 1))
            is_drawn[last if is_drawn[feature] else feature] = True


@spliced
def best_split(
    search: Search, scratch: Scratch, nodes: Nodes, index: int, histogram: Floats, is_tallied: bool
) -> None:
    """Write the node's best split, or a gain of -inf. A large node's bins are in `histogram`."""
    node, total, scores = nodes.records[index], nodes.tally[index], scratch.scores
    tie, best, no_bits = TIE * node.cost, -math.inf, nodes.bits[:0]
    if search.criterion.by_medians:
        load_node(scratch.ranked, search.samples, node)
    prepare_ceilings(search.criterion, total, scratch.work)
    _draw_features(search.seed, node, search.max_features, scratch.is_drawn)
    for is_drawn in (True, False):  # A node that no drawn feature can split tries the others.
        for feature in range(len(scores)):
            scores[feature] = -math.inf
            if scratch.is_drawn[feature] == is_drawn and best < node.cost:
                # The bar is a tie's width lower again, for what `snapped` has moved.
                cut, penalty = _search(
                    search,
                    scratch,
                    node,
                    total,
                    feature,
                    histogram,
                    is_tallied,
                    best - 2.5 * tie,
                    False,
                    no_bits,
                )
                scores[feature] = snapped(cut.gain, node.cost) - penalty
                best = max(best, scores[feature])
        if best > -math.inf or node.feature != ANY_FEATURE:
            break
    node.gain = node.score = best
    if best > -math.inf:
        feature = 0
        while scores[feature] < best - tie:
            feature += 1
        size = search.features.records[feature].level_bytes
        node.feature, node.bits = feature, fetch_add(nodes.taken, BITS, size)
        node.threshold = node.next_value = math.inf
        bits = nodes.bits[node.bits : node.bits + size]  # Cut short if there is no more room.
        cut, _ = _search(
            search,
            scratch,
            node,
            total,
            feature,
            histogram,
            is_tallied,
            best - 2.5 * tie,
            len(bits) == size,
            bits,
        )
        node.gain = snapped(cut.gain, node.cost)
        node.gaps_right, node.saw_gaps = cut.gaps_right, cut.saw_gaps


@spliced
def _search(
    search: Search,
    scratch: Scratch,
    node: Node,
    total: Floats,
    index: int,
    histogram: Floats,
    is_tallied: bool,
    bar: float,
    is_final: bool,
    bits: Bytes,
) -> tuple[Cut, float]:
    """Search one feature in the way that suits it. Return its cut, and its penalty."""
    criterion, samples, groups, work = (
        search.criterion,
        search.samples,
        scratch.groups,
        scratch.work,
    )
    feature, column = search.features.records[index], search.features.values[index]
    limits, penalty = Limits(search.min_rows, feature.trend), 0.0
    if feature.is_subset:
        if criterion.by_medians:
            count, gain = subset_by_medians(
                criterion, limits, scratch.ranked, groups, node, column, samples.rows
            )
        else:
            if is_tallied and feature.column >= 0:
                n_bins = search.bins.counts[feature.column]
                count = groups_in_histogram(
                    groups, histogram[feature.column], n_bins, criterion.skips_gaps
                )
            else:
                count = tally_groups(groups, column, samples, node, criterion.skips_gaps)
            gain = search_groups(
                criterion,
                limits,
                groups,
                count,
                node,
                bar,
                search.has_random_cuts,
                search.seed,
                index,
            )
        cut, levels = finish_subset(groups, count, gain, is_final, bits)
        if feature.has_many_levels and not search.has_random_cuts:
            penalty = search.level_penalty * max(levels - 2, 0) * (node.cost / total[WEIGHT])
    elif feature.column >= 0:
        own = histogram[feature.column] if is_tallied else scratch.few
        cut = best_bin_cut(
            criterion,
            limits,
            samples,
            node,
            total,
            search.bins,
            feature.column,
            own,
            is_tallied,
            scratch.filled,
            work,
            bar,
            is_final,
        )
    elif search.has_random_cuts:
        fraction = draw(search.seed, node, index)
        cut = random_cut(
            criterion,
            limits,
            samples,
            node,
            total,
            column,
            fraction,
            scratch.numbers,
            work,
            is_final,
        )
    else:
        line = search.features.ordering[feature.line, node.start : node.stop]
        present = count_present(column, samples.rows, line) if feature.has_gaps else len(line)
        if criterion.by_medians:
            cut = threshold_by_medians(
                criterion,
                limits,
                scratch.ranked,
                node,
                column,
                samples.rows,
                line,
                present,
                bar,
                is_final,
            )
        else:
            cut = best_threshold(
                criterion, limits, samples, node, total, column, line, present, work, bar, is_final
            )
    return cut, penalty
