"""What each cutoff would do, for two classes."""

import numpy as np

from espalier.engine.arrays import Floats
from espalier.engine.diagnostics.metrics import ClassScores


def cutoff_table(scores: ClassScores, label: int, cutoffs: Floats) -> dict[str, Floats]:
    """For predicting the class at `label` from each probability up. NaN is undefined."""
    order = np.argsort(-scores.shares[:, label], kind="stable")
    reached = np.vstack([[0.0, 0.0], np.cumsum(scores.totals[order], axis=0)])
    flagged = reached[np.searchsorted(-scores.shares[order, label], -cutoffs, side="right")]
    hits, false_alarms = flagged[:, label], flagged[:, 1 - label]
    positives, negatives = reached[-1, label], reached[-1, 1 - label]
    with np.errstate(invalid="ignore"):
        return {
            "cutoff": cutoffs,
            "recall": hits / positives,
            "precision": hits / (hits + false_alarms),
            "specificity": 1 - false_alarms / negatives,
            "share": (hits + false_alarms) / (positives + negatives),
        }
