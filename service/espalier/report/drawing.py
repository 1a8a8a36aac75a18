"""The layout of a drawn tree. The root is on the left, so that the leaves fit a page."""

import heapq
import textwrap
from typing import NamedTuple

import numpy as np

from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import label_text
from espalier_engine.explanation.conditions import path_to
from espalier_engine.explanation.wording import branch_text, outcome_text, quoted, ways_text
from espalier_engine.model.model import Model

BOX_WIDTH, BOX_HEIGHT = 142, 66
_COLUMN, _ROW = 160, 71


class Box(NamedTuple):
    id: int
    x: float
    y: float
    parent: tuple[float, float] | None
    feature: str
    test: list[str]  # Up to two lines.
    in_full: str  # What the box has no room for.
    outcome: str
    rows: int
    shares: list[float]  # Of the first target's classes. A regression has its place in the range.
    leaves: int  # Those below it that are not drawn.
    is_leaf: bool


class Drawing(NamedTuple):
    boxes: list[Box]
    width: float
    height: float


def draw(version: LoadedVersion, most_leaves: int, deepest: int) -> Drawing:
    """Lay out a tree's boxes. Of a larger tree, only the splits that most rows pass are drawn."""
    model = version.model
    tree, opened = model.tree, _busiest(model, most_leaves, deepest)
    left, below = tree.left, tree.leaves_below
    rows, waiting = dict[int, float](), [0]
    while waiting:
        if (node := waiting.pop()) in opened:
            waiting += [int(left[node]) + 1, int(left[node])]
        else:
            rows[node] = len(rows)
    for node in sorted(opened, reverse=True):
        rows[node] = (rows[left[node]] + rows[left[node] + 1]) / 2
    places = {node: (int(tree.depths[node]) * _COLUMN, row * _ROW) for node, row in rows.items()}
    boxes = [
        Box(
            int(tree.ids[node]),
            *places[node],
            places.get(int(tree.parent[node])),
            *_test(model, node),
            _in_full(model, node),
            _outcome(version, node),
            int(model.support[node]),
            _shares(model, node),
            0 if node in opened or not tree.is_split[node] else int(below[node]),
            not tree.is_split[node],
        )
        for node in sorted(places)
    ]
    width, height = np.max(list(places.values()), axis=0).tolist()
    return Drawing(boxes, width + BOX_WIDTH, height + BOX_HEIGHT)


def _busiest(model: Model, most_leaves: int, deepest: int) -> set[int]:
    tree, opened, waiting = model.tree, set[int](), [(0, 0)]
    while waiting and len(opened) + 1 < most_leaves:
        _, node = heapq.heappop(waiting)
        if tree.is_split[node] and tree.depths[node] < deepest:
            opened.add(node)
            left = int(tree.left[node])
            for child in (left, left + 1):
                heapq.heappush(waiting, (-int(model.support[child]), child))
    return opened


def _test(model: Model, node: int) -> tuple[str, list[str]]:
    if not node:
        return "All rows", []
    condition = path_to(node, model.tree, model.schema)[0][-1].condition
    text = branch_text(condition)
    if condition.or_missing and condition.value is not None and condition.feature.has_gaps:
        text += " (or missing)"
    lines = textwrap.wrap(text, 24, max_lines=2, placeholder=" …")
    return _printable(condition.feature.name), lines


def _in_full(model: Model, node: int) -> str:
    outcome = outcome_text(model.schema, model.at_nodes.predictions[node].tolist())
    if not node:
        return outcome
    return f"{' OR '.join(ways_text(node, model.tree, model.schema))}, so {outcome}"


def _printable(text: str) -> str:
    """The text, escaped if it has control characters, most of which XML cannot hold."""
    return text if text.isprintable() else quoted(text)


def _outcome(version: LoadedVersion, node: int) -> str:
    model, pooled = version.model, ", pooled" * bool(version.pooled[node])
    target, prediction = model.schema.targets[0], model.at_nodes.predictions[node, 0]
    if not target.classes:
        is_large = 1000 <= abs(prediction) < 1e9
        return (f"{prediction:,.0f}" if is_large else f"{prediction:.4g}") + pooled
    label, value = model.at_nodes.decided[0, node], model.tree.value[node : node + 1]
    observed = version.observed(np.array([node]), value)
    seen = "" if observed is None else f" ({observed[0, label]:.0%} seen)"
    return f"{_printable(label_text(prediction))} {value[0, label]:.0%}{seen}{pooled}"


def _shares(model: Model, node: int) -> list[float]:
    value = model.tree.value[:, model.schema.outputs[0]]
    if not model.schema.has_classes:
        return [float((value[node, 0] - value.min()) / (np.ptp(value) or 1))]
    return list(value[node].tolist())
