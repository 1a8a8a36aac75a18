"""Getting hold of the table that a request means."""

from espalier.service.options import OfTable, Options
from espalier.service.problems import Problem
from espalier.service.store.store import Store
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
