"""A tree's nodes and rules, as answers have them."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, cast

import numpy as np

from espalier.contract.version import Node
from espalier.operations.scoring.outputs import as_entries, by_class, by_output, one_for_each
from espalier.operations.scoring.risks import curve_figures, risk_figures
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Schema
from espalier_engine.explanation.conditions import (
    Condition,
    Range,
    conditions_of,
    leaf_regions,
    path_to,
    side_of_split,
    side_of_surrogate,
)
from espalier_engine.explanation.wording import branch_text, condition_text, if_then, rule_text
from espalier_engine.model.model import Model
from espalier_engine.trees.splits import Surrogates


def nodes(version: LoadedVersion) -> list[Node]:
    model = version.model
    tree, ids = model.tree, model.tree.ids.tolist()
    columns = {"id": ids, "by_hand": tree.marks.tolist()}
    columns |= node_figures(version, model) | _node_rules(model) | curve_figures(version)
    if version.smoothing.trends:
        columns["pooled"] = version.pooled.tolist()
    leaf = dict.fromkeys(("id", "left", "right", "branch", "feature", "missing"))
    entries = [leaf | {"surrogates": ()} | entry for entry in as_entries(columns)]
    for split, node in enumerate(tree.split_nodes.tolist()):
        children = {"left": ids[2 * split + 1], "right": ids[2 * split + 2]}
        entries[node] |= children | split_entry(model, split)
        for side, branch in enumerate(branches_of(model, split)):
            entries[2 * split + 1 + side]["branch"] = branch
    return cast(list[Node], entries)


def node_figures(version: LoadedVersion, model: Model) -> dict[str, list[Any]]:
    """Say what each node holds, in the version's own tree or in one that it might have."""
    schema, tree = model.schema, model.tree
    columns = {
        "samples": model.support.tolist(),
        "weight": tree.statistics.weight.tolist(),
        "impurity": tree.statistics.impurity.tolist(),
        "value": (by_class if schema.has_classes else one_for_each)(schema, tree.value),
        "prediction": one_for_each(schema, model.at_nodes.predictions),
    } | ({"counts": by_class(schema, tree.statistics.counts)} if schema.has_classes else {})
    if version.is_class_weighted:
        columns["observed"] = version.unweighted(tree.statistics.observed).tolist()
    return columns | risk_figures(model, slice(None))


def _node_rules(model: Model) -> dict[str, list[Any]]:
    """Word every node's rule, and say whether gaps like training's reach it by its branch."""
    schema, tree, predictions = model.schema, model.tree, model.at_nodes.predictions.tolist()
    texts, or_missing = [rule_text((), schema, predictions[0])], [False]
    # By node, then by feature. A child differs from its parent in one feature only.
    regions: dict[int, dict[int, tuple[Range, list[str]]]] = {0: {}}
    for split, node in enumerate(tree.split_nodes.tolist()):
        above, index = regions.pop(node), int(tree.splits.feature[split])
        feature, before = schema.features[index], above[index][0] if index in above else Range()
        for child, is_right in ((2 * split + 1, False), (2 * split + 2, True)):
            allowed = before.within(side_of_split(tree, schema, split, is_right))
            own = [condition_text(each, feature.has_gaps) for each in allowed.conditions(feature)]
            region = above | {index: (allowed, own)}
            tests = [each for _, some in region.values() for each in some]
            texts.append(if_then(tests, schema, predictions[child]))
            or_missing.append(feature.has_gaps and allowed.missing)
            if tree.is_split[child]:
                regions[child] = region
    return {"rule": texts, "or_missing": or_missing}


def branches_of(model: Model, split: int) -> Iterator[str]:
    """Word the left branch of a split, and then the right."""
    feature = model.schema.features[model.tree.splits.feature[split]]
    for is_right in (False, True):
        (condition,) = side_of_split(model.tree, model.schema, split, is_right).conditions(feature)
        yield branch_text(condition)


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


def rules(version: LoadedVersion) -> list[dict[str, Any]]:
    model = version.model
    return [
        leaf_entry(version, leaf, conditions_of(region, model.schema))
        for leaf, region in leaf_regions(model.tree, model.schema)
    ]


def rule_at(version: LoadedVersion, leaf: int) -> dict[str, Any]:
    model = version.model
    _, region = path_to(leaf, model.tree, model.schema)
    return leaf_entry(version, leaf, conditions_of(region, model.schema))


def leaf_entry(
    version: LoadedVersion, leaf: int, conditions: Sequence[Condition], gaps: Container[str] = ()
) -> dict[str, Any]:
    model = version.model
    schema, tree, predictions = model.schema, model.tree, model.at_nodes.predictions[leaf].tolist()
    entry = {"prediction": by_output(schema, predictions), "leaf": int(tree.ids[leaf])}
    entry["support"], entry["by_hand"] = int(model.support[leaf]), tree.is_hand_made(leaf)
    if schema.has_classes:
        (entry["probabilities"],) = by_class(schema, tree.value[leaf : leaf + 1])
        (entry["counts"],) = by_class(schema, tree.statistics.counts[leaf : leaf + 1])
    if (observed := version.observed(np.array([leaf]), tree.value[leaf : leaf + 1])) is not None:
        (entry["observed"],) = observed.tolist()
    if version.smoothing.trends:
        entry["pooled"] = bool(version.pooled[leaf])
    entry |= {name: only for name, (only,) in risk_figures(model, slice(leaf, leaf + 1)).items()}
    if version.fit.follow_up is not None:
        entry["median"] = version.curve_at(leaf).median
    entries = [condition_entry(each) | {"or_missing": each.or_missing} for each in conditions]
    return entry | {"conditions": entries, "rule": rule_text(conditions, schema, predictions, gaps)}


def condition_entry(condition: Condition) -> dict[str, Any]:
    name, operator = condition.feature.name, condition.operator
    return {"feature": name, "operator": operator, "value": condition.value}
