"""The path and the rule behind each prediction."""

from functools import partial
from typing import NamedTuple

import numpy as np

from espalier.contract.limits import limits, stated
from espalier.contract.options import Inclusions
from espalier.contract.problems import Problem
from espalier.operations.scoring.outputs import Entry, Named, masked, typed_cells, written
from espalier.operations.scoring.points import CardIncluded
from espalier.operations.scoring.reasons import Included, check_work
from espalier.operations.scoring.rules import condition_entry, leaf_entry
from espalier.operations.scoring.score import (
    Routed,
    prediction_columns,
    row_answers,
    with_forecasts,
)
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Feature
from espalier_engine.explanation.conditions import Region, Step, conditions_of, path_to
from espalier_engine.explanation.wording import Via, step_text, value_text, wording_of
from espalier_engine.trees.tree import Tree

_SHOWN_TREES = 3
_INCLUSIONS = frozenset(Inclusions.model_fields)


class PlainStep(NamedTuple):
    column: int
    feature: Feature
    entry: Entry
    wording: tuple[str, str]


def explanations(routed: Routed, options: Inclusions) -> Entry:
    included: Included | None = None
    if routed.version.model.has_points:
        entries = (included := CardIncluded(routed, options)).entries()
    elif not routed.version.model.has_leaves:
        options = options.changed(include=[*options.include, "contributions"])
        entries = _of_an_ensemble(routed, included := Included(routed, options))
    else:
        entries = _of_one_tree(routed)
    if not options.model_fields_set.isdisjoint(_INCLUSIONS):
        (included or Included(routed, options)).add_to(entries)
    routed.additions["explanations"] = with_forecasts(entries, routed)
    if getattr(options, "only", None):
        routed.additions["rows"] = routed.table.numbers.tolist()
    return {
        **routed.version.heading,
        **routed.run.timing,
        "warnings": routed.notices,
        **routed.additions,
    }


def explanation_columns(routed: Routed, options: Inclusions) -> list[Named]:
    """Return the predictions and their explanations as the columns of a table."""
    entries, model = explanations(routed, options)["explanations"], routed.version.model
    columns = dict[str, np.ndarray]()

    def add_listed(part: str, most: int, field: str, title: str, dtype: type | None = None) -> None:
        for place in range(most if part in options.include else 0):
            cells = [each[part][place][field] if each[part][place:] else None for each in entries]
            columns[f"{title}_{place + 1}"] = masked(cells, dtype) if dtype else typed_cells(cells)

    for name in ("support", "rule") if model.has_leaves else ():
        columns[name] = typed_cells([each[name] for each in entries])
    for term in range(len(model.card.terms) if model.has_points else 0):
        for title, name in (("line", "text"), ("points", "points")):
            cells = [each["lines"][term][name] for each in entries]
            columns[f"{title}_{term + 1}"] = typed_cells(cells)
    if model.schema.targets[0].event:
        columns["median"] = masked([each["median"] for each in entries], float)
    reasons = partial(add_listed, "reasons", options.max_reasons)
    counterfactuals = partial(add_listed, "counterfactuals", options.max_counterfactuals)
    reasons("text", "reason")
    if routed.version.options.reason_codes:
        reasons("code", "reason_code")
    counterfactuals("text", "counterfactual")
    if model.has_points:
        reasons("points_lost", "reason_points_lost", model.card.written(np.zeros(0)).dtype.type)
        counterfactuals("exact", "counterfactual_exact", bool)
    if "contributions" in options.include or not (model.has_leaves or model.has_points):
        columns |= _contribution_columns(routed.version, entries)
    return prediction_columns(routed, [*columns.items()])


def _contribution_columns(version: LoadedVersion, entries: list[Entry]) -> dict[str, np.ndarray]:
    schema, columns = version.model.schema, {}
    for output, target in enumerate(schema.targets):
        suffix = f"_{target.name}" if schema.several else ""
        parts = [each["contributions"] for each in entries]
        parts = [each[output] for each in parts] if schema.several else parts
        for name in ("class", "scale", "base") if target.classes else ("scale", "base"):
            columns[f"contributions{suffix}_{name}"] = [each[name] for each in parts]
        for name in version.feature_names:
            columns[f"contribution{suffix}_{name}"] = [each["values"][name] for each in parts]
    return {name: typed_cells(cells) for name, cells in columns.items()}


def _of_an_ensemble(routed: Routed, included: Included) -> list[Entry]:
    """Explain each row by the trees that moved it most: with several targets, the first."""
    model = routed.version.model
    entries = row_answers(routed.version, routed.answers, routed.leaves, routed.values)
    by_tree = included.shapley[0][1].by_tree
    check_work(routed.run.rows * _SHOWN_TREES * routed.version.facts.depth, "steps")
    for row, entry in enumerate(entries):
        line, entry["trees"] = routed.encoded.values[:, row], []
        for index in np.argsort(-np.abs(by_tree[row]), kind="stable")[:_SHOWN_TREES].tolist():
            tree, leaf = model.trees[index], int(model.routers[index].route(line[None])[0][0])
            path, _ = _path(routed, tree, row, leaf, line.tolist())
            effect, leaf_id = float(by_tree[row, index]), int(tree.ids[leaf])
            entry["trees"].append({"tree": index, "effect": effect, "leaf": leaf_id, "path": path})
        entry["note"] = (
            f"These are {len(entry['trees'])} of the model's {len(model.trees):,} trees: those "
            "that moved this row most. None decides alone. The contributions cover them all."
        )
    return entries


def _of_one_tree(routed: Routed) -> list[Entry]:
    version, model, leaves = routed.version, routed.version.model, routed.leaves
    if routed.run.rows * model.tree.depth > (most := limits().max_explained_steps):
        work = routed.run.work
        work["steps"] = steps = work.get("steps", 0) + int(model.tree.depths[leaves].sum())
        if steps > most:
            raise Problem(
                "too_many_rows",
                f"These paths have {steps:,} steps or more, and {stated('max_explained_steps')}. "
                "Explain fewer rows at a time.",
            )
    entries = []
    for row, leaf in enumerate(leaves.tolist()):
        line = routed.encoded.values[:, row].tolist()
        entry = _without_gaps(version, leaf, line)
        entries.append(entry or _with_gaps(routed, row, leaf, line))
    return entries


def _without_gaps(version: LoadedVersion, leaf: int, line: list[float]) -> Entry | None:
    entry, plain_steps = version.remembered(shared_explanation, leaf, version.facts.depth)
    path = []
    for column, feature, common, wording in plain_steps:
        if (observed := feature.decode(line[column])) is None:
            return None
        text = value_text(feature, observed).join(wording)
        path.append({**common, "observed": observed, "text": text})
    return {**entry, "path": path}


def shared_explanation(version: LoadedVersion, leaf: int) -> tuple[Entry, list[PlainStep]]:
    """A leaf's rule and steps, which all rows share that reach it without meeting a gap."""
    model = version.model
    steps, region = path_to(leaf, model.tree, model.schema)
    entry = leaf_entry(version, leaf, conditions_of(region, model.schema))
    entry["conditions"] = written(entry["conditions"])
    columns = model.features.searchsorted([step.feature for step in steps]).tolist()
    plain_steps = [
        PlainStep(
            column,
            step.condition.feature,
            _step_entry(model.tree, step, None, "value"),
            wording_of(step.condition),
        )
        for column, step in zip(columns, steps, strict=True)
    ]
    return entry, plain_steps


def _with_gaps(routed: Routed, row: int, leaf: int, line: list[float]) -> Entry:
    model = routed.version.model
    path, region = _path(routed, model.tree, row, leaf, line)
    features = zip(model.features.tolist(), line, strict=True)
    gaps = {model.schema.features[each].name for each, value in features if value != value}
    conditions = conditions_of(region, model.schema)
    return leaf_entry(routed.version, leaf, conditions, gaps) | {"path": path}


def _path(
    routed: Routed, tree: Tree, row: int, leaf: int, line: list[float]
) -> tuple[list[Entry], Region]:
    model = routed.version.model
    values = dict(zip(model.features.tolist(), line, strict=True))
    steps, region = path_to(leaf, tree, model.schema, values)
    path = []
    for step in steps:
        observed = step.condition.feature.decode(values[step.feature])
        unseen = routed.encoded.unseen.get((step.condition.feature.name, row))
        via: Via = "surrogate" if step.surrogate else "missing" if step.saw_gaps else "majority"
        via = via if observed is None else "value"
        entry = _step_entry(tree, step, observed, via)
        entry["text"] = step_text(step.condition, observed, via, unseen, entry["by_hand"])
        if unseen is not None:
            entry["unseen"] = unseen
        if step.surrogate:
            feature, condition = step.surrogate
            seen = condition.feature.decode(values[feature])
            entry["surrogate"] = condition_entry(condition)
            entry["surrogate"] |= {"or_missing": False, "observed": seen}
            entry["text"] += f", so a surrogate decides: {step_text(condition, seen, 'value')}"
        path.append(entry)
    return path, region


def _step_entry(tree: Tree, step: Step, observed: str | float | None, via: Via) -> Entry:
    entry = {"node": int(tree.ids[step.node]), **condition_entry(step.condition)}
    return entry | {"observed": observed, "via": via, "by_hand": bool(tree.marks[step.node])}
