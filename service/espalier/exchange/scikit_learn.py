"""Reading the arrays that `espalier_client` takes from a fitted scikit-learn model.

Its trees and forests compare in float32, and its histogram boosting in float64.
"""

from typing import Any

import numpy as np
from pydantic_core import from_json

from espalier.contract.problems import Notice
from espalier.contract.training_options import ImportOptions
from espalier.exchange.foreign import Foreign, ForeignTree, floats, up_to_float32
from espalier_engine.data.schema import Feature, label_text


def read_scikit_learn(body: bytes, _: ImportOptions) -> Foreign:
    model = from_json(body, allow_inf_nan=True)
    features = [
        Feature(name, "category" if levels else "number", tuple(map(label_text, levels or ())))
        for name, levels in zip(model["features"], model["levels"], strict=True)
    ]
    trees = [_tree(tree, model["kind"] != "boosting") for tree in model["trees"]]
    start = floats(model["start"]).tolist()
    foreign = Foreign(
        model["kind"], features, trees, model["link"], start, model["classes"], model["criterion"]
    )
    if foreign.kind == "tree" and foreign.classes and (trees[0].weight != trees[0].rows).any():
        message = "The tree was fitted with weights, so its counts by class are only estimates."
        foreign.notices.append(Notice(code="estimated_counts", message=message))
    return foreign


def _tree(tree: dict[str, Any], is_float32: bool) -> ForeignTree:
    threshold = floats(tree["threshold"])
    if is_float32:
        with np.errstate(over="ignore"):
            nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        threshold = up_to_float32(below)
    left, right, feature = (np.array(tree[name], np.int64) for name in ("left", "right", "feature"))
    return ForeignTree(
        left,
        right,
        feature,
        threshold,
        ~np.array(tree["gaps_left"], np.bool_),
        floats(tree["value"]).reshape(len(left), -1),
        floats(tree["weight"]),
        floats(tree.get("gain") or np.zeros(len(left))),
        {node: (levels, False) for node, levels in tree.get("sets", ())},
        floats(tree["impurity"]) if is_float32 else None,
        np.array(tree["rows"], np.int64) if is_float32 else None,
    )
