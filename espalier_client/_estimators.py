"""A fitted scikit-learn model as plain arrays, so that no pickle ever travels."""

import json
from typing import Any

from espalier_client._cells import plain_cell
from espalier_client._errors import EspalierError

_KINDS = {
    f"{name}{role}": kind
    for name, kind in {
        "DecisionTree": "tree",
        "ExtraTree": "tree",
        "RandomForest": "forest",
        "ExtraTrees": "extra_trees",
        "HistGradientBoosting": "boosting",
    }.items()
    for role in ("Classifier", "Regressor")
}
_LINKS = {
    "IdentityLink": "identity",
    "LogLink": "log",
    "LogitLink": "logit",
    "MultinomialLogit": "softmax",
}
_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def estimator_json(estimator: Any) -> bytes:
    name = type(estimator).__name__
    if name not in _KINDS or not type(estimator).__module__.startswith("sklearn."):
        raise _refusal(f"A {name} cannot be converted. Give a file, or one of {', '.join(_KINDS)}.")
    if not hasattr(estimator, "n_features_in_"):
        raise _refusal(f"The {name} has not been fitted.")
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise _refusal("A model of several targets cannot be converted. Fit one for each.")
    count = estimator.n_features_in_
    model = {
        "kind": _KINDS[name],
        "features": list(map(str, getattr(estimator, "feature_names_in_", [""] * count))),
        "classes": list(map(plain_cell, getattr(estimator, "classes_", ()))),
        "levels": [None] * count,
    }
    if _KINDS[name] == "boosting":
        return json.dumps(model | _boosting(estimator)).encode()
    if getattr(estimator, "is_categorical_", None) is not None:
        raise _refusal(f"A {name} with categorical_features cannot be converted. Encode them.")
    trees = [_tree(each.tree_) for each in getattr(estimator, "estimators_", [estimator])]
    criterion = _CRITERIA.get(estimator.criterion, estimator.criterion)
    return json.dumps(
        model | {"trees": trees, "link": "mean", "start": [], "criterion": criterion}
    ).encode()


def _tree(tree: Any) -> dict[str, Any]:
    arrays = {
        "left": tree.children_left,
        "right": tree.children_right,
        "feature": tree.feature,
        "threshold": tree.threshold,
        "gaps_left": tree.missing_go_to_left,
        "value": tree.value,
        "weight": tree.weighted_n_node_samples,
        "rows": tree.n_node_samples,
        "impurity": tree.impurity,
    }
    return {name: array.tolist() for name, array in arrays.items()}


def _boosting(estimator: Any) -> dict[str, Any]:
    """scikit-learn shows these trees only through private attributes."""
    columns = list(range(estimator.n_features_in_))
    levels: list[list[Any] | None] = [None] * len(columns)
    if estimator._preprocessor is not None:  # It numbers the levels, and puts their columns first.
        columns.sort(key=lambda each: not estimator.is_categorical_[each])
        known = estimator._preprocessor.named_transformers_["encoder"].categories_
        for column, values in zip(columns, known, strict=False):
            levels[column] = [cell for cell in map(plain_cell, values) if cell is not None]
    trees = []
    for tree in (tree for turn in estimator._predictors for tree in turn):
        nodes, sets = tree.nodes, []
        for node in (nodes["is_categorical"] > nodes["is_leaf"]).nonzero()[0].tolist():
            bits = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].tolist()
            count = len(levels[columns[nodes["feature_idx"][node]]] or ())
            sets.append([node, [at for at in range(count) if bits[at >> 5] >> (at & 31) & 1]])
        fields = {"right": "right", "threshold": "num_threshold", "gaps_left": "missing_go_to_left"}
        fields |= {"value": "value", "weight": "count", "gain": "gain"}
        trees.append(
            {name: nodes[field].tolist() for name, field in fields.items()}
            | {"left": [left or -1 for left in nodes["left"].tolist()], "sets": sets}
            | {"feature": [columns[each] for each in nodes["feature_idx"].tolist()]}
        )
    link = type(estimator._loss.link).__name__
    start = estimator._baseline_prediction.ravel().tolist()
    return {
        "trees": trees,
        "levels": levels,
        "link": _LINKS.get(link, link),
        "start": start,
        "criterion": None,
    }


def _refusal(detail: str) -> EspalierError:
    return EspalierError("not_importable", detail)
