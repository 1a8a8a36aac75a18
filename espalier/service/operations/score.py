"""Predictions, and the explanation of each."""

import math
from typing import Any, NamedTuple

from espalier.engine.arrays import Floats, Indices
from espalier.engine.explanation.conditions import Step, conditions_of, path_to
from espalier.engine.explanation.wording import Via, step_text
from espalier.engine.model import Model
from espalier.service.operations.describe import condition_entry, heading, leaf_entry
from espalier.service.operations.outputs import by_class, one_for_each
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
    schema, answer = model.schema, heading(version)
    answer["predictions"] = one_for_each(schema, model.predictions.take(leaves, axis=0))
    if schema.has_classes:
        answer["probabilities"] = by_class(schema, values) if schema.several else values
    return answer | {"leaf_ids": model.tree.ids.take(leaves), "warnings": notices}


def explain(version: Version, table: Table, options: ScoreOptions) -> dict[str, Any]:
    model, (encoded, leaves, _, notices) = version.model, route(version, table, options)
    if (steps := int(model.tree.depths[leaves].sum())) > MAX_EXPLAINED_STEPS:
        raise Problem(
            "too_many_rows",
            f"These paths have {steps:,} steps in all, and the limit is {MAX_EXPLAINED_STEPS:,}. "
            "Explain fewer rows at a time.",
        )
    explainer = _Explainer(model, encoded)
    explanations = [explainer.explain(row, leaf) for row, leaf in enumerate(leaves.tolist())]
    return heading(version) | {"warnings": notices, "explanations": explanations}


class _Explainer:
    def __init__(self, model: Model, encoded: Encoded) -> None:
        self._model, self._encoded, self._features = model, encoded, model.router.features.tolist()
        self._by_leaf: dict[int, tuple[list[Step], dict[str, Any]]] = {}

    def explain(self, row: int, leaf: int) -> dict[str, Any]:
        """Rows that reach a leaf without meeting a gap share its steps and its rule."""
        values = dict(zip(self._features, self._encoded.values[:, row].tolist(), strict=True))
        if leaf not in self._by_leaf:
            self._by_leaf[leaf] = self._describe(leaf, None)
        steps, entry = self._by_leaf[leaf]
        if any(math.isnan(values[step.feature]) for step in steps):
            steps, entry = self._describe(leaf, values)
        return entry | {"path": [self._step_entry(step, row, values) for step in steps]}

    def _describe(
        self, leaf: int, values: dict[int, float] | None
    ) -> tuple[list[Step], dict[str, Any]]:
        schema = self._model.schema
        steps, region = path_to(leaf, self._model.tree, schema, values)
        gaps = {
            schema.features[each].name for each in region if values and math.isnan(values[each])
        }
        return steps, leaf_entry(self._model, leaf, conditions_of(region, schema), gaps)

    def _step_entry(self, step: Step, row: int, values: dict[int, float]) -> dict[str, Any]:
        observed = step.condition.feature.decode(values[step.feature])
        unseen = self._encoded.unseen.get((step.condition.feature.name, row))
        via: Via = "surrogate" if step.surrogate else "missing" if step.saw_gaps else "majority"
        via = via if observed is None else "value"
        entry = {"node": int(self._model.tree.ids[step.node]), **condition_entry(step.condition)}
        entry |= {
            "observed": observed,
            "via": via,
            "text": step_text(step.condition, observed, via, unseen),
        }
        if unseen is not None:
            entry["unseen"] = unseen
        if step.surrogate:
            feature, condition = step.surrogate
            seen = condition.feature.decode(values[feature])
            entry["surrogate"] = condition_entry(condition) | {
                "or_missing": False,
                "observed": seen,
            }
            entry["text"] += f", so a surrogate decides: {step_text(condition, seen, 'value')}"
        return entry
