"""Kaplan and Meier's curve, and Harrell's concordance. Weights count as copies of a row."""

from typing import NamedTuple, Self

import numpy as np

from espalier_engine.metrics.intervals import Z
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.kernel import inlined, kernel

_ROUNDING = 1e-8


class KaplanMeier(NamedTuple):
    """A step for each time at which there was an event."""

    times: Floats
    survival: Floats  # From that time on.
    spread: Floats  # Greenwood's standard error of its logarithm.
    at_risk: Floats  # Just before it.
    last: float  # The longest follow-up.

    @classmethod
    def of(cls, times: Floats, has_event: Flags, weights: Floats) -> Self:
        distinct, among = np.unique(times, return_inverse=True)
        events = np.bincount(among, weights * has_event)
        at_risk = np.cumsum(np.bincount(among, weights)[::-1], dtype=np.float64)[::-1]
        steps = events > 0
        events, at_risk = events[steps], at_risk[steps]
        left = (at_risk - events).clip(0)
        with np.errstate(divide="ignore"):
            spread = np.sqrt(np.cumsum(events / (at_risk * left)))
        return cls(
            distinct[steps], np.cumprod(left / at_risk), spread, at_risk, float(distinct[-1])
        )

    def at(self, times: Floats) -> Floats:
        """The estimate at each time, or NaN past the longest follow-up."""
        survival = np.append(1.0, self.survival)[self.times.searchsorted(times, side="right")]
        return np.where(times <= self.last, survival, np.nan)

    def interval(self) -> tuple[Floats, Floats]:
        """The 95% interval of each step, on the log scale. NaN where the curve has reached 0."""
        factor = np.exp(Z * np.where(self.survival > 0, self.spread, np.nan))
        return self.survival / factor, np.minimum(self.survival * factor, 1.0)

    @property
    def median(self) -> float | None:
        """When the curve reaches a half. If it rests just there, the middle of that step."""
        reached = self.times[self.survival < 0.5 + _ROUNDING]
        passed = self.times[self.survival < 0.5 - _ROUNDING]
        if not len(reached):
            return None
        return float(reached[0] + passed[0]) / 2 if len(passed) else float(reached[0])


class Pairs(NamedTuple):
    """For each row, the weight of the others that it can be compared with, and of those in order.

    Two rows can be compared if one had its event while the other was still followed. They are in
    order if that one had the higher risk, and half in order if their risks are equal.
    """

    comparable: Floats
    concordant: Floats

    @classmethod
    def of(cls, times: Floats, has_event: Flags, risks: Floats, weights: Floats) -> Self:
        # Censoring at the time of an event is taken to come after it.
        moment = 2 * np.unique(times, return_inverse=True)[1] + ~has_event
        ranked, rank = np.unique(risks, return_inverse=True)
        order, pairs = np.argsort(moment, kind="stable"), np.zeros((4, len(times)))
        sums, events = np.zeros((2, len(ranked) + 1)), weights * has_event
        _weigh_earlier_rows(order, moment, rank.max() - rank, events, sums[0], pairs[0], pairs[1])
        backward = order[::-1].copy()
        _weigh_earlier_rows(backward, moment, rank, weights.copy(), sums[1], pairs[2], pairs[3])
        return cls(*(pairs[:2] + pairs[2:] * has_event))

    def concordance(self, weights: Floats) -> float | None:
        comparable = float(weights @ self.comparable)
        return float(weights @ self.concordant) / comparable if comparable else None


@kernel
def _weigh_earlier_rows(
    order: Ints, moment: Ints, rank: Ints, weights: Floats, sums: Floats, met: Floats, lower: Floats
) -> None:
    """For each row, weigh the rows of the moments before it: all, and those of a lower rank.

    An equal rank counts half. `sums` is a Fenwick tree of the weights by rank.
    """
    entered, total = 0, 0.0
    for row in order:
        while moment[order[entered]] != moment[row]:
            other, entered = order[entered], entered + 1
            total, at = total + weights[other], rank[other] + 1
            while at < len(sums):
                sums[at] += weights[other]
                at += at & -at
        met[row], lower[row] = total, (_up_to(sums, rank[row]) + _up_to(sums, rank[row] + 1)) / 2


@inlined
def _up_to(sums: Floats, count: int) -> float:
    total = 0.0
    while count > 0:
        total += sums[count]
        count -= count & -count
    return total
