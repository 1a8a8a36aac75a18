"""A fitted model as its library's own file or as plain arrays, so that no pickle ever travels."""

import json
import re
import sys
import tempfile
from pathlib import Path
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
_OLDEST, _NEWEST = (1, 3), (1, 10)  # Of scikit-learn, whose arrays may change in any release.


def estimator_file(model: Any, options: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
    """The body that imports a fitted model, and `options` with what only the model knows."""
    name, library = type(model).__name__, type(model).__module__.partition(".")[0]
    if library == "sklearn" and name in _KINDS:
        return _scikit_learn(model), {"format": "scikit-learn"} | options
    is_lightgbm_estimator = library == "lightgbm" and hasattr(model, "fit")
    can_save = is_lightgbm_estimator or (hasattr(model, "save_model") and name != "CVBooster")
    if library not in ("xgboost", "lightgbm", "catboost") or not can_save:
        raise _refusal(
            f"A {name} cannot be converted. Give a file, a model of XGBoost, LightGBM or CatBoost, "
            f"or one of {', '.join(_KINDS)}."
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        try:  # Each library's file holds, or marks, the rounds that this object predicts with.
            saver = model.booster_ if is_lightgbm_estimator else model
            saver.save_model(str(path), **({"format": "json"} if library == "catboost" else {}))
        except Exception as error:
            raise _refusal(f"The {name} cannot be saved. Has it been fitted? {error}") from error
        content = path.read_bytes()
    if library == "xgboost" and hasattr(model, "missing"):
        content = _with_missing(content, model.missing)
    if is_lightgbm_estimator and hasattr(model, "classes_") and options.get("classes") is None:
        options = options | {"classes": model.classes_}
    return content, {"format": library} | options


def _with_missing(content: bytes, missing: float | None) -> bytes:
    """XGBoost's file with the estimator's `missing`, where releases before 2.0 wrote it."""
    file = json.loads(content)
    attributes = file["learner"]["attributes"]
    about = json.loads(attributes.get("scikit_learn", "{}"))
    about["missing"] = None if missing is None else float(missing)
    attributes["scikit_learn"] = json.dumps(about)
    return json.dumps(file, separators=(",", ":")).encode()


def _scikit_learn(estimator: Any) -> bytes:
    name, release = type(estimator).__name__, sys.modules["sklearn"].__version__
    if not _OLDEST <= tuple(map(int, re.findall(r"\d+", release)[:2])) <= _NEWEST:
        raise _refusal(
            f"This client does not know the trees of scikit-learn {release}. Upgrade it, or fit "
            "the model with {}.{} to {}.{}.".format(*_OLDEST, *_NEWEST)
        )
    if not hasattr(estimator, "n_features_in_"):
        raise _refusal(f"The {name} has not been fitted.")
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise _refusal("A model of several targets cannot be converted. Fit one for each.")
    count = estimator.n_features_in_
    model: dict[str, Any] = {
        "kind": _KINDS[name],
        "features": list(map(str, getattr(estimator, "feature_names_in_", [""] * count))),
        "classes": list(map(plain_cell, getattr(estimator, "classes_", ()))),
        "levels": [None] * count,
    }
    if _KINDS[name] == "boosting":
        return json.dumps(model | _boosting(estimator)).encode()
    if getattr(estimator, "is_categorical_", None) is not None:
        raise _refusal(f"A {name} with categorical_features cannot be converted. Encode them.")
    members = getattr(estimator, "estimators_", [estimator])
    trees = [_tree(each.tree_, bool(model["classes"])) for each in members]
    criterion = _CRITERIA.get(estimator.criterion, estimator.criterion)
    model |= {"trees": trees, "link": "mean", "start": [], "criterion": criterion}
    return json.dumps(model).encode()


def _tree(tree: Any, has_classes: bool) -> dict[str, Any]:
    value = tree.value
    totals = value.sum(axis=2, keepdims=True)
    if has_classes and abs(totals - 1).max() > 1e-9:  # Counts, as before 1.4.
        value = value / totals
    arrays = {
        "left": tree.children_left,
        "right": tree.children_right,
        "feature": tree.feature,
        "threshold": tree.threshold,
        "gaps_left": tree.missing_go_to_left,
        "value": value,
        "weight": tree.weighted_n_node_samples,
        "rows": tree.n_node_samples,
        "impurity": tree.impurity,
    }
    return {name: array.tolist() for name, array in arrays.items()}


def _boosting(estimator: Any) -> dict[str, Any]:
    """A histogram booster's trees, which scikit-learn shows only through private attributes."""
    columns = list(range(estimator.n_features_in_))
    levels: list[list[Any] | None] = [None] * len(columns)
    is_coded = not hasattr(estimator, "_preprocessor")  # Before 1.4, a level is its own bit.
    if is_coded and estimator.is_categorical_ is not None:
        for column in estimator.is_categorical_.nonzero()[0]:
            levels[column] = list(map(int, estimator._bin_mapper.bin_thresholds_[column]))
    elif not is_coded and estimator._preprocessor is not None:
        # It numbers the levels, and puts their columns first.
        columns.sort(key=lambda each: not estimator.is_categorical_[each])
        known = estimator._preprocessor.named_transformers_["encoder"].categories_
        for column, values in zip(columns, known, strict=False):
            levels[column] = [cell for cell in map(plain_cell, values) if cell is not None]
    trees = []
    for tree in (tree for turn in estimator._predictors for tree in turn):
        nodes, sets = tree.nodes, []
        for node in (nodes["is_categorical"] > nodes["is_leaf"]).nonzero()[0].tolist():
            bits = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].tolist()
            own = levels[columns[nodes["feature_idx"][node]]] or []
            codes = enumerate(own if is_coded else range(len(own)))
            sets.append([node, [at for at, code in codes if bits[code >> 5] >> (code & 31) & 1]])
        fields = {"right": "right", "threshold": "num_threshold", "gaps_left": "missing_go_to_left"}
        fields |= {"value": "value", "weight": "count", "gain": "gain"}
        trees.append(
            {name: nodes[field].tolist() for name, field in fields.items()}
            | {"left": [left or -1 for left in nodes["left"].tolist()], "sets": sets}
            | {"feature": [columns[each] for each in nodes["feature_idx"].tolist()]}
        )
    link = type(estimator._loss.link).__name__
    link, start = _LINKS.get(link, link), estimator._baseline_prediction.ravel().tolist()
    return {"trees": trees, "levels": levels, "link": link, "start": start, "criterion": None}


def _refusal(detail: str) -> EspalierError:
    return EspalierError("not_importable", detail)
