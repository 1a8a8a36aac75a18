"""Each row's influence on the scores of counts, rates and survival.

It is the row's weight times the score's derivative by that weight: the infinitesimal jackknife.
"""

import numpy as np

from espalier_engine.metrics.counts import deviances, floored
from espalier_engine.metrics.survival import Pairs
from espalier_engine.runtime.arrays import Flags, Floats


def row_deviances(actual: Floats, predicted: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's deviance from its prediction, and from the mean, as `count_metrics` has them."""
    mean = float(np.average(actual, weights=weights))
    return deviances(actual, floored(predicted, mean)), deviances(actual, mean)


def gini_influence(actual: Floats, predicted: Floats, weights: Floats) -> tuple[float, Floats]:
    """The chance that a claim has a higher prediction than a unit of exposure, and the influences.

    The Gini index is twice that chance, less 1.
    """
    rank = np.unique(predicted, return_inverse=True)[1]
    of_exposure, of_claims = weights / weights.sum(), weights * actual / (weights @ actual)
    exposure, claims = np.bincount(rank, of_exposure), np.bincount(rank, of_claims)
    below, above = np.cumsum(exposure) - exposure / 2, 1 - np.cumsum(claims) + claims / 2
    chance = float(claims @ below)
    return chance, of_claims * (below - chance)[rank] + of_exposure * (above - chance)[rank]


def concordance_influence(
    times: Floats, has_event: Flags, risks: Floats, weights: Floats
) -> tuple[float, Floats]:
    """Harrell's concordance, and the influences. Both are NaN if no two rows can be compared."""
    pairs = Pairs.of(times, has_event, risks, weights)
    if (concordance := pairs.concordance(weights)) is None:
        return np.nan, np.full(len(times), np.nan)
    excess = pairs.concordant - concordance * pairs.comparable
    # The sum counts each pair from both of its rows.
    return concordance, 2 * weights * excess / (weights @ pairs.comparable)
