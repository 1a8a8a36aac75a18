"""Reading XGBoost's JSON. It sends a row left when its float32 is below the threshold."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from espalier.contract.limits import check_cells
from espalier.contract.problems import Notice, Problem, shown
from espalier.contract.training_options import ImportOptions
from espalier.exchange.foreign import (
    GIVE_LEVELS,
    Foreign,
    ForeignTree,
    check_fields,
    floats,
    numbered_classes,
    refusal,
    stated_levels,
    up_to_float32,
)
from espalier_engine.data.schema import OTHER_LEVEL, Feature, number_text
from espalier_engine.routing.combiner import Link

_OLDEST, _NEWEST = (1, 4), (3, 4)  # Its minor releases have changed what a file means.
_LEAST_CHANCE = np.float32(1e-6)
_LARGEST = float(np.finfo(np.float32).max)
_LINKS: dict[str, Link] = {
    "binary:logistic": "logit",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "log"),
    **dict.fromkeys(["reg:squarederror", "reg:absoluteerror"], "identity"),
    **dict.fromkeys(["reg:pseudohubererror", "reg:quantileerror"], "identity"),
}


def read_xgboost(body: bytes, options: ImportOptions) -> Foreign:
    file = from_json(body, allow_inf_nan=True)
    learner, model = file["learner"], _checked_model(file)
    about, link = learner["learner_model_param"], _LINKS[learner["objective"]["name"]]
    scores = max(int(about["num_class"]), 1)
    check_cells(scores + int(about["num_feature"]), 1000, "The model")
    if not set(model["tree_info"]) <= set(range(scores)):
        raise refusal("several targets")
    # Only XGBoost's scikit-learn classes write this, and only they stop at the best round.
    estimator = from_json(learner["attributes"].get("scikit_learn", "{}"), allow_inf_nan=True)
    best = _trees_to_best_round(learner, model, scores)
    scales = model.get("weight_drop") or [1.0] * len(model["trees"])
    entries = list(zip(model["trees"], model["tree_info"], scales, strict=True))
    by_score = defaultdict(list)
    for tree, score, scale in entries[: best if estimator else None]:
        by_score[score].append(_tree(tree, scale))
    rounds = zip(*(by_score[each] for each in range(scores)), strict=True)
    trees = [tree for turn in rounds for tree in turn]
    start = np.broadcast_to(np.float32(orjson.loads(about["base_score"])), scores).tolist()
    if link == "logit" and file["version"] >= [3, 2]:
        start = np.float32(start).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE).tolist()
    if link in ("logit", "log"):
        start = [math.log(start[0] / (1 - start[0]) if link == "logit" else start[0])]
    classes = numbered_classes(link, scores)
    features, recoded = _features(learner, model, trees, options)
    labels = classes and estimator.get("classes_", classes)
    foreign = Foreign("boosting", features, trees, link, start, labels, recoded=recoded)
    _take_gaps(foreign, options.missing_values, estimator)
    if len(trees) > best:
        message = (
            "A Booster saved this, so every round counts, as in Booster.predict. To stop at "
            "best_iteration, import the estimator or its own file, or booster[:best_iteration + 1]."
        )
        foreign.notices.append(Notice(code="all_rounds", message=message))
    return foreign


def _checked_model(file: dict[str, Any]) -> dict[str, Any]:
    """The file's trees and their parameters. Anything unknown that bears on a score is refused."""
    learner, release = file["learner"], tuple(file["version"][:2])
    about, booster = learner["learner_model_param"], learner["gradient_booster"]
    if not _OLDEST <= release <= _NEWEST:
        raise refusal(
            "the format of XGBoost {}.{}".format(*release),
            "Espalier reads {}.{} to {}.{}: ".format(*_OLDEST, *_NEWEST)
            + ("upgrade it, or train with one of those" if release > _NEWEST else "save it again"),
        )
    if (objective := learner["objective"]["name"]) not in _LINKS:
        raise refusal(f"the objective {shown(objective)}")
    if booster["name"] == "gblinear" or int(about.get("num_target", 1)) > 1:
        raise refusal("a linear booster" if booster["name"] == "gblinear" else "several targets")
    model: dict[str, Any] = (inner := booster.get("gbtree", booster))["model"]
    check_fields(file, "learner version")
    check_fields(
        learner,
        "attributes feature_names feature_types gradient_booster learner_model_param objective",
    )
    check_fields(about, "base_score boost_from_average num_class num_feature num_target")
    check_fields([booster["name"], *booster, *inner], "dart gbtree model name weight_drop")
    check_fields(model, "cats gbtree_model_param iteration_indptr tree_info trees weight_drop")
    check_fields(model["gbtree_model_param"], "num_parallel_tree num_trees size_leaf_vector")
    check_fields(model.get("cats", ()), "enc feature_segments sorted_idx")
    return {"weight_drop": booster.get("weight_drop")} | model  # DART's moved there in 3.4.


def _trees_to_best_round(learner: dict[str, Any], model: dict[str, Any], scores: int) -> int:
    count = len(model["trees"])
    rounds = int(learner["attributes"].get("best_iteration", count)) + 1
    if ends := model.get("iteration_indptr"):
        return int(ends[min(rounds, len(ends) - 1)])
    if parallel := model["gbtree_model_param"].get("num_parallel_tree"):
        return rounds * int(parallel) * scores
    return int(learner["attributes"].get("best_ntree_limit", count)) * scores  # Before 1.6.


def _take_gaps(foreign: Foreign, stated: list[float], estimator: dict[str, Any]) -> None:
    """Make gaps of what XGBoost's `missing` did, and say so where that had to be assumed."""
    own = estimator.get("missing")
    gaps = [*stated, *([own] if own is not None and math.isfinite(own) else [])]
    # It compares in float32, so a cell may hold either spelling of that.
    singles = [np.float32(each) for each in gaps if abs(each) <= _LARGEST]
    foreign.missing_values = [*gaps, *map(float, singles), *map(float, map(str, singles))]
    for tree in foreign.trees:  # Of a pandas category, it compares the code and not the level.
        for node, (levels, _) in tree.sets.items():
            if tree.feature[node] in foreign.recoded:
                count = len(foreign.features[tree.feature[node]].levels) - 1
                codes = {int(each) for each in gaps if each % 1 == 0 and 0 <= each < count}
                right = {*levels, *codes} if tree.gaps_right[node] else set(levels) - codes
                tree.sets[node] = sorted(right), True
    # A model without names may have been fitted on a sparse matrix.
    if "missing" not in estimator or not all(each.name for each in foreign.features):
        numbers = "".join(f" and {number_text(each)}" for each in dict.fromkeys(gaps))
        message = (
            f"Only null{numbers} will be read as a gap. XGBoost does not record all that it took "
            "for one: give missing_values any other number that you set as missing, and 0 if it "
            "was fitted on a sparse matrix."
        )
        foreign.notices.append(Notice(code="assumed_gaps", message=message))


def _tree(tree: dict[str, Any], scale: float) -> ForeignTree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise refusal("leaves that are vectors", "Train it with one tree for each output")
    check_fields(tree["tree_param"], "num_deleted num_feature num_nodes size_leaf_vector")
    check_fields(
        tree,
        "base_weights categories categories_nodes categories_segments categories_sizes "
        "default_left id left_children loss_changes parents right_children split_conditions "
        "split_indices split_type sum_hessian tree_param",
    )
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
    learner: dict[str, Any], model: dict[str, Any], trees: list[ForeignTree], options: ImportOptions
) -> tuple[list[Feature], set[int]]:
    """The features, and the places of those whose levels XGBoost turned into codes.

    A level that no split names goes left, which need not be where gaps go.
    """
    count, highest = int(learner["learner_model_param"]["num_feature"]), defaultdict[int, int](int)
    for tree in trees:
        for node, (levels, _) in tree.sets.items():
            highest[tree.feature[node]] = max(highest[tree.feature[node]], *levels)
    names, kinds = (learner[each] or [""] * count for each in ("feature_names", "feature_types"))
    stored, stated = model.get("cats", {}).get("enc") or [{}] * count, stated_levels(options, names)
    features, recoded = [], set()
    for at, name in enumerate(names):
        is_category = kinds[at] == "c" or at in highest
        known = stated[at] if at in stated else _levels(stored[at])
        if at in stated and (not is_category or 0 < len(known) <= highest.get(at, 0)):
            raise Problem(
                "invalid_option",
                f"levels: {shown(name or f'x{at}')} is no category, or has more levels than these.",
            )
        if at in stated and _is_sound(stored[at]) and _levels(stored[at]) not in ((), known):
            raise Problem("invalid_option", f"levels: the file has others for {shown(name)}.")
        if name and at in highest and not known and at not in stated:  # Arrays have no names.
            raise refusal(
                f"only codes for the levels of {shown(name)} (as before XGBoost 3.1)",
                f"{GIVE_LEVELS}, or an empty list for a column that holds the codes themselves",
            )
        if not is_category:
            features.append(Feature(name))
            continue
        check_cells(highest[at], 250, "A category")
        recoded |= {at} if known else set()
        known = known or tuple(map(str, range(highest[at] + 1)))
        features.append(Feature(name, "category", (*known, OTHER_LEVEL), has_other=True))
    return features, recoded


def _is_sound(column: dict[str, Any]) -> bool:
    """Whether stored levels are whole: XGBoost counts characters, and cuts the bytes short."""
    return "offsets" not in column or all(0 <= each < 128 for each in column["values"])


def _levels(column: dict[str, Any]) -> tuple[str, ...]:
    if not _is_sound(column):
        raise refusal("levels outside ASCII, stored unreliably by XGBoost", GIVE_LEVELS)
    if "offsets" not in column:
        return tuple(map(str, column.get("values", ())))
    text = bytes(column["values"]).decode()
    return tuple(text[start:stop] for start, stop in pairwise(column["offsets"]))
