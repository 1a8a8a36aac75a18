"""The policy that a new version takes over from the one that callers get, and what it drops."""

from collections.abc import Container, Iterator
from typing import Any

from espalier.contract.options import OfModel
from espalier.contract.problems import Notice, Problem, counted, listed, shown
from espalier.contract.training_options import POLICY, TrainOptions, VersionOptions
from espalier.operations.scoring.policy import settle_favourable, strict_codes
from espalier.store.history import LATEST
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import folded
from espalier.tables.cells.table import Names
from espalier.tables.cells.targets import find_class
from espalier_engine.data.schema import Schema, label_text
from espalier_engine.runtime.arrays import Floats

_GUARDS = (*POLICY, "monotonic", "loss", "protected")


def with_inherited_policy(
    store: Store, options: TrainOptions, schema: Schema, weights: Floats, notices: list[Notice]
) -> TrainOptions:
    """Inherit each part of the policy that the request leaves out, if it fits the new version.

    `weights` are the new version's class weights.
    """
    if (old := _serving(store, options.model, notices)) is None:
        return options
    if _outcomes(old.model.schema) != _outcomes(schema):
        message = f"Version {old.number}, which callers get, has another target or other classes."
        notices.append(Notice(code="different_outcomes", message=message))
        return options
    if not (taken := _inheritable(old, options, schema)):
        return options
    message = (
        f"This version inherits {', '.join(taken)} from version {old.number}, which callers get. "
        "To change any, give it, or null."
    )
    if "cutoff" in taken and options.class_weight != old.options.class_weight:
        taken["cutoff"] = _rescaled_cutoff(old, schema, weights)
        message += f" Under the new class weights, the same cutoff is {shown(taken['cutoff'])}."
    notices.append(Notice(code="policy_inherited", message=message))
    return options.changed(**taken)


def dropped_notices(store: Store, request: OfModel, version: LoadedVersion) -> Iterator[Notice]:
    """Warn of each policy or constraint that callers get today and this version lacks unasked."""
    old = _serving(store, request.model, [])
    if old is None or old.number == version.facts.parent:
        return
    if lost := " and ".join(dropped(old.options, version.options, request.model_fields_set)):
        message = f"This version lacks the {lost} of version {old.number}, which callers get."
        yield Notice(code="policy_dropped", message=message)
    if old.training.edits and not version.training.edits and not version.facts.parent:
        message = (
            f"This version lacks the {counted(len(old.training.edits), 'edit')} by hand of "
            f"version {old.number}, which callers get. Training does not repeat edits."
        )
        yield Notice(code="policy_dropped", message=message)


def is_reversed(options: VersionOptions, old: LoadedVersion) -> bool:
    """Whether the options favour another outcome than the version does."""
    favoured = settle_favourable(options.favourable, old.model.schema.targets[0])
    return None not in (favoured, old.options.favourable) and favoured != old.options.favourable


def dropped(old: VersionOptions, new: VersionOptions, asked: Container[str] = ()) -> Iterator[str]:
    """Name each policy or constraint that the old options have and the new lack."""
    for name in _GUARDS:
        had = _entries(name, getattr(old, name))
        if name not in asked and (lost := had - _entries(name, getattr(new, name))):
            yield name if lost == had else f"{name} for {listed(sorted(lost))}"


def _serving(store: Store, model: str, notices: list[Notice]) -> LoadedVersion | None:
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
    return [
        ([*map(folded, each.columns)], {*map(label_text, each.classes)}) for each in schema.targets
    ]


def _entries(name: str, value: Any) -> set[str]:
    if name == "strict":
        return set(strict_codes(value))
    if name in ("reason_codes", "fixed", "monotonic", "protected"):
        return set(map(folded, value or ()))
    return set() if value is None else {name}


def _inheritable(old: LoadedVersion, options: TrainOptions, schema: Schema) -> dict[str, Any]:
    names = [name for name in POLICY if name == "strict" or not schema.several]
    taken = {n: getattr(old.options, n) for n in names if n not in options.model_fields_set}
    is_feature = Names(each.name for each in schema.features).match
    if options.loss is not None:
        taken.pop("cutoff", None)
    if is_reversed(options, old):
        taken.pop("reason_codes", None)  # They would be said of the opposite outcome.
    codes, fixed = taken.get("reason_codes", {}), taken.get("fixed", [])
    taken["reason_codes"] = {name: words for name, words in codes.items() if is_feature(name)}
    taken["fixed"] = [name for name in fixed if is_feature(name)]
    return {name: value for name, value in taken.items() if _entries(name, value)}


def _rescaled_cutoff(old: LoadedVersion, schema: Schema, weights: Floats) -> dict[str, float]:
    """Class weights multiply a class's odds, so the same risk has another probability."""
    ((name, probability),) = (old.options.cutoff or {}).items()
    was, now = (find_class(each.target, name, "cutoff") for each in (old.model.schema, schema))
    before = old.training.class_weights
    raised = probability * weights[now] / weights[1 - now] * before[1 - was] / before[was]
    return {name: float(f"{raised / (raised + 1 - probability):.4g}")}
