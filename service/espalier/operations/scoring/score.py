"""From a request's table to its leaves and predictions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Notice, Notices, Problem, counted, listed, shown
from espalier.operations.scoring.forecasts import (
    Forecast,
    Forecaster,
    by_row,
    forecast_columns,
    forecaster_of,
)
from espalier.operations.scoring.outputs import (
    Entry,
    Named,
    as_entries,
    by_class,
    input_names,
    one_for_each,
    typed_cells,
    typed_labels,
)
from espalier.operations.scoring.policy import strict_codes
from espalier.store.version import LoadedVersion
from espalier.tables.cells.arrays import cells_in
from espalier.tables.cells.cells import Cell, is_rounded_integer
from espalier.tables.cells.encoding import Encoded, Survey
from espalier.tables.cells.table import CURL_HINT, Table
from espalier.tables.submission import with_spelling
from espalier_engine.data.schema import label_text
from espalier_engine.model.decision import Answers
from espalier_engine.runtime.arrays import Floats, Indices

_ODD_GAPS = 0.01  # Of training's rows.


@dataclass
class Run:
    """What the batches of one request share."""

    notices: Notices
    survey: Survey | None = None  # None if the table is a single batch.
    rows: int = 0  # As far as they are known.
    ids: list[str] | None = None  # The names that the id columns have in the table.
    work: dict[str, int] = field(default_factory=dict)  # Of explaining, by what a limit counts.
    forecaster: Forecaster | None = None

    @property
    def timing(self) -> dict[str, list[float]]:
        """The part of an answer's heading that says when its `survival` is for."""
        times = self.forecaster and self.forecaster.times
        return {"times": times} if times else {}


class Routed(NamedTuple):
    version: LoadedVersion
    encoded: Encoded
    answers: Answers
    leaves: Indices  # Or for an ensemble, each row's place among the answers.
    values: Floats
    notices: Notices
    additions: dict[str, Any]  # Further parts of the answer, with an entry for each row.
    table: Table
    run: Run
    forecast: Forecast


def as_features(table: Table, options: ScoreOptions, version: LoadedVersion) -> Table:
    """Name any unnamed columns: as the features in order, or else as the training named them."""
    if not table.is_named:
        names, width = positional_names(version, options), len(table.names)
        if width == len(names):
            table = table.renamed(names)
        elif width != version.trained_width:
            raise Problem(
                "ragged_row",
                f"The rows have {counted(width, 'cell')}, but the model's features are these "
                f"{len(names)}: {listed(names, 20)}. Send those, or name the columns.",
            )
    return with_spelling(table, options)


def positional_names(version: LoadedVersion, options: ScoreOptions) -> list[str]:
    """Return the features as names for unnamed cells, unless a retraining could reorder them."""
    if not takes_positions(version, options):
        raise Problem(
            "columns_required",
            'Rows that are arrays need "columns" or a numbered version, since another version '
            "may order its features differently.",
        )
    return list(version.feature_names)


def takes_positions(version: LoadedVersion, options: ScoreOptions) -> bool:
    return version.training.positional or str(options.version).isdigit()


def is_sparse(table: Table, options: ScoreOptions) -> bool:
    return options.absent == "zero" and table.has_keys


def check_scored(version: LoadedVersion, table: Table, options: ScoreOptions, rows: int) -> None:
    """Refuse to score so many rows of this kind of table."""
    width = version.cells_per_sparse_row if is_sparse(table, options) else version.cells_per_row
    check_cells(rows, width + len(options.times or ()), "The table with its answer")


def route(
    version: LoadedVersion,
    table: Table,
    options: ScoreOptions,
    run: Run | None = None,
    is_strict: bool = True,
) -> Routed:
    """Encode a table, or a batch of a `run`, and send its rows through the model."""
    if run is None:
        check_scored(version, table, options, len(table))
        run = Run(Notices(table.notices), rows=len(table))
        run.forecaster = forecaster_of(version, options.times, lambda: [table])
    strict = strict_codes(options.strict, version.options.strict) if is_strict else ()
    try:
        encoded = version.encoder.encode(table, options.absent, strict, run.survey, run.notices)
    except Problem as problem:
        if problem.code != "missing_feature":
            raise
        usual = shown(version.options.absent or "missing")
        hint = f"To score without it, set absent to {usual}." if len(table) else CURL_HINT
        if version.training.library:
            hint = "If the library renamed the column, import the model again with features."
        raise Problem(problem.code, f"{problem.detail} {hint}", problem.errors) from None
    if "outside_training_range" in strict and version.training.library:
        message = "An imported model has no training ranges, so strict checks only its levels."
        run.notices.once(Notice(code="statistics_missing", message=message))
    if encoded.emptied:
        _report_emptied(version, encoded, "unexpected_missing" in strict)
    if encoded.gaps:
        _report_gaps(version, encoded, "unexpected_missing" in strict)
    answers, leaves, values = version.model.answer(encoded.values.T)
    additions = {"ids": _ids(table, options, run)} if options.id or options.numbered else {}
    forecast = run.forecaster.of(table, leaves, values, encoded.spellings) if run.forecaster else {}
    return Routed(
        version, encoded, answers, leaves, values, run.notices, additions, table, run, forecast
    )


def _report_emptied(version: LoadedVersion, encoded: Encoded, is_strict: bool) -> None:
    """Warn of each feature with a gap in every row, where training had only the odd one."""
    profiles, features = version.training.profiles, version.model.schema.features
    for feature in encoded.emptied if profiles else ():
        counts = profiles[features.index(feature)].counts
        if feature.has_gaps and counts[-1] < _ODD_GAPS * sum(counts):
            message = (
                f"{shown(feature.name)} is empty in every row, and hardly ever was in training. "
                "Check where its values come from."
            )
            if is_strict:
                raise Problem("unexpected_missing", message)
            encoded.notices.once(
                Notice(code="unexpected_missing", message=message, column=feature.name)
            )


def _report_gaps(version: LoadedVersion, encoded: Encoded, is_strict: bool) -> None:
    """Warn of gaps that training never saw, but only where a split met one."""
    rows = np.flatnonzero(np.any([gaps for _, gaps in encoded.gaps.values()], axis=0))
    consulted = version.model.consulted(encoded.values.T[rows])
    for place, (column, gaps) in encoded.gaps.items():
        gaps[rows] &= consulted[:, place]
        if is_strict and gaps.any():
            complaint = "is a gap, and training saw none"
            raise column.problem("unexpected_missing", gaps, complaint, "Send its value.")
        if not encoded.notices.has("absent_keys", column.name):
            column.warn(encoded.notices, "unexpected_missing", gaps, partial(_of_gaps, column.name))


def _of_gaps(name: str, count: int) -> str:
    return (
        f"{shown(name)} had no gaps in training, but a split meets one in {counted(count, 'row')}. "
        "The model can only guess which way that goes."
    )


def _ids(table: Table, options: ScoreOptions, run: Run) -> dict[str, list[Cell]]:
    """Return the id columns' cells as they were sent, after each row's number if that is asked."""
    ids: dict[str, list[Any]] = {}
    if run.ids is None and (len(table) or table.names):
        run.ids = [table.resolve(name, "id") for name in options.id_columns]
    for name in options.id_columns if run.ids is None else run.ids:
        column = table.column(name) if len(table) else table.lacking(name)
        ids[name] = cells = cells_in(column.cells)
        if any(rounded := list(map(is_rounded_integer, cells))):
            complaint, remedy = "has lost digits as a JSON number", "Send long ids as text."
            raise column.problem("invalid_cell", np.array(rounded), complaint, remedy)
    if not options.numbered:
        return ids
    title, numbers = ("row", table.numbers) if table.lines is None else ("line", table.lines)
    named = zip(input_names(ids, [title]), ids.values(), strict=True)
    return {title: numbers.tolist(), **dict(named)}


def predictions(routed: Routed) -> Entry:
    fields = prediction_fields(routed.version, routed.answers, routed.leaves, routed.values)
    if routed.forecast:
        fields |= routed.run.timing | routed.forecast
    return {**fields, "warnings": routed.notices, **routed.additions}


def prediction_fields(
    version: LoadedVersion, answers: Answers, leaves: Indices, values: Floats
) -> Entry:
    """Return the part of an answer that follows from the model alone."""
    model, schema, fields = version.model, version.model.schema, version.heading.copy()
    is_few = values.size < 50  # orjson writes an array quickly, but is slow to begin one.
    fields["predictions"] = one_for_each(schema, answers.predictions.take(leaves, axis=0))
    if schema.has_classes:
        fields["probabilities"] = by_class(schema, values) if schema.several or is_few else values
        if version.is_class_weighted and (observed := version.observed(leaves, values)) is not None:
            fields["observed"] = observed
    if answers.scores is not None:
        fields["scores"] = answers.scores.tolist() if is_few else answers.scores
    if (ids := model.leaf_ids(leaves)) is not None:
        fields["leaf_ids"] = ids.tolist() if is_few else ids
    return fields


def row_answers(
    version: LoadedVersion, answers: Answers, leaves: Indices, values: Floats
) -> list[Entry]:
    model, schema = version.model, version.model.schema
    columns = {"prediction": one_for_each(schema, answers.predictions.take(leaves, axis=0))}
    if schema.has_classes:
        columns["probabilities"] = by_class(schema, values)
    if (observed := version.observed(leaves, values)) is not None:
        columns["observed"] = observed.tolist()
    if answers.scores is not None:
        columns["score"] = answers.scores.tolist()
    if (ids := model.leaf_ids(leaves)) is not None:
        columns["leaf"] = ids.tolist()
    return as_entries(columns)


def with_forecasts(entries: list[Entry], routed: Routed) -> list[Entry]:
    """Add its `expected` or `survival` to each row's entry."""
    for name, figures in by_row(routed.forecast).items():
        for entry, own in zip(entries, figures, strict=True):
            entry[name] = own
    return entries


def prediction_columns(routed: Routed, further: Sequence[Named] = ()) -> list[Named]:
    """Return the answer as a table: any ids, the predictions, then `further` columns."""
    model, schema, columns = routed.version.model, routed.version.model.schema, []
    for output, (target, part) in enumerate(zip(schema.targets, schema.outputs, strict=True)):
        suffix, values = f"_{target.name}" if schema.several else "", routed.values[:, part].T
        if not target.classes:
            columns.append((f"prediction{suffix}", values[0]))
            continue
        decided = routed.answers.decided[output].take(routed.leaves)
        columns.append((f"prediction{suffix}", typed_labels(target.classes).take(decided)))
        for label, shares in zip(target.classes, values, strict=True):
            columns.append((f"probability{suffix}_{label_text(label)}", shares))
    if routed.answers.scores is not None:
        columns.append(("score", routed.answers.scores))
    if (ids := model.leaf_ids(routed.leaves)) is not None:
        columns.append(("leaf_id", ids))
    if (observed := routed.version.observed(routed.leaves, routed.values)) is not None:
        names = (f"observed_{label_text(label)}" for label in schema.target.classes)
        columns += zip(names, observed.T, strict=True)
    if routed.forecast:
        columns += forecast_columns(routed.forecast, routed.run.timing.get("times", []))
    columns += further
    if (decisions := routed.additions.get("decisions")) is not None:
        columns.append(("decision", np.array(decisions, object)))
    return id_columns(routed, {name for name, _ in columns}) + columns


def id_columns(routed: Routed, taken: Collection[str]) -> list[Named]:
    ids = routed.additions.get("ids", {})
    return list(zip(input_names(ids, taken), map(typed_cells, ids.values()), strict=True))
