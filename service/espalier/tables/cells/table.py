"""A table as it arrived, whatever its format: named columns of cells that are not yet typed."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import orjson

from espalier.contract.limits import limits, stated
from espalier.contract.problems import (
    MAX_LISTED,
    Fault,
    Notice,
    Problem,
    did_you_mean,
    listed,
    shown,
)
from espalier.tables.cells.spellings import Told, proven_by
from espalier_engine.runtime.arrays import Flags, Floats, Ints

Cell = str | int | float | bool | None

CURL_HINT = "If you sent a file with curl -d, use --data-binary: -d strips the line ends."
EXACT_INTEGERS = 2.0**53
DOUBTFUL = float("inf")

TABLE_SAMPLE = 200


class Wanted(NamedTuple):
    name: str
    convert: Callable[[Cell], float] | None  # None where a number stands for itself.


class Cells(Protocol):
    """A format's two quick views of a column. What a cell means is decided in `cells.py`."""

    typed: ClassVar[bool]  # Whether the format tells the text "1" from the number 1.

    def __len__(self) -> int: ...

    def take(self, rows: Ints) -> Self: ...

    def plain_numbers(self) -> Floats:
        """The cells that are ordinary numbers beyond doubt, and NaN for the rest."""

    def distinct(self) -> tuple[list[Cell], Ints]:
        """The different cells, and which of them each row holds."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: Cells
    rows: Ints  # Each cell's row in the table as it was sent.
    table: "Table"
    absent: Flags | None = None  # The rows that lack this key altogether. Their cells are None.

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Ints) -> Self:
        if len(chosen) == len(self):
            return self
        absent = None if self.absent is None else self.absent[chosen]
        return replace(self, cells=self.cells.take(chosen), rows=self.rows[chosen], absent=absent)

    def cell(self, index: int) -> Cell:
        return self.cells.take(np.array([index])).distinct()[0][0]

    def values(self) -> list[Cell]:
        cells, codes = self.cells.distinct()
        return [cells[code] for code in codes.tolist()]

    def proven(self, most: int) -> set[str]:
        """The conventions of spelling that a sample of the cells needs."""
        cells = self.take(np.arange(0, len(self), 1 + len(self) // most)).cells.distinct()[0]
        return proven_by(cell.strip() for cell in cells if isinstance(cell, str))

    def faults(self, where: Flags, describe: Callable[[str], str]) -> list[Fault]:
        """Return a fault for each of the first flagged rows. `describe` gets the quoted cell."""
        faults = []
        for index in np.flatnonzero(where)[:MAX_LISTED]:
            row, message = int(self.rows[index]), describe(shown(self.cell(index)))
            faults.append(Fault(row=row, column=self.name, message=message))
            if self.table.lines is not None:
                faults[-1]["line"] = int(self.table.lines[row])
        return faults

    def problem(self, code: str, where: Flags, complaint: str, remedy: str) -> Problem:
        faults = self.faults(where, lambda cell: f"{cell} {complaint}.")
        first = faults[0]
        place = f"line {first['line']}" if "line" in first else f"row {first['row']}"
        return Problem(code, f"In {shown(self.name)}, {place}: {first['message']} {remedy}", faults)

    def notice(self, code: str, message: str, where: Flags | None = None) -> Notice:
        notice = Notice(code=code, message=message, column=self.name)
        if where is not None:
            notice["rows"] = self.rows[where][:MAX_LISTED].tolist()
            notice["count"] = int(where.sum())
        return notice


class Table(ABC):
    notices: Sequence[Notice] = ()
    is_named = True  # False for arrays that came without `columns`.
    packed_bytes = 0  # What is still to be unpacked.
    lines: Ints | None = None  # For a file, the line of each row.
    told = Told()

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def column(self, name: str) -> Column:
        """The column of exactly this name."""

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Table":
        """The table with only the columns of exactly these names."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    def records(self) -> list[bytes]:
        """Each row as a JSON object, with every column."""
        rows = zip(*map(self._cells_of, self.names), strict=True)
        return [dump_cells(dict(zip(self.names, row, strict=True))) for row in rows]

    def _cells_of(self, name: str) -> list[Any]:
        return self.column(name).values()

    def plain(self, wanted: Sequence[Wanted]) -> Floats | None:
        """Return [row, wanted] at once, or None if the format cannot. A cell may be `DOUBTFUL`."""
        return None

    @cached_property
    def proven(self) -> set[str]:
        found = set[str]()
        for name in self.names[:TABLE_SAMPLE]:
            with suppress(Problem):  # A column that cannot be read proves nothing.
                found |= self.column(name).proven(TABLE_SAMPLE)
        return found

    @cached_property
    def _names(self) -> "Names":
        return Names(self.names)

    def find(self, name: str, taken: Collection[str] = ()) -> Column | None:
        """The column that stands for `name`. The names in `taken` stand only for themselves."""
        match = self._names.match(name, taken)
        return None if match is None else self.column(match)

    def has(self, name: str) -> bool:
        return self._names.match(name) is not None

    def resolve(self, name: str, option: str) -> str:
        """The name of the column that an option means."""
        match = self._names.match(name)
        if match is None:
            hint = did_you_mean(name, self.names) or f" It has {listed(self.names, 10)}."
            if "," in name:
                hint += " In a query string, give a list by repeating the option."
            raise Problem("unknown_column", f"{option}: the table has no {shown(name)}.{hint}")
        return match


def dump_cells(cells: Any) -> bytes:
    try:
        return orjson.dumps(cells, default=str)
    except orjson.JSONEncodeError:
        raise Problem(
            "invalid_cell", "A cell is nested too deeply to keep. Leave it out."
        ) from None


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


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


def check_names(names: Sequence[str], hint: str = "") -> None:
    if len(names) > limits().max_columns:
        raise Problem(
            "too_many_columns",
            f"The table has {len(names):,} columns, and {stated('max_columns')}. "
            + (hint or "Send only those that the model should use."),
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Problem(
            "duplicate_column",
            f"More than one column is called {listed(repeated)}. {hint or 'Rename them.'}",
        )
