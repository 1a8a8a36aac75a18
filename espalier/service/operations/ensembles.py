"""What the training options mean for a forest or for boosting, and how one is validated."""

import math
from dataclasses import fields, replace
from typing import Any

from espalier.engine.answers import HeldOut
from espalier.engine.ensembles.fitting import Recipe, cross_predict
from espalier.engine.ensembles.forest import out_of_bag
from espalier.engine.ensembles.options import EnsembleOptions
from espalier.engine.model import Model
from espalier.engine.pruning.folds import Folds
from espalier.engine.threads import Threads
from espalier.service.operations.study import Folding, Study, Validation
from espalier.service.options import TrainOptions
from espalier.service.problems import Notice, Problem

_BOOSTING = {"splitter": "histogram", "max_leaf_nodes": 31}


def with_defaults_of_kind(options: TrainOptions, rows: int) -> TrainOptions:
    defaults: dict[str, Any] = {}
    if options.kind == "boosting":  # Leaves of 20 rows would leave a small table unsplit.
        defaults = _BOOSTING | {"min_samples_leaf": min(20, max(rows // 5, 1))}
    unset = {
        name: value for name, value in defaults.items() if name not in options.model_fields_set
    }
    if options.criterion == "log_loss" and options.kind != "boosting":  # As scikit-learn has it.
        unset["criterion"] = "entropy"
    return options.model_copy(update=unset)


def recipe_of(study: Study) -> Recipe:
    options, schema = study.options, study.dataset.schema
    if options.kind == "boosting" and schema.has_classes and schema.width < 2:
        raise Problem("invalid_target", "The target has one class, so there is nothing to boost.")
    growth = replace(
        study.growth,
        max_features=_drawn(options.max_features, len(schema.features)),
        l2=options.l2_regularization if options.kind == "boosting" else 0.0,
    )
    same = options.model_dump(include={field.name for field in fields(EnsembleOptions)})
    return Recipe(growth, EnsembleOptions(**same), study.dependence)


def predict_by_folds(study: Study, threads: Threads, folds: Folds) -> HeldOut:
    return cross_predict(study.weighted, recipe_of(study), folds, threads, study.progress.advance)[
        0
    ]


def validate_ensemble(
    model: Model, study: Study, folding: Folding, threads: Threads, notices: list[Notice]
) -> Validation:
    """A forest needs no folds, unless they are asked for, or its rows depend on each other."""
    needs_folds = folding.is_chosen or any(each is not None for each in study.dependence)
    if study.options.kind == "forest" and not needs_folds:
        if held_out := out_of_bag(study.dataset, model.trees, recipe_of(study).options, threads):
            return study.validation(held_out, "out-of-bag")
    elif folds := study.deal(folding, notices):
        return study.validation(predict_by_folds(study, threads, folds), folds.method)
    return Validation()


def _drawn(wanted: str | float | None, features: int) -> int:
    if isinstance(wanted, int) and wanted > features:
        detail = (
            f"max_features is {wanted}, but there are {features}. Give at most that, or a share."
        )
        raise Problem("invalid_option", detail)
    if isinstance(wanted, str):
        return max(int(math.sqrt(features) if wanted == "sqrt" else math.log2(features)), 1)
    return wanted if isinstance(wanted, int) else max(int((wanted or 1.0) * features), 1)
