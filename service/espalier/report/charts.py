"""The geometry of the report's charts. Its templates turn that into SVG."""

import math
import sys
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from espalier_engine.explanation.numbers import rounded_text

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 328, 24, 192  # Within the template's 340 × 230.
_LARGEST = sys.float_info.max


class Series(NamedTuple):
    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    ranges: Sequence[Sequence[float | None]] = ()


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float]]
    bars: list[tuple[float, float, float]]


class Chart(NamedTuple):
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    mark: float | None  # Where this version lies along x.
    frame: tuple[int, int, int, int] = (_LEFT, _RIGHT, _TOP, _BOTTOM)


class _Axis:
    def __init__(self, values: Sequence[float], ends: tuple[int, int], kind: str) -> None:
        self._ends, self._is_log = ends, kind == "log"
        low, high = min(values), max(values)
        if self._is_log:
            decades = range(math.ceil(math.log10(high)) + 1)
            steps = (1, 2, 5) if high <= 500 else (1,)
            self.ticks = [s * 10.0**d for d in decades for s in steps if s * 10**d <= high]
            self._span = 0.0, math.log(max(high, 2))
            return
        self.ticks = round_ticks(low, high, 5, least_step=1 if kind == "whole" else 0)
        self._span = self.ticks[0], self.ticks[-1]

    def place(self, value: float) -> float:
        held = math.log(value) if self._is_log else value
        return round(float(np.interp(held, self._span, self._ends)), 1)

    def labels(self) -> list[tuple[float, str]]:
        return [(self.place(tick), tick_text(tick)) for tick in self.ticks]


def chart(
    x_title: str, y_title: str, *series: Series, x_kind: str = "plain", mark: float | None = None
) -> Chart | None:
    """Lay out a line chart, or None if it has no points. `x_kind` may be "whole" or "log"."""
    ys = [y for each in series for y in (*each.y, *chain(*each.ranges)) if y is not None]
    if not ys:
        return None
    xs = [x for each in series for x in each.x] + ([] if mark is None else [mark])
    across, up = _Axis(xs, (_LEFT, _RIGHT), x_kind), _Axis(ys, (_BOTTOM, _TOP), "plain")
    lines = [
        Line(
            name,
            [(across.place(a), up.place(b)) for a, b in zip(x, y, strict=True) if b is not None],
            [
                (across.place(a), up.place(low), up.place(high))
                for a, (low, high) in zip(x, ranges, strict=False)
                if low is not None and high is not None
            ],
        )
        for name, x, y, ranges in series
    ]
    placed = None if mark is None else across.place(mark)
    return Chart(x_title, y_title, across.labels(), up.labels(), lines, placed)


def round_ticks(low: float, high: float, count: int, least_step: int = 0) -> list[float]:
    """Return round numbers that span a range in about `count` steps."""
    rough = max(high / count - low / count, 1e-12 * abs(high)) if low < high else abs(high) / count
    unit = 10.0 ** math.floor(math.log10(rough := max(rough, 1e-300) if rough else 1 / count))
    step = max(next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough), least_step)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return [min(max(step * each, -_LARGEST), _LARGEST) for each in range(first, last + 1)]


def tick_text(tick: float) -> str:
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k")):
        if abs(tick) >= size:
            return f"{tick / (1e3 if suffix == 'k' else size):g}{suffix}" if suffix else f"{tick:g}"
    return rounded_text(tick, 6)
