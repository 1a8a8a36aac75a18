"""A Kaplan–Meier curve as SVG paths: its steps, its band, and a tick for each censoring."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from espalier.store.version import LoadedVersion
from espalier_engine.runtime.arrays import Floats

_MOST_TICKS = 60  # More would hide the curve.


class Frame(NamedTuple):
    """Where the times from 0 to `end`, and the shares from 0 to 1, are drawn."""

    end: float
    left: float
    right: float
    bottom: float
    top: float

    def x(self, times: Floats) -> Floats:
        return np.interp(times, (0, self.end), (self.left, self.right)).round(1)

    def y(self, shares: Floats) -> Floats:
        return np.interp(shares, (0, 1), (self.bottom, self.top)).round(1)


class Steps(NamedTuple):
    line: str
    band: str
    censored: str


def steps_of(version: LoadedVersion, node: int, frame: Frame) -> Steps:
    """Draw a node's curve as far as its last follow-up."""
    curve, rows = version.draw_curve(node), version.follow_up_of(node)
    xs = frame.x(np.concatenate([[0.0], curve.times, [curve.last]]))
    line, low, high = (
        _corners(xs, frame.y(np.append(1.0, each))) for each in (curve.survival, *curve.interval())
    )
    times = np.unique(rows.times[~rows.has_event])
    ticks = zip(frame.x(times), frame.y(curve.at(times)), strict=True)
    return Steps(
        _through(line),
        _through([*high, *reversed(low)]) + "z",
        "".join(f"M{x:g} {y - 2:g}v4" for x, y in ticks) if len(times) <= _MOST_TICKS else "",
    )


def _corners(xs: Floats, ys: Floats) -> list[tuple[float, float]]:
    """Return the ends of the last step, and of each other that is wide enough to see."""
    is_seen = np.append(xs[1:-1] > xs[:-2], True) & ~np.isnan(ys)
    is_seen[0] = True
    return [(x, ys[at]) for at in np.flatnonzero(is_seen).tolist() for x in xs[at : at + 2]]


def _through(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points)
