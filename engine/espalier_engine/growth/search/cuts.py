"""What the searchers have in common: a feature's cells in a node, and the cut that they find."""

import math
from typing import NamedTuple

from espalier_engine.growth.criteria import TIE, snapped
from espalier_engine.growth.nodes import Node, size_of
from espalier_engine.growth.search.context import Scratch, Search
from espalier_engine.growth.search.features import Feature
from espalier_engine.growth.search.ordering import position_of
from espalier_engine.runtime.arrays import Floats, Indices
from espalier_engine.runtime.kernel import inlined, signed, spliced, unsigned


class Cut(NamedTuple):
    gain: float  # -inf when no cut cleared the bar.
    last_left: int  # In the line, or among the bins.
    first_right: int
    gaps_right: bool
    saw_gaps: bool


@inlined
def no_cut() -> Cut:
    return Cut(-math.inf, 0, 0, False, False)


@inlined
def make_cut(
    gain: float,
    last_left: int,
    first_right: int,
    saw_gaps: bool,
    gaps_left: bool,
    on_left: float,
    weight: float,
) -> Cut:
    """Make a cut. Where there were no gaps to learn from, they follow the heavier side."""
    gaps_right = not gaps_left if saw_gaps else 2 * on_left < weight * (1 - TIE)
    return Cut(gain, last_left, first_right, gaps_right, saw_gaps)


@inlined
def conclude(node: Node, cut: Cut, is_final: bool) -> float:
    """Return a cut's gain. A final one becomes the node's split."""
    gain = snapped(cut.gain, node.cost)
    if is_final:
        node.gain, node.gaps_right, node.saw_gaps = gain, cut.gaps_right, cut.saw_gaps
    return gain


@inlined
def draw(seed: int, node: Node, purpose: int) -> float:
    """A number in [0, 1), by SplitMix64 on the node's range, which no other node of a tree has."""
    bits = unsigned(seed)
    for part in (node.start << 32 | node.stop, signed(purpose)):
        bits = (bits + unsigned(part)) * unsigned(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> unsigned(30)) * unsigned(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> unsigned(27)) * unsigned(0x94D049BB133111EB)
        bits ^= bits >> unsigned(31)
    return signed(bits >> unsigned(11)) * 2.0**-53


@spliced
def column_of(search: Search, scratch: Scratch, feature: Feature) -> Floats:
    """A feature's value by row. A sparse one must have been spread."""
    return search.features.values[feature.held] if feature.held >= 0 else scratch.spread.column


@spliced
def line_of(search: Search, scratch: Scratch, feature: Feature, node: Node) -> Indices:
    """A node's positions in the order of a feature. A sparse one must have been spread."""
    if feature.held < 0:
        return scratch.spread.line[: size_of(node)]
    return search.features.ordering[feature.line, node.start : node.stop]


@inlined
def count_present(column: Floats, rows: Indices, line: Indices) -> int:
    """How many of a line's rows have a value. The gaps come after them."""
    present = len(line)
    while present and math.isnan(column[rows[position_of(line[present - 1])]]):
        present -= 1
    return present


@inlined
def record_neighbours(node: Node, cut: Cut, column: Floats, rows: Indices, line: Indices) -> None:
    high = column[rows[position_of(line[cut.first_right])]]
    if not math.isnan(high):  # Missing against present keeps its infinite threshold.
        node.threshold, node.next_value = column[rows[position_of(line[cut.last_left])]], high
