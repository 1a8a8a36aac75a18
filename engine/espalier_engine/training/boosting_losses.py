"""The losses of boosting and scorecards. A row's score is the start plus its leaves' values."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.routing.combiner import Link
from espalier_engine.runtime.arrays import Floats

_LEAST_CURVATURE = 1e-6  # Keeps one confidently wrong row from dwarfing every gain.
_LONGEST_STEP = 10.0  # On a log scale, where Newton's step from a tiny rate overshoots wildly.
_LARGEST_EXPONENT = 300
_RARE = 1e-12


class BoostingLoss(ABC):
    """A loss with its link, and the derivatives that Newton's method needs.

    Scores and means are [score, row]. Each class of more than two has a score of its own.
    """

    link: ClassVar[Link]

    @abstractmethod
    def start(self, actual: Floats, weights: Floats) -> tuple[float, ...]:
        """The constant scores that fit best."""

    @abstractmethod
    def means(self, scores: Floats) -> Floats:
        """Undo the link."""

    @abstractmethod
    def curvature(self, means: Floats) -> Floats | float:
        """The loss's second derivative. Newton's step is (target − mean) over this."""

    @abstractmethod
    def deviance(self, actual: Floats, scores: Floats) -> Floats:
        """Each row's loss, up to what no score can change."""

    def targets(self, actual: Floats) -> Floats:
        """The outcome that each mean estimates, as [score, row]."""
        return actual[None]

    def leaf_value(self, step: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(step, -_LONGEST_STEP), _LONGEST_STEP))


class SquaredError(BoostingLoss):
    link = "identity"

    def start(self, actual: Floats, weights: Floats) -> tuple[float, ...]:
        return (float(np.average(actual, weights=weights)),)

    def means(self, scores: Floats) -> Floats:
        return scores

    def curvature(self, means: Floats) -> float:
        return 1.0

    def deviance(self, actual: Floats, scores: Floats) -> Floats:
        return np.asarray((scores[0] - actual) ** 2)

    def leaf_value(self, step: Floats) -> Floats:
        return step


class Poisson(BoostingLoss):
    """The Poisson deviance, for counts and rates.

    A rate that weighs as its exposure has the gradients of a count with that as its offset.
    """

    link = "log"
    _usual = 1.0  # The mean of the rows, to which the least curvature is relative.

    def start(self, actual: Floats, weights: Floats) -> tuple[float, ...]:
        self._usual = float(np.average(actual, weights=weights)) or _RARE
        return (math.log(self._usual),)

    def means(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(scores, _LARGEST_EXPONENT)))

    def curvature(self, means: Floats) -> Floats:
        return np.maximum(means, _LEAST_CURVATURE * self._usual)

    def deviance(self, actual: Floats, scores: Floats) -> Floats:
        return np.asarray(self.means(scores)[0] - actual * scores[0])


class Logistic(BoostingLoss):
    link = "logit"

    def start(self, actual: Floats, weights: Floats) -> tuple[float, ...]:
        first, second = _log_shares(actual, weights, 2)
        return (second - first,)

    def means(self, scores: Floats) -> Floats:
        odds = np.negative(scores)
        np.exp(np.minimum(odds, _LARGEST_EXPONENT, out=odds), out=odds)
        return np.asarray(np.reciprocal(np.add(odds, 1, out=odds), out=odds))

    def curvature(self, means: Floats) -> Floats:
        return _variance(means)

    def deviance(self, actual: Floats, scores: Floats) -> Floats:
        (mean,) = self.means(scores)
        return np.asarray(-np.log(np.maximum(np.where(actual, mean, 1 - mean), _RARE)))


class Softmax(BoostingLoss):
    link = "softmax"

    def __init__(self, n_classes: int) -> None:
        self._n_classes = n_classes

    def start(self, actual: Floats, weights: Floats) -> tuple[float, ...]:
        return _log_shares(actual, weights, self._n_classes)

    def targets(self, actual: Floats) -> Floats:
        return np.asarray(actual == np.arange(self._n_classes)[:, None])

    def means(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=0))
        return np.asarray(np.divide(odds, odds.sum(axis=0), out=odds))

    def curvature(self, means: Floats) -> Floats:
        return _variance(means)

    def deviance(self, actual: Floats, scores: Floats) -> Floats:
        of_actual = self.means(scores)[actual.astype(np.int64), np.arange(len(actual))]
        return np.asarray(-np.log(np.maximum(of_actual, _RARE)))


def loss_for(schema: Schema, criterion: str) -> BoostingLoss:
    if schema.has_classes:
        return Logistic() if schema.has_two_classes else Softmax(schema.width)
    return Poisson() if criterion == "poisson" else SquaredError()


def _log_shares(actual: Floats, weights: Floats, n_classes: int) -> tuple[float, ...]:
    totals = np.bincount(actual.astype(np.int64), weights, n_classes)
    return tuple(np.log(np.maximum(totals / totals.sum(), _RARE)).tolist())


def _variance(share: Floats) -> Floats:
    variance = 1 - share
    return np.asarray(
        np.maximum(np.multiply(variance, share, out=variance), _LEAST_CURVATURE, out=variance)
    )
