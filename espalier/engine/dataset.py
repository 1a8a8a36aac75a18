"""A table encoded for the engine."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from espalier.engine.arrays import Floats, Ints
from espalier.engine.schema import Schema


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    values: Floats  # [feature, row]: growth reads one feature at a time.
    targets: Floats  # [output, row]: a number, or a position in the target's classes.
    weights: Floats  # [row], all above zero.

    def __post_init__(self) -> None:
        # Kernels check no bounds, and they index by class and by level.
        if self.values.shape != (len(self.schema.features), len(self)):
            raise ValueError("values must hold one line for each feature and one entry a row")
        if (
            self.targets.shape != (len(self.schema.targets), len(self))
            or not (self.weights > 0).all()
        ):
            raise ValueError("every row needs each target, and a weight above zero")
        for target, labels in zip(self.schema.targets, self.targets, strict=True):
            if not np.isfinite(labels).all() or (target.classes and _outside(labels, target.width)):
                raise ValueError("every row needs a finite target or a known class")
        for feature, values in zip(self.schema.features, self.values, strict=True):
            if feature.type == "category" and _outside(values, len(feature.levels)):
                raise ValueError(f"{feature.name} holds a level that the schema lacks")

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def target(self) -> Floats:
        (only,) = self.targets
        return np.asarray(only)

    @property
    def one_row(self) -> float:
        """Weights count as copies of a row. Weights that average under 1 cannot be meant so."""
        return min(1.0, float(self.weights.mean()))

    def class_totals(self) -> Floats:
        classes = self.target.astype(np.int64)
        return np.bincount(classes, self.weights, self.schema.target.width).astype(np.float64)

    def take(self, rows: Ints) -> Self:
        values, targets = self.values.take(rows, axis=1), self.targets.take(rows, axis=1)
        return replace(self, values=values, targets=targets, weights=self.weights[rows])

    def weighted_by_class(self, class_weights: Floats) -> Self:
        return replace(self, weights=self.weights * class_weights[self.target.astype(np.int64)])


def _outside(codes: Floats, count: int) -> bool:
    return bool(((codes < 0) | (codes >= count)).any())
