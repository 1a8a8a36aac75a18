"""Options that name classes, checked against the classes that there are."""

from collections.abc import Collection, Iterable
from typing import Any, get_args

import numpy as np

from espalier.engine.arrays import Floats
from espalier.engine.dataset import Dataset
from espalier.engine.decision import Cutoff, Decision, Loss
from espalier.engine.schema import Label, Schema, Target, label_text
from espalier.service.options import Strict, StrictCode, TrainOptions
from espalier.service.problems import Problem, did_you_mean, listed, shown
from espalier.service.store.version import trends_of
from espalier.service.tables.table import Names
from espalier.service.tables.targets import find_class

_ALL_STRICT = get_args(StrictCode)


def settle_policy(options: TrainOptions, schema: Schema) -> tuple[Decision, dict[str, Any]]:
    """How the engine is to decide, and the policy spelled as the model spells its classes."""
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


def trends(options: TrainOptions, schema: Schema) -> tuple[int, ...]:
    """The monotonic constraints, as the engine takes them. `favourable` must be settled."""
    if not options.monotonic:
        return ()
    classes = schema.target.classes
    if classes and len(classes) != 2:
        raise Problem(
            "conflicting_options", "monotonic needs a regression, or exactly two classes."
        )
    if classes and options.favourable is None:
        raise Problem(
            "conflicting_options",
            "monotonic constrains the probability of favourable, so give that too.",
        )
    by_name = {feature.name: feature for feature in schema.features}
    for name in options.monotonic:
        if name not in by_name or by_name[name].takes_subsets:
            raise Problem(
                "conflicting_options",
                f"monotonic: {shown(name)} is not a feature with an order. It must be a number, a "
                "date, or a category that is named in ordered.",
            )
    return trends_of(options.monotonic, options.favourable, schema)


def strict_codes(*given: Strict | None) -> Collection[str]:
    if not any(given):
        return ()
    return {code for each in given for code in (_ALL_STRICT if each is True else each or ())}


def class_weights(options: TrainOptions, dataset: Dataset) -> Floats:
    target, weights = dataset.schema.targets[0], np.ones(dataset.schema.width)
    if options.class_weight is None:
        return weights
    if not target.classes:
        raise Problem("conflicting_options", "class_weight needs classes. For rows, use weight.")
    if options.class_weight == "balanced":
        totals = dataset.class_totals()
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=weights, where=totals > 0)
        return weights
    for label, weight in options.class_weight.items():
        weights[find_class(target, label, "class_weight")] = weight
    return weights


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
    if favourable is not None and target.classes:
        return target.classes[find_class(target, favourable, "favourable")]
    if favourable not in (None, "high", "low"):
        raise Problem(
            "invalid_option",
            f'favourable is {shown(favourable)}. For a regression it is "high" or "low".',
        )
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
