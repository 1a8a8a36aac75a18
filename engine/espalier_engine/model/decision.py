"""Turning a model's values into predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.runtime.arrays import Floats, Indices, Ints

Loss = tuple[tuple[float, ...], ...]  # [actual][predicted]

_ROUNDING = 1e-12


class Cutoff(NamedTuple):
    """A rule for two classes: predict `label` from this probability up."""

    label: int
    probability: float


class Decision(NamedTuple):
    """The rule that picks a class: a cutoff, the least expected loss, or else the likeliest."""

    cutoff: Cutoff | None = None
    loss: Loss | None = None

    def classes(self, probabilities: Floats) -> Ints:
        """The position of each row's predicted class. A tie takes the first."""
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
        """The loss matrix, as [actual, predicted]."""
        return self.risks(np.eye(n_classes))


LIKELIEST = Decision()


class Scored(NamedTuple):
    """The values given to some rows: row `i` has `values[given[i]]`, so a leaf's rows share one."""

    values: Floats
    given: Ints | Indices


class HeldOut(NamedTuple):
    """Some rows' values from models that were not trained on them."""

    scored: Scored
    rows: Ints  # Rising.


@dataclass(frozen=True, eq=False)
class Answers:
    """Values with their predictions: one for each node of a tree, or each row of an ensemble."""

    schema: Schema
    decision: Decision
    value: Floats  # [answer, width]
    scores: np.ndarray | None = None  # [answer], if the model has points.

    @cached_property
    def decided(self) -> Ints:
        """[output, answer]: the position of the predicted class."""
        outputs = self.schema.outputs
        return np.array([self.decision.classes(self.value[:, part]) for part in outputs])

    @cached_property
    def predictions(self) -> np.ndarray:
        """[answer, output]: a label as it was given, or a number."""
        if not self.schema.has_classes:
            return self.value
        pairs = zip(self.schema.targets, self.decided, strict=True)
        return np.array([target.labels.take(at) for target, at in pairs]).T
