"""How often each interval holds the truth. `python -m tests.engine.simulation` prints them all."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier_engine.data.schema import Event, Target
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.metrics.scores import metrics_of
from espalier_engine.metrics.uncertainty import differences_of, intervals_of
from espalier_engine.model.decision import Cutoff, Decision, Scored
from tests.tables import make_dataset


class Design(NamedTuple):
    rows: int = 1000
    classes: int = 2
    rarity: float = 1.0  # How far the last class's log odds are lowered.
    weights: str | None = None  # "random", or "sampled": a tenth of class 0 is kept, at weight 10.
    cluster: int = 1  # Rows in each.
    skewed: bool = False  # Of a regression's errors.
    risk: str | None = None  # "claims" or "survival", whose log rate `rarity` lowers.


DESIGNS = {
    "1,000 rows": Design(),
    "100 rows": Design(100),
    "rare class": Design(rarity=5.2),
    "weights": Design(weights="random"),
    "sampled by class": Design(5000, rarity=3, weights="sampled"),
    "100 clusters": Design(cluster=10),
    "20 clusters": Design(cluster=50),
    "rare, weights, clusters": Design(2000, rarity=4.5, weights="random", cluster=10),
    "three classes": Design(classes=3, rarity=2),
    "numbers": Design(classes=0),
    "numbers, 100 rows": Design(100, classes=0),
    "numbers, weights, clusters": Design(classes=0, weights="random", cluster=10),
    "skewed numbers": Design(classes=0, skewed=True),
    "claims": Design(classes=0, risk="claims"),
    "few claims": Design(classes=0, risk="claims", rarity=3.6),
    "claims, weights, clusters": Design(classes=0, risk="claims", weights="random", cluster=10),
    "survival": Design(classes=0, risk="survival", rarity=0),
    "survival, 100 rows": Design(100, classes=0, risk="survival", rarity=0),
    "survival, weights, clusters": Design(1000, 0, 0, "random", 10, risk="survival"),
}


def sample(design, random):
    """Two models' predictions, the dataset, its clusters, and a flag that parts it in two."""
    rows, clusters = design.rows, np.arange(design.rows) // design.cluster
    shared = random.normal(size=(5, clusters[-1] + 1))[:, clusters]
    x, z, unseen, size, side = (shared + random.normal(size=(5, rows))) / np.sqrt(2)
    weights = np.exp(0.7 * size + 0.2 * x) if design.weights == "random" else np.ones(rows)
    groups, is_flagged = clusters if design.cluster > 1 else None, side + 0.3 * x > 0.5
    if design.risk:
        signals = 0.5 * x + 0.25 * z + 0.3 * unseen, np.rint(2 * x + z) * 0.25, 0.4 * x
        true, *values = np.exp(np.array(signals) - design.rarity)
        models = [(Scored(each[:, None], np.arange(rows)), Decision()) for each in values]
        return models, _at_risk(design.risk, true, weights, random), groups, is_flagged
    if design.classes:

        def shares(signal):
            odds = [0 * x] + [0.5 * z] * (design.classes - 2) + [signal - design.rarity]
            return (np.exp(odds) / np.exp(odds).sum(axis=0)).T

        true = shares(1.2 * x + 0.5 * z + unseen)
        target = (random.random((rows, 1)) > true.cumsum(axis=1)).sum(axis=1)
        values = [shares(np.rint(2 * x + z) * 0.6), shares(x)]  # One has ties, as a tree does.
    else:
        target = 5 + x + 0.5 * z + (np.exp(0.8 * unseen) - 1.4 if design.skewed else unseen)
        values = [5 + (x + 0.4 * z)[:, None], 5 + 0.8 * x[:, None]]
    kept = np.ones(rows, bool)
    if design.weights == "sampled":
        kept, weights = (target > 0) | (random.random(rows) < 0.1), np.where(target, 1.0, 10)
    dataset = make_dataset(x[kept, None], target[kept], design.classes, weights[kept])
    cutoff = Cutoff(1, 2 / (2 + np.exp(design.rarity))) if design.classes == 2 else None
    decision = Decision(cutoff, ((0, 1), (5, 0)) if cutoff else None)
    models = [(Scored(each[kept], np.arange(kept.sum())), decision) for each in values]
    return models, dataset, None if groups is None else groups[kept], is_flagged[kept]


def _at_risk(risk, rates, weights, random):
    """Claims over part of a year, or censored times under a baseline hazard of 1."""
    exposure, times = random.uniform(0.05, 1, len(rates)), None
    if risk == "claims":
        counts, target = random.poisson(rates * exposure), Target("y", (), True, "years")
    else:
        lived, target = (
            random.exponential(1 / rates),
            Target("y", (), True, event=Event("e", (), ())),
        )
        counts, times = lived <= exposure, np.minimum(lived, exposure)
        exposure = times
    dataset = make_dataset(np.zeros((len(rates), 1)), counts / exposure, 0, weights * exposure)
    schema = replace(dataset.schema, targets=(target,))
    return replace(dataset, schema=schema, exposure=exposure, times=times)


def _flat(figures, prefix=""):
    for name, figure in figures.items():
        if isinstance(figure, dict) and "difference" not in figure:
            yield from _flat(figure, f"{prefix}{name} ")
        elif name not in ("ks", "confusion_matrix"):
            yield prefix + name, figure


def _by_side(dataset, groups, side):
    """The outcome's share or mean on the flagged side, and its ratio to the other side's."""
    grouping = Grouping.of(dataset, side.astype(int), 2, groups)
    outcome = dataset.target == 1 if dataset.schema.has_classes else dataset.target
    found = grouping.shares(outcome) if dataset.schema.has_classes else grouping.numbers(outcome)
    return {"observed": found, "ratio": grouping.ratios(outcome, found, 0)}


def coverages(design, trials, population=2_000_000, ignoring_clusters=False):
    """For each figure, the share of its intervals that hold the population's."""
    random = np.random.default_rng(0)
    models, dataset, _, side = sample(design._replace(rows=population, cluster=1), random)
    truth, other = (dict(_flat(metrics_of(each, dataset, rule))) for each, rule in models)
    truth |= {f"difference in {name}": truth[name] - other[name] for name in other}
    truth |= {name: each.mean[1] for name, each in _by_side(dataset, None, side).items()}
    held = defaultdict(list)
    for _ in range(trials):
        models, dataset, groups, side = sample(design, random)
        groups = None if ignoring_clusters else groups
        found = dict(_flat(intervals_of(models[0][0], dataset, models[0][1], groups)))
        differences = _flat(differences_of(*models, dataset, groups), "difference in ")
        found |= {name: each["interval"] for name, each in differences}
        for name, each in _by_side(dataset, groups, side).items():
            found[name] = each.known_intervals()[1]
        for name, interval in found.items():
            if interval:
                held[name].append(interval[0] <= truth[name] <= interval[1])
    return {name: float(np.mean(each)) for name, each in held.items()}


if __name__ == "__main__":
    for title, design in DESIGNS.items():
        found = coverages(design, trials=2000)
        print(f"{title}:", ", ".join(f"{name} {share:.1%}" for name, share in found.items()))
