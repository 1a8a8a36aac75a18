"""Tables that are stored to be used by id."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from espalier.contract.problems import Notice, Problem, shown
from espalier.contract.training_options import DatasetOptions
from espalier.operations.context import Context, require_table
from espalier.store.store import Store
from espalier.tables.cells.conventions import needs_of, settled
from espalier.tables.cells.deciding import infer_type, is_identifier
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import CURL_HINT, Table, check_columns_of, check_held
from espalier.tables.submission import TableSource


def store_dataset(options: DatasetOptions, source: TableSource, context: Context) -> dict[str, Any]:
    """Store a table, so that other requests can name it as `dataset`."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        table = require_table(source, store, options)
        if not len(table):
            raise Problem("empty_table", f"The table has no rows. {CURL_HINT}")
        check_columns_of(table, may_be_sparse=True)
        check_held(table, table.names, list(filter(table.is_sparse, table.names)))
        summary = _summary(table)
    if not options.publish:
        return {"dataset": None, **summary}
    context.commit(None)
    return {"dataset": store.datasets.post(table.to_bytes(set(table.names))), **summary}


def describe(store: Store, dataset: str) -> dict[str, Any]:
    return {"dataset": dataset, **_summary(store.table(dataset))}


def list_datasets(store: Store, after: str, limit: int) -> dict[str, Any]:
    store.require_presence()
    ids = [each for each in store.datasets.ids() if each > after]
    following = ids[limit - 1] if len(ids) > limit else None
    return {"datasets": [{"dataset": each} for each in ids[:limit]], "next": following}


def _summary(table: Table) -> dict[str, Any]:
    """Say what training would make of each column."""
    types, notices, columns = dict[str, Any].fromkeys(table.names), list(table.notices), []
    for name in table.names:
        with _as_notice(name, notices):
            column = table.condensed(name)  # No type depends on the number of gaps.
            columns.append(Parsed(table.column(name) if column is None else column))
    needs = needs_of(columns)
    for parsed in (settled(each, needs) for each in columns):
        with _as_notice(name := parsed.column.name, notices):
            types[name] = infer_type(parsed, notices)
            if name in table.index or (types[name] == "category" and is_identifier(parsed)):
                message = f"{shown(name)} looks like an id, so training leaves it out by default."
                notices.append(parsed.column.notice("id_column", message))
    described = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"rows": len(table), "columns": described, "warnings": notices}


@contextmanager
def _as_notice(name: str, notices: list[Notice]) -> Iterator[None]:
    try:
        yield
    except Problem as problem:  # Training may yet ignore this column, or be told its type.
        notices.append(Notice(code=problem.code, message=problem.detail, column=name))
