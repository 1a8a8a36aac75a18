"""Where boxes lie, given only their sizes. The root is on the left, and the leaves in a column."""

import heapq
from collections.abc import Mapping
from typing import NamedTuple

from espalier_engine.model.model import Model
from espalier_engine.trees.tree import Tree

GAP = 18  # Between two depths.
_ROW_GAP = 5


class Place(NamedTuple):
    x: float
    y: float  # Of the middle.
    width: float


def busiest(model: Model, most_leaves: int, deepest: int) -> set[int]:
    """Choose the splits to draw. Of too large a tree, they are those that most rows pass."""
    tree, opened, waiting = model.tree, set[int](), [(0, 0)]
    while waiting and len(opened) + 1 < most_leaves:
        _, node = heapq.heappop(waiting)
        if tree.is_split[node] and tree.depths[node] < deepest:
            opened.add(node)
            for child in children(tree, node):
                heapq.heappush(waiting, (-int(model.support[child]), child))
    return opened


def children(tree: Tree, node: int) -> tuple[int, int]:
    return int(tree.left[node]), int(tree.left[node]) + 1


def lay_out(
    tree: Tree, opened: set[int], sizes: Mapping[int, tuple[float, float]]
) -> tuple[dict[int, Place], float]:
    """Place each node that has a size, and return the places and their whole height."""
    last = max((int(tree.depths[node]) + 1 for node in opened), default=0)
    column = {node: int(tree.depths[node]) if node in opened else last for node in sizes}
    widths, lefts = [0] * (last + 1), [0]
    for node, (width, _) in sizes.items():
        widths[column[node]] = max(widths[column[node]], round(width))
    for width in widths:
        lefts.append(lefts[-1] + width + GAP)
    # Each subtree has a band to itself, so no line crosses a box. Children come after parents.
    band, middle, inset = dict[int, float](), dict[int, float](), dict[int, float]()
    for node in sorted(sizes, reverse=True):
        half = (sizes[node][1] + _ROW_GAP) / 2
        band[node], middle[node] = 2 * half, half
        if node in opened:
            upper, lower = children(tree, node)
            between = (middle[upper] + band[upper] + middle[lower]) / 2
            inset[node] = max(half - between, 0)
            middle[node] = inset[node] + between
            band[node] = max(inset[node] + band[upper] + band[lower], middle[node] + half)
    top = {0: 0.0}
    for node in sorted(opened):
        upper, lower = children(tree, node)
        top[upper] = top[node] + inset[node]
        top[lower] = top[upper] + band[upper]
    places = {
        node: Place(lefts[at], round(top[node] + middle[node], 1), widths[at])
        for node, at in column.items()
    }
    return places, band[0]
