"""From a request's table to its leaves and predictions."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Notice, Problem, counted, shown
from espalier.operations.scoring.outputs import (
    as_entries,
    by_class,
    one_for_each,
    typed_cells,
    typed_labels,
)
from espalier.operations.scoring.policy import strict_codes
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import is_rounded_integer
from espalier.tables.cells.encoding import MIN_ROWS_FOR_EMPTY_COLUMN, Encoded
from espalier.tables.cells.table import CURL_HINT, Cell, Table
from espalier.tables.formats.json_rows import ArrayRows, UnreadRows
from espalier.tables.submission import with_spelling
from espalier_engine.data.schema import label_text
from espalier_engine.model.decision import Answers
from espalier_engine.runtime.arrays import Floats, Indices

_ODD_GAPS = 0.01  # Of training's rows.

Named = tuple[str, np.ndarray]


class Routed(NamedTuple):
    version: LoadedVersion
    encoded: Encoded
    answers: Answers
    leaves: Indices  # Or for an ensemble, each row's place among the answers.
    values: Floats
    notices: list[Notice]
    additions: dict[str, Any]  # Further parts of the answer, with an entry for each row.
    table: Table


def table_to_score(
    source: Table | UnreadRows, options: ScoreOptions, version: LoadedVersion
) -> Table:
    """Return a request's table, decoding only the required features where that is enough."""
    if isinstance(source, UnreadRows) and _needs_other_columns(options, version):
        source = source.read()
    if isinstance(source, UnreadRows):
        decode, (text, columns) = version.encoder.feature_decoder.decode, source
        decoded = decode(text, columns)
        if decoded is None and columns is None and _takes_positions(version, options):
            decoded = decode(text, version.feature_names)
        if decoded is not None:
            return with_spelling(decoded, options)
        source = source.read()
    if isinstance(source, ArrayRows) and not source.is_named:
        source = source.named(positional_names(version, options))
    return with_spelling(source, options)


def _needs_other_columns(options: ScoreOptions, version: LoadedVersion) -> bool:
    """Whether more than the required features are read: ids, or a counterfactual's one-hot sets."""
    if options.id:
        return True
    return bool(version.training.one_hot) and "counterfactuals" in getattr(options, "include", ())


def positional_names(version: LoadedVersion, options: ScoreOptions) -> list[str]:
    """Return the features as names for unnamed cells, unless a retraining could reorder them."""
    if not _takes_positions(version, options):
        raise Problem(
            "columns_required",
            'Rows that are arrays need "columns" or a numbered version, since another version '
            "may order its features differently.",
        )
    return list(version.feature_names)


def _takes_positions(version: LoadedVersion, options: ScoreOptions) -> bool:
    return version.training.positional or str(options.version).isdigit()


def route(
    version: LoadedVersion, table: Table, options: ScoreOptions, is_strict: bool = True
) -> Routed:
    """Encode a table and send its rows through the model, gathering any warnings."""
    check_cells(len(table), version.cells_per_row, "The table with its answer")
    strict = strict_codes(options.strict, version.options.strict) if is_strict else ()
    try:
        encoded = version.encoder.encode(table, options.absent, strict)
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
        encoded.notices.append(Notice(code="statistics_missing", message=message))
    if len(table) >= MIN_ROWS_FOR_EMPTY_COLUMN:
        encoded.notices.extend(_emptied_features(version, encoded, "unexpected_missing" in strict))
    if encoded.gaps:
        encoded.notices.extend(_unexpected_gaps(version, encoded, "unexpected_missing" in strict))
    answers, leaves, values = version.model.answer(encoded.values.T)
    notices = [*table.notices, *encoded.notices]
    additions = {"ids": _ids(table, options.id_columns)} if options.id else {}
    return Routed(version, encoded, answers, leaves, values, notices, additions, table)


def _emptied_features(
    version: LoadedVersion, encoded: Encoded, is_strict: bool
) -> Iterator[Notice]:
    """Warn of each feature with a gap in every row, where training had only the odd one."""
    model, profiles = version.model, version.training.profiles
    for place in np.flatnonzero(np.isnan(encoded.values[:, 0])) if profiles else ():
        index = model.features[place]
        feature, counts = model.schema.features[index], profiles[index].counts
        is_odd = feature.has_gaps and counts[-1] < _ODD_GAPS * sum(counts)
        is_told = any(each.get("column") == feature.name for each in encoded.notices)
        if is_odd and not is_told and np.isnan(encoded.values[place]).all():
            message = (
                f"{shown(feature.name)} is empty in every row, and hardly ever was in training. "
                "Check where its values come from."
            )
            if is_strict:
                raise Problem("unexpected_missing", message)
            yield Notice(code="unexpected_missing", message=message, column=feature.name)


def _unexpected_gaps(version: LoadedVersion, encoded: Encoded, is_strict: bool) -> Iterator[Notice]:
    """Warn of gaps that training never saw, but only where a split met one."""
    rows = np.flatnonzero(np.any([gaps for _, gaps in encoded.gaps.values()], axis=0))
    consulted = version.model.consulted(encoded.values.T[rows])
    told = {each["column"] for each in encoded.notices if each["code"] == "absent_keys"}
    for place, (column, gaps) in encoded.gaps.items():
        gaps[rows] &= consulted[:, place]
        if not gaps.any() or (column.name in told and not is_strict):
            continue
        if is_strict:
            complaint = "is a gap, and training saw none"
            raise column.problem("unexpected_missing", gaps, complaint, "Send its value.")
        message = (
            f"{shown(column.name)} had no gaps in training, but a split meets one in "
            f"{counted(gaps.sum(), 'row')}. The model can only guess which way that goes."
        )
        yield column.notice("unexpected_missing", message, gaps)


def _ids(table: Table, names: list[str]) -> dict[str, list[Cell]]:
    """Return these columns' cells, as they were sent."""
    ids = {}
    for name in names if len(table) else ():
        column = table.column(table.resolve(name, "id"))
        ids[column.name] = cells = column.values()
        if any(rounded := list(map(is_rounded_integer, cells))):
            complaint, remedy = "has lost digits as a JSON number", "Send long ids as text."
            raise column.problem("invalid_cell", np.array(rounded), complaint, remedy)
    return ids if len(table) else {name: [] for name in names}


def predictions(routed: Routed) -> dict[str, Any]:
    version, _, answers, leaves, values, notices, additions, _ = routed
    model, schema, answer = version.model, version.model.schema, version.heading.copy()
    is_few = values.size < 50  # orjson writes an array quickly, but is slow to begin one.
    answer["predictions"] = one_for_each(schema, answers.predictions.take(leaves, axis=0))
    if schema.has_classes:
        answer["probabilities"] = by_class(schema, values) if schema.several or is_few else values
        if version.is_class_weighted and (observed := version.observed(leaves, values)) is not None:
            answer["observed"] = observed
    if (ids := model.leaf_ids(leaves)) is not None:
        answer["leaf_ids"] = ids.tolist() if is_few else ids
    answer["warnings"] = notices
    return answer | additions if additions else answer


def row_answers(routed: Routed) -> list[dict[str, Any]]:
    model, schema, leaves = routed.version.model, routed.version.model.schema, routed.leaves
    columns = {"prediction": one_for_each(schema, routed.answers.predictions.take(leaves, axis=0))}
    if schema.has_classes:
        columns["probabilities"] = by_class(schema, routed.values)
    if (observed := routed.version.observed(leaves, routed.values)) is not None:
        columns["observed"] = observed.tolist()
    if (ids := model.leaf_ids(leaves)) is not None:
        columns["leaf"] = ids.tolist()
    return as_entries(columns)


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
    if (ids := model.leaf_ids(routed.leaves)) is not None:
        columns.append(("leaf_id", ids))
    if (observed := routed.version.observed(routed.leaves, routed.values)) is not None:
        names = (f"observed_{label_text(label)}" for label in schema.target.classes)
        columns += zip(names, observed.T, strict=True)
    columns += further
    if (decisions := routed.additions.get("decisions")) is not None:
        columns.append(("decision", np.array(decisions, object)))
    return id_columns(routed, {name for name, _ in columns}) + columns


def id_columns(routed: Routed, taken: Container[str]) -> list[Named]:
    ids = routed.additions.get("ids", {})
    return [(f"input_{n}" if n in taken else n, typed_cells(cells)) for n, cells in ids.items()]
