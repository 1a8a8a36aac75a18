"""Importing a model file as a new version."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from espalier.contract.problems import Problem, counted, listed, shown
from espalier.contract.training_options import POLICY, ImportOptions, TrainOptions, VersionOptions
from espalier.contract.version import Version
from espalier.exchange.archive import read_archive
from espalier.exchange.catboost import read_catboost
from espalier.exchange.foreign import Foreign, refusal, to_model
from espalier.exchange.lightgbm import read_lightgbm
from espalier.exchange.scikit_learn import read_scikit_learn
from espalier.exchange.xgboost import read_xgboost
from espalier.operations.context import Context
from espalier.operations.training.inheritance import with_inherited_policy
from espalier.operations.training.publishing import publish, version_of
from espalier.operations.training.revise import revised
from espalier.store.store import Store
from espalier.store.version import LoadedVersion, Training
from espalier.tables.cells.cells import cell_text, level_key
from espalier.tables.cells.table import check_names
from espalier_engine.data.schema import Feature, Label, label_text
from espalier_engine.metrics.scores import metrics_from_leaves
from espalier_engine.training.train import Fit

_READERS = {
    "xgboost": read_xgboost,
    "lightgbm": read_lightgbm,
    "catboost": read_catboost,
    "scikit-learn": read_scikit_learn,
}
_OF_THE_MODEL = ("target", "classes", "features", "missing_values")
_SAVING = {
    "xgboost": 'save_model("model.json")',
    "lightgbm": 'save_model("model.txt")',
    "catboost": 'save_model("model.json", format="json")',
    "scikit-learn": "espalier_client's import_model",
    "espalier": "export?format=espalier",
}


def import_model(options: ImportOptions, body: bytes, context: Context) -> Version:
    """Publish another library's model, or another server's version."""
    if options.format == "espalier" and (given := options.given(*_OF_THE_MODEL)):
        detail = f"An espalier file has its own {given[0]}. Leave it out."
        raise Problem("conflicting_options", detail)
    with context.progress.stage("read"):
        try:
            version = _read(options, body)
        except Problem as problem:
            if problem.code == "newer_format":
                detail = "The file is from a newer Espalier. Upgrade this one."
                raise Problem("invalid_model", detail) from None
            raise
        except Exception as error:  # A file of the wrong shape can fail at any step of its reading.
            first_line = str(error).partition("\n")[0]
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line
            raise Problem(
                "invalid_model",
                f"The body is not a sound {options.format} model: {cause[:200].removesuffix('.')}. "
                f"Check format, save it with {_SAVING[options.format]}, and send it with "
                "--data-binary.",
            ) from None
    if (description := options.description) is not None:
        described = version.options.changed(description=description)
        version = version.with_facts(description=description, options=described)
    if options.format != "espalier":  # Which has a policy of its own.
        version = _with_policy(context.store, version)
    return publish(version, options, context)


def _with_policy(store: Store, version: LoadedVersion) -> LoadedVersion:
    own = TrainOptions(model=version.name, **version.options.model_dump(exclude={*POLICY}))
    notices, schema = list(version.facts.warnings), version.model.schema
    options = with_inherited_policy(store, own, schema, np.ones(schema.width), notices)
    return revised(version, options, notices, {})


def _read(options: ImportOptions, body: bytes) -> LoadedVersion:
    if options.levels and options.format not in ("xgboost", "lightgbm"):
        raise Problem("conflicting_options", "levels is for xgboost and lightgbm. Leave it out.")
    if options.format == "espalier":
        return read_archive(body, options.model)
    foreign = _READERS[options.format](body, options)
    gaps = list(dict.fromkeys([*options.missing_values, *foreign.missing_values]))
    options = options.changed(missing_values=gaps)
    is_positional = options.features is None and not all(each.name for each in foreign.features)
    features = _features(foreign, options)
    foreign = replace(foreign, features=features, classes=_classes(foreign, options))
    if options.target in (names := [each.name for each in features]):
        detail = f"A feature is called {shown(options.target)}. Give another target."
        raise Problem("conflicting_options", detail)
    model = to_model(foreign, options.target)
    of_numbers = "poisson" if foreign.link == "log" else "squared_error"
    of_boosting = "log_loss" if foreign.classes else of_numbers
    stated: dict[str, Any] = {"kind": foreign.kind, "criterion": foreign.criterion or of_boosting}
    if not model.has_leaves:
        stated["n_estimators"] = min(len(model.trees) // max(len(foreign.start), 1), 10_000)
    stated |= {
        "target": options.target,
        "task": model.schema.task,
        "features": names,
        "missing_values": options.missing_values,
        "keep_data": False,
        "prune": False,
        "shrinkage": 0.0,
        "scale_targets": False,
    }
    fit, weights, rows = Fit(model), np.ones(model.schema.width), None
    if model.has_leaves:
        scores = metrics_from_leaves(model, weights, foreign.criterion == "squared_error")
        fit, rows = Fit(model, model.tree, training=scores), int(model.support[0])
    training = Training(is_positional, weights.tolist(), 1.0, [], rows, options.format)
    return version_of(options.model, fit, VersionOptions(**stated), training, foreign.notices, {})


def _features(foreign: Foreign, options: ImportOptions) -> list[Feature]:
    own = [cell_text(each.name) or f"x{at}" for at, each in enumerate(foreign.features)]
    if len(names := options.features or own) != len(own):
        detail = f"features: the model has {counted(len(own), 'feature')}. Name each, in order."
        raise Problem("invalid_option", detail)
    check_names(names)
    gaps = tuple(level_key(label_text(each)) for each in options.missing_values)
    features = [
        replace(
            feature,
            name=name,
            levels=tuple(map(cell_text, feature.levels)),
            missing_values=() if at in foreign.recoded else gaps,
            is_imported=True,
        )
        for at, (feature, name) in enumerate(zip(foreign.features, names, strict=True))
    ]
    if any("" in each.levels or len(set(each.levels)) < len(each.levels) for each in features):
        raise refusal("a level that is empty, or is another but for its spaces", "Rename it")
    return features


def _classes(foreign: Foreign, options: ImportOptions) -> list[Label]:
    given, count = list(options.classes or foreign.classes), len(foreign.classes)
    classes = TypeAdapter(list[Label]).validate_python(given, strict=True)
    kinds = {float if type(each) is int else type(each) for each in classes}
    is_finite = all(math.isfinite(each) for each in classes if isinstance(each, float))
    is_one_each = len(set(map(label_text, classes))) == len(classes) == count
    if not (is_one_each and len(kinds) <= 1 and is_finite):
        detail = f"classes: the model has {count}. Give labels of one type, in order."
        raise Problem("invalid_option", detail)
    if classes != list(foreign.classes) and set(classes) == set(foreign.classes):
        raise Problem(
            "invalid_option",
            f"classes: the file's own order is {listed(foreign.classes)}, so these would swap its "
            "predictions. Leave classes out.",
        )
    return classes
