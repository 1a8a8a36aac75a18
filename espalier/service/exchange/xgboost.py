"""XGBoost's JSON. It sends a row left when its float32 is below the threshold."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from espalier.engine.combination import Link
from espalier.engine.schema import OTHER_LEVEL, Feature
from espalier.service.exchange.foreign import Foreign, ForeignTree, floats, refusal, up_to_float32
from espalier.service.limits import check_cells
from espalier.service.problems import Notice, shown

_LINKS: dict[str, Link] = {
    "binary:logistic": "logit",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "log"),
    **{
        f"reg:{name}error": "identity"
        for name in ("squared", "absolute", "pseudohuber", "quantile")
    },
}


def read_xgboost(body: bytes) -> Foreign:
    learner = from_json(body, allow_inf_nan=True)["learner"]
    about, booster = learner["learner_model_param"], learner["gradient_booster"]
    if (link := _LINKS.get(objective := learner["objective"]["name"])) is None:
        raise refusal(f"the objective {shown(objective)}")
    if booster["name"] == "gblinear" or int(about.get("num_target", 1)) > 1:
        raise refusal("a linear booster" if booster["name"] == "gblinear" else "several targets")
    model, scores = booster.get("gbtree", booster)["model"], max(int(about["num_class"]), 1)
    check_cells(scores + int(about["num_feature"]), 1000, "The model")
    by_score, scales = defaultdict(list), booster.get("weight_drop") or [1.0] * len(model["trees"])
    for tree, score, scale in zip(model["trees"], model["tree_info"], scales, strict=True):
        by_score[score].append(_tree(tree, scale))
    trees = [
        tree
        for turn in zip(*(by_score[each] for each in range(scores)), strict=True)
        for tree in turn
    ]
    start = np.broadcast_to(np.float32(orjson.loads(about["base_score"])), scores).tolist()
    if link in ("logit", "log"):
        start = [math.log(start[0] / (1 - start[0]) if link == "logit" else start[0])]
    classes = range({"logit": 2, "softmax": scores}.get(link, 0))
    foreign = Foreign("boosting", _features(learner, model, trees), trees, link, start, classes)
    if int(learner["attributes"].get("best_iteration", len(trees))) + 1 < len(trees) // scores:
        message = (
            "Every round counts, as in Booster.predict. XGBoost's scikit-learn classes stop at "
            "best_iteration: to match those, save booster[:best_iteration + 1]."
        )
        foreign.notices.append(Notice(code="all_rounds", message=message))
    return foreign


def _tree(tree: dict[str, Any], scale: float) -> ForeignTree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise refusal("leaves that are vectors", "Train it with one tree for each output")
    conditions = np.array(tree["split_conditions"], np.float32)
    spans = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    left = np.array(tree["left_children"], np.int64)
    return ForeignTree(
        left,
        np.array(tree["right_children"], np.int64),
        np.array(tree["split_indices"], np.int64),
        up_to_float32(np.nextafter(conditions, np.float32(-np.inf))),
        ~np.array(tree["default_left"], np.bool_),
        np.where(left < 0, conditions.astype(np.float64) * scale, 0.0)[:, None],
        floats(tree["sum_hessian"]),
        floats(tree["loss_changes"]),
        {node: (tree["categories"][at : at + size], True) for node, at, size in spans},
    )


def _features(
    learner: dict[str, Any], model: dict[str, Any], trees: list[ForeignTree]
) -> list[Feature]:
    """A level that no split names goes left, which need not be where gaps go."""
    count, highest = int(learner["learner_model_param"]["num_feature"]), defaultdict[int, int](int)
    for tree in trees:
        for node, (levels, _) in tree.sets.items():
            highest[tree.feature[node]] = max(highest[tree.feature[node]], *levels)
    named, features = model.get("cats", {}).get("enc") or [{}] * count, []
    kinds = learner["feature_types"] or [""] * count
    for at, name in enumerate(learner["feature_names"] or [""] * count):
        if kinds[at] != "c" and at not in highest:
            features.append(Feature(name))
            continue
        check_cells(highest[at], 250, "A category")
        known = _levels(named[at]) or list(map(str, range(highest[at] + 1)))
        features.append(Feature(name, "category", (*known, OTHER_LEVEL), has_other=True))
    return features


def _levels(column: dict[str, Any]) -> list[str]:
    if "offsets" not in column:
        return list(map(str, column.get("values", ())))
    text, ends = bytes(each % 256 for each in column["values"]), column["offsets"]
    if not text.isascii():  # It counts offsets in characters, but may cut the bytes short.
        raise refusal(
            "levels that are not ASCII", "XGBoost stores them unreliably: use their codes"
        )
    return [text[start:stop].decode() for start, stop in pairwise(ends)]
