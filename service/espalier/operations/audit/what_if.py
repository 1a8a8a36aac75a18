"""A row that is merely tried, and so is no decision: one that is given, or a typical one."""

from contextlib import suppress
from typing import Any

import numpy as np

from espalier.contract.options import RegionOptions, ScoreOptions, WhatIfOptions
from espalier.contract.problems import Problem, shown
from espalier.operations.scoring.explain import explanations
from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.score import Routed, route
from espalier.store.version import LoadedVersion
from espalier.tables.cells.encoding import Encoder
from espalier.tables.formats.json_rows import ObjectRows
from espalier.tables.submission import with_spelling
from espalier_engine.data.profile import Profile
from espalier_engine.data.schema import Feature


def what_if(version: LoadedVersion, options: WhatIfOptions) -> Entry:
    """Explain one row as /explain would, and say how its cells were read."""
    row = typical_row(version) if options.row is None else options.row
    routed = route_row(version, row, options, is_strict=True)
    (explanation,) = explanations(routed, options)["explanations"]
    found = {"row": as_read(row, routed), "explanation": explanation, "warnings": routed.notices}
    return version.heading | routed.run.timing | found


def route_row(
    version: LoadedVersion,
    row: dict[str, Any],
    options: WhatIfOptions | RegionOptions,
    is_strict: bool,
) -> Routed:
    shared = options.model_dump(include={"decimal", "date_order", "last_year", "times"})
    reading = ScoreOptions(model=options.model, **shared)
    try:
        return route(version, with_spelling(ObjectRows([row]), reading), reading, None, is_strict)
    except Problem as problem:
        if problem.code != "missing_feature":
            raise
        lacking = shown(problem.errors[0]["column"])  # The usual remedy is an option of /predict.
        detail = f"row has no {lacking}. Send null for a missing value."
        raise Problem(problem.code, detail, problem.errors) from None


def as_read(row: dict[str, Any], routed: Routed) -> dict[str, Any]:
    """Return the row with each number or date that was text in its one plain spelling."""
    schema, read = routed.version.model.schema, dict(row)
    for index, feature in enumerate(schema.features):
        if not feature.levels and isinstance(row.get(feature.name), str):
            with suppress(Problem):  # One that is not required may hold anything.
                encoded = Encoder(schema, [index]).encode(routed.table)
                read[feature.name] = cell_of(feature, float(encoded.values[0, 0]))
    return read


def typical_row(version: LoadedVersion) -> dict[str, Any]:
    """Return each feature's median in training, or its commonest level."""
    features, profiles = version.model.schema.features, require_profiles(version)
    values = list(map(_middle, features, profiles))
    for flags, is_exhaustive in version.training.one_hot:  # Each alone may be mostly off.
        if is_exhaustive and not any(values[index] == 1 for index in flags):
            values[flags[0]] = 1.0
    cells = {each.name: cell_of(each, value) for each, value in zip(features, values, strict=True)}
    return {name: cells[name] for name in version.feature_names}


def require_profiles(version: LoadedVersion) -> list[Profile]:
    if not version.training.profiles:
        raise Problem(
            "statistics_missing",
            "A typical row and regions need the spread of each feature in training, which the "
            "imported file lacks. Try a row of your own, or train the model here.",
        )
    return version.training.profiles


def cell_of(feature: Feature, value: float) -> str | float | None:
    """Write a held value as a cell that is read back as that value."""
    cell = feature.decode(value)
    if isinstance(cell, str) and feature.offset:
        return f"{cell}Z" if "T" in cell else f"{cell}T00:00:00Z"
    return cell


def _middle(feature: Feature, profile: Profile) -> float:
    reached = np.cumsum(counts := profile.counts[:-1])
    if not reached[-1]:
        return np.nan
    if feature.takes_subsets:
        return float(np.argmax(counts))
    at = int(reached.searchsorted((reached[-1] - 1) // 2, "right"))
    return float(at) if feature.levels else profile.edges[at]  # The fifth decile is an edge.
