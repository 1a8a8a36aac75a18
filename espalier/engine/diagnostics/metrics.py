"""Scores for a set of predictions. Every figure counts rows by their weight."""

from typing import Any, NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.model import Cutoff, Model, decide
from espalier.engine.schema import Target, label_text

Metrics = dict[str, Any]


class Scored(NamedTuple):
    """Row `i` was given `values[given[i]]`. Many rows share a leaf, so this stays small."""

    values: Floats
    given: Ints | Indices


class ClassScores(NamedTuple):
    """`totals[i, k]` is the weight of the rows of class k that were given `shares[i]`."""

    shares: Floats
    totals: Floats


def class_scores(scored: Scored, dataset: Dataset) -> ClassScores:
    totals = np.zeros_like(scored.values)
    np.add.at(totals, (scored.given, dataset.target.astype(np.int64)), dataset.weights)
    used = totals.any(axis=1)
    return ClassScores(scored.values[used], totals[used])


def training_metrics(model: Model, dataset: Dataset) -> Metrics:
    scored = Scored(model.tree.value, model.router.route_dataset(dataset))
    return metrics_of(scored, dataset, model.cutoff)


def metrics_of(scored: Scored, dataset: Dataset, cutoff: Cutoff | None) -> Metrics:
    target, weights = dataset.schema.target, dataset.weights
    if target.classes:
        return class_metrics(target, class_scores(scored, dataset), cutoff)
    errors = dataset.target - scored.values[scored.given, 0]
    spread = dataset.target - dataset.target[0]
    variance = np.average((spread - np.average(spread, weights=weights)) ** 2, weights=weights)
    metrics = _number_metrics(np.average(errors**2, weights=weights), variance)
    return metrics | {"mae": float(np.average(np.abs(errors), weights=weights))}


def metrics_from_leaves(model: Model, class_weights: Floats) -> Metrics:
    """Training metrics without the rows. The leaves hold all that is needed, except for MAE."""
    tree, leaves = model.tree, ~model.tree.is_split
    weight, impurity = tree.statistics.weight, tree.statistics.impurity
    if model.schema.target.classes:
        shares = tree.value[leaves]
        scores = ClassScores(shares, shares * weight[leaves, None] / class_weights)
        return class_metrics(model.schema.target, scores, model.cutoff)
    squared_error = np.average(impurity[leaves], weights=weight[leaves])
    return _number_metrics(squared_error, impurity[0]) | {"mae": None}


def _number_metrics(squared_error: float, variance: float) -> Metrics:
    r2 = float(1 - squared_error / variance) if variance else None
    return {"rmse": float(np.sqrt(squared_error)), "r2": r2}


def class_metrics(target: Target, scores: ClassScores, cutoff: Cutoff | None) -> Metrics:
    shares, totals = scores
    count, names = target.width, [label_text(label) for label in target.classes]
    by_prediction = np.zeros((count, count))
    np.add.at(by_prediction, decide(shares, cutoff), totals)
    confusion, right = by_prediction.T, np.diag(by_prediction)
    squares = (totals * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum()
    all_classes = totals.sum(axis=1)
    areas = [_auc(shares[:, k], totals[:, k], all_classes - totals[:, k]) for k in range(count)]
    known = [area for area in areas if area is not None]
    whole = np.rint(confusion)
    is_whole = np.allclose(confusion, whole, rtol=1e-12, atol=0) and whole.max() < 2**53
    return {
        "accuracy": float(right.sum() / confusion.sum()),
        "auc": float(np.mean(known)) if known else None,
        "brier": float(max(squares, 0.0) / totals.sum() / (2 if count == 2 else 1)),
        "recall": dict(zip(names, _ratios(right, confusion.sum(axis=1)), strict=True)),
        "precision": dict(zip(names, _ratios(right, confusion.sum(axis=0)), strict=True)),
        "confusion_matrix": (whole.astype(np.int64) if is_whole else confusion).tolist(),
    }


def _ratios(parts: Floats, wholes: Floats) -> list[float | None]:
    pairs = zip(parts.tolist(), wholes.tolist(), strict=True)
    return [part / whole if whole else None for part, whole in pairs]


def _auc(scores: Floats, positive: Floats, negative: Floats) -> float | None:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    if not positive.any() or not negative.any():
        return None
    rank = np.unique(scores, return_inverse=True)[1]
    ones, others = np.bincount(rank, positive), np.bincount(rank, negative)
    return float((ones * (np.cumsum(others) - others / 2)).sum() / (ones.sum() * others.sum()))
