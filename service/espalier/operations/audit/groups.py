"""Predictions, outcomes and errors in each group of rows, and their ratios to one group's."""

from typing import Any

import numpy as np

from espalier.contract.options import Bands
from espalier.contract.problems import Notice, Problem, did_you_mean, listed, shown
from espalier.operations.audit.bands import Parts, by_band, by_value
from espalier.operations.audit.judged import Figure, Judged, each_group, laid_out
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.tables.cells.cells import level_key
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.labelled import Roles
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Label, Schema, label_text
from espalier_engine.metrics.intervals import Grouping

Figures = list[list[Figure]]  # [target][class], with one in place of the classes of a number.


def parts_of(judged: Judged, by: str, bands: Bands | None) -> Parts:
    table, version = judged.table, judged.version
    # Rows that are objects may each write the name in their own case.
    column = table.find(by, {*version.feature_names} - {by})
    if column is None or not column.is_sent:
        column = table.column(table.resolve(by, "by"))
    declared = version.options.missing_values
    if isinstance(declared, dict):
        declared = declared.get(Names(declared).match(column.name) or "", [])
    parsed = Roles((), missing_values=declared).parse(column)
    return by_value(parsed) if bands is None else by_band(settled(parsed, version.spellings), bands)


def alike_notices(parts: Parts, by: str) -> list[Notice]:
    if not (alike := [each for each in Names(parts.names, level_key).alike.values() if each[1:]]):
        return []
    message = (
        f"In {shown(by)}, {listed(alike[0])} look alike but are groups apart. If they are one, "
        "spell them one way."
    )
    return [Notice(code="similar_levels", message=message, column=by)]


def by_group(judged: Judged, parts: Parts, reference: Label | None = None) -> Entry:
    """Return the `groups` that have any rows, and the name of the `reference`."""
    schema, size = judged.schema, len(parts.names)
    grouping = judged.grouping(parts.groups, size)
    counts = np.bincount(parts.groups[judged.rows], minlength=size).tolist()
    base = _reference(parts.names, counts, reference)
    columns: dict[str, list[Any]] = {"group": [n or None for n in parts.names], "rows": counts}
    figures, ranges = {"predicted": judged.predictions_by(grouping)}, dict[str, list[Any]]()
    columns["outcomes"] = np.bincount(parts.groups[judged.known], minlength=size).tolist()
    columns["coverage"] = [judged.coverage(parts.groups == group) for group in range(size)]
    if judged.sent:
        figures["observed"] = judged.outcomes_by(grouping)
        columns |= judged.totals_by(grouping)
    for name, each in figures.items():
        columns[name], ranges[name] = laid_out(schema, each)
    if judged.sent:
        known = judged.among_known(grouping)
        members = (np.flatnonzero(known.groups == group) for group in range(size))
        columns["metrics"] = list(map(judged.metrics, members))
        if schema.task != "survival":  # No row has a risk of its own to be missed.
            figures |= _errors(judged, known, judged.sent.dataset.targets)
            ranges |= _score_intervals(schema, figures)
    columns["intervals"] = as_entries(ranges)
    ratios = {name: _named(schema, name, _ratios(each, base)) for name, each in figures.items()}
    columns["ratios"] = as_entries(ratios)
    groups = [entry for entry in as_entries(columns) if entry["rows"]]
    return {"groups": groups, "reference": parts.names[base] or None}


def _reference(names: list[str], counts: list[int], wanted: Label | None) -> int:
    """Find the named group, or else the largest that is not the gaps."""
    present = {name: place for place, name in enumerate(names) if counts[place]}
    if wanted is None:
        return max(present.values(), key=lambda place: (bool(names[place]), counts[place]))
    if (name := Names(present).match(text := label_text(wanted))) is None:
        hint = did_you_mean(text, present) or f" There are {listed(filter(None, present), 10)}."
        raise Problem("invalid_option", f"reference: no row is in the group {shown(text)}.{hint}")
    return present[name]


def _errors(judged: Judged, grouping: Grouping, actual: np.ndarray) -> dict[str, Figures]:
    """Measure each group's mean absolute error, or its errors in all and on each actual class."""
    errors = np.abs(judged.predicted[:, judged.known] - actual)
    if not judged.schema.has_classes:
        return {"mae": [[Figure(grouping, each, grouping.losses(each))] for each in errors]}

    def rate(grouping: Grouping, flags: np.ndarray) -> Figure:
        return Figure(grouping, flags, grouping.shares(flags))

    return {
        "error_rate": [[rate(grouping, wrong)] for wrong in errors > 0],
        "miss_rate": [
            [rate(grouping.only(line == k), wrong[line == k]) for k in range(target.width)]
            for target, line, wrong in zip(judged.schema.targets, actual, errors > 0, strict=True)
        ],
    }


def _score_intervals(schema: Schema, figures: dict[str, Figures]) -> dict[str, list[Any]]:
    """The intervals of MAE, or of accuracy and recall, which are the rest of the error rates."""
    if not schema.has_classes:
        return {"mae": each_group(schema, [each.found.intervals() for (each,) in figures["mae"]])}

    def rest(of_target: list[Figure]) -> list[list[Any]]:
        return [np.c_[1 - each.found.high, 1 - each.found.low].tolist() for each in of_target]

    pairs = ("accuracy", "error_rate"), ("recall", "miss_rate")
    return {name: _named(schema, rate, list(map(rest, figures[rate]))) for name, rate in pairs}


def _ratios(figures: Figures, reference: int) -> list[list[list[Entry]]]:
    def entries(figure: Figure) -> list[Entry]:
        ratios = figure.grouping.ratios(figure.values, figure.found, reference)
        return as_entries({"ratio": ratios.mean.tolist(), "interval": ratios.known_intervals()})

    return [list(map(entries, of_target)) for of_target in figures]


def _named(schema: Schema, name: str, found: list[list[list[Any]]]) -> list[Any]:
    """Turn [target][class][group] into an entry for each group, with any classes by their text."""
    by_target = [
        as_entries(dict(zip(map(label_text, target.classes), each, strict=True)))
        if target.classes and name != "error_rate"
        else each[0]
        for target, each in zip(schema.targets, found, strict=True)
    ]
    return each_group(schema, by_target)
