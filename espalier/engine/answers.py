"""Values, and what is decided from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Indices, Ints
from espalier.engine.decision import Decision
from espalier.engine.schema import Schema


class Scored(NamedTuple):
    """Row `i` was given `values[given[i]]`. Many rows share a leaf, so this stays small."""

    values: Floats
    given: Ints | Indices


class HeldOut(NamedTuple):
    """What some rows were given by models that had not seen them."""

    scored: Scored
    rows: Ints  # Rising.


@dataclass(frozen=True, eq=False)
class Answers:
    """One tree has an answer for each node, worked out once. An ensemble has one for each row."""

    schema: Schema
    decision: Decision
    value: Floats  # [answer, width]

    @cached_property
    def decided(self) -> Ints:
        """[output, answer]: the position of the predicted class."""
        return np.array(
            [self.decision.classes(self.value[:, part]) for part in self.schema.outputs]
        )

    @cached_property
    def predictions(self) -> np.ndarray:
        """[answer, output]: a label as it was given, or a number."""
        if not self.schema.has_classes:
            return self.value
        pairs = zip(self.schema.targets, self.decided, strict=True)
        return np.array([target.labels.take(at) for target, at in pairs]).T
