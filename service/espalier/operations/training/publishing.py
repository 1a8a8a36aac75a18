"""The last steps of every operation that makes a version: describing it, and storing it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast

import numpy as np

from espalier.contract.options import OfModel, Publishing
from espalier.contract.problems import Notice, Problem, one_of_each
from espalier.contract.training_options import VersionOptions
from espalier.contract.version import Feature, Pruning, ScoresOfVersion, Version
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import by_output, classes_of
from espalier.operations.scoring.rules import nodes
from espalier.operations.training.inheritance import dropped_notices
from espalier.operations.training.notices import model_notices
from espalier.store.version import LoadedVersion, SetAside, Training, headline_scores
from espalier_engine.metrics.cutoffs import as_served
from espalier_engine.metrics.scores import Metrics, class_metrics, metrics_from_leaves
from espalier_engine.metrics.uncertainty import with_intervals
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats
from espalier_engine.training.study import Validation
from espalier_engine.training.train import Fit

_DECIDED = ("accuracy", "recall", "precision", "confusion_matrix", "loss")


def version_of(
    name: str,
    fit: Fit,
    options: VersionOptions,
    training: Training,
    notices: Sequence[Notice],
    seconds: dict[str, float],
    parent: int | None = None,
    dataset: str | None = None,
    set_aside: SetAside | None = None,
) -> LoadedVersion:
    """Describe a fit as a version that is not yet published."""
    model, schema, weights = fit.model, fit.model.schema, np.array(training.class_weights)
    validation = _at_cutoff(model, weights, fit.validation)
    forward = _at_cutoff(model, weights, fit.forward)
    holdout = set_aside and _holdout_metrics(fit, set_aside)
    fit = replace(fit, validation=validation, forward=forward, holdout=holdout)
    metrics = {"training": fit.training, "validation": validation.metrics}
    metrics |= {"forward": forward.metrics} if forward.metrics else {}
    metrics |= {"holdout": holdout} if holdout else {}
    facts = Version(
        model=name,
        version=None,
        parent=parent,
        digest=model.digest(),
        created=now(),
        description=options.description,
        kind=options.kind,
        task=schema.task,
        target=by_output(schema, [target.name for target in schema.targets]),
        classes=classes_of(schema),
        features=_features(model, options.features or ()),
        options=VersionOptions.model_construct(**vars(options)),  # Less a request's own.
        dataset=dataset,
        rows=training.rows,
        samples=training.described_samples(),
        imported_from=training.library,
        trees=len(model.trees),
        leaves=sum(tree.n_leaves for tree in model.trees),
        depth=max(tree.depth for tree in model.trees),
        scores=headline_scores(fit),
        metrics=cast(ScoresOfVersion, metrics),
        pruning=cast(Pruning | None, fit.pruning),
        edits=training.edits,
        shrinkage=fit.finish.shrinkage,
        seconds=seconds,
        warnings=one_of_each([*notices, *model_notices(fit, options)]),
    )
    return LoadedVersion(facts, fit, training, set_aside=set_aside)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def publish(
    version: LoadedVersion, request: OfModel, context: Context, table: bytes | None = None
) -> Version:
    """Store a version, with its table if that is new, or only show it if the request says so."""
    lacks = dropped_notices(context.store, request, version)
    version = version.with_facts(warnings=[*version.facts.warnings, *lacks])
    if not isinstance(request, Publishing) or request.publish:
        context.commit(version.name)
        return context.store.publish(version, context.author, table)
    _, caller, may_audit = context.author
    if (parent := version.facts.parent) and not may_audit:
        require_trainer(context.store.history(version.name).publish_event(parent), caller)
    return replace(version.facts, nodes=nodes(version) if version.model.has_leaves else None)


def require_trainer(published: dict[str, Any], caller: str | None) -> None:
    """Refuse a caller who may not audit, unless they trained this version."""
    if published.get("trainer") != caller:
        raise Problem(
            "forbidden",
            f"The key {caller} did not train version {published['version']}, so reading it needs "
            "the scope audit.",
        )


def metrics_without_rows(model: Model, relative: LoadedVersion) -> Metrics | None:
    """Derive training metrics from a version of the same training. Imported ensembles have none."""
    if (fitted := relative.fit.fitted) is not None:
        return class_metrics(model.schema.target, fitted, model.decision)
    if not model.has_leaves:
        return None
    is_variance = relative.options.criterion == "squared_error"
    return metrics_from_leaves(model, np.array(relative.training.class_weights), is_variance)


def _holdout_metrics(fit: Fit, set_aside: SetAside) -> Metrics:
    """Score the held-out rows afresh, so that no version has the figures of another."""
    model, rows = fit.model, set_aside.rows
    assert rows
    scored, outcomes = rows.scored(model, fit.grown), rows.outcomes(model.schema)
    metrics = with_intervals(scored, outcomes, model.decision, rows.clusters)
    return {"method": "holdout", "optimistic": set_aside.is_optimistic} | metrics


def _at_cutoff(model: Model, class_weights: Floats, validation: Validation) -> Validation:
    """Rescore held-out decisions as the model's own cutoff would make them.

    Likewise for a tree that gives every row one class, whatever the folds' trees gave.
    """
    metrics, scores = validation
    if not (metrics and scores and model.has_leaves):
        return validation
    if not model.decision.cutoff and np.ptp(model.at_nodes.decided[0, ~model.tree.is_split]):
        return validation
    served = as_served(model, class_weights, scores, metrics["method"])
    decided = class_metrics(model.schema.target, served, model.decision)
    return Validation(metrics | {n: decided[n] for n in _DECIDED if n in decided}, scores)


def _features(model: Model, table_order: Sequence[str]) -> list[Feature]:
    required, importances = set(model.features.tolist()), model.importances().tolist()
    described = {}
    for index, feature in enumerate(model.schema.features):
        described[feature.name] = entry = Feature(
            name=feature.name,
            type=feature.type,
            required=index in required,
            importance=importances[index],
        )
        if feature.is_clock:
            entry["clock"] = True
        if feature.levels:
            entry["levels"], entry["ordered"] = list(feature.levels), feature.ordered
        elif feature.low is not None and feature.high is not None:
            entry["range"] = cast(Any, [feature.decode(feature.low), feature.decode(feature.high)])
    return [described[name] for name in table_order]
