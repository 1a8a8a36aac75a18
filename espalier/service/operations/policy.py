"""Options that name classes, checked against the classes that there are."""

from typing import Any, get_args

import numpy as np

from espalier.engine.arrays import Floats
from espalier.engine.dataset import Dataset
from espalier.engine.model import Cutoff
from espalier.engine.schema import Label, Target, label_text
from espalier.service.options import Policy, Strict, StrictCode, TrainOptions
from espalier.service.problems import Problem, shown
from espalier.service.tables.targets import find_class


def settle_policy(policy: Policy, target: Target) -> tuple[Cutoff | None, dict[str, Any]]:
    """The cutoff for the engine, and the policy spelled as the model spells its classes."""
    cutoff = _cutoff(policy.cutoff, target)
    return cutoff, {
        "cutoff": cutoff and {label_text(target.classes[cutoff.label]): cutoff.probability},
        "favourable": _favourable(policy.favourable, target),
        "strict": policy.strict,
    }


def strict_codes(strict: Strict) -> set[str]:
    return set(get_args(StrictCode) if strict is True else strict or ())


def class_weights(options: TrainOptions, dataset: Dataset) -> Floats:
    target = dataset.schema.target
    weights = np.ones(target.width)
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


def _favourable(favourable: Label | None, target: Target) -> Label | None:
    if favourable is not None and target.classes:
        return target.classes[find_class(target, favourable, "favourable")]
    if favourable not in (None, "high", "low"):
        raise Problem(
            "invalid_option",
            f'favourable is {shown(favourable)}. For a regression it is "high" or "low".',
        )
    return favourable
