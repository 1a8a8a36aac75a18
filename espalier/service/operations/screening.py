"""Warnings about a training table: what makes a model look better, or other, than it is."""

from collections.abc import Iterator

import numpy as np

from espalier.engine.arrays import Floats
from espalier.engine.dataset import Dataset
from espalier.engine.diagnostics.screening import (
    class_behind_gaps,
    gives_target_away,
    likely_sentinel,
)
from espalier.engine.schema import Feature, Target, number_text
from espalier.service.problems import Notice, shown

_SAMPLE = 20_000


def screen(dataset: Dataset) -> Iterator[Notice]:
    rows = np.random.RandomState(0).permutation(len(dataset))[:_SAMPLE]
    targets = list(zip(dataset.schema.targets, dataset.targets[:, rows], strict=True))
    for target, actual in zip(dataset.schema.targets, dataset.targets, strict=True):
        if np.ptp(actual) == 0:
            only = target.classes[int(actual[0])] if target.classes else float(actual[0])
            message = (
                f"{shown(target.name)} is {shown(only)} in every row, so there is nothing to "
                "learn, and perfect scores mean nothing. Check the target, and any filter."
            )
            yield Notice(code="constant_target", message=message, column=target.name)
    for feature, column in zip(dataset.schema.features, dataset.values, strict=True):
        name, values = shown(feature.name), column[rows]
        for sign in filter(None, (_sign_of_leak(feature, values, *each) for each in targets)):
            message = (
                f"{name} {sign}. If it is not known at the time of a decision, name it in ignore."
            )
            yield Notice(code="possible_leak", message=message, column=feature.name)
        if feature.type == "number" and (code := likely_sentinel(values)) is not None:
            message = (
                f"{name} is {number_text(code)} in {(column == code).mean():.1%} of the rows, far "
                "from its other values. If that means a gap, name it in missing_values."
            )
            yield Notice(code="possible_sentinel", message=message, column=feature.name)


def _sign_of_leak(feature: Feature, values: Floats, target: Target, actual: Floats) -> str | None:
    if found := class_behind_gaps(values, target, actual):
        state, label = "filled" if found[1] else "empty", target.classes[found[0]]
        return f"is hardly ever {state} unless {shown(target.name)} is {shown(label)}"
    if gives_target_away(feature, values, target, actual):
        return f"alone gives {shown(target.name)} away in nearly every row"
    return None
