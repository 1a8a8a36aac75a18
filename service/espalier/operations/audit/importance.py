"""Permutation importance as callers see it, and a warning where impurity overrates a feature."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from espalier.contract.problems import Notice, shown
from espalier.operations.scoring.outputs import as_entries
from espalier_engine.data.dataset import Dataset
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats

_MANY_VALUES, _NOTABLE_SHARE, _FLATTERY = 10, 0.05, 3


def importance_entries(model: Model, rises: Floats) -> list[dict[str, Any]]:
    """List the features, the most important first. `rises` in loss are [trial, feature]."""
    columns: dict[str, list[Any]] = {
        "feature": [feature.name for feature in model.schema.features],
        "importance": rises.mean(axis=0).tolist(),
        "spread": rises.std(axis=0, ddof=1).tolist(),
        "impurity": model.importances().tolist(),
    }
    return sorted(as_entries(columns), key=lambda entry: -entry["importance"])


def importance_notices(model: Model, dataset: Dataset, rises: Floats) -> Iterator[Notice]:
    """Warn of each feature with many values that impurity rates far above permutation."""
    earned = np.maximum(rises.mean(axis=0), 0)
    impurities, shares = model.importances(), earned / (earned.sum() or 1)
    for index, feature in enumerate(model.schema.features):
        claimed, real = impurities[index], shares[index]
        is_overrated = claimed >= max(_NOTABLE_SHARE, _FLATTERY * real)
        if is_overrated and len(np.unique(dataset.values[index])) > _MANY_VALUES:
            message = (
                f"{shown(feature.name)} has {claimed:.0%} of the impurity importance but "
                f"{real:.0%} of the permutation importance on held-out rows. Its many values help "
                "it to fit noise."
            )
            yield Notice(code="flattered_feature", message=message, column=feature.name)
