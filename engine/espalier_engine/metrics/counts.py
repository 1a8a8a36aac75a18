"""Scores for counts and rates: the Poisson deviance, and the Gini index of the Lorenz curve."""

import numpy as np

from espalier_engine.runtime.arrays import Floats

_LEAST_RATE = 1e-6  # Of the mean. A rate of 0 would make one event an infinite loss.


def floored(predicted: Floats, mean: float) -> Floats:
    return np.maximum(predicted, max(_LEAST_RATE * mean, np.finfo(np.float64).tiny))


def deviances(actual: Floats, predicted: Floats | float) -> Floats:
    """Each row's deviance for a unit of its weight. Predictions are above 0, or else all is 0."""
    ratio = np.divide(actual, predicted, out=np.ones_like(actual), where=actual > 0)
    return np.asarray(2 * (actual * np.log(ratio) - actual + predicted).clip(0))


def count_metrics(
    actual: Floats, predicted: Floats, weights: Floats, within: float = 0.0
) -> dict[str, float | None]:
    """Score some rows. If each stands for several, `within` is their deviance from its mean."""
    if (actual < 0).any():
        return dict.fromkeys(("deviance", "deviance_explained", "gini"))
    mean = float(np.average(actual, weights=weights))
    own, null = (
        within + float(np.average(deviances(actual, each), weights=weights))
        for each in (floored(predicted, mean), mean)
    )
    varies = within > 0 or np.ptp(actual) > 0
    return {
        "deviance": own,
        "deviance_explained": 1 - own / null if varies and null else None,
        "gini": gini_index(actual, predicted, weights) if mean else None,
    }


def gini_index(actual: Floats, predicted: Floats, weights: Floats) -> float:
    """Twice the area between the diagonal and the Lorenz curve, from the lowest prediction up."""
    rank = np.unique(predicted, return_inverse=True)[1]
    exposure, claims = np.bincount(rank, weights), np.bincount(rank, weights * actual)
    below = (exposure * (np.cumsum(claims) - claims / 2)).sum() / (exposure.sum() * claims.sum())
    return float(1 - 2 * below)
