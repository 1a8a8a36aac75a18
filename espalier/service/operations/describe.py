"""Models and versions as a reader sees them: lists, nodes, rules and the pruning path."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from espalier.engine.explanation.conditions import (
    Condition,
    conditions_of,
    leaf_regions,
    path_to,
    side_of_split,
    side_of_surrogate,
)
from espalier.engine.explanation.wording import rule_text
from espalier.engine.model import Model
from espalier.engine.pruning.path import CostName, weakest_link_path
from espalier.engine.schema import Schema
from espalier.engine.surrogates import Surrogates
from espalier.engine.tree import Tree
from espalier.service.operations.outputs import as_entries, by_class, by_output, one_for_each
from espalier.service.problems import Notice, Problem
from espalier.service.store.history import LATEST, History
from espalier.service.store.log import Event
from espalier.service.store.store import Store
from espalier.service.store.version import Version


def list_models(store: Store, after: str, limit: int, trainer: str | None) -> dict[str, Any]:
    """With `trainer`, only the models in which that caller has trained a version."""
    models, notices = [], []
    for name in (name for name in store.names() if name > after):
        try:
            history = store.history(name)
        except Problem as problem:  # One damaged model must not hide the others.
            notices.append(Notice(code=problem.code, message=problem.detail))
            continue
        if (latest := history.find(LATEST)) and (trainer is None or _own(history, trainer)):
            models.append(
                {"model": name, "latest": latest["version"], "aliases": history.aliases()}
            )
        if len(models) > limit:
            break
    following = models[limit - 1]["model"] if len(models) > limit else None
    return {"models": models[:limit], "next": following, "warnings": notices}


def list_versions(
    store: Store, model: str, after: int, limit: int, trainer: str | None
) -> dict[str, Any]:
    history = store.existing(model)
    if not (events := _own(history, trainer)):
        detail = (
            f"The key {trainer} has trained no version of this model, and lacks the scope audit."
        )
        raise Problem("forbidden", detail)
    events = [event for event in events if event["version"] > after]
    versions = [_summary(store, model, event) for event in events[:limit]]
    following = versions[-1]["version"] if len(events) > limit else None
    serving = history.find(None)
    about = {"aliases": history.aliases(), "serving": serving and serving["version"]}
    return {"model": model, "versions": versions, **about, "next": following}


def _own(history: History, trainer: str | None) -> list[Event]:
    return [event for event in history.versions() if trainer in (None, event.get("trainer"))]


def _summary(store: Store, model: str, event: Event) -> dict[str, Any]:
    summary = {"version": event["version"], "description": None, "scores": None, **event["summary"]}
    if "scores" not in event["summary"]:  # In format 1 only the version's own file has them.
        with suppress(Problem):
            summary |= store.load(model, event).summary()
    return summary


def nodes(version: Version) -> list[dict[str, Any]]:
    model = version.model
    schema, tree, ids = model.schema, model.tree, model.tree.ids.tolist()
    columns = {
        "id": ids,
        "samples": model.support.tolist(),
        "weight": tree.statistics.weight.tolist(),
        "impurity": tree.statistics.impurity.tolist(),
        "value": (by_class if schema.has_classes else one_for_each)(schema, tree.value),
        "prediction": one_for_each(schema, model.predictions),
    } | ({"counts": by_class(schema, tree.statistics.counts)} if schema.has_classes else {})
    if (observed := version.observed(np.arange(len(tree)), tree.value)) is not None:
        columns["observed"] = observed.tolist()
    if version.smoothing.trends:
        columns["pooled"] = version.pooled.tolist()
    leaf = dict.fromkeys(("id", "left", "right", "feature", "missing")) | {"surrogates": ()}
    entries = [leaf | entry for entry in as_entries(columns)]
    for split, node in enumerate(tree.split_nodes.tolist()):
        children = {"left": ids[2 * split + 1], "right": ids[2 * split + 2]}
        entries[node] |= children | split_entry(model, split)
    return entries


def split_entry(model: Model, split: int) -> dict[str, Any]:
    schema, tree = model.schema, model.tree
    feature = schema.features[tree.splits.feature[split]]
    left = side_of_split(tree, schema, split, False)
    entry: dict[str, Any] = {"feature": feature.name}
    entry["missing"] = "right" if tree.splits.gaps_right[split] else "left"
    if surrogates := tree.surrogates:
        indices = range(*surrogates.bounds[split : split + 2])
        entry["surrogates"] = [_surrogate_entry(surrogates, schema, index) for index in indices]
    if left.levels is not None:
        return entry | {"levels": [feature.levels[level] for level in sorted(left.levels)]}
    return entry | {"threshold": None if left.up_to == np.inf else feature.decode(left.up_to)}


def _surrogate_entry(surrogates: Surrogates, schema: Schema, index: int) -> dict[str, Any]:
    feature = schema.features[surrogates.feature[index]]
    left, right = (
        side_of_surrogate(surrogates, schema, index, side).conditions(feature)[0]
        for side in (False, True)
    )
    return condition_entry(left) | {
        "right": {"operator": right.operator, "value": right.value},
        "agreement": float(surrogates.agreement[index]),
        "adjusted_agreement": float(surrogates.adjusted[index]),
    }


def rules(version: Version) -> list[dict[str, Any]]:
    model = version.model
    return [
        leaf_entry(version, leaf, conditions_of(region, model.schema))
        for leaf, region in leaf_regions(model.tree, model.schema)
    ]


def rule_at(version: Version, leaf: int) -> dict[str, Any]:
    model = version.model
    _, region = path_to(leaf, model.tree, model.schema)
    return leaf_entry(version, leaf, conditions_of(region, model.schema))


def leaf_entry(
    version: Version, leaf: int, conditions: Sequence[Condition], gaps: Container[str] = ()
) -> dict[str, Any]:
    model = version.model
    schema, tree, predictions = model.schema, model.tree, model.predictions[leaf].tolist()
    entry = {"prediction": by_output(schema, predictions), "leaf": int(tree.ids[leaf])}
    entry["support"] = int(model.support[leaf])
    if schema.has_classes:
        (entry["probabilities"],) = by_class(schema, tree.value[leaf : leaf + 1])
        (entry["counts"],) = by_class(schema, tree.statistics.counts[leaf : leaf + 1])
    if (observed := version.observed(np.array([leaf]), tree.value[leaf : leaf + 1])) is not None:
        (entry["observed"],) = observed.tolist()
    if version.smoothing.trends:
        entry["pooled"] = bool(version.pooled[leaf])
    entries = [condition_entry(each) | {"or_missing": each.or_missing} for each in conditions]
    return entry | {"conditions": entries, "rule": rule_text(conditions, schema, predictions, gaps)}


def condition_entry(condition: Condition) -> dict[str, Any]:
    name, operator = condition.feature.name, condition.operator
    return {"feature": name, "operator": operator, "value": condition.value}


def pruned_at(version: Version, grown: Tree, alpha: float, cost: CostName | None) -> Version:
    """One step of `pruning_path`, smoothed as the version is."""
    path = weakest_link_path(grown, version.pruning_cost(cost))
    tree = version.smoothing.of(path.subtree(path.step_at(alpha)))
    return replace(version, model=replace(version.model, trees=(tree,)))


def pruning_path(version: Version, grown: Tree, cost: CostName | None) -> dict[str, Any]:
    pruning, path = version.facts["pruning"], weakest_link_path(grown, version.pruning_cost(cost))
    columns = {"alpha": path.alphas, "leaves": path.leaves, "total_cost": path.total_costs}
    answer = {"model": version.name, "version": version.number, "cost": path.cost.name}
    if version.curve is not None and pruning["cost"] == path.cost.name:
        columns |= version.curve._asdict()
        answer["metric"] = pruning["metric"]
    return answer | {"path": as_entries({name: each.tolist() for name, each in columns.items()})}
