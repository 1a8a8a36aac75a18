"""What a forest and boosting score where one tree does: the price of being readable."""

from dataclasses import replace
from typing import Any

import numpy as np

from espalier.engine.answers import HeldOut
from espalier.engine.ensembles.fitting import cross_predict
from espalier.engine.profile import sample_of
from espalier.engine.pruning.folds import Folds
from espalier.engine.threads import Threads
from espalier.service.operations.ensembles import recipe_of, with_defaults_of_kind
from espalier.service.operations.roles import default_max_features
from espalier.service.operations.study import Study
from espalier.service.options import TrainOptions

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 500_000, 25_000, 500
_MOST_BOOSTED_CLASSES = 10
# What the user's problem is, as against how their tree was shaped.
_INHERITED = {"model", "target", "class_weight", "monotonic", "favourable", "group", "time", "seed"}


def alternatives(
    study: Study, folds: Folds, own: HeldOut, threads: Threads
) -> list[dict[str, Any]]:
    """On a large table the ensembles learn from a sample, and are still judged on every row."""
    dataset, schema, kinds = study.dataset, study.dataset.schema, ["forest"]
    most = max(min(_MOST_ROWS, _MOST_CELLS // len(schema.features)), _FEWEST_ROWS)
    usable = np.zeros(len(dataset), np.bool_)
    usable[sample_of(len(dataset), most)] = True
    usable[np.unique(folds.block, return_index=True)[1]] = True
    if not schema.several and schema.has_classes < schema.width <= _MOST_BOOSTED_CLASSES:
        kinds.append("boosting")
    found = [{"kind": "tree", "rows": len(dataset), "validation": study.brief_metrics(own)}]
    for kind in kinds:
        given = study.options.model_dump(include=_INHERITED)
        given["criterion"] = "gini" if schema.has_classes else "squared_error"
        given |= {"criterion": "poisson"} if study.options.criterion == "poisson" else {}
        given |= {"kind": kind, "max_features": default_max_features(kind, schema)}
        if kind == "forest" and study.options.monotonic:  # Leaves of one row are slow to pool.
            given["min_samples_leaf"] = 5
        other = replace(study, options=with_defaults_of_kind(TrainOptions(**given), len(dataset)))
        held_out, _ = cross_predict(study.weighted, recipe_of(other), folds, threads, usable=usable)
        found.append(
            {"kind": kind, "rows": int(usable.sum()), "validation": study.brief_metrics(held_out)}
        )
    return found
