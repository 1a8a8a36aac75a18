"""Conditions, rules and steps as sentences."""

import json
import re
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any, Literal

from espalier_engine.data.schema import Feature, Label, Schema, Target, label_text
from espalier_engine.explanation.conditions import Condition, conditions_of, ways_to
from espalier_engine.explanation.numbers import clock_text, exact_text, rounded
from espalier_engine.trees.tree import Tree

_PLAIN = re.compile(r"[\w.+/%&$#'-]+( [\w.+/%&$#'-]+)*")
_KEYWORD = re.compile(r"\b(IF|AND|THEN|is)\b|^(missing|present|one of .*)$")

Via = Literal["value", "missing", "surrogate", "majority"]

_COMPARISONS = {
    "number": {"<=": "at most", ">": "above"},
    "date": {"<=": "on or before", ">": "after"},
}


@lru_cache(maxsize=4096)
def quoted(text: str) -> str:
    """A user's text, in quotes wherever it could be read as part of the sentence."""
    if _PLAIN.fullmatch(text) and not _KEYWORD.search(text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def condition_text(condition: Condition, mention_gaps: bool) -> str:
    name, operator = quoted(condition.feature.name), condition.operator
    if operator in ("is_missing", "is_present"):
        return f"{name} {operator.replace('_', ' ')}"
    text = f"{name} {'is' if operator == 'in' else operator} {_bound_text(condition)}"
    return f"{text} (or missing)" if condition.or_missing and mention_gaps else text


def rule_text(
    conditions: Sequence[Condition],
    schema: Schema,
    predictions: Sequence[Label],
    gaps: Container[str] = (),
) -> str:
    """A rule as IF … THEN …. `gaps` names the features that the row at hand lacks."""
    tests = [
        condition_text(condition, condition.feature.has_gaps or condition.feature.name in gaps)
        for condition in conditions
    ]
    return if_then(tests, schema, predictions)


def if_then(tests: Sequence[str], schema: Schema, predictions: Sequence[Label]) -> str:
    outcome = outcome_text(schema, predictions)
    return f"IF {' AND '.join(tests)} THEN {outcome}" if tests else f"ALWAYS {outcome}"


def outcome_text(schema: Schema, predictions: Sequence[Label]) -> str:
    return " AND ".join(
        f"{predicted_name(target)} "
        + (f"= {quoted(label_text(each))}" if target.classes else _estimate_text(float(each)))
        for target, each in zip(schema.targets, predictions, strict=True)
    )


def predicted_name(target: Target) -> str:
    """What a prediction is of: the target, its rate, or a relative risk."""
    if target.event:
        return "relative risk"
    name = quoted(target.name)
    return name if target.exposure is None else f"{name} per {quoted(target.exposure)}"


def _estimate_text(number: float) -> str:
    """A predicted number in brief, with a sign that says whether it was rounded."""
    brief = rounded(number)
    return f"{'=' if brief == number else '≈'} {exact_text(brief)}"


def step_text(
    condition: Condition,
    observed: str | float | None,
    via: Via,
    unseen: str | None = None,
    by_hand: bool = False,
) -> str:
    """One step of a path as a sentence: the row's value, and the branch that it takes."""
    if observed is not None:
        return value_text(condition.feature, observed).join(wording_of(condition))
    name = quoted(condition.feature.name)
    text = f"{name} is missing"
    if unseen is not None:
        text = f"{name} is {quoted(unseen)}, which training never saw, so it counts as missing"
    if condition.operator == "is_missing" or via == "surrogate":
        return text
    reason = "as gaps did in training" if via == "missing" else "the larger branch"
    if condition.feature.is_imported or (by_hand and via == "missing"):
        reason = "where this model sends gaps"  # Training may have had none.
    return f"{text} and goes with {_comparison_text(condition)} ({reason})"


def value_text(feature: Feature, value: Any, is_grouped: bool = False) -> str:
    """A feature's value, exactly. A sentence groups no digits, since its commas part a list."""
    if feature.type == "number":
        return clock_text(value) if feature.is_clock else exact_text(value, is_grouped)
    return quoted(value) if feature.type == "category" else str(value)


def wording_of(condition: Condition) -> tuple[str, str]:
    """A step's text before and after any value that takes this branch."""
    before, after = f"{quoted(condition.feature.name)} is ", ""
    is_one_level = isinstance(condition.value, tuple) and len(condition.value) == 1
    if condition.operator != "is_missing" and not is_one_level:
        after = f", {_comparison_text(condition)}"
    return before, after


def branch_text(condition: Condition) -> str:
    """The label of a drawn branch: a condition in brief, without its feature's name."""
    feature, operator, value, _ = condition
    if isinstance(value, tuple):
        inside = set(value)
        others = [level for level in feature.levels if level not in inside]
        verb, levels = ("is not", others) if len(value) > max(2, len(others)) else ("is", value)
        return f"{verb} {', '.join(map(quoted, levels))}"
    if value is None:
        return operator.replace("_", " ")
    return f"{operator.replace('<=', '≤')} {value_text(feature, value, is_grouped=True)}"


def ways_text(child: int, tree: Tree, schema: Schema) -> list[str]:
    """A line for each way from a split to this child, with gaps and surrogates spelled out."""
    return [
        " AND ".join(condition_text(each, True) for each in conditions_of(way, schema))
        for way in ways_to(child, tree, schema)
    ]


def fact_text(feature: Feature, conditions: Sequence[Condition], observed: str | float) -> str:
    """A sentence that gives a feature's value, with all that a rule asks of it."""
    if not conditions:
        return f"{quoted(feature.name)} is {value_text(feature, observed)}"
    first, *others = conditions
    return " and ".join([step_text(first, observed, "value"), *map(_comparison_text, others)])


def change_text(feature: Feature, old: str | float | None, new: str | float | None) -> str:
    was = "missing" if old is None else value_text(feature, old)
    return f"{quoted(feature.name)} were {value_text(feature, new)} rather than {was}"


def _comparison_text(condition: Condition) -> str:
    if condition.operator == "is_present":
        return "not missing"
    if condition.operator == "in":
        return _bound_text(condition)
    return f"{_COMPARISONS[condition.feature.type][condition.operator]} {_bound_text(condition)}"


def _bound_text(condition: Condition) -> str:
    value = condition.value
    if isinstance(value, tuple):
        listed = ", ".join(map(quoted, value))
        return listed if len(value) == 1 else f"one of {listed}"
    return value_text(condition.feature, value)
