"""Getting hold of the table that a request means."""

from espalier.service.options import OfTable, Options
from espalier.service.problems import Notice, Problem
from espalier.service.store.store import Store, checksum
from espalier.service.store.version import Version
from espalier.service.submission import TableSource, example_of
from espalier.service.tables.json_rows import UnreadRows
from espalier.service.tables.table import Table


def require_table(source: TableSource, store: Store, options: Options) -> Table:
    if source is None:
        raise Problem(
            "invalid_body",
            f"There is no table: send rows, or a CSV file. {example_of(type(options))}",
        )
    if isinstance(source, UnreadRows):
        source = source.read()
    table = store.table(source) if isinstance(source, str) else source
    return options.spelled(table) if isinstance(options, OfTable) else table


def warn_if_trained_on(table: Table, version: Version) -> list[Notice]:
    kept, rows = version.facts["dataset"], version.training.rows or 0
    if kept is None or len(table) < rows or checksum(table.to_bytes()) != kept:
        return []
    message = "These are the training rows, which flatter every split. Send others."
    return [Notice(code="not_held_out", message=message)]
