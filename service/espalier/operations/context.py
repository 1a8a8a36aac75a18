"""What an operation works with: the store, threads, its caller, and the table that it was sent."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

from espalier.contract.examples import example_of
from espalier.contract.options import OfTable, Options
from espalier.contract.problems import Problem
from espalier.store.store import Author, Store
from espalier.tables.cells.table import Table
from espalier.tables.formats.source import Need, Source
from espalier.tables.submission import TableSource, with_spelling
from espalier_engine.runtime.threads import ONE_THREAD, Progress, Threads

if TYPE_CHECKING:
    from espalier.database.recorded import Recorded


def _no_database(model: str) -> NoReturn:
    raise Problem("database_unavailable", "Recorded decisions need a server's database.")


@dataclass(frozen=True)
class Context:
    store: Store
    threads: Threads = ONE_THREAD
    progress: Progress = field(default_factory=Progress)
    author: Author = field(default_factory=Author)
    # Is called before anything is stored, and returns only if the work is still wanted.
    commit: Callable[[str | None], None] = lambda model: None
    recorded: Callable[[str], "Recorded"] = _no_database  # A model's decisions.


def require_source(source: TableSource, store: Store, options: Options) -> Source:
    """Return the table that was sent or named, or raise if there is none."""
    if source is None:
        detail = f"There is no table: send rows, or a CSV file. {example_of(type(options))}"
        raise Problem("invalid_body", detail)
    return store.unread_table(source) if isinstance(source, str) else source


def require_table(
    source: TableSource, store: Store, options: Options, expected: Collection[str] = ()
) -> Table:
    """Read it whole. The `expected` columns help to find a file's header, or a workbook's sheet."""
    table = require_source(source, store, options).read(Need(expected))
    return with_spelling(table, options) if isinstance(options, OfTable) else table
