"""What an audit adds for claims and survival: each group's totals, exposure and baselines."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from espalier.contract.problems import Notice, Problem
from espalier.operations.scoring.risks import risk_totals
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import NUMBERS
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.labelled import Labelled, Roles
from espalier.tables.cells.table import Table
from espalier_engine.data.dataset import Dataset
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.runtime.arrays import Floats


def totals_by(grouping: Grouping, dataset: Dataset) -> dict[str, list[Any]]:
    """Each group's claims and exposure, or events and those expected. Empty for other targets."""
    if not (target := dataset.schema.targets[0]).is_rate:
        return {}
    counts = grouping.totals(dataset.weights * dataset.target)
    return risk_totals(target, counts, grouping.totals(dataset.weights))


def exposure_in(table: Table, version: LoadedVersion, labelled: Labelled | None) -> Floats:
    """Each row's exposure, which for survival needs its outcome. One with none gets the mean."""
    found, name = np.full(len(table), np.nan), version.model.schema.targets[0].exposure
    if name is not None and (column := table.find(name, version.feature_names)) is not None:
        with suppress(Problem):  # Only the rows that have an outcome need it.
            parsed = Roles((), missing_values=version.options.missing_values).parse(column)
            parsed = settled(parsed, version.spellings)
            found = np.where(parsed.where(*NUMBERS), parsed.values, np.nan)
    if labelled and labelled.dataset.exposure is not None:
        found[labelled.rows] = labelled.dataset.exposure
    is_usable = np.isfinite(found) & (found >= 0)
    if not found[is_usable].any():
        return np.ones(len(table))
    return np.where(is_usable, found, found[is_usable].mean())


def baselines_differ(one: LoadedVersion, other: LoadedVersion) -> bool:
    """Whether both are of survival, and their risks are relative to different hazards."""
    first, second = (each.model.schema.targets[0].baseline for each in (one, other))
    if first is None or second is None:
        return False
    return first.knots != second.knots or not np.allclose(first.hazards, second.hazards, 1e-9, 0)


def baseline_notice(consequence: str) -> Notice:
    message = f"Each version's risks are relative to its own training rows, {consequence}."
    return Notice(code="different_baselines", message=message)


def on_baseline_of(version: LoadedVersion, dataset: Dataset) -> Dataset:
    """Set survival's outcomes against another version's baseline."""
    target, has_event = version.model.schema.target, dataset.has_event
    assert target.baseline
    assert dataset.times is not None
    exposure = target.baseline.exposure(dataset.times, has_event)
    return replace(
        dataset,
        schema=replace(dataset.schema, targets=(target,)),
        targets=(has_event / exposure)[None],
        weights=dataset.row_weights * exposure,
        exposure=exposure,
    )
