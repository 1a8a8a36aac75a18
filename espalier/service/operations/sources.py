"""Getting hold of the table that a request means."""

from espalier.service.options import Options
from espalier.service.problems import Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource, example_of
from espalier.service.tables.json_rows import ArrayRows
from espalier.service.tables.table import Table


def require_table(source: TableSource, store: Store, options: Options) -> Table:
    if source is None:
        raise Problem(
            "invalid_body",
            f"There is no table: send rows, or a CSV file. {example_of(type(options))}",
        )
    return store.table(source) if isinstance(source, str) else source


def with_names(table: Table, version: Version, reference: int | str | None) -> Table:
    """Arrays without names are the version's features, where no retraining can reorder them."""
    if table.is_named or not isinstance(table, ArrayRows):
        return table
    if not version.training.positional and not str(reference).isdigit():
        raise Problem(
            "columns_required",
            'Rows that are arrays need "columns" or a numbered version, since another version '
            "may order its features differently.",
        )
    return table.named(version.options["features"])
