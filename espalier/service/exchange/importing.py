"""From a model file to a new version."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from espalier.engine.diagnostics.metrics import metrics_from_leaves
from espalier.engine.schema import Feature, Label, label_text
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.exchange.archive import read_archive
from espalier.service.exchange.catboost import read_catboost
from espalier.service.exchange.foreign import Foreign, refusal, to_model
from espalier.service.exchange.lightgbm import read_lightgbm
from espalier.service.exchange.scikit_learn import read_scikit_learn
from espalier.service.exchange.xgboost import read_xgboost
from espalier.service.operations.facts import facts_of
from espalier.service.operations.inheritance import with_inherited_policy, with_losses_named
from espalier.service.operations.progress import Progress
from espalier.service.operations.revise import revised
from espalier.service.options import POLICY, ImportOptions, TrainOptions
from espalier.service.problems import Problem, counted, listed, shown
from espalier.service.store.store import Store
from espalier.service.store.version import Training, Version
from espalier.service.tables.cells import cell_text, level_key
from espalier.service.tables.table import check_names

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


def import_model(
    store: Store, options: ImportOptions, body: bytes, _: Threads, progress: Progress
) -> Version:
    if options.format == "espalier" and (given := options.given(*_OF_THE_MODEL)):
        raise Problem(
            "conflicting_options", f"An espalier file has its own {given[0]}. Leave it out."
        )
    with progress.stage("read"):
        try:
            version, grown = _read(options, body)
        except Problem as problem:
            if problem.code == "newer_format":
                raise Problem(
                    "invalid_model", "The file is from a newer Espalier. Upgrade this one."
                ) from None
            raise
        except Exception as error:  # A file of the wrong shape can fail at any step of its reading.
            cause = (
                f"it lacks {error}"
                if isinstance(error, KeyError)
                else str(error).partition("\n")[0]
            )
            raise Problem(
                "invalid_model",
                f"The body is not a sound {options.format} model: {cause[:200].removesuffix('.')}. "
                f"Check format, save it with {_SAVING[options.format]}, and send it with "
                "--data-binary.",
            ) from None
    if options.description is not None:
        version.facts["description"] = version.options["description"] = options.description
    if options.format != "espalier":  # Which has a policy of its own.
        version = _with_policy(store, options.model, version)
    version = with_losses_named(store, options, version)
    progress.commit(options.model)
    return store.publish(options.model, version, grown, progress.author)


def _with_policy(store: Store, name: str, version: Version) -> Version:
    own = {option: value for option, value in version.options.items() if option not in POLICY}
    notices, schema = list(version.facts["warnings"]), version.model.schema
    options = with_inherited_policy(
        store, TrainOptions(model=name, **own), schema, np.ones(schema.width), notices
    )
    return revised(version, options, None, {}, notices)


def _read(options: ImportOptions, body: bytes) -> tuple[Version, Tree | None]:
    if options.levels and options.format not in ("xgboost", "lightgbm"):
        raise Problem("conflicting_options", "levels is for xgboost and lightgbm. Leave it out.")
    if options.format == "espalier":
        return read_archive(body, options.model)
    foreign = _READERS[options.format](body, options)
    gaps = list(dict.fromkeys([*options.missing_values, *foreign.missing_values]))
    options = options.model_copy(update={"missing_values": gaps})
    is_positional = options.features is None and not all(each.name for each in foreign.features)
    foreign = replace(
        foreign, features=_features(foreign, options), classes=_classes(foreign, options)
    )
    if options.target in (names := [each.name for each in foreign.features]):
        raise Problem(
            "conflicting_options",
            f"A feature is called {shown(options.target)}. Give another target.",
        )
    model = to_model(foreign, options.target)
    of_boosting = (
        "log_loss" if foreign.classes else "poisson" if foreign.link == "log" else "squared_error"
    )
    stated: dict[str, Any] = {"kind": foreign.kind, "criterion": foreign.criterion or of_boosting}
    if model.combination:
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
    settled = TrainOptions(model=options.model, **stated).stored()
    weights, scores, rows = np.ones(model.schema.width), None, None
    if not model.combination:
        scores = metrics_from_leaves(model, weights, foreign.criterion == "squared_error")
        rows = int(model.support[0])
    training = Training(is_positional, weights.tolist(), 1.0, [], rows, options.format)
    nothing: dict[str, Any] = dict.fromkeys(("parent", "dataset", "held_out", "pruning"))
    metrics: dict[str, Any] = {"training": scores, "validation": None}
    facts = facts_of(
        model,
        settled,
        metrics=metrics,
        training=training,
        shrinkage=0.0,
        seconds={},
        notices=foreign.notices,
        **nothing,
    )
    return Version(model, facts, training), None


def _features(foreign: Foreign, options: ImportOptions) -> list[Feature]:
    own = [cell_text(each.name) or f"x{at}" for at, each in enumerate(foreign.features)]
    if len(names := options.features or own) != len(own):
        raise Problem(
            "invalid_option",
            f"features: the model has {counted(len(own), 'feature')}. Name each, in order.",
        )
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
    classes = TypeAdapter(list[Label]).validate_python(
        list(options.classes or foreign.classes), strict=True
    )
    kinds = {float if type(each) is int else type(each) for each in classes}
    is_finite = all(math.isfinite(each) for each in classes if isinstance(each, float))
    if (
        len(set(map(label_text, classes))) != len(classes)
        or len(classes) != len(foreign.classes)
        or len(kinds) > 1
        or not is_finite
    ):
        raise Problem(
            "invalid_option",
            f"classes: the model has {len(foreign.classes)}. Give labels of one type, in order.",
        )
    if classes != list(foreign.classes) and set(classes) == set(foreign.classes):
        raise Problem(
            "invalid_option",
            f"classes: the file's own order is {listed(foreign.classes)}, so these would swap its "
            "predictions. Leave classes out.",
        )
    return classes
