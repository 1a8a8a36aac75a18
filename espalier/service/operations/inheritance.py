"""The policy that a new version takes over from the one that callers get, and what it drops."""

from collections.abc import Iterator
from typing import Any

from espalier.engine.schema import Schema, label_text
from espalier.service.operations.policy import settle_favourable, strict_codes
from espalier.service.options import POLICY, TrainOptions
from espalier.service.problems import Notice, Problem, listed
from espalier.service.store.history import LATEST
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.tables.table import Names, folded

_GUARDS = (*POLICY, "monotonic", "loss")


def with_inherited_policy(
    store: Store, options: TrainOptions, schema: Schema, notices: list[Notice]
) -> TrainOptions:
    """Each part of the policy that the request leaves out, as far as it fits the new version."""
    if (old := _serving(store, options.model, notices)) is None:
        return options
    offered = {
        name: old.options[name]
        for name in POLICY
        if name not in options.model_fields_set and _entries(old.options, name)
    }
    if _outcomes(old.model.schema) == _outcomes(schema):
        taken = _fitting(offered, old, options, schema)
    else:
        message = f"Version {old.number}, which callers get, has another target or other classes."
        notices.append(Notice(code="different_outcomes", message=message))
        taken = {}
    if taken:
        message = (
            f"This version inherits {', '.join(taken)} from version {old.number}, which callers "
            "get. To change any, give it, or null."
        )
        notices.append(Notice(code="policy_inherited", message=message))
    if lost := list(dropped(offered, taken)):
        message = f"Version {old.number}'s {' and '.join(lost)} cannot apply to this one."
        notices.append(Notice(code="policy_dropped", message=message))
    return options.model_copy(update=taken)


def dropped(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """In words, each policy or constraint that the old options have and the new lack."""
    for name in _GUARDS:
        if lost := _entries(old, name) - _entries(new, name):
            yield name if lost == _entries(old, name) else f"{name} for {listed(sorted(lost))}"


def _serving(store: Store, model: str, notices: list[Notice]) -> Version | None:
    history = store.history(model)
    if (event := history.find(None) or history.find(LATEST)) is None:
        return None
    try:
        return store.load(model, event)
    except Problem as problem:  # Training again is how a damaged version gets replaced.
        message = f"No policy is inherited. {problem.detail}"
        notices.append(Notice(code="policy_dropped", message=message))
        return None


def _outcomes(schema: Schema) -> list[Any]:
    return [(folded(each.name), set(map(label_text, each.classes))) for each in schema.targets]


def _entries(options: dict[str, Any], name: str) -> set[str]:
    value = options.get(name)
    if name == "strict":
        return set(strict_codes(value))
    if name in ("reason_codes", "fixed", "monotonic"):
        return set(map(folded, value or ()))
    return set() if value is None else {name}


def _fitting(
    offered: dict[str, Any], old: Version, options: TrainOptions, schema: Schema
) -> dict[str, Any]:
    taken, is_feature = dict(offered), Names(each.name for each in schema.features).match
    if schema.several:
        taken = {name: value for name, value in taken.items() if name == "strict"}
    if options.loss is not None:
        taken.pop("cutoff", None)
    favoured = settle_favourable(options.favourable, schema.targets[0])
    if None not in (favoured, old.options["favourable"]) and favoured != old.options["favourable"]:
        taken.pop("reason_codes", None)  # They would be said of the opposite outcome.
    codes, fixed = taken.get("reason_codes", {}), taken.get("fixed", [])
    taken["reason_codes"] = {name: words for name, words in codes.items() if is_feature(name)}
    taken["fixed"] = [name for name in fixed if is_feature(name)]
    return {name: value for name, value in taken.items() if _entries(taken, name)}
