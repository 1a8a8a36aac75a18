"""Reading CatBoost's JSON. It sends a row right when its float32 is above the border."""

from typing import Any

import numpy as np
from pydantic_core import from_json

from espalier.contract.problems import shown
from espalier.contract.training_options import ImportOptions
from espalier.exchange.foreign import (
    Foreign,
    ForeignTree,
    check_fields,
    floats,
    numbered_classes,
    refusal,
    up_to_float32,
)
from espalier_engine.data.schema import Feature, Label
from espalier_engine.routing.combiner import Link

_LINKS: dict[str, Link] = {
    **dict.fromkeys(["Logloss", "CrossEntropy"], "logit"),
    "MultiClass": "softmax",
    **dict.fromkeys(["Poisson", "Tweedie"], "log"),
    **dict.fromkeys(["RMSE", "MAE", "Quantile", "MAPE", "Huber", "Expectile", "Lq"], "identity"),
}


def read_catboost(body: bytes, _: ImportOptions) -> Foreign:
    model = from_json(body, allow_inf_nan=True)
    about, columns = model["model_info"], model["features_info"]
    if any(each for kind, each in columns.items() if kind != "float_features"):
        what = "category statistics, one-hot levels or text features"
        raise refusal(what, "Train it on numbers alone")
    if "oblivious_trees" not in model:
        raise refusal("trees that are not symmetric", "Train it with the default grow_policy")
    if (link := _LINKS.get(loss := about["params"]["loss_function"]["type"])) is None:
        raise refusal(f"the loss {shown(loss)}")
    if float(about.get("binclass_probability_threshold", 0.5)) != 0.5:
        raise refusal("its own probability threshold", "Reset that, and set a cutoff with /revise")
    check_fields(model, "features_info model_info oblivious_trees scale_and_bias")
    numbers = columns["float_features"]
    for each in numbers:
        check_fields(
            each, "borders feature_id feature_index flat_feature_index has_nans nan_value_treatment"
        )
        check_fields([each["nan_value_treatment"]], "AsFalse AsIs AsTrue")
    scale, start = model["scale_and_bias"]
    gaps_right = np.array([each["nan_value_treatment"] == "AsTrue" for each in numbers])
    trees = [
        each
        for tree in model["oblivious_trees"]
        for each in _trees(tree, scale, len(start), gaps_right)
    ]
    classes = numbered_classes(link, len(start))
    labels = _labels(about["class_params"]) if classes and about.get("class_params") else classes
    features = [Feature(each.get("feature_id", "")) for each in numbers]
    return Foreign("boosting", features, trees, link, floats(start).tolist(), labels)


def _labels(about: dict[str, Any]) -> list[Label]:
    """Each score's class. One that was declared, but had no rows, has no score."""
    check_fields(about, "class_label_type class_names class_to_label classes_count")
    names = about["class_names"]
    return [names[int(each)] if names else int(each) for each in about["class_to_label"]]


def _trees(
    tree: dict[str, Any], scale: float, scores: int, gaps_right: np.ndarray
) -> list[ForeignTree]:
    """One tree for each score. The last split is a leaf's highest bit, so it is the root's."""
    tests = (tree.get("splits") or [])[::-1]
    check_fields(tree, "leaf_values leaf_weights splits")
    for each in tests:
        check_fields(each, "border float_feature_index split_index split_type")
        check_fields([each["split_type"]], "FloatFeature")
    leaves = floats(tree["leaf_values"]).reshape(-1, scores)
    if len(leaves) != 1 << len(tests):
        raise ValueError("a tree has the wrong number of leaves")
    count, nodes = len(leaves) - 1, np.arange(2 * len(leaves) - 1)
    depth = np.repeat(np.arange(len(tests) + 1), 1 << np.arange(len(tests) + 1))
    feature = np.array([*(each["float_feature_index"] for each in tests), 0], np.int64)[depth]
    border = np.array([*(each["border"] for each in tests), 0], np.float32)[depth]
    weight = np.append(np.zeros(count), floats(tree.get("leaf_weights") or [0] * len(leaves)))
    left = np.where(nodes < count, 2 * nodes + 1, -1)
    sums = np.vstack([np.zeros((count, scores)), leaves]) * weight[:, None]
    gain = np.zeros((len(nodes), scores))
    for node in reversed(range(count)):
        pair = slice(2 * node + 1, 2 * node + 3)
        weight[node], sums[node] = weight[pair].sum(), sums[pair].sum(axis=0)
        if weight[pair].all():  # The file has no gains, so take how far a split's sides differ.
            apart = np.diff(sums[pair] / weight[pair, None], axis=0)[0]
            gain[node] = apart**2 * weight[pair].prod() / weight[node]
    values = np.vstack([np.zeros((count, scores)), leaves * scale])
    shape = left, left + 1, feature, up_to_float32(border), gaps_right[feature]
    return [ForeignTree(*shape, values[:, [each]], weight, gain[:, each]) for each in range(scores)]
