"""The loss of one prediction for one row."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.metrics.counts import deviances, floored
from espalier_engine.model.decision import Decision
from espalier_engine.runtime.arrays import Floats, Indices, Ints

Metric = Literal["brier", "error", "log_loss", "squared_error", "absolute_error", "deviance"]

NUMBER_METRICS = ("squared_error", "absolute_error", "deviance")
_LEAST_PROBABILITY = np.finfo(np.float64).eps


def row_losses(
    values: Floats, dataset: Dataset, metric: Metric, decision: Decision
) -> Callable[[Ints | Indices, Ints], Floats]:
    """A function from entries of `values`, and the rows given them, to each row's mean loss."""
    actual = dataset.targets
    if metric == "deviance":
        values = floored(values, float(np.average(actual, 1, dataset.weights).mean()))
        return lambda given, rows: deviances(actual[:, rows], values[given].T).mean(axis=0)
    if metric in NUMBER_METRICS:
        power = 2 if metric == "squared_error" else 1
        return lambda given, rows: (np.abs(actual[:, rows] - values[given].T) ** power).mean(axis=0)
    table = loss_table(values, dataset.schema, metric, decision)
    first = np.array([[part.start] for part in dataset.schema.outputs])
    return lambda given, rows: table[given, first + actual[:, rows].astype(np.int64)].mean(axis=0)


def loss_table(values: Floats, schema: Schema, metric: Metric, decision: Decision) -> Floats:
    """The losses as [prediction, actual class], with every output's classes side by side."""
    return np.hstack([class_losses(values[:, part], metric, decision) for part in schema.outputs])


def class_losses(shares: Floats, metric: Metric, decision: Decision) -> Floats:
    """One output's losses, as [prediction, actual class]."""
    if metric == "error":
        return decision.costs(shares.shape[1]).T[decision.classes(shares)]
    if metric == "log_loss":
        return -np.log(np.maximum(shares, _LEAST_PROBABILITY))
    squares = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
    return np.asarray(squares / (2 if shares.shape[1] == 2 else 1))


def default_metric(schema: Schema, criterion: str | None) -> Metric:
    if criterion == "absolute_error":
        return "absolute_error"
    if criterion == "poisson":
        return "deviance"
    return "brier" if schema.has_classes else "squared_error"
