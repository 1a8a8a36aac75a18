"""How sound a version is, judged by growing it again from its kept table."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from espalier.contract.options import DiagnoseOptions
from espalier.contract.problems import Problem
from espalier.operations.audit.alternatives import alternatives
from espalier.operations.audit.calibration import calibration
from espalier.operations.audit.importance import importance_entries, importance_notices
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.operations.scoring.rules import branches_of, split_entry
from espalier.operations.training.notices import remarks_of
from espalier.operations.training.recipe import folds_given, metric_of
from espalier.operations.training.table import require_folds, require_kept_table
from espalier.store.serving import champion_notices
from espalier.store.version import LoadedVersion
from espalier.tables.submission import TableSource
from espalier_engine.data.dataset import Dataset
from espalier_engine.diagnostics.importance import correlated_pairs, permutation_losses
from espalier_engine.diagnostics.refits import depth_curve, pruning_curve, refit
from espalier_engine.diagnostics.stability import resample_top_splits, top_splits
from espalier_engine.metrics.losses import Metric
from espalier_engine.model.decision import HeldOut
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.training.ensembles import cross_predict
from espalier_engine.training.study import Study

_COMPARED_FEATURES = 50


def diagnose(options: DiagnoseOptions, source: TableSource, context: Context) -> Entry:
    """Grow the tree again from its kept table: depth, stability and held-out importance."""
    if source is not None:
        raise Problem("invalid_body", "/diagnose uses the kept table. Send others to /evaluate.")
    store, progress = context.store, context.progress
    with progress.stage("read"):
        version = store.with_grown_tree(options.model, options.version)
        study = require_kept_table(store, version).study(context)
        notices = champion_notices(store.history(options.model), options.version, version)
    notices += (each for each in version.facts.warnings if each["code"] == "worse_later")
    model, dataset = version.model, study.dataset
    answer = version.heading | dict.fromkeys(("depth_curve", "best_depth", "pruning_curve"))
    answer |= dict.fromkeys(("resamples", "stability", "alternatives"))
    metric = metric_of(version.options, model.schema, options.metric)
    folds = require_folds(study, folds_given(options), options.seed)
    shuffle = partial(_shuffled, metric, options.repeats, options.seed)
    if model.has_leaves:
        with progress.stage("fit"):
            refits = refit(version.fit, version.pruning_path(), study, folds)
            fold_models = ((replace(model, trees=(t.tree,)), t.rows) for t in refits.trials)
            rises = [shuffle(each, dataset, rows) for each, rows in fold_models]
            held_out, shrinkage = study.pooled(refits.trials), version.facts.shrinkage
            answer["depth_curve"] = curve = depth_curve(study, folds, shrinkage, metric)
            answer["pruning_curve"] = as_entries(pruning_curve(refits, shrinkage, study, metric))
            answer["best_depth"] = min(curve, key=lambda each: each["error"])["depth"]
        with progress.stage("validate"):
            answer["resamples"] = options.resamples
            answer["stability"] = _stability(model, study, options)
    else:
        with progress.stage("validate"):
            threads, advance = study.threads, progress.advance
            held_out, rises = cross_predict(
                study.weighted, study.recipe, folds, threads, advance, inspect=shuffle
            )
    if options.compare and (model.has_leaves or model.has_points):
        with progress.stage("validate"):
            answer["alternatives"] = alternatives(version, study, folds, held_out)
    shuffled = np.concatenate(rises)
    return answer | {
        "metric": metric,
        "folds": folds.size,
        "calibration": _calibration(study, held_out),
        "importance": importance_entries(model, shuffled),
        "correlated": _correlated(version, study),
        "warnings": [*notices, *remarks_of(study), *importance_notices(model, dataset, shuffled)],
    }


def _shuffled(
    metric: Metric, repeats: int, seed: int, model: Model, dataset: Dataset, rows: Ints
) -> Floats:
    return permutation_losses(model, dataset.take(rows), metric, repeats, seed)


def _calibration(study: Study, held_out: HeldOut) -> list[Entry]:
    (scored, rows), groups = held_out, study.recipe.dependence.kept_together
    clusters = None if groups is None else groups[rows]
    return calibration(scored, study.dataset.only(rows), clusters)


def _stability(model: Model, study: Study, options: DiagnoseOptions) -> list[Entry]:
    tree, features, growth = model.tree, model.schema.features, study.recipe.growth
    seeds = range(first := options.seed * options.resamples, first + options.resamples)
    groups, advance = study.recipe.dependence.kept_together, study.progress.advance
    found = resample_top_splits(tree, study.weighted, growth, groups, seeds, study.threads, advance)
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
            | {"branch": next(branches_of(model, split))}
            | {"survival": float((chosen == own).mean()), "threshold_range": span}
            | {"rivals": {features[each].name: times / len(seeds) for each, times in rivals}}
        )
    return entries


def _correlated(version: LoadedVersion, study: Study) -> list[Entry]:
    shares, features = version.model.importances(), version.model.schema.features
    chosen = [each for each in np.argsort(-shares)[:_COMPARED_FEATURES].tolist() if shares[each]]
    pairs = correlated_pairs(study.dataset, version.training.profiles, chosen)
    return [
        {"features": [features[first].name, features[second].name], "correlation": tie}
        for first, second, tie in sorted(pairs, key=lambda pair: -abs(pair[2]))
    ]
