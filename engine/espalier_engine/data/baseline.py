"""A survival study's baseline hazard, which turns each row's time into an exposure.

The hazard is constant between one event's time and the next. A row's cumulative hazard is then the
number of events to be expected of it, and a tree of relative risks is a Poisson tree on those
(LeBlanc and Crowley, 1992).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from espalier_engine.runtime.arrays import Flags, Floats

_MOST_INTERVALS = 1000
_UNSEEN = 1e-9  # The part of the first interval for which a row censored at time 0 counts.


@dataclass(frozen=True)
class Baseline:
    """A cumulative hazard that is linear between its knots."""

    knots: tuple[float, ...]  # Times, from 0.
    hazards: tuple[float, ...]  # The cumulative hazard at each.
    instant: float  # How long an event at time 0 is taken to have waited.

    @classmethod
    def of(cls, times: Floats, has_event: Flags, weights: Floats) -> Self:
        """Estimate the hazard of these rows. There must be an event, and a time above 0."""
        instant = float(times[times > 0].min()) / 2
        times = _at_risk(times, has_event, instant)
        ends = np.unique(times[has_event])
        if len(ends) > _MOST_INTERVALS:
            ends = np.quantile(ends, np.linspace(0, 1, _MOST_INTERVALS + 1))
        knots = np.unique([0.0, *ends[:-1], times.max()])
        last, lengths = knots.searchsorted(times) - 1, np.diff(knots)
        leaving = np.bincount(last, weights, len(lengths))
        staying = np.append(np.cumsum(leaving[::-1])[-2::-1], 0.0)
        at_risk = lengths * staying + np.bincount(last, weights * (times - knots[last]))
        rises = np.bincount(last, weights * has_event) / at_risk * lengths
        return cls(tuple(knots.tolist()), (0.0, *np.cumsum(rises).tolist()), instant)

    def exposure(self, times: Floats, has_event: Flags) -> Floats:
        """The cumulative hazard at each time. Past training's last, the mean hazard goes on."""
        times, knots, hazards = _at_risk(times, has_event, self.instant), self.knots, self.hazards
        slope = hazards[-1] / knots[-1]  # The last interval's rests on one event, and may be huge.
        return np.asarray(np.interp(times, knots, hazards) + slope * (times - knots[-1]).clip(0))


def _at_risk(times: Floats, has_event: Flags, instant: float) -> Floats:
    return np.where(times > 0, times, np.where(has_event, instant, _UNSEEN * instant))
