"""Tables that arrive as JSON: rows that are objects, or rows that are arrays."""

import io
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
import orjson

from espalier.contract.problems import Fault, Problem, counted, listed, shown
from espalier.tables.cells.table import (
    EXACT_INTEGERS,
    Cell,
    Column,
    Names,
    Table,
    check_names,
    dump_cells,
)
from espalier_engine.runtime.arrays import Floats, Ints

_LACKING: Any = object()
_NUMERIC = {int, float, type(None)}
_SHAPES = 'Send rows like [{"age": 41}], or like [[41]] with "columns": ["age"].'


class JsonCells:
    typed: ClassVar[bool] = True

    def __init__(self, cells: list[Cell], kinds: set[type]) -> None:
        self._cells, self._kinds = cells, kinds

    def __len__(self) -> int:
        return len(self._cells)

    def take(self, rows: Ints) -> Self:
        return type(self)([self._cells[row] for row in rows.tolist()], self._kinds)

    def plain_numbers(self) -> Floats:
        cells = self._cells
        if not self._kinds <= _NUMERIC:
            cells = [cell if type(cell) in _NUMERIC else None for cell in cells]
        numbers = np.array(cells, np.float64)
        numbers[np.abs(numbers) >= EXACT_INTEGERS] = np.nan
        return numbers

    def distinct(self) -> tuple[list[Cell], Ints]:
        seen: dict[tuple[type, Cell], int] = {}  # With the type, since Python has True == 1.
        codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in self._cells]
        return [cell for _, cell in seen], np.array(codes, np.int64)


def json_column(table: Table, name: str, cells: list[Any]) -> Column:
    kinds, absent = set(map(type, cells)), None
    if kinds & {list, dict}:
        message = "A cell must be text, a number, true, false or null."
        nested = [row for row, cell in enumerate(cells) if isinstance(cell, list | dict)]
        raise Problem(
            "invalid_cell",
            f"In {shown(name)}, row {nested[0]} holds a list or an object. {message}",
            [Fault(row=row, column=name, message=message) for row in nested],
        )
    if object in kinds:
        absent = np.array([cell is _LACKING for cell in cells])
        cells = [None if cell is _LACKING else cell for cell in cells]
    return Column(name, JsonCells(cells, kinds - {object}), np.arange(len(cells)), table, absent)


class ObjectRows(Table):
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def names(self) -> Sequence[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))

    def column(self, name: str) -> Column:
        return json_column(self, name, [row.get(name, _LACKING) for row in self.rows])

    def find(self, name: str, taken: Collection[str] = ()) -> Column:
        """Find a column by matching each row on its own, so that it scores alike in any batch."""
        try:
            return json_column(self, name, list(map(itemgetter(name), self.rows)))
        except KeyError:
            keys = {names: Names(names).match(name, taken) for names in set(self._shapes)}
            matched = zip(self.rows, self._shapes, strict=True)
            cells = [
                _LACKING if (key := keys[names]) is None else row[key] for row, names in matched
            ]
            return json_column(self, name, cells)

    @cached_property
    def _shapes(self) -> list[tuple[str, ...]]:
        return list(map(tuple, self.rows))

    def select(self, names: Sequence[str]) -> Table:
        kept = set(names)
        return ObjectRows([{n: cell for n, cell in row.items() if n in kept} for row in self.rows])

    def to_bytes(self) -> bytes:
        return dump_cells({"rows": self.rows, "columns": None})

    def records(self) -> list[bytes]:
        return list(map(dump_cells, self.rows))


class ArrayRows(Table):
    def __init__(self, rows: list[list[Any]], columns: list[str] | None) -> None:
        self.rows, self.is_named = rows, columns is not None
        self._columns = [f"x{i}" for i in range(len(rows[0]))] if columns is None else columns
        check_names(self._columns)
        width = len(self._columns)
        if set(map(len, rows)) - {width}:
            ragged = [index for index, row in enumerate(rows) if len(row) != width]
            expected = f"columns names {width}" if self.is_named else f"row 0 has {width}"
            raise Problem(
                "ragged_row",
                f"Row {ragged[0]} has {counted(len(rows[ragged[0]]), 'cell')}, but {expected}. "
                "Give every row a cell for each column, with null for a gap.",
                [Fault(row=row, message=f"Expected {counted(width, 'cell')}.") for row in ragged],
            )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> Sequence[str]:
        return self._columns

    def named(self, columns: Sequence[str]) -> "ArrayRows":
        if len(columns) != len(self.names):
            raise Problem(
                "ragged_row",
                f"The rows have {counted(len(self.names), 'cell')}, but the model's features are "
                f'these {len(columns)}: {listed(columns, 20)}. Send those, or send "columns".',
            )
        return ArrayRows(self.rows, list(columns))

    def column(self, name: str) -> Column:
        return json_column(self, name, self._cells_of(name))

    def select(self, names: Sequence[str]) -> Table:
        places = [self._names.position[name] for name in names]
        return ArrayRows([[row[at] for at in places] for row in self.rows], list(names))

    def to_bytes(self) -> bytes:
        return dump_cells({"rows": self.rows, "columns": self._columns if self.is_named else None})

    def _cells_of(self, name: str) -> list[Any]:
        return list(map(itemgetter(self._names.position[name]), self.rows))


def read_rows(rows: Any, columns: Sequence[str] | None) -> Table:
    kinds = set(map(type, rows)) if isinstance(rows, list) else {None}
    if columns is None and kinds <= {dict}:
        return ObjectRows(rows)
    if kinds == {dict}:
        raise Problem("conflicting_options", "These rows are objects, so leave out columns.")
    if not kinds <= {list}:
        raise Problem("invalid_body", f"rows must be a list of objects or of arrays. {_SHAPES}")
    return ArrayRows(rows, None if columns is None else list(columns))


class UnreadRows(NamedTuple):
    """Rows that stay JSON text until the model is known, since it may need only a few cells."""

    text: msgspec.Raw
    columns: tuple[str, ...] | None

    def read(self) -> Table:
        return read_rows(read_json(memoryview(self.text)), self.columns)


def read_lines(text: str) -> Table:
    """Read JSON Lines: an object on each line that is not blank."""
    rows, lines = [], []
    for line, content in enumerate(io.StringIO(text, newline=None), 1):
        if content.isspace():
            continue
        try:
            rows.append(orjson.loads(content))
        except orjson.JSONDecodeError as error:
            raise invalid_json(f"on line {line}, {error.msg}") from None
        if not isinstance(rows[-1], dict):
            detail = f'Line {line} is not an object. Give each row a line like {{"age": 41}}.'
            raise Problem("invalid_body", detail)
        lines.append(line)
    table = ObjectRows(rows)
    table.lines = np.array(lines, np.int64)
    return table


def check_columns(columns: Any) -> tuple[str, ...] | None:
    if columns is None:
        return None
    if not isinstance(columns, list) or set(map(type, columns)) - {str}:
        raise Problem("invalid_body", f"columns must be a list of names. {_SHAPES}")
    check_names(columns)
    return tuple(columns)


def read_json(text: bytes | memoryview) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise invalid_json(error.msg) from None


def invalid_json(cause: object) -> Problem:
    return Problem(
        "invalid_json",
        f"The body is not JSON: {cause}. JSON has no NaN or Infinity: send null for a gap.",
    )
