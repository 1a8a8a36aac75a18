"""Joining a table of outcomes to the decisions that they followed."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import orjson

from espalier.contract.limits import check_rows
from espalier.contract.monitoring import OutcomeOptions
from espalier.contract.problems import Notices, Problem, counted, listed
from espalier.database.ids import Decided
from espalier.operations.context import Context, require_table
from espalier.operations.recorded.risks import read_risks, second_column
from espalier.operations.scoring.outputs import Entry, by_output
from espalier.store.history import LATEST
from espalier.store.version import LoadedVersion
from espalier.tables.cells.arrays import cells_in
from espalier.tables.cells.cells import cell_text, is_rounded_integer
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.labelled import Roles
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import CURL_HINT, Column, Table
from espalier.tables.cells.targets import read_target
from espalier.tables.submission import TableSource
from espalier_engine.runtime.arrays import Ints

_KEYS = ("decision", "subject")
# What a file adds to a key: the ' of an exported log, or the .0 of a column of floats.
_MARKS = re.compile(r"^'|^(-?\d+)\.0+$")


def outcomes(options: OutcomeOptions, source: TableSource, context: Context) -> Entry:
    """Store what happened after recorded decisions. A later outcome replaces an earlier one."""
    store, recorded = context.store, context.recorded(options.model)
    with context.progress.stage("read"):
        latest = store.version(options.model, LATEST)
        named = [getattr(options, kind) or kind for kind in _KEYS]
        targets = [name for target in latest.model.schema.targets for name in target.columns]
        table = require_table(source, store, options, named + targets)
        if not len(table):
            raise Problem("empty_table", f"The table has no rows. {CURL_HINT}")
        check_rows(len(table), "record", "max_recorded_rows")
        kind, column = _key_column(table, options)
        keys, notices = _keys_in(column, kind), Notices(table.notices)
    with context.progress.stage("validate"):
        find = recorded.by_id if kind == "decision" else recorded.by_subject
        found = find(keys)
        undone = {key: _MARKS.sub(r"\1", key) for key in keys if key not in found}
        found |= find([plain for key, plain in undone.items() if plain != key])
        decided = [found.get(key) or found.get(undone[key]) for key in keys]
        read = _outcomes_in(table, decided, latest, context, notices)
        given = _by_decision(decided, read, column)
    context.commit(options.model)
    kept, replaced = recorded.add_outcomes(given, context.author.caller)
    is_known = np.array([each is not None for each in read])
    is_matched = is_known & [each is not None and each.id in kept for each in decided]
    column.warn(
        notices,
        "unmatched_outcomes",
        is_unmatched := is_known & ~is_matched,
        lambda count: (
            f"No recorded decision of this model matches {counted(count, 'row')}. Check each "
            f"{kind}'s spelling and letter case. A decision may also have expired or been erased."
        ),
    )
    counts = {"matched": int(is_matched.sum()), "unmatched": int(is_unmatched.sum())}
    return {"model": options.model, **counts, "replaced": replaced, "warnings": notices}


def _key_column(table: Table, options: OutcomeOptions) -> tuple[str, Column]:
    """Return whether the rows name a decision or a subject, and the column that does."""
    if len(given := options.given(*_KEYS)) > 1:
        raise Problem("conflicting_options", "decision and subject each find the row. Give one.")
    for kind in given or filter(table.has, _KEYS):
        return kind, table.column(table.resolve(getattr(options, kind) or kind, kind))
    raise Problem(
        "unknown_column",
        f'The table has no "decision" or "subject", but {listed(table.names, 10)}. Give the option '
        "decision or subject, with the column's name.",
    )


def _keys_in(column: Column, kind: str) -> list[str]:
    cells = cells_in(column.cells)
    keys = list(map(cell_text, cells))
    is_bad = np.array(
        [not key or is_rounded_integer(c) for key, c in zip(keys, cells, strict=True)]
    )
    if is_bad.any():
        raise column.problem("invalid_cell", is_bad, f"names no {kind}", "Send each as text.")
    return [key.lower() for key in keys] if kind == "decision" else keys


def _outcomes_in(
    table: Table,
    decided: list[Decided | None],
    latest: LoadedVersion,
    context: Context,
    notices: Notices,
) -> list[bytes | None]:
    """Read each row's outcome as the version that decided would name it, or else the newest."""
    newest = max((each.version for each in decided if each), default=latest.number)
    rows_of, read = defaultdict(list), list[bytes | None]([None] * len(table))
    for row, each in enumerate(decided):
        rows_of[newest if each is None else each.version].append(row)
    for number, rows in rows_of.items():
        version = context.store.deciding_version(latest.name, number)
        for row, outcome in _read_as(version, table, np.array(rows), notices):
            read[row] = bytes(memoryview(orjson.dumps(outcome)))
    return read


def _read_as(
    version: LoadedVersion, table: Table, rows: Ints, notices: Notices
) -> list[tuple[int, Any]]:
    """Return each of these rows that has an outcome, with it."""
    schema, lines = version.model.schema, []
    roles = Roles((), missing_values=version.options.missing_values)

    def parse(column: Column) -> Parsed:
        # Outcomes come from another system, so training's point does not make 1.200 into 1.2.
        return settled(roles.parse(column), version.spellings - {"."})

    for target in schema.targets:
        whole = parse(table.column(table.resolve(target.name, "The outcome")))
        lines.append(line := read_target(parsed := whole.take(rows), target, notices))
        parsed.column.warn(notices, "missing_target", np.isnan(line), _of_gaps)
    is_known = ~np.isnan(lines).any(axis=0)
    rows, lines = rows[is_known], [line[is_known] for line in lines]
    if target.is_rate:
        second = parse(second_column(table, target)).take(rows)
        found = read_risks(target, lines[0], whole.column.take(rows), second, notices)
        is_gap = np.array([each is None for each in found], np.bool_)
        second.column.warn(notices, "missing_target", is_gap, _of_gaps)
        return [(row, each) for row, each in zip(rows.tolist(), found, strict=True) if each]
    labels = [
        (target.labels[line.astype(np.int64)] if target.classes else line).tolist()
        for target, line in zip(schema.targets, lines, strict=True)
    ]
    return [(row, by_output(schema, own)) for row, *own in zip(rows.tolist(), *labels, strict=True)]


def _of_gaps(count: int) -> str:
    return f"Left out {counted(count, 'row')} with no outcome."


def _by_decision(
    decided: list[Decided | None], read: list[bytes | None], column: Column
) -> dict[str, bytes]:
    given, differs = dict[str, bytes](), np.zeros(len(read), np.bool_)
    for row, (each, outcome) in enumerate(zip(decided, read, strict=True)):
        if each is not None and outcome is not None:
            differs[row] = given.setdefault(each.id, outcome) != outcome
    if differs.any():
        remedy = "Keep one, or name each decision by its id."
        raise column.problem(
            "invalid_cell", differs, "has another outcome in an earlier row", remedy
        )
    return given
