"""95% intervals for the scores of one model, and for their differences between two.

`groups` numbers the clusters of dependent rows, from 0. KS has no interval: it is the largest of
many gaps, which is biased upwards, and no row has a steady influence on it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Target, label_text
from espalier_engine.metrics.influences import concordance_influence, gini_influence, row_deviances
from espalier_engine.metrics.intervals import (
    Estimates,
    Grouping,
    Z,
    critical_value,
    student,
    wilson,
)
from espalier_engine.metrics.losses import Metric, class_losses
from espalier_engine.metrics.scores import Metrics, by_target, metrics_of, of_each_target
from espalier_engine.model.decision import Decision, Scored
from espalier_engine.runtime.arrays import Floats, Ints

Interval = list[float] | None

_RANK_DOUBT = 0.5  # Events, or rows of the rarest class, that are taken to rank as badly as can be.
_LOSSES: dict[str, Metric] = {"loss": "error", "brier": "brier", "log_loss": "log_loss"}


def with_intervals(
    scored: Scored, dataset: Dataset, decision: Decision, groups: Ints | None = None
) -> Metrics:
    """`metrics_of`, with `intervals` inside each target's scores."""
    schema = dataset.schema
    scores = of_each_target(metrics_of(scored, dataset, decision), schema)
    intervals = of_each_target(intervals_of(scored, dataset, decision, groups), schema)
    pairs = zip(scores, intervals, strict=True)
    return by_target(schema, [own | {"intervals": found} for own, found in pairs])


@np.errstate(all="ignore")
def intervals_of(
    scored: Scored, dataset: Dataset, decision: Decision, groups: Ints | None = None
) -> Metrics:
    """An interval for each of `metrics_of`, in its shape. None where there are too few rows."""
    find = _class_intervals if dataset.schema.has_classes else _number_intervals
    return by_target(dataset.schema, [*map(find, _judged(scored, dataset, decision, groups))])


@np.errstate(all="ignore")
def differences_of(
    first: tuple[Scored, Decision],
    second: tuple[Scored, Decision],
    dataset: Dataset,
    groups: Ints | None = None,
) -> Metrics:
    """Each metric of the first less the second's on the same rows: `difference` and `interval`.

    `loss` is compared only where both have the same matrix.
    """
    schema, found = dataset.schema, []
    sides = [_judged(scored, dataset, rule, groups) for scored, rule in (first, second)]
    scores = [
        of_each_target(metrics_of(scored, dataset, rule), schema)
        for scored, rule in (first, second)
    ]
    find = _class_margins if schema.has_classes else _number_margins
    for one, other, own, others in zip(sides[0], sides[1], scores[0], scores[1], strict=True):
        found.append(_differences(own, others, find(one, other)))
    return by_target(schema, found)


@dataclass(frozen=True)
class _Judged:
    """One target's predictions beside its outcomes."""

    target: Target
    scored: Scored
    outcomes: Floats
    decision: Decision
    whole: Grouping  # Every row in one group.
    dataset: Dataset

    @cached_property
    def predicted(self) -> Floats:
        return np.asarray(self.scored.values[self.scored.given, 0])

    @cached_property
    def errors(self) -> Floats:
        return self.outcomes - self.predicted

    @property
    def has_deviance(self) -> bool:
        """Whether the outcomes are counts that can be scored, and not all 0."""
        return self.target.is_count and bool(self.outcomes.any() and self.outcomes.min() >= 0)

    @cached_property
    def deviances(self) -> tuple[Floats, Floats]:
        return row_deviances(self.outcomes, self.predicted, self.whole.weights)

    @cached_property
    def events(self) -> Grouping:
        """The rows, each weighing as much as its events."""
        return self.whole._replace(weights=self.whole.weights * self.outcomes)

    @cached_property
    def rankings(self) -> dict[str, tuple[float, Floats]]:
        """For each score of a count's order, the chance that it rests on, and the influences."""
        rows, found = self.dataset, {}
        found["gini"] = gini_influence(self.outcomes, self.predicted, self.whole.weights)
        if rows.times is not None:
            found["concordance"] = concordance_influence(
                rows.times, rows.has_event, self.predicted, rows.row_weights
            )
        return found

    @cached_property
    def actual(self) -> Ints:
        return self.outcomes.astype(np.int64)

    @cached_property
    def decided(self) -> Ints:
        return self.decision.classes(self.scored.values)[self.scored.given]

    @cached_property
    def shares(self) -> dict[str, Grouping]:
        """For each metric that is a share of right predictions, the rows that it is a share of."""
        by_class = self.whole._replace(size=self.target.width)
        return {
            "accuracy": self.whole,
            "recall": by_class._replace(groups=self.actual),
            "precision": by_class._replace(groups=self.decided),
        }

    @cached_property
    def class_units(self) -> Floats:
        """Each class's effective number of clusters. NaN for one with no rows."""
        return self.shares["recall"].units()

    @property
    def has_variety(self) -> bool:
        """Whether two classes occur. Losses on one class alone say nothing of their spread."""
        return int(np.isfinite(self.class_units).sum()) > 1

    def losses(self, name: str) -> Floats:
        table = class_losses(self.scored.values, _LOSSES[name], self.decision)
        return np.asarray(table[self.scored.given, self.actual])

    def named(self, name: str, figures: list[Any]) -> Any:
        """One share's figures as `metrics_of` lays them out."""
        labels = map(label_text, self.target.classes)
        return figures[0] if name == "accuracy" else dict(zip(labels, figures, strict=True))


def _judged(
    scored: Scored, dataset: Dataset, decision: Decision, groups: Ints | None
) -> list[_Judged]:
    schema, weights, (values, given) = dataset.schema, dataset.weights, scored
    if groups is not None and groups.max() >= 4 * len(groups):  # A few rows of a large table.
        groups = np.unique(groups, return_inverse=True)[1]
    whole = Grouping(np.zeros(len(weights), np.int64), weights / weights.max(), 1, False, groups)
    return [
        _Judged(target, Scored(values[:, part], given), outcomes, decision, whole, dataset)
        for target, part, outcomes in zip(
            schema.targets, schema.outputs, dataset.targets, strict=True
        )
    ]


def _only(found: Estimates) -> Interval:
    return found.known_intervals()[0]


def _class_intervals(judged: _Judged) -> Metrics:
    found: Metrics = {"auc": None, "ks": None}
    for name, grouping in judged.shares.items():
        shares = grouping.shares(judged.decided == judged.actual)
        found[name] = judged.named(name, shares.known_intervals())
    for name in _LOSSES:
        if name != "loss" or judged.decision.loss:
            losses = judged.losses(name)
            found[name] = _only(judged.whole.losses(losses)) if judged.has_variety else None
    if judged.has_variety:
        few, units = np.nanmin(judged.shares["recall"].rows()), np.nanmin(judged.class_units)
        found["auc"] = _only(_of_ranking(judged.whole, *_auc_influence(judged), few, units))
    return found


def _of_ranking(
    whole: Grouping, chance: float, moves: Floats, few: float, units: float
) -> Estimates:
    """Wilson's interval for the chance that a pair is in order.

    `few` counts the rows of the rarer side of the pairs, and `units` their clusters.
    """
    chance = float(np.clip(chance, 0, 1))
    variance = whole.moment(moves) + _RANK_DOUBT / (few * units)
    rows = (chance * (1 - chance) + _RANK_DOUBT / few) / variance
    if whole.clusters is not None:
        rows *= (Z / student(whole.units() - 1)) ** 2
    return wilson(np.array([chance]), rows)


def _auc_influence(judged: _Judged) -> tuple[float, Floats]:
    """The mean AUC of each class against the rest, and each row's influence on it.

    For two classes these are DeLong's components. They are NaN if a class has only one cluster.
    """
    (values, given), weights = judged.scored, judged.whole.weights
    cells = given.astype(np.int64) * values.shape[1] + judged.actual
    totals = np.bincount(cells, weights, values.size).reshape(values.shape)
    own, shared, aucs = np.zeros(values.shape), np.zeros(len(values)), []
    all_classes = totals.sum(axis=1)
    for k in np.flatnonzero(np.isfinite(judged.class_units)):
        rank = np.unique(values[:, k], return_inverse=True)[1]
        ones = np.bincount(rank, totals[:, k])
        others = np.bincount(rank, all_classes - totals[:, k])
        beaten = (np.cumsum(others) - others / 2) / others.sum()
        beating = 1 - (np.cumsum(ones) - ones / 2) / ones.sum()
        aucs.append(auc := (ones * beaten).sum() / ones.sum())
        as_other = ((beating - auc) / others.sum())[rank]
        own[:, k] = ((beaten - auc) / ones.sum())[rank] - as_other
        shared += as_other
    units = np.where(judged.class_units > 2 - 1e-9, judged.class_units, np.nan)
    table = (own + shared[:, None]) * np.sqrt(units / (units - 1)) / len(aucs)
    return min(max(float(np.mean(aucs)), 0), 1), weights * table.ravel()[cells]


def _number_intervals(judged: _Judged) -> Metrics:
    whole, found = judged.whole, _count_intervals(judged) if judged.target.is_count else {}
    if judged.target.event:
        return found
    return found | {
        "rmse": _only(Estimates(*np.sqrt(whole.losses(judged.errors**2)))),
        "r2": _explained(whole, *_unexplained(judged)),
        "mae": _only(whole.losses(np.abs(judged.errors))),
    }


def _count_names(target: Target) -> list[str]:
    return ["deviance", "deviance_explained", "gini", *["concordance"] * bool(target.event)]


def _count_intervals(judged: _Judged) -> Metrics:
    whole, found = judged.whole, dict[str, Any].fromkeys(_count_names(judged.target))
    if not judged.has_deviance:
        return found
    found["deviance"] = _only(whole.losses(judged.deviances[0]))
    few, units = judged.events.rows()[0], judged.events.units()[0]
    if not units > 2 - 1e-9:  # One event says nothing of how events differ.
        return found
    if np.ptp(judged.outcomes):
        found["deviance_explained"] = _explained(whole, *_loss_ratio(whole, *judged.deviances))
    for name, (chance, moves) in judged.rankings.items():
        ends = _of_ranking(whole, chance, moves, few, units)
        found[name] = _only(Estimates(*(2 * np.array(ends) - 1)) if name == "gini" else ends)
    return found


def _explained(whole: Grouping, unexplained: Floats, moves: Floats) -> Interval:
    """The interval of a share explained, found on the logarithm of the rest."""
    factor = np.exp(_margin_of_error(whole, moves) / unexplained)
    return _only(Estimates(1 - unexplained, 1 - unexplained * factor, 1 - unexplained / factor))


def _unexplained(judged: _Judged) -> tuple[Floats, Floats]:
    """1 - R², and each row's influence on it."""
    whole, spread = judged.whole, judged.outcomes - judged.outcomes[0]
    return _loss_ratio(whole, judged.errors**2, (spread - whole.influence(spread)[0]) ** 2)


def _loss_ratio(whole: Grouping, losses: Floats, of_mean: Floats) -> tuple[Floats, Floats]:
    """The model's loss over that of predicting the mean, and each row's influence on it.

    The mean makes its own loss least, so its moving adds nothing.
    """
    (own, on_own), (null, on_null) = whole.influence(losses), whole.influence(of_mean)
    return own / null, (on_own - on_null * own / null) / null


def _margin_of_error(whole: Grouping, moves: Floats) -> Floats:
    """Half of Student's interval, with fewer degrees of freedom where a few rows rule the variance.

    They are Satterthwaite's, from the fourth moment.
    """
    units, variance = whole.units(), whole.moment(moves)
    totals = moves if whole.clusters is None else np.bincount(whole.clusters, moves)
    ruling = 3 / np.square(totals * totals / variance).sum() if variance > 0 else np.inf
    freedom = np.minimum(units - 1, ruling)
    factor = critical_value(units) * student(freedom) / student(units - 1)
    return np.asarray(factor * np.sqrt(variance))


def _number_margins(one: _Judged, other: _Judged) -> Metrics:
    """The margin of error of each difference."""
    whole, found = one.whole, _count_margins(one, other) if one.target.is_count else {}
    if one.target.event:
        return found

    def influences(judged: _Judged) -> Floats:
        error, on_error = whole.influence(judged.errors**2)
        on_root = on_error / (2 * np.sqrt(error)) if error else on_error
        on_size = whole.influence(np.abs(judged.errors))[1]
        return np.array([on_root, _unexplained(judged)[1], on_size])

    pairs = zip(("rmse", "r2", "mae"), influences(one) - influences(other), strict=True)
    return found | {name: _margin_of_error(whole, moves)[0] for name, moves in pairs}


def _count_margins(one: _Judged, other: _Judged) -> Metrics:
    whole, found = one.whole, dict[str, Any].fromkeys(_count_names(one.target), np.nan)
    if not (one.has_deviance and (units := one.events.units()) > 2 - 1e-9):
        return found
    excess = one.deviances[0] - other.deviances[0]
    found["deviance"] = _margin_of_error(whole, whole.influence(excess)[1])[0]
    on_share = _loss_ratio(whole, excess, one.deviances[1])[1]
    found["deviance_explained"] = _margin_of_error(whole, on_share)[0]
    for name, (_, moves) in one.rankings.items():
        error = np.sqrt(whole.moment(moves - other.rankings[name][1]))
        found[name] = (critical_value(units) * error)[0] * (2 if name == "gini" else 1)
    return found


def _class_margins(one: _Judged, other: _Judged) -> Metrics:
    """The margin of error of each difference."""
    whole, found = one.whole, dict[str, Any]()
    for name in one.shares:
        found[name] = one.named(name, _share_margins(name, one, other).tolist())
    found |= {"auc": np.nan, "ks": np.nan}
    for name in _LOSSES:
        if name != "loss" or (one.decision.loss and one.decision.loss == other.decision.loss):
            moves = whole.influence(one.losses(name) - other.losses(name))[1]
            found[name] = _margin_of_error(whole, moves)[0] if one.has_variety else np.nan
    if one.has_variety:
        variance = whole.moment(_auc_influence(one)[1] - _auc_influence(other)[1])
        freedom = np.nanmin(one.class_units, keepdims=True) - 1
        found["auc"] = (student(freedom) * np.sqrt(variance))[0]
    return found


def _share_margins(name: str, one: _Judged, other: _Judged) -> Floats:
    """Two shares may be of different rows, so each row is entered once for each."""
    first, second, rows = one.shares[name], other.shares[name], len(one.actual)
    clusters = np.arange(rows) if first.clusters is None else first.clusters
    groups = np.concatenate([first.groups, second.groups])
    both = first._replace(groups=groups, clusters=np.tile(clusters, 2))
    own = first.influence(one.decided == one.actual)[1]
    others = second.influence(other.decided == other.actual)[1]
    variance = both.moment(np.concatenate([own, -others]))
    # As in Agresti and Min's interval, one more row is taken to differ, since none may have.
    fewest = np.minimum(first.rows(), second.rows())
    units = np.minimum(first.units(), second.units())
    return np.asarray(critical_value(units) * np.sqrt(variance + 1 / (fewest * units)))


def _differences(own: Metrics, others: Metrics, margins: Metrics) -> Metrics:
    found: Metrics = {}
    for name, margin in margins.items():
        if isinstance(margin, dict):
            found[name] = _differences(own[name], others[name], margin)
        elif own[name] is None or others[name] is None:
            found[name] = {"difference": None, "interval": None}
        else:
            difference = own[name] - others[name]
            ends = [difference - float(margin), difference + float(margin)]
            found[name] = {"difference": difference, "interval": ends if margin >= 0 else None}
    return found
