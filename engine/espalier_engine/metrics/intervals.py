"""Means with 95% intervals. Weighted rows count as Kish's effective number of rows."""

import math
from typing import NamedTuple

import numpy as np

from espalier_engine.runtime.arrays import Floats, Ints

_Z = 1.959963984540054
_LEAST_SHAPE, _LARGE_SHAPE = 0.01, 10_000
_SMALL_T = np.array([np.nan, 12.706205, 4.302653, 3.182446, 2.776445])


class Estimates(NamedTuple):
    """Each group's mean and its 95% interval. NaN where there are too few rows."""

    mean: Floats
    low: Floats
    high: Floats

    def intervals(self, least: float = -np.inf) -> list[list[float]]:
        return list(np.column_stack([self.low.clip(least), self.high]).tolist())


def effective_rows(groups: Ints, weights: Floats, count: int) -> Floats:
    totals, squares = np.bincount(groups, weights, count), np.bincount(groups, weights**2, count)
    with np.errstate(invalid="ignore"):
        return np.asarray(totals**2 / squares)


def means(groups: Ints, values: Floats, weights: Floats, count: int) -> Floats:
    totals = np.bincount(groups, weights, count)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.bincount(groups, weights * values, count) / totals)


def estimate_shares(groups: Ints, flags: np.ndarray, weights: Floats, count: int) -> Estimates:
    """Each group's share with Wilson's interval, which holds near 0 and 1 and for few rows."""
    share, rows = means(groups, flags, weights, count), effective_rows(groups, weights, count)
    pull = _Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimates(share, np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1))


def estimate_means(groups: Ints, values: Floats, weights: Floats, count: int) -> Estimates:
    """Each group's mean with Student's interval."""
    mean = means(groups, values, weights, count)
    freedom = effective_rows(groups, weights, count) - 1
    freedom[~(freedom > 1 - 1e-9)] = np.nan
    variance = means(groups, (values - mean[groups]) ** 2, weights, count)
    reach = _student(freedom) * np.sqrt(variance / freedom)
    return Estimates(mean, mean - reach, mean + reach)


def estimate_rates(groups: Ints, counts: Floats, weights: Floats, count: int) -> Estimates:
    """Each group's mean of Poisson counts with Garwood's exact interval, even for no events."""
    mean, rows = means(groups, counts, weights, count), effective_rows(groups, weights, count)
    events = (mean * rows).tolist()
    low = np.array([_gamma_quantile(each, 0.025, -_Z) for each in events])
    high = np.array([_gamma_quantile(each + 1, 0.975, _Z) for each in events])
    return Estimates(mean, low / rows, high / rows)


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


def _student(freedom: Floats) -> Floats:
    """The 97.5th percentile of Student's t. From five degrees up, a series gives it to 0.001."""
    # The series is Cornish and Fisher's.
    terms = [1.589534, 2.555850, 2.822499, 2.372271, _Z]
    few = _SMALL_T[np.nan_to_num(freedom + 1e-9).astype(np.int64).clip(0, 4)]
    return np.where(freedom < 5 - 1e-9, few, np.polyval(terms, 1 / freedom))


class Grouping(NamedTuple):
    """Rows in numbered groups, whose figures are estimated together."""

    groups: Ints
    weights: Floats
    size: int
    are_counts: bool = False  # Of the target, if it is a number.

    def shares(self, flags: np.ndarray) -> Estimates:
        return estimate_shares(self.groups, flags, self.weights, self.size)

    def means(self, values: Floats) -> Estimates:
        return estimate_means(self.groups, values, self.weights, self.size)

    def numbers(self, actual: Floats) -> Estimates:
        """Each group's mean of a numeric target, with its interval."""
        estimate = estimate_rates if self.are_counts else estimate_means
        return estimate(self.groups, actual, self.weights, self.size)

    def only(self, rows: np.ndarray) -> "Grouping":
        return self._replace(groups=self.groups[rows], weights=self.weights[rows])
