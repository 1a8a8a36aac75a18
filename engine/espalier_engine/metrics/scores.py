"""Scores for a set of predictions. Every figure counts rows by their weight."""

from typing import Any, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema, Target, label_text
from espalier_engine.metrics.counts import count_metrics
from espalier_engine.metrics.losses import class_losses
from espalier_engine.metrics.survival import Pairs
from espalier_engine.model.decision import Decision, Scored
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats

Metrics = dict[str, Any]


class ClassScores(NamedTuple):
    """Rows grouped by prediction: `totals[i, k]` is the weight of class k given `shares[i]`."""

    shares: Floats
    totals: Floats

    def totals_near(self, probabilities: Floats, reach: float) -> Floats:
        """Two classes' totals within `reach`, a share of the rows, of each second probability."""
        order = np.argsort(self.shares[:, 1], kind="stable")
        reached = np.vstack([[0.0, 0.0], np.cumsum(self.totals[order], axis=0)])
        rows, ranked = reached.sum(axis=1), self.shares[order, 1]
        first = rows[ranked.searchsorted(probabilities)] - reach * rows[-1]
        last = rows[ranked.searchsorted(probabilities, side="right")] + reach * rows[-1]
        ends = [np.interp(last, rows, each) - np.interp(first, rows, each) for each in reached.T]
        return np.column_stack(ends)


def class_scores(scored: Scored, dataset: Dataset, output: int = 0) -> ClassScores:
    shares = scored.values[:, dataset.schema.outputs[output]]
    totals = np.zeros_like(shares)
    np.add.at(totals, (scored.given, dataset.targets[output].astype(np.int64)), dataset.weights)
    used = totals.any(axis=1)
    return ClassScores(shares[used], totals[used])


def training_metrics(model: Model, dataset: Dataset) -> Metrics:
    return metrics_of(model.score_dataset(dataset), dataset, model.decision)


def metrics_of(scored: Scored, dataset: Dataset, decision: Decision) -> Metrics:
    """Each target's metrics, for these predictions of the dataset's rows."""
    found, weights = [], dataset.weights
    for output, target in enumerate(dataset.schema.targets):
        if target.classes:
            found.append(class_metrics(target, class_scores(scored, dataset, output), decision))
            continue
        actual, predicted = dataset.targets[output], scored.values[scored.given, output]
        found.append(count_metrics(actual, predicted, weights) if target.is_count else {})
        if dataset.times is not None:
            pairs = Pairs.of(dataset.times, dataset.has_event, predicted, dataset.row_weights)
            found[-1]["concordance"] = pairs.concordance(dataset.row_weights)
            continue
        errors, spread = actual - predicted, actual - actual[0]
        variance = np.average((spread - np.average(spread, weights=weights)) ** 2, weights=weights)
        found[-1] |= _number_metrics(np.average(errors**2, weights=weights), variance)
        found[-1]["mae"] = float(np.average(np.abs(errors), weights=weights))
    return by_target(dataset.schema, found)


def leaf_scores(model: Model, class_weights: Floats) -> ClassScores:
    """The training rows' class scores, from what the leaves hold."""
    leaves, (_, observed, weight, *_) = ~model.tree.is_split, model.tree.statistics
    totals = observed[leaves] * weight[leaves, None] / class_weights
    return ClassScores(model.tree.value[leaves], totals)


def metrics_from_leaves(model: Model, class_weights: Floats, is_variance: bool) -> Metrics:
    """Training metrics without the rows.

    For classes the leaves hold all that is needed. For numbers they give the squared error, if
    impurity `is_variance`, or else a count's deviance, where there is one output.
    """
    schema, leaves = model.schema, ~model.tree.is_split
    _, observed, weight, impurity, _ = model.tree.statistics
    (value, totals), found = leaf_scores(model, class_weights), []
    for target, part in zip(schema.targets, schema.outputs, strict=True):
        if target.classes:
            scores = ClassScores(value[:, part], totals[:, part])
            found.append(class_metrics(target, scores, model.decision))
            continue
        found.append(dict.fromkeys(["concordance"] if target.event else ["rmse", "r2", "mae"]))
        if target.is_count and schema.width == 1:
            within = 2 * float(np.average(impurity[leaves], weights=weight[leaves]))
            found[-1] |= count_metrics(observed[leaves, 0], value[:, 0], weight[leaves], within)
        if is_variance and schema.width == 1:
            errors = impurity[leaves] + (value - observed[leaves])[:, 0] ** 2
            found[-1] |= _number_metrics(np.average(errors, weights=weight[leaves]), impurity[0])
    return by_target(schema, found)


def by_target(schema: Schema, found: list[Metrics]) -> Metrics:
    """The only target's metrics, or those of several by their names."""
    names = [target.name for target in schema.targets]
    return dict(zip(names, found, strict=True)) if schema.several else found[0]


def of_each_target(metrics: Metrics, schema: Schema) -> list[Metrics]:
    """A list of each target's metrics: the reverse of `by_target`."""
    return [metrics[target.name] for target in schema.targets] if schema.several else [metrics]


def skill_name(schema: Schema) -> str:
    """The score that says best how well a model tells rows apart. Higher is better."""
    if (target := schema.targets[0]).is_rate:
        return "concordance" if target.event else "deviance_explained"
    return "auc" if schema.has_classes else "r2"


def skill_of(metrics: Metrics, schema: Schema) -> float:
    """One figure by which to compare scores on different rows, as a mean over the targets."""
    names = (skill_name(schema), "accuracy")
    figures = [
        next((own[name] for name in names if own.get(name) is not None), 0.0)
        for own in of_each_target(metrics, schema)
    ]
    return float(np.mean(figures))


def _number_metrics(squared_error: float, variance: float) -> Metrics:
    r2 = float(1 - squared_error / variance) if variance else None
    return {"rmse": float(np.sqrt(squared_error)), "r2": r2}


def class_metrics(target: Target, scores: ClassScores, decision: Decision) -> Metrics:
    """The metrics of one target with classes."""
    shares, totals = scores
    count, names = target.width, [label_text(label) for label in target.classes]
    by_prediction = np.zeros((count, count))
    np.add.at(by_prediction, decision.classes(shares), totals)
    confusion, right = by_prediction.T, np.diag(by_prediction)
    brier, log_loss = (
        float(max((totals * class_losses(shares, metric, decision)).sum(), 0.0) / totals.sum())
        for metric in ("brier", "log_loss")
    )
    all_classes = totals.sum(axis=1)
    each = [_ranking(shares[:, k], totals[:, k], all_classes - totals[:, k]) for k in range(count)]
    known = [figures for figures in each if figures]
    auc, ks = np.mean(known, axis=0).tolist() if known else (None, None)
    whole = np.rint(confusion)
    is_whole = np.allclose(confusion, whole, rtol=1e-12, atol=0) and whole.max() < 2**53
    loss = float((confusion * decision.costs(count)).sum() / confusion.sum())
    return ({"loss": loss} if decision.loss else {}) | {
        "accuracy": float(right.sum() / confusion.sum()),
        "auc": auc,
        "ks": ks,
        "brier": brier,
        "log_loss": log_loss,
        "recall": dict(zip(names, ratios(right, confusion.sum(axis=1)), strict=True)),
        "precision": dict(zip(names, ratios(right, confusion.sum(axis=0)), strict=True)),
        "confusion_matrix": (whole.astype(np.int64) if is_whole else confusion).tolist(),
    }


def ratios(parts: Floats, wholes: Floats) -> list[float | None]:
    pairs = zip(parts.tolist(), wholes.tolist(), strict=True)
    return [part / whole if whole else None for part, whole in pairs]


def _ranking(scores: Floats, positive: Floats, negative: Floats) -> tuple[float, float] | None:
    """AUC and KS. Rows with one score stay together, so their order never counts."""
    if not positive.any() or not negative.any():
        return None
    rank = np.unique(scores, return_inverse=True)[1]
    ones, others = np.bincount(rank, positive), np.bincount(rank, negative)
    auc = (ones * (np.cumsum(others) - others / 2)).sum() / (ones.sum() * others.sum())
    gaps = np.cumsum(others) / others.sum() - np.cumsum(ones) / ones.sum()
    return float(auc), float(np.abs(gaps).max())
