"""Shares, means and their ratios with 95% intervals, in which weights and clusters count.

A row's influence is how far it moves a figure. Rows of one cluster may depend on each other, so
the figure's variance is the sum over the clusters of their total influence, squared.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.runtime.arrays import Floats, Ints

Z = 1.959963984540054
_LEAST_SHAPE, _LARGE_SHAPE = 0.01, 10_000
_SMALL_T = np.array([np.nan, 12.706205, 4.302653, 3.182446, 2.776445])
_DOUBT = 2  # Events that are taken to be as dependent as can be, since a few cannot show it.


class Estimates(NamedTuple):
    """Each group's mean and its 95% interval. NaN where there are too few rows."""

    mean: Floats
    low: Floats
    high: Floats

    def intervals(self) -> list[list[float]]:
        return list(np.column_stack([self.low, self.high]).tolist())

    def known_intervals(self) -> list[list[float] | None]:
        """The intervals, with None for each that lacks an end."""
        return [each if all(map(math.isfinite, each)) else None for each in self.intervals()]


class Grouping(NamedTuple):
    """Rows in numbered groups, whose figures are estimated together."""

    groups: Ints
    weights: Floats
    size: int
    are_counts: bool = False  # Of the target, if it is a number.
    clusters: Ints | None = None  # Numbered from 0. Without them, each row is independent.
    exposure: Floats | None = None  # Where the values are rates. `weights` then includes it.

    @classmethod
    def of(cls, dataset: Dataset, groups: Ints, size: int, clusters: Ints | None) -> Self:
        """The grouping by which a dataset's outcomes are estimated."""
        are_counts = dataset.schema.targets[0].is_count
        return cls(groups, dataset.weights, size, are_counts, clusters, dataset.exposure)

    def only(self, rows: np.ndarray) -> Self:
        return self._replace(
            groups=self.groups[rows],
            weights=self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values, self.size).astype(np.float64)

    def moment(self, values: Floats, power: int = 2) -> Floats:
        """For each group, the sum of this power of each cluster's total."""
        groups = self.groups
        if self.clusters is not None and len(groups):
            cells = self.clusters.astype(np.int64) * self.size + groups
            if cells.max() < 4 * len(cells):
                values = np.bincount(cells, values).astype(np.float64)
                groups = np.arange(len(values)) % self.size
            else:
                found, among = np.unique(cells, return_inverse=True)
                groups, values = found % self.size, np.bincount(among, values).astype(np.float64)
        powers = values * values * (values if power == 3 else 1)
        return np.bincount(groups, powers, self.size).astype(np.float64)

    @np.errstate(all="ignore")
    def units(self) -> Floats:
        """Each group's effective number of clusters, or of rows, by Kish's formula."""
        return self.totals(self.weights) ** 2 / self.moment(self.weights)

    def rows(self) -> Floats:
        """Each group's effective number of rows, were they independent."""
        return self._replace(clusters=None).units()

    @np.errstate(all="ignore")
    def influence(self, values: np.ndarray) -> tuple[Floats, Floats]:
        """Each group's mean, and each row's influence on the mean of its group."""
        weight = self.totals(self.weights)
        mean = self.totals(self.weights * values) / weight
        moves = self.weights * (values - mean[self.groups]) / weight[self.groups]
        return mean, moves

    @np.errstate(all="ignore")
    def shares(self, flags: np.ndarray) -> Estimates:
        """Each group's share with Wilson's interval, which holds near 0 and 1 and for few rows."""
        return wilson(*self._with_effective_rows(flags))

    @np.errstate(all="ignore")
    def means(self, values: Floats) -> Estimates:
        """Each group's mean with Student's interval."""
        mean, moves = self.influence(values)
        margin = critical_value(self.units()) * np.sqrt(self.moment(moves))
        return Estimates(mean, mean - margin, mean + margin)

    @np.errstate(all="ignore")
    def losses(self, values: Floats) -> Estimates:
        """Each group's mean of skewed values that are never negative.

        It is Student's interval, but as in Wilson's the upper end has the variance that would hold
        there. The third moment says how fast that grows with the mean.
        """
        mean, moves = self.influence(values)
        variance, square = self.moment(moves), critical_value(self.units()) ** 2
        shift = square * np.maximum(self.moment(moves, 3) / variance, 0) / 2
        margin = np.sqrt(square * variance + shift**2)
        low = np.maximum(mean - np.sqrt(square * variance), 0)
        return Estimates(mean, low, mean + shift + margin)

    @np.errstate(all="ignore")
    def rates(self, counts: Floats) -> Estimates:
        """Each group's mean count, or its rate, with Garwood's exact interval, even for no events.

        For independent rows of one weight that is the interval of the plain count of events.
        """
        mean, rows = self._with_effective_rows(counts)
        return exact_rates(mean * rows, rows)._replace(mean=mean)

    def numbers(self, actual: Floats) -> Estimates:
        """Each group's mean of a numeric target, with its interval."""
        return self.rates(actual) if self.are_counts else self.means(actual)

    @np.errstate(all="ignore")
    def ratios(self, values: np.ndarray, found: Estimates, reference: int) -> Estimates:
        """Each group's mean of `values`, as `found`, over the reference group's.

        The interval is Fieller's, with each variance recovered from the end of the interval that
        matters (Donner and Zou's MOVER). A ratio to 0, or of a negative mean, is NaN.
        """
        (mean, low, high), (base, base_low, base_high) = found, (each[reference] for each in found)
        correlation = self._correlations(values, reference)

        def quadratic(own: Floats, other: float) -> tuple[float, Floats, Floats]:
            a, c = base**2 - other**2, mean**2 - own**2
            b = mean * base - correlation * own * other
            return a, b + np.sqrt(np.maximum(b**2 - a * c, 0)), c

        _, root, c = quadratic(mean - low, base_high - base)
        least = np.where(c == 0, 0.0, c / root)
        a, root, _ = quadratic(high - mean, base - base_low)
        ends = np.array([mean / base, least, root / a if a > 0 else root * np.nan])
        ends[:, reference] = 1
        return Estimates(*np.where((mean >= 0) & (base > 0), ends, np.nan))

    def _correlations(self, values: np.ndarray, reference: int) -> Floats:
        """The correlation of each group's mean with the reference's, through shared clusters."""
        if self.clusters is None or not len(self.clusters):
            return np.zeros(self.size)
        moves = np.nan_to_num(self.influence(values)[1])
        of_reference = np.bincount(self.clusters, moves * (self.groups == reference))
        variance, shared = self.moment(moves), self.totals(moves * of_reference[self.clusters])
        # For flags it is drawn towards 0, where a few events would decide it.
        doubt = _DOUBT / (self.rows() * self.units()) if values.dtype == np.bool_ else 0
        variance += doubt
        correlations = np.nan_to_num(shared / np.sqrt(variance * variance[reference]))
        return np.asarray(correlations.clip(-1, 1))

    def _with_effective_rows(self, events: np.ndarray) -> tuple[Floats, Floats]:
        """Each group's mean, and how many independent rows of one weight would tell as much.

        For rates it is how much exposure.
        """
        mean, moves = self.influence(events)
        exposure, units = 1.0 if self.exposure is None else self.exposure, self.units()
        if_independent = self.totals(self.weights) ** 2 / self.totals(self.weights**2 / exposure)
        if_dependent = if_independent * (units / self.rows())
        doubt = _DOUBT / if_independent
        spread = self.totals(moves * (events - mean[self.groups]) * exposure) + doubt
        effective = spread / (self.moment(moves) + doubt / if_dependent)
        if self.clusters is not None:  # Korn and Graubard's allowance for few clusters.
            effective *= (Z / critical_value(units)) ** 2
        return mean, effective


def exact_rates(events: Floats, exposure: Floats) -> Estimates:
    """Each rate with Garwood's interval."""
    distinct, among = np.unique(events, return_inverse=True)
    low = np.array([_gamma_quantile(each, 0.025, -Z) for each in distinct.tolist()])
    high = np.array([_gamma_quantile(each + 1, 0.975, Z) for each in distinct.tolist()])
    return Estimates(events / exposure, low[among] / exposure, high[among] / exposure)


def wilson(share: Floats, rows: Floats) -> Estimates:
    pull = Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low = np.where(share == 0, 0 * rows, np.clip(centre - margin, 0, share))
    return Estimates(share, low, np.clip(centre + margin, share, 1))


def critical_value(units: Floats) -> Floats:
    """How many standard errors a margin of error has, given so many independent units.

    It is Student's t, with Bessel's correction of the variance. NaN for fewer than two.
    """
    freedom = np.where(units > 2 - 1e-9, units - 1, np.nan)
    return np.asarray(student(freedom) * np.sqrt(units / freedom))


def _gamma_quantile(shape: float, level: float, z: float) -> float:
    """A gamma quantile: Wilson and Hilferty's, refined by Newton's method if the shape is small."""
    if not shape > _LEAST_SHAPE:
        return 0.0 * shape
    x = shape * max(1 - 1 / (9 * shape) + z / (3 * math.sqrt(shape)), 0) ** 3
    if shape > _LARGE_SHAPE:
        return x
    x = max(x, math.exp((math.log(level) + math.lgamma(shape + 1)) / shape))
    steps = np.arange(1, 60 + 12 * math.sqrt(shape))
    for _ in range(6):
        first_term = math.exp(shape * math.log(x) - x - math.lgamma(shape + 1))
        below = first_term * (1 + np.cumprod(x / (shape + steps)).sum())
        x *= math.exp((level - below) / (shape * first_term))
    return x


def student(freedom: Floats) -> Floats:
    """The 97.5th percentile of Student's t. From five degrees up, a series gives it to 0.001."""
    # The series is Cornish and Fisher's.
    terms = [1.589534, 2.555850, 2.822499, 2.372271, Z]
    few = _SMALL_T[np.nan_to_num(freedom + 1e-9).astype(np.int64).clip(0, 4)]
    return np.where(freedom < 5 - 1e-9, few, np.polyval(terms, 1 / freedom))
