"""A version's policy, checked against the classes and features that it has."""

from collections.abc import Collection, Iterable
from typing import Any, get_args

import numpy as np

from espalier.contract.options import Strict, StrictCode
from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.contract.training_options import VersionOptions
from espalier.tables.cells.table import Names
from espalier.tables.cells.targets import find_class
from espalier_engine.data.schema import Label, Schema, Target, label_text
from espalier_engine.explanation.wording import predicted_name
from espalier_engine.model.decision import Cutoff, Decision, Loss

_ALL_STRICT = get_args(StrictCode)


def settle_policy(options: VersionOptions, schema: Schema) -> tuple[Decision, dict[str, Any]]:
    """Return how the engine is to decide, and the policy in the model's own spelling."""
    target = schema.targets[0]
    cutoff, codes = _cutoff(options.cutoff, target), options.reason_codes or {}
    worded = zip(find_features(codes, schema, "reason_codes"), codes.values(), strict=True)
    fixed = find_features(options.fixed or (), schema, "fixed")
    return Decision(cutoff, _loss(options.loss, target)), {
        "cutoff": cutoff and {label_text(target.classes[cutoff.label]): cutoff.probability},
        "favourable": settle_favourable(options.favourable, target),
        "reason_codes": {schema.features[index].name: wording for index, wording in worded},
        "strict": options.strict or False,
        "fixed": [schema.features[index].name for index in dict.fromkeys(fixed)],
    }


def find_features(names: Iterable[str], schema: Schema, option: str) -> list[int]:
    known, found = Names(feature.name for feature in schema.features), []
    for name in names:
        if (match := known.match(name)) is None:
            hint = did_you_mean(name, known.position) or f" They are {listed(known.position, 10)}."
            raise Problem("unknown_column", f"{option}: {shown(name)} is not a feature.{hint}")
        found.append(known.position[match])
    return found


def find_feature(name: str, schema: Schema, option: str) -> int:
    return find_features([name], schema, option)[0]


def strict_codes(*given: Strict | None) -> Collection[str]:
    """Return the warning codes that any of these `strict` options makes into errors."""
    if not any(given):
        return ()
    return {code for each in given for code in (_ALL_STRICT if each is True else each or ())}


def _cutoff(cutoff: dict[str, float] | None, target: Target) -> Cutoff | None:
    if cutoff is None:
        return None
    if len(target.classes) != 2:
        raise Problem(
            "conflicting_options",
            f"cutoff needs exactly two classes, and {shown(target.name)} has "
            f"{len(target.classes) or 'none'}. Leave it out.",
        )
    if len(cutoff) != 1:
        example = shown({label_text(target.classes[0]): 0.1})
        raise Problem("invalid_option", f"cutoff names one class, as in {example}.")
    ((label, probability),) = cutoff.items()
    return Cutoff(find_class(target, label, "cutoff"), probability)


def settle_favourable(favourable: Label | None, target: Target) -> Label | None:
    """Check the favourable outcome, and return it in the target's own spelling."""
    if favourable is not None and target.classes:
        return target.classes[find_class(target, favourable, "favourable")]
    if favourable not in (None, "high", "low"):
        about = predicted_name(target) if target.is_rate else "a regression"
        detail = f'favourable is {shown(favourable)}. For {about} it is "high" or "low".'
        raise Problem("invalid_option", detail)
    return favourable


def _loss(loss: dict[str, dict[str, float]] | None, target: Target) -> Loss | None:
    if loss is None:
        return None
    if len(target.classes) < 2:
        raise Problem("conflicting_options", "loss needs at least two classes. Leave it out.")
    matrix = 1 - np.eye(target.width)
    for actual, costs in loss.items():
        for predicted, cost in costs.items():
            matrix[find_class(target, actual, "loss"), find_class(target, predicted, "loss")] = cost
    if matrix.diagonal().any() or matrix.sum(axis=1).min() < 1e-9:
        raise Problem(
            "invalid_option",
            "loss: a right prediction must cost 0, and each class needs a mistake that costs more.",
        )
    return tuple(map(tuple, matrix.tolist()))
