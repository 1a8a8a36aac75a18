"""A table as it arrived, whatever its format: named columns of cells that are not yet typed."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import orjson
import pyarrow as pa

from espalier.contract.limits import check_cells, limits, stated
from espalier.contract.problems import (
    MAX_LISTED,
    Fault,
    Notice,
    Notices,
    Problem,
    did_you_mean,
    listed,
    shown,
)
from espalier.tables.cells.arrays import Plain, cells_in, distinct
from espalier.tables.cells.cells import Cell, folded
from espalier.tables.cells.spellings import Told
from espalier_engine.data.numerals import UNREAD
from espalier_engine.runtime.arrays import Flags, Floats, Ints

CURL_HINT = "If you sent a file with curl -d, use --data-binary: -d strips the line ends."
DOUBTFUL = UNREAD  # Beyond any range, so its column goes through the rules.

_SPARSE_SHARE = 0.2


class Wanted(NamedTuple):
    name: str
    convert: Callable[[Cell], float] | None  # None where a number stands for itself.
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    rows: Ints  # Each cell's row in `table`.
    table: "Table"
    absent: Flags | None = None  # The rows that lack this key altogether. Their cells are null.
    plain: Plain | None = None  # What `read_at_once` gives, if the file's reader has asked already.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_sent(self) -> bool:
        """Whether any row has its key."""
        return self.absent is None or not self.absent.all()

    def take(self, chosen: Ints) -> Self:
        if len(chosen) == len(self):
            return self
        absent = None if self.absent is None else self.absent[chosen]
        return type(self)(self.name, self.cells.take(chosen), self.rows[chosen], self.table, absent)

    def first(self, where: Flags) -> Cell:
        return cells_in(self.cells.slice(int(where.argmax()), 1))[0]

    @cached_property
    def distinct(self) -> tuple[list[Cell], Ints]:
        """The different cells, and which of them each row holds."""
        return distinct(self.cells)

    def where(self, test: Callable[[Cell], object]) -> Flags:
        cells, codes = self.distinct
        return np.array([bool(test(cell)) for cell in cells], np.bool_)[codes]

    def faults(self, where: Flags, describe: Callable[[str], str]) -> list[Fault]:
        """Return a fault for each of the first flagged rows. `describe` gets the quoted cell."""
        chosen = self.take(np.flatnonzero(where)[:MAX_LISTED])
        return [
            self.table.fault(row, self.name, describe(shown(cell)))
            for row, cell in zip(chosen.rows.tolist(), cells_in(chosen.cells), strict=True)
        ]

    def problem(self, code: str, where: Flags, complaint: str, remedy: str) -> Problem:
        faults = self.faults(where, lambda cell: f"{cell} {complaint}.")
        first = faults[0]
        place = f"line {first['line']}" if "line" in first else f"row {first['row']}"
        return Problem(code, f"In {shown(self.name)}, {place}: {first['message']} {remedy}", faults)

    def notice(self, code: str, message: str, where: Flags | None = None) -> Notice:
        notice = Notice(code=code, message=message, column=self.name)
        if where is not None:
            notice["rows"] = self.table.numbers[self.rows[where][:MAX_LISTED]].tolist()
            notice["count"] = int(where.sum())
        return notice

    def warn(self, notices: Notices, code: str, where: Flags, word: Callable[[int], str]) -> None:
        """Warn of any flagged rows. `word` gets their count, with those of earlier batches."""
        if where.any():
            notices.tally(self.notice(code, "", where), word)


@dataclass(eq=False, kw_only=True)
class Table(ABC):
    """Rows in memory: all that were sent, or one batch of them."""

    notices: Sequence[Notice] = ()
    told: Told = Told()  # noqa: RUF009 - It cannot change.
    # If the table was accepted before, the conventions that features had then, where they differ.
    settled: Mapping[str, str] | None = None
    is_named: bool = True  # False for arrays without `columns`, and a file without a header.
    separator: str | None = None  # Of a text file, which cannot tell the text "1" from 1.
    index: Sequence[str] = ()  # The columns that label the rows, as pandas' and R's do.
    total: int = 0  # For a batch, the rows of the whole table, where the format tells them.
    places: Ints | None = None  # For a batch, each row's number in the whole table.
    lines: Ints | None = None  # For a file, the line of each row.
    skipped: Ints | None = None  # For a file, the lines that were left out before each row.

    has_keys: ClassVar[bool] = False  # Each row names its cells, and so may leave some out.

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def column(self, name: str) -> Column:
        """The column of exactly this name."""

    @abstractmethod
    def records(self) -> list[bytes]:
        """Each row as a JSON object, with every column."""

    @abstractmethod
    def to_bytes(self, names: Collection[str]) -> bytes:
        """The table as the store keeps it, with only these columns."""

    @abstractmethod
    def _with_rows(self, rows: Ints) -> "Table": ...

    def followed_by(self, others: Sequence["Table"]) -> "Table":
        """Join a file's batches into its whole table."""
        raise NotImplementedError

    def renamed(self, names: Sequence[str]) -> "Table":
        """Give names to columns that came without."""
        raise NotImplementedError

    @staticmethod
    def _of_all(batches: Sequence["Table"]) -> dict[str, Any]:
        lines = [each.lines for each in batches if each.lines is not None]
        notices = [notice for each in batches for notice in each.notices]
        joined = np.concatenate(lines) if lines else None
        return {"notices": notices, "lines": joined, "places": None, "skipped": None}

    def plain(self, wanted: Sequence[Wanted]) -> Floats | None:
        """Return [row, wanted] at once, or None if the format cannot. A cell may be `DOUBTFUL`."""
        return None

    def count_of(self, name: str) -> int:
        """The number of rows that have a cell of this name."""
        return len(self)

    def is_sparse(self, name: str) -> bool:
        """Whether so few rows have this key that its cells are better held one by one."""
        return self.has_keys and self.count_of(name) <= _SPARSE_SHARE * len(self)

    def condensed(
        self,
        name: str,
        rows: Ints | None = None,
        taken: Collection[str] | None = None,
        filler: Cell = None,
    ) -> Column | None:
        """A column in those of `rows` that have the key, and in two that stand for all the rest.

        Those two hold `filler`. Returns None if the column must be read whole: no row lacks the
        key, or a key outside `taken` may stand for it.
        """
        return None

    def order_of(self, name: str) -> list[Cell] | None:
        """The levels of a column whose type gives them an order."""
        return None

    def take(self, rows: Ints) -> "Table":
        table = self._with_rows(rows)
        table.places = self.numbers[rows]
        table.lines = None if self.lines is None else self.lines[rows]
        table.skipped = None if self.skipped is None else self.skipped[rows]
        return table

    @property
    def numbers(self) -> Ints:
        """Each row's number, as answers and messages count them."""
        return np.arange(len(self)) if self.places is None else self.places

    def fault(self, row: int, column: str, message: str) -> Fault:
        number = row if self.places is None else int(self.places[row])
        fault = Fault(row=number, column=column, message=message)
        if self.lines is not None:
            fault["line"] = int(self.lines[row])
        return fault

    @cached_property
    def _names(self) -> "Names":
        return Names(self.names)

    def find(self, name: str, taken: Collection[str] = ()) -> Column | None:
        """The column that stands for `name`. The names in `taken` stand only for themselves."""
        match = self._names.match(name, taken)
        return None if match is None else self.column(match)

    def lacking(self, name: str) -> Column:
        """A column that is absent from every row."""
        size = len(self)
        return Column(name, pa.nulls(size, pa.string()), np.arange(size), self, np.ones(size, bool))

    def has(self, name: str) -> bool:
        return self._names.match(name) is not None

    def resolve(self, name: str, option: str) -> str:
        """The name of the column that an option means."""
        match = self._names.match(name)
        if match is None:
            hint = did_you_mean(name, self.names) or f" It has {listed(self.names, 10)}."
            if "," in name:
                hint += " In a query string, give a list by repeating the option."
            if self.lines is not None and len(self) and self.has_in_first_row(name):
                hint += f" If line {self.lines[0]} is the header, set header_line."
            raise Problem("unknown_column", f"{option}: the table has no {shown(name)}.{hint}")
        return match

    def has_in_first_row(self, text: str) -> bool:
        return text in orjson.loads(self.take(np.arange(1)).records()[0]).values()


def dump_cells(cells: Any) -> bytes:
    try:
        return orjson.dumps(cells, default=str)
    except orjson.JSONEncodeError:
        raise Problem(
            "invalid_cell", "A cell is nested too deeply to keep. Leave it out."
        ) from None


class Names:
    """A lookup of names, which match exactly, or else loosely where only one fits."""

    def __init__(self, names: Iterable[str], fold: Callable[[str], str] = folded) -> None:
        self.position, self._fold = {name: index for index, name in enumerate(names)}, fold

    @cached_property
    def alike(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self.position:
            alike[self._fold(name)].append(name)
        return dict(alike)

    def match(self, name: str, taken: Collection[str] = ()) -> str | None:
        if name in self.position:
            return name
        fits = [other for other in self.alike.get(self._fold(name), ()) if other not in taken]
        return fits[0] if len(fits) == 1 else None


def unnamed(width: int) -> list[str]:
    return [f"x{place}" for place in range(width)]


def check_width(width: int, hint: str = "") -> None:
    if width > limits().max_columns:
        raise Problem(
            "too_many_columns",
            f"The table has {width:,} columns, and {stated('max_columns')}. "
            + (hint or "Send only those that the model should use."),
        )


def check_columns_of(table: Table, may_be_sparse: bool) -> None:
    """Check the table's names. Sparse columns have a limit of their own."""
    whole = [name for name in table.names if not (may_be_sparse and table.is_sparse(name))]
    if (sparse := len(table.names) - len(whole)) > limits().max_sparse_columns:
        raise Problem(
            "too_many_columns",
            f"The table has {sparse:,} sparse columns, and {stated('max_sparse_columns')}. "
            "Leave out the rarest keys.",
        )
    is_hopeful = table.has_keys and not may_be_sparse
    check_names(whole, 'If a key that a row lacks means 0, set absent to "zero".' * is_hopeful)


def check_held(
    table: Table, names: Collection[str], sparse: Collection[str], holder: str = "The table"
) -> None:
    """Refuse too many cells in these columns. The `sparse` ones count only what was sent."""
    check_cells(len(table), len(names) - len(sparse), holder, sum(map(table.count_of, sparse)))


def check_names(names: Sequence[str], hint: str = "") -> None:
    check_width(len(names), hint)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Problem(
            "duplicate_column",
            f"More than one column is called {listed(repeated)}. {hint or 'Rename them.'}",
        )
