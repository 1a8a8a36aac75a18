"""Predictions, and the explanation of each."""

from typing import Any, NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Indices
from espalier.engine.explanation.conditions import Step, conditions_of, path_to
from espalier.engine.explanation.wording import Via, rule_text, step_text
from espalier.service.operations.describe import condition_entry, heading, leaf_entry
from espalier.service.operations.policy import strict_codes
from espalier.service.operations.sources import with_names
from espalier.service.options import ScoreOptions
from espalier.service.problems import Notice, Problem, shown
from espalier.service.store.version import Version
from espalier.service.tables.encoding import Encoded
from espalier.service.tables.table import CURL_HINT, Table

MAX_EXPLAINED_STEPS = 1_000_000


class Routed(NamedTuple):
    encoded: Encoded
    leaves: Indices
    values: Floats
    notices: list[Notice]


def route(version: Version, table: Table, options: ScoreOptions) -> Routed:
    table = with_names(table, version, options.version)
    strict = strict_codes(options.strict) | strict_codes(version.options["strict"])
    try:
        encoded = version.encoder.encode(table, options.absent, strict)
    except Problem as problem:
        if problem.code != "missing_feature":
            raise
        usual = shown(version.options["absent"] or "missing")
        hint = f"For sparse rows, set absent to {usual}." if len(table) else CURL_HINT
        raise Problem(problem.code, f"{problem.detail} {hint}", problem.errors) from None
    notices = [*table.notices, *encoded.notices]
    return Routed(encoded, *version.model.router.route(encoded.values.T), notices)


def predict(version: Version, table: Table, options: ScoreOptions) -> dict[str, Any]:
    model, (_, leaves, values, notices) = version.model, route(version, table, options)
    answer = heading(version) | {"predictions": model.predictions.take(leaves).tolist()}
    if model.schema.target.classes:
        answer["probabilities"] = values
    return answer | {"leaf_ids": model.tree.ids.take(leaves), "warnings": notices}


def explain(version: Version, table: Table, options: ScoreOptions) -> dict[str, Any]:
    model, (encoded, leaves, _, notices) = version.model, route(version, table, options)
    if (steps := int(model.tree.depths[leaves].sum())) > MAX_EXPLAINED_STEPS:
        raise Problem(
            "too_many_rows",
            f"These paths have {steps:,} steps in all, and the limit is {MAX_EXPLAINED_STEPS:,}. "
            "Explain fewer rows at a time.",
        )
    explainers = {leaf: _LeafExplainer(version, leaf) for leaf in np.unique(leaves).tolist()}
    explanations = [
        explainers[leaf].explain(encoded, row) for row, leaf in enumerate(leaves.tolist())
    ]
    return heading(version) | {"warnings": notices, "explanations": explanations}


class _LeafExplainer:
    """What the rows that reach one leaf have in common is worked out once."""

    def __init__(self, version: Version, leaf: int) -> None:
        self._model = model = version.model
        self._steps, region = path_to(leaf, model.tree, model.schema)
        self._lines = np.searchsorted(model.router.features, [step.feature for step in self._steps])
        self._conditions = conditions_of(region, model.schema)
        self._entry = leaf_entry(model, leaf, self._conditions)

    def explain(self, encoded: Encoded, row: int) -> dict[str, Any]:
        path = [
            self._step_entry(step, value, encoded.unseen.get((step.condition.feature.name, row)))
            for step, value in zip(
                self._steps, encoded.values[self._lines, row].tolist(), strict=True
            )
        ]
        entry: dict[str, Any] = self._entry | {"path": path}
        if gaps := {step["feature"] for step in path if step["observed"] is None}:
            target = self._model.schema.target
            entry["rule"] = rule_text(self._conditions, target, entry["prediction"], gaps)
        return entry

    def _step_entry(self, step: Step, value: float, unseen: str | None) -> dict[str, Any]:
        observed = step.condition.feature.decode(value)
        via: Via = "value" if observed is not None else "missing" if step.saw_gaps else "majority"
        entry = {"node": int(self._model.tree.ids[step.node]), **condition_entry(step.condition)}
        entry |= {"observed": observed, "via": via}
        if unseen is not None:
            entry["unseen"] = unseen
        return entry | {"text": step_text(step.condition, observed, via, unseen)}
