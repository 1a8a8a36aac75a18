"""What each box says, and what stands beside each leaf."""

from typing import NamedTuple

from espalier.report.picture.colours import colour, ink
from espalier.report.picture.lettering import LINE_HEIGHT, Line, width_of, wrapped
from espalier.report.picture.outcome import Outcome, Panel, printable
from espalier.store.version import LoadedVersion
from espalier_engine.explanation.conditions import Condition, path_to
from espalier_engine.explanation.wording import branch_text, outcome_text, quoted, ways_text

PADDING = 5
_INNER_WIDTH, _LEAF_WIDTH, _CELL_WIDTH = 104, 210, 120  # Text is wrapped at these.
_MOST_NAME_LINES, _MOST_TEST_LINES = 8, 3
_BAR_LENGTH, _BAR_HEIGHT = 104, 9


class Box(NamedTuple):
    title: str  # The test in full, for a pointer that rests on the box.
    lines: list[Line]
    fill: str
    ink: str
    is_by_hand: bool
    is_folded: bool  # It has further splits, which are not drawn.

    @property
    def size(self) -> tuple[float, float]:
        width = max(line.width for line in self.lines)
        return width + 2 * PADDING, len(self.lines) * LINE_HEIGHT + PADDING + 1


class Cell(NamedTuple):
    lines: list[Line]
    shape: str = ""  # An SVG path, from the middle of the cell's left side.
    marks: tuple[tuple[str, str], ...] = ()  # Further paths, each after the name of its style.
    levels: tuple[tuple[float, str], ...] = ()  # The labels of an upright axis.


class Column(NamedTuple):
    """One thing that is shown of every leaf: a text, a shape on an axis, or both."""

    heading: list[str]
    cells: dict[int, Cell]  # By node.
    shapes: tuple[float, float] = (0, 0)  # The room for a shape. Text follows it.
    ticks: tuple[tuple[float, str], ...] = ()
    cutoff: float | None = None

    @property
    def indent(self) -> float:
        return self.shapes[0] and self.shapes[0] + 2 * PADDING

    @property
    def width(self) -> float:
        texts = [self.indent + line.width for cell in self.cells.values() for line in cell.lines]
        return max([self.indent, *texts, *(Line(each).width for each in self.heading)])

    def height(self, node: int) -> float:
        lines = self.cells[node].lines if node in self.cells else ()
        return max(len(lines) * LINE_HEIGHT, self.shapes[1])


class Boxes:
    """Words a tree's boxes. Levels too many for a box go into `lists`, to be printed beneath."""

    def __init__(self, version: LoadedVersion, outcome: Outcome) -> None:
        self._model, self._outcome = version.model, outcome
        self._marks = version.model.tree.marks
        self.lists: dict[str, int] = {}

    def of(self, node: int, is_last: bool) -> Box:
        """Word a node's box. The last on each branch is wide, and the others are narrow."""
        outcome, tree = self._outcome, self._model.tree
        lines = self._test(node, _LEAF_WIDTH if is_last else _INNER_WIDTH)
        figure, rows = outcome.text(outcome.seen[node]), outcome.rows(node)
        lines += [Line(figure, f" ({rows})")] if is_last else [Line(figure), Line("", rows)]
        share, is_folded = outcome.scale.share(outcome.seen[node]), is_last and tree.is_split[node]
        is_by_hand = bool(self._marks[node])
        return Box(self._title(node), lines, colour(share), ink(share), is_by_hand, bool(is_folded))

    def _test(self, node: int, width: float) -> list[Line]:
        if not node:
            return [Line("", "All rows")]
        condition = path_to(node, self._model.tree, self._model.schema)[0][-1].condition
        name, test = printable(condition.feature.name), self._branch(condition, width)
        if condition.or_missing and condition.value is not None and condition.feature.has_gaps:
            # After "not", the plain words could be read as denied too.
            test += " (or is missing)" if test.startswith("is not ") else " (or missing)"
        if width_of(f"{name} {test}") <= width:
            return [Line("", f"{name} {test}")]
        if len(names := wrapped(name, width)) > _MOST_NAME_LINES:  # Names often differ at the end.
            names = [*names[: _MOST_NAME_LINES - 1], f"…{names[-1]}"]
        return [Line("", each) for each in (*names, *wrapped(test, width))]

    def _branch(self, condition: Condition, width: float) -> str:
        text = branch_text(condition)
        if not isinstance(condition.value, tuple) or len(wrapped(text, width)) <= _MOST_TEST_LINES:
            return text
        levels = ", ".join(map(quoted, condition.value))
        return f"is in list {self.lists.setdefault(levels, len(self.lists) + 1)}"

    def _title(self, node: int) -> str:
        model = self._model
        outcome = outcome_text(model.schema, model.at_nodes.predictions[node].tolist())
        ways = f"{' OR '.join(ways_text(node, model.tree, model.schema))}, so " if node else ""
        return f"Node {model.tree.ids[node]}: {ways}{outcome}"


def columns_of(
    version: LoadedVersion, outcome: Outcome, last: list[int], further: list[Column]
) -> list[Column]:
    """Return the columns beside the `last` nodes of the drawn branches, and any `further`."""
    tree = version.model.tree
    leaves, below = [node for node in last if not tree.is_split[node]], tree.leaves_below
    ids = {node: Cell([Line("", str(tree.ids[node]))]) for node in last}
    predictions = {node: _prediction(version, outcome, node) for node in leaves}
    for node in set(last).difference(leaves):
        predictions[node] = Cell([Line("", f"{below[node]:,} leaves")])
    bars = (_bars(panel, leaves) for panel in outcome.panels)
    return [Column(["Node"], ids), *bars, *further, Column(["Predicts"], predictions)]


def _prediction(version: LoadedVersion, outcome: Outcome, node: int) -> Cell:
    text = outcome.prediction(node) + " (pooled)" * bool(version.pooled[node])
    lines = wrapped(text, _CELL_WIDTH)
    return Cell([Line(each) if outcome.is_flagged(node) else Line("", each) for each in lines])


def _bars(panel: Panel, leaves: list[int]) -> Column:
    def place(value: float) -> float:
        return round(_BAR_LENGTH * panel.scale.share(value), 1)

    def cell(value: float) -> Cell:
        shape = f"M{place(0)} {-_BAR_HEIGHT / 2}H{place(value)}v{_BAR_HEIGHT}H{place(0)}z"
        return Cell([Line("", panel.text(value))] if panel.text else [], shape)

    ticks = panel.scale.fitted(_BAR_LENGTH)
    cells = {node: cell(panel.values[node]) for node in leaves}
    cutoff = None if panel.cutoff is None else place(panel.cutoff)
    heading = wrapped(panel.title, _CELL_WIDTH)
    return Column(heading, cells, (_BAR_LENGTH, _BAR_HEIGHT), ticks, cutoff)
