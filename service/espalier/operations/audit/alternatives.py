"""The price of being readable: what other kinds of model score on a version's own folds."""

from collections.abc import Iterator

import numpy as np

from espalier.contract.training_options import Kind, VersionOptions
from espalier.operations.scoring.outputs import Entry
from espalier.operations.training.recipe import (
    default_max_features,
    recipe_of,
    with_defaults_for_claims,
    with_defaults_of_kind,
)
from espalier.store.version import LoadedVersion
from espalier_engine.data.dataset import Dataset
from espalier_engine.diagnostics.alternatives import try_alternative, usable_rows
from espalier_engine.diagnostics.refits import brief_metrics
from espalier_engine.model.decision import HeldOut
from espalier_engine.training.folds import Folds
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.study import Study

_MOST_BOOSTED_CLASSES = 10
_MOST_FEATURES_OF_A_CARD = 2000  # Its search writes out every zero of a sparse table.
_FEWEST_GROUPS_TO_STOP_EARLY = 20
# What the user's problem is, as against how their model was shaped.
_OF_THE_PROBLEM = {"target", "class_weight", "monotonic", "favourable", "group", "time", "seed"}


def alternatives(version: LoadedVersion, study: Study, folds: Folds, own: HeldOut) -> list[Entry]:
    """List the version's held-out scores, and then those of each other kind."""
    tried = {version.options.kind: (len(study.dataset), own)}
    sample = study.dataset.only(np.flatnonzero(usable_rows(study.dataset, folds)))
    for kind in _kinds(version, study.dataset):
        recipe = _recipe(version.options, kind, study, sample)
        tried[kind] = try_alternative(study, recipe, folds)
    return [
        {"kind": kind, "rows": rows, "validation": brief_metrics(study, held_out)}
        for kind, (rows, held_out) in tried.items()
    ]


def _kinds(version: LoadedVersion, dataset: Dataset) -> Iterator[Kind]:
    schema = dataset.schema
    can_add_up = not schema.several and schema.has_classes < schema.width
    if is_tree := version.model.has_leaves:
        yield "forest"
    if can_add_up and schema.width <= _MOST_BOOSTED_CLASSES:
        yield "boosting"
    is_narrow = schema.width <= 2 and len(schema.features) <= _MOST_FEATURES_OF_A_CARD
    if is_tree and can_add_up and is_narrow:
        yield "scorecard"


def _recipe(own: VersionOptions, kind: str, study: Study, sample: Dataset) -> Recipe:
    """The defaults of a kind, for the sample that it learns from."""
    dataset, schema = study.dataset, study.dataset.schema
    given = own.model_dump(include=_OF_THE_PROBLEM)
    of_classes = "log_loss" if kind == "scorecard" else "gini"
    given["criterion"] = of_classes if schema.has_classes else "squared_error"
    given |= {"criterion": "poisson"} if own.criterion == "poisson" else {}
    given |= {"kind": kind, "max_features": default_max_features(kind, schema)}
    if kind == "forest" and own.monotonic:  # Leaves of one row are slow to pool.
        given["min_samples_leaf"] = 5
    groups = study.recipe.dependence.kept_together
    if groups is not None and len(np.unique(groups)) < _FEWEST_GROUPS_TO_STOP_EARLY:
        given["early_stopping"] = False
    options = with_defaults_for_claims(VersionOptions(**given), sample)
    return recipe_of(with_defaults_of_kind(options, len(sample)), dataset, study.recipe.decision)
