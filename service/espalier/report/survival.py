"""The report's chart of the leaves' Kaplan–Meier curves, with the numbers at risk beneath it."""

from typing import NamedTuple

import numpy as np

from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.rules import rule_at
from espalier.report.charts import round_ticks, tick_text
from espalier.report.steps import Frame, Steps, steps_of
from espalier.report.support import largest_leaves
from espalier.store.version import LoadedVersion

# Each can be told from the others by its dashes too, in grey or by the colour-blind.
_PENS = (
    ("#b3261e", ""),
    ("#c77700", "7 2"),
    ("#1b7a55", "2 2"),
    ("#1f5f8b", "9 2 2 2"),
    ("#6b5b95", "4 4"),
    ("#1d2730", "12 3"),
)
_MOST_BANDS = 3  # More would hide each other.
_LEFT, _RIGHT, _BOTTOM, _TOP = 110, 680, 250, 24


class Curve(NamedTuple):
    rule: Entry
    steps: Steps
    at_risk: list[float]  # At each tick.
    colour: str
    dashes: str


class SurvivalChart(NamedTuple):
    frame: Frame
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    curves: list[Curve]  # From the highest risk down.
    has_bands: bool


def survival_chart(version: LoadedVersion) -> SurvivalChart | None:
    """Chart the largest leaves, if the version is of survival."""
    if version.fit.follow_up is None:
        return None
    model, largest = version.model, largest_leaves(version.model)[: len(_PENS)]
    ranked = largest[np.argsort(-model.tree.value[largest, 0], kind="stable")].tolist()
    times = round_ticks(0.0, max(float(version.follow_up_of(n).times.max()) for n in ranked), 8)
    frame, shares = Frame(times[-1], _LEFT, _RIGHT, _BOTTOM, _TOP), np.linspace(0, 1, 5)

    def curve(leaf: int, pen: tuple[str, str]) -> Curve:
        rows = version.follow_up_of(leaf)
        at_risk = [float(rows.weights[rows.times >= time].sum()) for time in times]
        return Curve(rule_at(version, leaf), steps_of(version, leaf, frame), at_risk, *pen)

    return SurvivalChart(
        frame,
        list(zip(frame.x(np.array(times)).tolist(), map(tick_text, times), strict=True)),
        [(y, f"{share:.0%}") for y, share in zip(frame.y(shares).tolist(), shares, strict=True)],
        list(map(curve, ranked, _PENS)),
        len(ranked) <= _MOST_BANDS,
    )
