"""What stands beside the leaves of a tree of rates: an interval, and of survival a curve."""

from espalier.report.charts import round_ticks, tick_text
from espalier.report.picture.boxes import Cell, Column
from espalier.report.picture.lettering import Line, wrapped
from espalier.report.picture.outcome import Outcome, Scale, median_text, of_ratios, printable
from espalier.report.steps import Frame, steps_of
from espalier.store.version import LoadedVersion

_AXIS_LENGTH, _CURVE_LENGTH, _CURVE_HEIGHT = 104, 176, 54
_GUTTER = 5  # Above and below a curve, for its axis's labels.


def risk_columns(version: LoadedVersion, outcome: Outcome, last: list[int]) -> list[Column]:
    """Return the columns beside the `last` nodes. A tree that is not of rates has none."""
    if outcome.intervals is None:
        return []
    if version.fit.follow_up is None:
        return [_intervals(outcome, last)]
    medians = {node: Cell([Line("", median_text(version, node))]) for node in last}
    return [_intervals(outcome, last), _curves(version, last), Column(["Median"], medians)]


def _intervals(outcome: Outcome, last: list[int]) -> Column:
    assert outcome.intervals is not None
    seen, ends = outcome.seen, outcome.intervals
    scale = of_ratios(ends[last].ravel(), seen[0])

    def place(value: float) -> float:
        return round(_AXIS_LENGTH * scale.share(value), 1)

    def cell(node: int) -> Cell:
        low, high = ends[node]
        whisker = f"M{place(low)} 0H{place(high)}"
        whisker += "M4 -3L0 0L4 3" * bool(low < scale.ticks[0])  # It runs off the axis.
        whisker += f"M{_AXIS_LENGTH - 4} -3l4 3l-4 3" * bool(high > scale.ticks[-1])
        is_within = scale.ticks[0] <= seen[node] <= scale.ticks[-1]
        square = f"M{place(seen[node]) - 3:g} -3h6v6h-6z" if is_within else ""
        return Cell([Line("", outcome.interval_text(node))], square, (("whisker", whisker),))

    cells, ticks = {node: cell(node) for node in last}, scale.fitted(_AXIS_LENGTH)
    return Column(["95% interval"], cells, (_AXIS_LENGTH, 9), ticks, place(seen[0]))


def _curves(version: LoadedVersion, last: list[int]) -> Column:
    ticks = round_ticks(0.0, float(version.follow_up_of(0).times.max()), 6)
    half = _CURVE_HEIGHT / 2
    frame = Frame(ticks[-1], 0, _CURVE_LENGTH, half, -half)
    axes = ("axis", f"M0 {-half}V{half}H{_CURVE_LENGTH}"), ("half", f"M0 0H{_CURVE_LENGTH}")

    def cell(node: int) -> Cell:
        line, band, censored = steps_of(version, node, frame)
        marks = (*axes, ("band", band), ("curve", line), ("censored", censored))
        return Cell([], "", marks, ((-half, "1"), (0, ".5"), (half, "0")))

    return Column(
        wrapped(f"Survival, by {printable(version.model.schema.target.name)}", _CURVE_LENGTH),
        {node: cell(node) for node in last},
        (_CURVE_LENGTH, _CURVE_HEIGHT + 2 * _GUTTER),
        Scale(ticks, [*map(tick_text, ticks)]).fitted(_CURVE_LENGTH),
    )
