"""From class probabilities to a class."""

from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Ints

Loss = tuple[tuple[float, ...], ...]  # [actual][predicted]

_ROUNDING = 1e-12


class Cutoff(NamedTuple):
    """Of two classes, predict this one from this probability up."""

    label: int
    probability: float


class Decision(NamedTuple):
    """By a cutoff, by the least expected loss, or else the likeliest. A tie takes the first."""

    cutoff: Cutoff | None = None
    loss: Loss | None = None

    def classes(self, probabilities: Floats) -> Ints:
        if self.cutoff is not None:
            label, probability = self.cutoff
            return np.where(probabilities[:, label] >= probability, label, 1 - label)
        if self.loss is None:
            return np.asarray(probabilities.argmax(axis=1))
        risks = self.risks(probabilities)
        return np.asarray((risks <= risks.min(axis=1)[:, None] * (1 + _ROUNDING)).argmax(axis=1))

    def risks(self, probabilities: Floats) -> Floats:
        """The expected loss of predicting each class."""
        return 1 - probabilities if self.loss is None else probabilities @ np.array(self.loss)

    def costs(self, n_classes: int) -> Floats:
        """[actual, predicted]"""
        return self.risks(np.eye(n_classes))


LIKELIEST = Decision()
