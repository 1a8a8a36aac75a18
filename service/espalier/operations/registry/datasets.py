"""Tables that are stored to be used by id."""

from typing import Any

from espalier.contract.limits import check_cells
from espalier.contract.problems import Notice, Problem, shown
from espalier.contract.training_options import DatasetOptions
from espalier.operations.context import Context, require_table
from espalier.store.store import Store
from espalier.tables.cells.features import infer_type, is_identifier
from espalier.tables.cells.reading import Reading
from espalier.tables.cells.table import CURL_HINT, Table, check_names
from espalier.tables.submission import TableSource


def store_dataset(options: DatasetOptions, source: TableSource, context: Context) -> dict[str, Any]:
    """Store a table, so that other requests can name it as `dataset`."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        table = require_table(source, store, options)
        if not len(table):
            raise Problem("empty_table", f"The table has no rows. {CURL_HINT}")
        check_names(table.names)
        check_cells(len(table), len(table.names))
        summary = _summary(table)
    if not options.publish:
        return {"dataset": None, **summary}
    context.commit(None)
    return {"dataset": store.datasets.post(table.to_bytes()), **summary}


def describe(store: Store, dataset: str) -> dict[str, Any]:
    return {"dataset": dataset, **_summary(store.table(dataset))}


def list_datasets(store: Store, after: str, limit: int) -> dict[str, Any]:
    store.require_presence()
    ids = [each for each in store.datasets.ids() if each > after]
    following = ids[limit - 1] if len(ids) > limit else None
    return {"datasets": [{"dataset": each} for each in ids[:limit]], "next": following}


def _summary(table: Table) -> dict[str, Any]:
    columns, notices = [], list(table.notices)
    for name in table.names:
        try:
            kind = infer_type(reading := Reading(table.column(name)), notices)
            if kind == "category" and is_identifier(reading):
                message = f"{shown(name)} looks like an id, so training leaves it out by default."
                notices.append(reading.column.notice("id_column", message))
        except Problem as problem:  # Training may yet ignore this column, or be told its type.
            kind = None
            notices.append(Notice(code=problem.code, message=problem.detail, column=name))
        columns.append({"name": name, "type": kind})
    return {"rows": len(table), "columns": columns, "warnings": notices}
