"""The engine's recipe, from the training options."""

import math
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from espalier.contract.editing import EditOptions
from espalier.contract.options import DiagnoseOptions
from espalier.contract.problems import Problem, shown
from espalier.contract.training_options import APPLIES, PruneOptions, VersionOptions
from espalier.store.version import trends_of
from espalier.tables.cells.targets import find_class
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.metrics.losses import NUMBER_METRICS, Metric, default_metric
from espalier_engine.model.decision import Decision
from espalier_engine.model.scorecard import Points
from espalier_engine.runtime.arrays import Floats
from espalier_engine.training.recipe import EnsembleOptions, Recipe

_ROWS_FOR_A_CURVE = 7  # As in rpart.
ADDITIVE = ("boosting", "scorecard")  # The kinds whose trees add up to log odds.
_ROWS_TO_STOP_EARLY, _CLAIMED_TO_STOP_EARLY = 1000, 20
SIZING = ("max_depth", "max_leaf_nodes", "ccp_alpha", "min_impurity_decrease")

Given = TypeVar("Given", bound=VersionOptions)


def with_defaults_of_kind(options: Given, rows: int) -> Given:
    """Fill in the defaults that depend on the kind of model."""
    unset: dict[str, Any] = {
        name: default
        for name, applies in APPLIES.items()
        if (default := getattr(applies, f"{options.kind}_default", None))
    }
    if options.event is not None:
        unset["min_samples_leaf"] = _ROWS_FOR_A_CURVE
    unset = {name: each for name, each in unset.items() if name not in options.model_fields_set}
    if options.criterion == "log_loss" and options.kind not in ADDITIVE:  # As scikit-learn has it.
        unset["criterion"] = "entropy"
    if "min_samples_leaf" in unset:  # The usual size would leave a small table unsplit.
        unset["min_samples_leaf"] = min(unset["min_samples_leaf"], max(rows // 5, 1))
    return options.changed(**unset)


def with_defaults_for_claims(options: Given, dataset: Dataset) -> Given:
    """Size an ensemble of rates by its claims, which are far fewer than its rows.

    With the usual defaults it fits their noise, and can do worse than one flat rate.
    """
    if options.kind in ("tree", "scorecard") or dataset.exposure is None:
        return options
    rows, claimed = len(dataset), max(int(dataset.has_event.sum()), 1)
    # On average, a leaf then has the square root of the number of rows with a claim.
    unset: dict[str, Any] = {"min_samples_leaf": max(int(rows / max(math.sqrt(claimed), 5)), 1)}
    if options.kind == "boosting" and not options.given("n_estimators"):
        unset["early_stopping"] = rows >= _ROWS_TO_STOP_EARLY and claimed >= _CLAIMED_TO_STOP_EARLY
    return options.changed(**{n: each for n, each in unset.items() if not options.given(n)})


def recipe_of(options: VersionOptions, dataset: Dataset, decision: Decision) -> Recipe:
    """Translate settled options into a recipe, which takes the rows to be independent."""
    schema, ensemble = dataset.schema, None
    growth = _growth(options, dataset, decision)
    if options.kind == "boosting" and schema.has_classes and schema.width < 2:
        raise Problem("invalid_target", "The target has one class, so there is nothing to boost.")
    if options.kind == "scorecard" and schema.has_classes and schema.width != 2:
        raise Problem(
            "invalid_target",
            f"A scorecard is for two classes or a number, and {shown(schema.target.name)} has "
            f"{schema.width:,}. Merge the classes into two, or train another kind.",
        )
    if options.kind != "tree":
        ensemble = EnsembleOptions(**_shared_fields(options, EnsembleOptions))
        ensemble = replace(ensemble, points=_points(options, schema))
    return Recipe(
        growth,
        ensemble,
        decision,
        class_weights=None if options.class_weight is None else class_weights(options, dataset),
        scale_targets=options.scale_targets,
        prune=options.prune,
        is_sized=bool(options.given(*SIZING)),
        shrinkage=options.shrinkage,
        folds=folds_given(options),
        seed=options.seed,
    )


def _points(options: VersionOptions, schema: Schema) -> Points | None:
    if options.points is None:
        return None
    if not schema.has_classes or options.favourable is None:
        remedy = "so give that too" if schema.has_classes else "so it needs two classes"
        raise Problem("conflicting_options", f"points scales the odds of favourable, {remedy}.")
    return Points(**options.points, label=schema.target.classes.index(options.favourable))


def folds_given(
    options: VersionOptions | PruneOptions | EditOptions | DiagnoseOptions,
) -> int | None:
    """Return the number of folds that the caller asked for, or None if they left it out."""
    if options.folds == 1:
        raise Problem("invalid_option", "folds is 1. It should be at least 2, or 0 for none.")
    return options.folds if options.given("folds") else None


def metric_of(options: VersionOptions, schema: Schema, chosen: Metric | None) -> Metric:
    """Return the chosen metric, if it suits the task, or else the default."""
    default = default_metric(schema, options.criterion)
    if chosen and (chosen in NUMBER_METRICS) == schema.has_classes:
        detail = f"metric {chosen} does not suit a {schema.task}. Try {default}."
        raise Problem("conflicting_options", detail)
    if chosen == "deviance" != default or (
        schema.task == "survival" and chosen not in (None, default)
    ):
        detail = f"metric {chosen} does not suit the criterion {options.criterion}. Try {default}."
        raise Problem("conflicting_options", detail)
    return chosen or default


def class_weights(options: VersionOptions, dataset: Dataset) -> Floats:
    target, weights = dataset.schema.targets[0], np.ones(dataset.schema.width)
    if options.class_weight is None:
        return weights
    if not target.classes:
        raise Problem("conflicting_options", "class_weight needs classes. For rows, use weight.")
    if options.class_weight == "balanced":
        totals = dataset.class_totals()
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=weights, where=totals > 0)
        return weights
    for label, weight in options.class_weight.items():
        weights[find_class(target, label, "class_weight")] = weight
    return weights


def default_max_features(kind: str, schema: Schema) -> str | float | None:
    if kind in ("tree", "scorecard"):
        return None
    return "sqrt" if schema.has_classes and kind != "boosting" else 1.0


def _shared_fields(
    options: VersionOptions, kind: type[GrowthOptions | EnsembleOptions]
) -> dict[str, Any]:
    return options.model_dump(include={each.name for each in fields(kind)})


def _growth(options: VersionOptions, dataset: Dataset, decision: Decision) -> GrowthOptions:
    growth, schema = _shared_fields(options, GrowthOptions), dataset.schema
    for name, least in (("min_samples_leaf", 1), ("min_samples_split", 2)):
        if growth[name] < 1:
            growth[name] = max(math.ceil(round(growth[name] * len(dataset), 9)), least)
    growth |= {"loss": decision.loss, "trends": _trends(options, schema)}
    growth["steps"] = _steps(options, schema)
    # One tree's rates can be shrunk away from 0, and an ensemble's cannot.
    growth["allows_zero"] = options.kind == "tree" and schema.targets[0].is_rate
    growth["is_dense"] = options.kind == "scorecard"
    if options.kind != "tree":
        growth["max_features"] = _features_drawn(options.max_features, len(schema.features))
    return GrowthOptions(**growth, l2=options.l2_regularization * (options.kind == "boosting"))


def _trends(options: VersionOptions, schema: Schema) -> tuple[int, ...]:
    """Check and translate the monotonic constraints. `favourable` must be settled."""
    if not options.monotonic:
        return ()
    classes = schema.target.classes
    if classes and len(classes) != 2:
        detail = "monotonic needs a regression, or exactly two classes."
        raise Problem("conflicting_options", detail)
    if classes and options.favourable is None:
        detail = "monotonic constrains the probability of favourable, so give that too."
        raise Problem("conflicting_options", detail)
    by_name = {feature.name: feature for feature in schema.features}
    for name in options.monotonic:
        if name not in by_name or by_name[name].takes_subsets:
            raise Problem(
                "conflicting_options",
                f"monotonic: {shown(name)} is not a feature with an order. It must be a number, a "
                "date, or a category that is named in ordered.",
            )
    return trends_of(options, schema)


def _steps(options: VersionOptions, schema: Schema) -> tuple[float, ...]:
    """Check the steps, and give each feature its own, or 0."""
    if not options.steps:
        return ()
    types = {feature.name: feature.type for feature in schema.features}
    for name in options.steps:
        if (found := types.get(name)) != "number":
            remedy = ' thresholds "round" cuts it at the start of a year, month or day.'
            raise Problem(
                "conflicting_options",
                f"steps: {shown(name)} is {f'a {found}' if found else 'not a feature'}, and only "
                f"a feature of numbers has multiples. Leave it out.{remedy * (found == 'date')}",
            )
    return tuple(options.steps.get(name, 0.0) for name in types)


def _features_drawn(wanted: str | float | None, features: int) -> int:
    if isinstance(wanted, int) and wanted > features:
        detail = (
            f"max_features is {wanted}, but there are {features}. Give at most that, or a share."
        )
        raise Problem("invalid_option", detail)
    if isinstance(wanted, str):
        return max(int(math.sqrt(features) if wanted == "sqrt" else math.log2(features)), 1)
    return wanted if isinstance(wanted, int) else max(int((wanted or 1.0) * features), 1)
