"""A drawn tree: its boxes in their places, the columns beside its leaves, and its legend."""

import math
from typing import NamedTuple

import numpy as np

from espalier.report.picture.boxes import Box, Boxes, Column, columns_of
from espalier.report.picture.layout import GAP, Place, busiest, children, lay_out
from espalier.report.picture.lettering import LINE_HEIGHT, Line, wrapped
from espalier.report.picture.outcome import Outcome, outcome_of
from espalier.report.picture.risks import risk_columns
from espalier.store.version import LoadedVersion

_SCALE_LENGTH = 200
_NARROWEST, _WIDEST_NOTE = 420, 900


class Placed(NamedTuple):
    box: Box
    place: Place
    parent: Place | None
    is_last: bool


class Legend(NamedTuple):
    title: list[str]
    ticks: tuple[tuple[float, str], ...]
    notes: list[tuple[str, str]]  # The name of a sign, or "", and a line of text.
    length: int = _SCALE_LENGTH
    spacing: int = LINE_HEIGHT + 2

    @property
    def height(self) -> int:
        return (len(self.title) + 3) * LINE_HEIGHT + len(self.notes) * self.spacing


class Drawing(NamedTuple):
    boxes: list[Placed]
    columns: list[tuple[float, Column]]
    rows: dict[int, float]  # The middle of each last node.
    legend: Legend
    decision: str  # As the legend has it.
    width: int
    top: int  # The room for the columns' headings, above 0.
    bottom: int  # Of the boxes. The legend lies beneath.


def draw(
    version: LoadedVersion, most_leaves: int, deepest: int, label: str | None = None
) -> Drawing:
    """Draw a tree, or the top of a larger one. `label` names the class to follow."""
    tree, opened = version.model.tree, busiest(version.model, most_leaves, deepest)
    nodes = sorted({0, *(child for node in opened for child in children(tree, node))})
    outcome, last = outcome_of(version, np.array(nodes), label), sorted(set(nodes) - opened)
    wording = Boxes(version, outcome)
    columns = columns_of(version, outcome, last, risk_columns(version, outcome, last))
    boxes = {node: wording.of(node, node not in opened) for node in nodes}
    sizes = {
        node: (box.size[0], max(box.size[1], *(column.height(node) for column in columns)))
        for node, box in boxes.items()
    }
    places, height = lay_out(tree, opened, sizes)
    lefts = [places[last[0]].x + places[last[0]].width + GAP]
    for column in columns:
        lefts.append(lefts[-1] + math.ceil(column.width) + GAP)
    width = max(math.ceil(lefts.pop() - GAP), _NARROWEST)
    title = wrapped(outcome.title, 0.8 * width)
    notes = _notes(version, outcome, list(boxes.values()), wording.lists)
    lines = [
        ("" if at else sign, line)
        for sign, note in notes
        for at, line in enumerate(wrapped(note, min(width, _WIDEST_NOTE) - 2 * GAP * bool(sign)))
    ]
    return Drawing(
        [
            Placed(box, places[node], places.get(int(tree.parent[node])), node not in opened)
            for node, box in boxes.items()
        ],
        list(zip(lefts, columns, strict=True)),
        {node: places[node].y for node in last},
        Legend(title, outcome.scale.fitted(_SCALE_LENGTH), lines),
        outcome.decision,
        max(width, *(math.ceil(Line(each).width) for each in title)),
        (max(len(column.heading) for column in columns) + 1) * LINE_HEIGHT + 4,
        math.ceil(height),
    )


def _notes(
    version: LoadedVersion, outcome: Outcome, boxes: list[Box], lists: dict[str, int]
) -> list[tuple[str, str]]:
    """Return the legend's sentences, each with the name of the sign that it explains, if any."""
    notes = [("", " ".join(outcome.notes))]
    if version.model.tree.surrogates:
        notes.append(("", "A row that lacks a split's feature is placed by its surrogates."))
    if outcome.intervals is not None:
        notes.append(("cutoff", "All rows together. Intervals are exact, and on a ratio scale."))
    if version.fit.follow_up is not None:
        band = "Kaplan–Meier estimate with its 95% band, up to the leaf's last follow-up."
        notes.append(("curve", f"{band} Ticks mark censoring, where it is sparse enough."))
    if outcome.decision:
        notes.append(("" if outcome.panels[0].cutoff is None else "cutoff", outcome.decision))
    if any(box.is_by_hand for box in boxes):
        notes.append(("hand", "A split that was set, or a leaf that was made, by hand."))
    if any(box.is_folded for box in boxes):
        notes.append(("folded", "Holds further splits, which are not drawn."))
    return notes + [("", f"List {number}: {levels}") for levels, number in lists.items()]
