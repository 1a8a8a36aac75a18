"""The price of being readable: what other kinds of model score on a version's own folds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from espalier.contract.training_options import Kind, VersionOptions
from espalier.operations.scoring.outputs import Entry
from espalier.operations.training.recipe import (
    default_max_features,
    recipe_of,
    with_defaults_of_kind,
)
from espalier.store.version import LoadedVersion
from espalier_engine.data.dataset import Dataset
from espalier_engine.diagnostics.refits import (
    brief_metrics,
    ensemble_rows,
    try_ensemble,
    usable_rows,
)
from espalier_engine.model.decision import HeldOut
from espalier_engine.runtime.threads import no_progress
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.folds import Folds
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.scorecards import choose_splits
from espalier_engine.training.study import Study

_MOST_BOOSTED_CLASSES = 10
_MOST_FEATURES_OF_A_CARD = 2000  # Its search writes out every zero of a sparse table.
_EVENTS_IN_A_LEAF, _FEWEST_LEAVES = 50, 20  # In an ensemble of rates. The second comes first.
_FEWEST_TO_STOP_EARLY = 20  # Rows, or groups.
# What the user's problem is, as against how their model was shaped.
_OF_THE_PROBLEM = {"target", "class_weight", "monotonic", "favourable", "group", "time", "seed"}


def alternatives(version: LoadedVersion, study: Study, folds: Folds, own: HeldOut) -> list[Entry]:
    """List the version's held-out scores, and then those of each other kind."""
    tried = {version.options.kind: (len(study.dataset), own)}
    for kind in _kinds(version, study.dataset):
        attempt = _try_scorecard if kind == "scorecard" else try_ensemble
        tried[kind] = attempt(study, _recipe(version.options, kind, study), folds)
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


def _recipe(own: VersionOptions, kind: str, study: Study) -> Recipe:
    dataset, schema = study.dataset, study.dataset.schema
    given = own.model_dump(include=_OF_THE_PROBLEM)
    of_classes = "log_loss" if kind == "scorecard" else "gini"
    given["criterion"] = of_classes if schema.has_classes else "squared_error"
    given |= {"criterion": "poisson"} if own.criterion == "poisson" else {}
    given |= {"kind": kind, "max_features": default_max_features(kind, schema)}
    if kind == "forest" and own.monotonic:  # Leaves of one row are slow to pool.
        given["min_samples_leaf"] = 5
    if kind != "scorecard" and schema.targets[0].is_rate:
        given |= _restraints(kind, study)
    options = with_defaults_of_kind(VersionOptions(**given), len(dataset))
    return recipe_of(options, dataset, study.recipe.decision)


def _restraints(kind: str, study: Study) -> Entry:
    """The options that keep an ensemble of rates from fitting single events, as defaults do."""
    dataset, groups = study.dataset, study.recipe.dependence.kept_together
    rows = round(_EVENTS_IN_A_LEAF / dataset.has_event.mean())
    can_spare = len(dataset if groups is None else np.unique(groups)) >= _FEWEST_TO_STOP_EARLY
    return {
        "min_samples_leaf": min(rows, max(ensemble_rows(dataset) // _FEWEST_LEAVES, 1)),
        "early_stopping": kind == "boosting" and can_spare,
    }


def _try_scorecard(study: Study, recipe: Recipe, folds: Folds) -> tuple[int, HeldOut]:
    """Cross-validate a card, whose size the folds choose as they do in training.

    Of a large table it learns from the ensembles' sample, and is tested on every row as they are.
    """
    assert recipe.ensemble
    dataset = study.weighted
    rows = np.flatnonzero(usable_rows(dataset, folds))
    own = folds._replace(block=folds.block[rows], purged=tuple(each[rows] for each in folds.purged))
    if not all(folds.learned(fold)[rows].any() for fold in range(folds.size)):
        rows, own = np.arange(len(dataset)), folds
    sample = dataset.only(rows)
    splits, held_out = choose_splits(sample, recipe, own, study.threads, no_progress)
    if len(sample) == len(dataset):
        return len(rows), held_out
    sized = replace(recipe, ensemble=replace(recipe.ensemble, chosen_splits=splits))

    def predict(fold: int) -> np.ndarray:
        card = fit_ensemble(sample, sized, kept=folds.learned(fold)[rows])
        return card.score_dataset(dataset, folds.tested(fold)).values

    return len(rows), folds.pooled(study.threads.map(predict, range(folds.size)))
