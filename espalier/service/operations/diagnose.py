"""How sound a version is, judged by growing it again from its kept table."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from espalier.engine.answers import HeldOut
from espalier.engine.arrays import Floats, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.diagnostics.importance import correlated_pairs, permutation_losses
from espalier.engine.diagnostics.losses import Metric, row_losses
from espalier.engine.diagnostics.stability import resample_top_splits, top_splits
from espalier.engine.ensembles.fitting import cross_predict
from espalier.engine.growth.grower import grow
from espalier.engine.model import Model
from espalier.engine.pruning.folds import Folds
from espalier.engine.pruning.validation import try_on
from espalier.engine.threads import Threads
from espalier.service.audit_options import DiagnoseOptions
from espalier.service.operations.alternatives import alternatives
from espalier.service.operations.describe import split_entry
from espalier.service.operations.ensembles import recipe_of
from espalier.service.operations.estimates import Grouping, intervals
from espalier.service.operations.outputs import as_entries
from espalier.service.operations.progress import Progress
from espalier.service.operations.refits import Refits, refit, require_folds
from espalier.service.operations.shuffling import flattered_features, importance_entries
from espalier.service.operations.study import Folding, Study, require_kept_study
from espalier.service.problems import Problem
from espalier.service.store.serving import champion_notices
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource

Entry = dict[str, Any]

_DEEPEST = 30
_CURVE_POINTS = 100
_COMPARED_FEATURES = 50
_BANDS = 10
_OF_ONE_TREE = (
    "depth_curve",
    "best_depth",
    "pruning_curve",
    "resamples",
    "stability",
    "alternatives",
)


def diagnose(
    store: Store,
    options: DiagnoseOptions,
    source: TableSource,
    threads: Threads,
    progress: Progress,
) -> Entry:
    if source is not None:
        raise Problem("invalid_body", "/diagnose uses the kept table. Send others to /evaluate.")
    with progress.stage("read"):
        version, grown = store.version_and_grown_tree(options.model, options.version)
        study = require_kept_study(store, version, progress)
        notices = champion_notices(store.history(options.model), options.version, version)
    notices += (each for each in version.facts["warnings"] if each["code"] == "worse_later")
    model, dataset, metric = version.model, study.dataset, study.metric(options.metric)
    folding = Folding(options.folds, bool(options.given("folds")), options.seed)
    folds, answer = require_folds(study, folding, notices), dict[str, Any].fromkeys(_OF_ONE_TREE)
    shuffle = partial(_shuffled, metric, options.repeats, options.seed)
    if model.combination:
        with progress.stage("validate"):
            recipe = recipe_of(study)
            held_out, rises = cross_predict(
                study.weighted, recipe, folds, threads, progress.advance, inspect=shuffle
            )
    else:
        with progress.stage("fit"):
            refits = refit(version, grown, study, folds, threads, notices)
            rises = [
                shuffle(replace(model, trees=(tree,)), dataset, rows)
                for tree, rows, _ in refits.trials
            ]
            held_out = study.predictions(refits.trials)
            curve = _depth_curve(version, study, folds, metric, threads)
            answer["depth_curve"] = curve
            answer["pruning_curve"] = _pruning_curve(version, study, refits, metric, threads)
            answer["best_depth"] = min(curve, key=lambda each: each["error"])["depth"]
        with progress.stage("validate"):
            answer["resamples"] = options.resamples
            answer["stability"] = _stability(version, study, options, threads)
            answer["alternatives"] = (
                alternatives(study, folds, held_out, threads) if options.compare else None
            )
    return (
        version.heading
        | answer
        | {
            "metric": metric,
            "folds": folds.size,
            "calibration": _calibration(study, held_out),
            "importance": importance_entries(model, np.concatenate(rises)),
            "correlated": _correlated(version, study),
            "warnings": [*notices, *flattered_features(model, dataset, np.concatenate(rises))],
        }
    )


def _shuffled(
    metric: Metric, repeats: int, seed: int, model: Model, dataset: Dataset, rows: Ints
) -> Floats:
    return permutation_losses(model, dataset.take(rows), metric, repeats, seed)


def _depth_curve(
    version: Version, study: Study, folds: Folds, metric: Metric, threads: Threads
) -> list[Entry]:
    """Of greedy trees with no other limit on size, so that the curve runs past this version."""
    unlimited = {
        "max_depth": _DEEPEST,
        "max_leaf_nodes": None,
        "ccp_alpha": 0.0,
        "search": "greedy",
    }
    study = replace(study, options=study.options.model_copy(update=unlimited))
    dataset, everything = study.dataset, np.arange(len(study.dataset))
    whole = try_on(grow(study.weighted, study.growth, threads), dataset, everything)
    smoothing, curve = study.smoothing(version.facts["shrinkage"]), []
    trials = [
        each._replace(tree=replace(each.tree, value=smoothing.shrunk(each.tree)))
        for each in (whole, *study.cross_validate(folds, threads))
    ]
    for depth in reversed(range(whole.tree.depth + 1)):
        trials = [t._replace(leaves=t.tree.ancestors_at(depth, t.leaves)) for t in trials]
        training, validation = study.predictions(trials[:1]), study.predictions(trials[1:])
        (values, given), rows = validation
        losses = row_losses(values, dataset, metric, study.decision)(given, rows)
        entry: Entry = {"depth": depth, "leaves": len(training.scored.values)}
        entry |= {
            "training": study.brief_metrics(training),
            "validation": study.brief_metrics(validation),
        }
        error = np.average(losses, weights=dataset.weights[rows])
        curve.append(entry | {"error": float(error)})
    return curve[::-1]


def _pruning_curve(
    version: Version, study: Study, refits: Refits, metric: Metric, threads: Threads
) -> list[Entry]:
    path = refits.path
    fixed = study.options.model_copy(update={"shrinkage": version.facts["shrinkage"]})
    _, curve = replace(study, options=fixed).score(path, refits.unpruned, metric, None, threads)
    sizes = np.geomspace(1, path.leaves[0], _CURVE_POINTS).round()
    steps = sorted({refits.step, 0, *(path.step_within(size) for size in sizes)})
    columns = {"alpha": path.alphas, "leaves": path.leaves, **curve._asdict()}
    return as_entries({name: figures[steps].tolist() for name, figures in columns.items()})


def _calibration(study: Study, held_out: HeldOut) -> list[Entry]:
    """Of the first target: its number, the last of two classes, or else the likeliest of many."""
    scored, dataset = held_out.scored, study.dataset.only(held_out.rows)
    target = dataset.schema.targets[0]
    values, actual = scored.values[:, : target.width], dataset.targets[0]
    entry = values.argmax(axis=1) if target.width > 2 else np.full(len(values), target.width - 1)
    predicted = values[np.arange(len(values)), entry][scored.given]
    edges = np.quantile(predicted, np.arange(1, _BANDS) / _BANDS, method="lower")
    bands, among = np.unique(np.searchsorted(edges, predicted), return_inverse=True)
    grouping = Grouping(among, dataset.weights, len(bands), study.options.criterion == "poisson")
    observed = (
        grouping.shares(actual == entry[scored.given])
        if target.classes
        else grouping.numbers(actual)
    )
    columns = {
        "rows": np.bincount(among).tolist(),
        "predicted": grouping.means(predicted).mean.tolist(),
    }
    return as_entries(
        columns | {"observed": observed.mean.tolist(), "interval": intervals(observed)}
    )


def _stability(
    version: Version, study: Study, options: DiagnoseOptions, threads: Threads
) -> list[Entry]:
    model, tree, features = version.model, version.model.tree, version.model.schema.features
    seeds = range(first := options.seed * options.resamples, first + options.resamples)
    groups, advance = study.dependence.kept_together, study.progress.advance
    found = resample_top_splits(tree, study.weighted, study.growth, groups, seeds, threads, advance)
    entries = []
    for split, node in enumerate(tree.split_nodes[: top_splits(tree)].tolist()):
        own, chosen = int(tree.splits.feature[split]), found.feature[:, split]
        thresholds = found.threshold[chosen == own, split]
        thresholds, span = thresholds[np.isfinite(thresholds)], None
        if len(thresholds) and not features[own].levels:
            ends = np.quantile(thresholds, [0.05, 0.95], method="nearest").tolist()
            span = list(map(features[own].decode, ends))
        rivals = Counter(chosen[(chosen != own) & (chosen >= 0)].tolist()).most_common(3)
        test = split_entry(model, split)
        entries.append(
            {"node": int(tree.ids[node]), "depth": int(tree.depths[node])}
            | {name: test[name] for name in ("feature", "threshold", "levels") if name in test}
            | {"survival": float((chosen == own).mean()), "threshold_range": span}
            | {"rivals": {features[each].name: times / len(seeds) for each, times in rivals}}
        )
    return entries


def _correlated(version: Version, study: Study) -> list[Entry]:
    shares, features = version.model.importances(), version.model.schema.features
    chosen = [each for each in np.argsort(-shares)[:_COMPARED_FEATURES].tolist() if shares[each]]
    pairs = correlated_pairs(study.dataset, version.training.profiles, chosen)
    return [
        {"features": [features[first].name, features[second].name], "correlation": tie}
        for first, second, tie in sorted(pairs, key=lambda pair: -abs(pair[2]))
    ]
