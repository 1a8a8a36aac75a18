"""Models and versions as a reader sees them: lists, nodes, rules and the pruning path."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.engine.explanation.conditions import Condition, conditions_of, leaf_regions
from espalier.engine.explanation.wording import rule_text
from espalier.engine.model import Model
from espalier.engine.pruning.path import Cost, weakest_link_path
from espalier.engine.splits import levels_going_right
from espalier.engine.tree import Tree
from espalier.service.problems import Notice, Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version


def list_models(store: Store, after: str, limit: int) -> dict[str, Any]:
    models, notices = [], []
    for name in (name for name in store.names() if name > after):
        try:
            history = store.history(name)
        except Problem as problem:  # One damaged model must not hide the others.
            notices.append(Notice(code=problem.code, message=problem.detail))
            continue
        if latest := history.find(None):
            models.append({"model": name, "latest": latest["version"], "aliases": {}})
        if len(models) > limit:
            break
    following = models[limit - 1]["model"] if len(models) > limit else None
    return {"models": models[:limit], "next": following, "warnings": notices}


def list_versions(store: Store, model: str, after: int, limit: int) -> dict[str, Any]:
    events = [event for event in store.existing(model).versions() if event["version"] > after]
    versions = [{"version": event["version"], **event["summary"]} for event in events[:limit]]
    following = versions[-1]["version"] if len(events) > limit else None
    return {"model": model, "versions": versions, "aliases": {}, "next": following}


def heading(version: Version) -> dict[str, Any]:
    classes = version.model.schema.target.classes
    named = {"model": version.name, "version": version.number}
    return named | ({"classes": classes} if classes else {})


def nodes(model: Model) -> list[dict[str, Any]]:
    tree, ids, is_classes = model.tree, model.tree.ids.tolist(), model.schema.target.classes
    columns = {
        "id": ids,
        "samples": tree.statistics.counts.sum(axis=1).tolist(),
        "weight": tree.statistics.weight.tolist(),
        "impurity": tree.statistics.impurity.tolist(),
        "value": (tree.value if is_classes else tree.value[:, 0]).tolist(),
        "prediction": model.predictions.tolist(),
    } | ({"counts": tree.statistics.counts.tolist()} if is_classes else {})
    leaf = dict.fromkeys(("id", "left", "right", "feature", "missing")) | {"surrogates": ()}
    entries = [
        leaf | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    for split, node in enumerate(tree.split_nodes.tolist()):
        children = {"left": ids[2 * split + 1], "right": ids[2 * split + 2]}
        entries[node] |= children | _split_entry(model, split)
    return entries


def _split_entry(model: Model, split: int) -> dict[str, Any]:
    splits = model.tree.splits
    feature, threshold = model.schema.features[splits.feature[split]], splits.threshold[split]
    entry: dict[str, Any] = {"feature": feature.name}
    entry["missing"] = "right" if splits.gaps_right[split] else "left"
    if feature.levels:
        left = np.flatnonzero(~levels_going_right(splits, split, len(feature.levels)))
        return entry | {"levels": [feature.levels[level] for level in left]}
    return entry | {"threshold": None if threshold == np.inf else feature.decode(float(threshold))}


def rules(model: Model) -> list[dict[str, Any]]:
    return [
        leaf_entry(model, leaf, conditions_of(region, model.schema))
        for leaf, region in leaf_regions(model.tree, model.schema)
    ]


def leaf_entry(model: Model, leaf: int, conditions: Sequence[Condition]) -> dict[str, Any]:
    tree, target = model.tree, model.schema.target
    prediction, counts = model.predictions.item(leaf), tree.statistics.counts[leaf].tolist()
    entry = {"prediction": prediction, "leaf": int(tree.ids[leaf]), "support": sum(counts)}
    if target.classes:
        entry |= {"probabilities": tree.value[leaf].tolist(), "counts": counts}
    entries = [condition_entry(each) | {"or_missing": each.or_missing} for each in conditions]
    return entry | {"conditions": entries, "rule": rule_text(conditions, target, prediction)}


def condition_entry(condition: Condition) -> dict[str, Any]:
    name, operator = condition.feature.name, condition.operator
    return {"feature": name, "operator": operator, "value": condition.value}


def pruning_path(version: Version, grown: Tree, cost: Cost | None) -> dict[str, Any]:
    pruning = version.facts["pruning"] or {}
    path = weakest_link_path(grown, cost or pruning.get("cost") or "impurity")
    columns = {"alpha": path.alphas, "leaves": path.leaves, "total_cost": path.total_costs}
    answer = {"model": version.name, "version": version.number, "cost": path.cost}
    if version.curve is not None and pruning["cost"] == path.cost:
        columns |= version.curve._asdict()
        answer["metric"] = pruning["metric"]
    steps = zip(*(column.tolist() for column in columns.values()), strict=True)
    return answer | {"path": [dict(zip(columns, step, strict=True)) for step in steps]}
