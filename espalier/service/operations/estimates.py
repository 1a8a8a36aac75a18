"""What groups of rows were predicted to be and turned out to be, with intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Ints
from espalier.engine.diagnostics.intervals import (
    Estimates,
    estimate_means,
    estimate_rates,
    estimate_shares,
)
from espalier.engine.schema import Schema
from espalier.service.operations.outputs import by_output


class Grouping(NamedTuple):
    groups: Ints
    weights: Floats
    size: int
    are_counts: bool = False  # Of the target, if it is a number.

    def shares(self, flags: np.ndarray) -> Estimates:
        return estimate_shares(self.groups, flags, self.weights, self.size)

    def means(self, values: Floats) -> Estimates:
        return estimate_means(self.groups, values, self.weights, self.size)

    def numbers(self, actual: Floats) -> Estimates:
        """The mean of a target."""
        estimate = estimate_rates if self.are_counts else estimate_means
        return estimate(self.groups, actual, self.weights, self.size)

    def only(self, rows: np.ndarray) -> "Grouping":
        return self._replace(groups=self.groups[rows], weights=self.weights[rows])

    def outcomes(self, schema: Schema, outcomes: np.ndarray) -> tuple[list[Any], list[Any]]:
        """Each group's share of each class, or its mean; and their intervals."""
        figures, ranges = [], []
        for target, line in zip(schema.targets, outcomes, strict=True):
            found = np.array(
                [self.shares(line == k) for k in range(target.width)]
                if target.classes
                else self.numbers(line)
            ).T  # [group, mean or low or high, class]
            figures.append(found[:, 0].tolist())
            ranges.append(np.moveaxis(found[:, 1:], 1, -1).tolist())
        return each_group(schema, figures), each_group(schema, ranges)


def intervals(estimates: Estimates, least: float = -np.inf) -> list[list[float]]:
    return list(np.column_stack([estimates.low.clip(least), estimates.high]).tolist())


def each_group(schema: Schema, by_target: Sequence[Sequence[Any]]) -> list[Any]:
    return [by_output(schema, each) for each in zip(*by_target, strict=True)]
