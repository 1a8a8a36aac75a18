"""The structs that every search is given: the growing tree, and one thread's scratch space.

A *searcher* scores one feature in one node. It takes a *bar*, and need not find any cut that gains
less. A *final* search writes the lowest cut above the bar into the node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from espalier_engine.growth.criteria import SUMS, Criterion
from espalier_engine.growth.nodes import Node, Nodes, Records
from espalier_engine.growth.samples import Samples
from espalier_engine.growth.search.bins import N_CODES, Bins
from espalier_engine.growth.search.features import ENTRY, Features
from espalier_engine.growth.search.histograms import Histogram, Pool, make_histograms
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, aligned_zeros
from espalier_engine.runtime.structs import UNUSED, Struct


@dataclass
class Tallies(Struct):
    """The tallies that a search works in."""

    whole: Floats  # The node's.
    judged: Floats  # The same, less the feature's gaps if the criterion skips them.
    grouped: Floats  # Likewise, as the sum of a category's groups.
    gaps: Floats
    left: Floats
    direction: Floats  # With `update`, for a principal component.
    update: Floats
    factor: Floats  # With `centre`, each slot's part in the ceiling of `sweep.py`. Not padded.
    centre: Floats


@dataclass
class Groups(Struct):
    """A category's levels in one node. The last entry is the gaps'."""

    tally: Annotated[Floats, "level", "tally"]  # All zero between searches.
    key: Floats
    on_left: Flags
    present: Ints  # The groups in this node, at the front.


@dataclass
class RankedRows(Struct):
    """For medians: a node's rows, numbered from 0, and linked in the order of their targets."""

    rank: Annotated[Ints, "output", "row"]
    row: Annotated[Ints, "output", "rank"]
    value: Annotated[Floats, "output", "rank"]
    weight: Annotated[Floats, "output", "rank"]
    links: Annotated[Ints, "down or up", "rank"]
    sequence: Ints  # The rows in the order in which they are to be cut, then any that are skipped.
    group: Ints  # [row]: its level, or -1 if it is skipped.
    cost: Floats  # [cut]: of both sides together. Entry 0 is that of no cut.
    median: Annotated[Floats, "side", "cut"]
    may_cut: Flags


@dataclass
class Spread(Struct):
    """A sparse feature's place among a node's entries, and room to write one out in full."""

    first_entry: Ints  # [feature]
    end_of_entries: Ints
    column: Floats  # [row]
    line: Indices
    spare: Annotated[Records, ENTRY]


@dataclass
class Scratch(Struct):
    """What one thread needs for a search."""

    varying: Ints  # The features that may vary in the node. The dense ones stay at the front.
    is_drawn: Flags
    chosen: Ints
    scores: Floats  # Of the chosen.
    numbers: Floats  # An entry for each row.
    filled: Ints  # An entry for each bin.
    histogram: Histogram  # For a node whose own is not kept.
    few: Annotated[Floats, "bin", "tally"]  # For a tiny node. All zero between searches.
    work: Tallies
    groups: Groups
    ranked: RankedRows
    spread: Spread


# Its last arguments are the feature, the bar, and whether the search is final.
Searcher = Callable[["Search", Scratch, Node, int, float, bool], float]


@dataclass
class Search(Struct):
    """A growing tree, and how its nodes are searched."""

    criterion: Criterion
    features: Features
    samples: Samples
    nodes: Nodes
    bins: Bins
    pool: Pool
    of_thresholds: Searcher
    of_subsets: Searcher
    of_entries: Searcher  # Of sparse features.
    of_spread: Searcher  # Of such a feature once it is written out.
    min_rows: int  # On each side.
    max_features: int
    has_random_cuts: bool
    level_penalty: float = 0.0  # For each level past the second, in units of the node's impurity.
    seed: int = 0


def make_scratch(search: Search, most_levels: int, n_entries: int) -> Scratch:
    features, length = search.features.records, search.nodes.tally.shape[1]
    count, rows, levels = len(features), len(search.samples.weight), most_levels + 1
    (histogram,) = make_histograms(1, search.bins.codes.shape[1], length)
    tallies, ranked, spread = aligned_zeros(9, length), UNUSED, UNUSED
    if search.criterion.by_medians:
        ranked = _make_ranked(search.criterion.n_outputs, rows)
    if search.of_entries is not UNUSED:
        column, line = np.empty(search.features.values.shape[1]), np.empty(rows, np.uint32)
        spread = Spread(
            np.empty(count, np.int64),
            np.empty(count, np.int64),
            column,
            line,
            np.empty(n_entries, ENTRY),
        )
    return Scratch(
        # A high bar spares a category the most work, so the thresholds set it first.
        varying=np.lexsort((features["level_bytes"], features["held"] < 0)),
        is_drawn=np.empty(count, np.bool_),
        chosen=np.empty(count + 1, np.int64),
        scores=np.empty(count),
        numbers=np.empty(rows),
        filled=np.empty(N_CODES, np.int64),
        histogram=histogram,
        few=aligned_zeros(N_CODES, length),
        work=Tallies(*tallies[:7], *tallies[7:, : SUMS + search.criterion.n_slots]),
        groups=Groups(
            aligned_zeros(levels, length),
            np.zeros(levels),
            np.zeros(levels, np.bool_),
            np.zeros(levels + 1, np.int64),
        ),
        ranked=ranked,
        spread=spread,
    )


def _make_ranked(n_outputs: int, size: int) -> RankedRows:
    return RankedRows(
        rank=np.empty((n_outputs, size), np.int64),
        row=np.empty((n_outputs, size), np.int64),
        value=np.empty((n_outputs, size)),
        weight=np.empty((n_outputs, size)),
        links=np.empty((2, size + 1), np.int64),
        sequence=np.empty(size, np.int64),
        group=np.empty(size, np.int64),
        cost=np.empty(size + 1),
        median=np.empty((2, size + 1)),
        may_cut=np.empty(size + 1, np.bool_),
    )
