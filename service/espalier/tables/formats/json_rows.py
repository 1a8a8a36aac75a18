"""Tables that arrive as JSON: rows that are objects, or rows that are arrays."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from espalier.contract.limits import check_recorded
from espalier.contract.problems import MAX_LISTED, Fault, Problem, counted, shown
from espalier.tables.cells.arrays import array_of
from espalier.tables.cells.cells import Cell, folded
from espalier.tables.cells.table import (
    DOUBTFUL,
    Column,
    Table,
    Wanted,
    check_names,
    dump_cells,
    unnamed,
)
from espalier.tables.formats.source import BATCH_BYTES, ROW_BYTES, Need, too_long
from espalier_engine.runtime.arrays import Floats, Ints

_LACKING: Any = object()
_STAND_INS = 2  # So that a column shows its zeros to be repeated.
_FEW_ROWS = 200  # Up to here, making a column in Arrow costs more than Python takes for its cells.
_QUOTE = 2
_STRUCTURE = bytes(
    {"[": 1, "{": 1, "]": 255, "}": 255, '"': _QUOTE}.get(chr(n), 0) for n in range(256)
)
_COMMA = re.compile(rb"[ \t\r\n]*,").match
_SHAPES = 'Send rows like [{"age": 41}], or like [[41]] with "columns": ["age"].'


def json_column(table: Table, name: str, cells: list[Any], rows: Ints | None = None) -> Column:
    """Make a column of the cells that these rows hold, or that all do."""
    kinds, absent = set(map(type, cells)), None
    rows = np.arange(len(cells)) if rows is None else rows
    if kinds & {list, dict}:
        message = "A cell must be text, a number, true, false or null."
        nested = (int(rows[at]) for at, cell in enumerate(cells) if isinstance(cell, list | dict))
        faults = [table.fault(row, name, message) for row in islice(nested, MAX_LISTED)]
        detail = f"In {shown(name)}, row {faults[0]['row']} holds a list or an object. {message}"
        raise Problem("invalid_cell", detail, faults)
    if object in kinds:
        absent = np.array([cell is _LACKING for cell in cells])
        cells = [None if cell is _LACKING else cell for cell in cells]
    return Column(name, array_of(cells), rows, table, absent)


def plain_values(cells: Iterable[Any], wanted: Wanted) -> list[float]:
    """Each cell's value for a feature, or `DOUBTFUL`."""
    if convert := wanted.convert:
        return [DOUBTFUL if type(cell) in (list, dict) else convert(cell) for cell in cells]
    return [c if type(c) in (int, float) else math.nan if c is None else DOUBTFUL for c in cells]


@dataclass(eq=False)
class _Rows(Table):
    rows: list[Any]

    def __len__(self) -> int:
        return len(self.rows)

    def plain(self, wanted: Sequence[Wanted]) -> Floats | None:
        with suppress(KeyError):
            if len(self) <= _FEW_ROWS:
                columns = [plain_values(self._cells(each.name), each) for each in wanted]
                return np.array(columns, np.float64).reshape(-1, len(self)).T.copy()
        return None

    @abstractmethod
    def _cells(self, name: str) -> list[Any]:
        """The cells of exactly this name, or a KeyError if any row lacks it."""

    def followed_by(self, others: Sequence[Table]) -> Table:
        parts = [self, *(each for each in others if isinstance(each, _Rows))]
        return replace(
            self, rows=[row for each in parts for row in each.rows], **self._of_all(parts)
        )

    def _with_rows(self, rows: Ints) -> Table:
        return replace(self, rows=[self.rows[row] for row in rows.tolist()])


@dataclass(eq=False)
class ObjectRows(_Rows):
    has_keys = True

    @cached_property
    def names(self) -> Sequence[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))

    def column(self, name: str) -> Column:
        return json_column(self, name, [row.get(name, _LACKING) for row in self.rows])

    def find(self, name: str, taken: Collection[str] = ()) -> Column:
        """Find a column by matching each row on its own, so that it scores alike in any batch."""
        with suppress(KeyError):
            return json_column(self, name, self._cells(name))
        if not (alike := self._names.alike.get(folded(name))):
            return self.lacking(name)

        def cell_in(row: dict[str, Any]) -> Any:
            keys = [name] if name in row else [k for k in alike if k in row and k not in taken]
            return row[keys[0]] if len(keys) == 1 else _LACKING

        return json_column(self, name, list(map(cell_in, self.rows)))

    def _cells(self, name: str) -> list[Any]:
        return list(map(itemgetter(name), self.rows))

    def count_of(self, name: str) -> int:
        return self._counts[name]

    def condensed(
        self,
        name: str,
        rows: Ints | None = None,
        taken: Collection[str] | None = None,
        filler: Cell = None,
    ) -> Column | None:
        if self.count_of(name) == len(self) or (
            taken is not None
            and any(k != name and k not in taken for k in self._names.alike.get(folded(name), ()))
        ):
            return None
        sent = self._holders.get(name, np.empty(0, np.int64))
        if rows is None:
            rows = np.arange(min(len(sent) + _STAND_INS, len(self)))
        elif len(rows) < len(self):
            sent = sent[rows.searchsorted(sent) < rows.searchsorted(sent, "right")]
        first = rows[: len(sent) + _STAND_INS]
        spare = first[sent.searchsorted(first) == sent.searchsorted(first, "right")][:_STAND_INS]
        chosen = np.sort(np.concatenate([sent, spare]))
        cells = [self.rows[row].get(name, filler) for row in chosen.tolist()]
        absent = np.zeros(len(chosen), np.bool_)
        absent[chosen.searchsorted(spare)] = True
        return replace(json_column(self, name, cells, chosen), absent=absent)

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.rows))

    @cached_property
    def _holders(self) -> dict[str, Ints]:
        """The rows that have each key."""
        places = map(self._names.position.__getitem__, chain.from_iterable(self.rows))
        order = np.argsort(np.fromiter(places, np.int32), kind="stable")
        rows = np.repeat(np.arange(len(self)), list(map(len, self.rows)))[order]
        ends = np.cumsum(list(map(self.count_of, self.names)), dtype=np.int64)
        return dict(zip(self.names, np.split(rows, ends), strict=False))

    def records(self) -> list[bytes]:
        return list(map(dump_cells, self.rows))

    def to_bytes(self, names: Collection[str]) -> bytes:
        rows = self.rows
        if not set(names).issuperset(self.names):
            rows = [{name: cell for name, cell in row.items() if name in names} for row in rows]
        return dump_cells({"rows": rows, "columns": None})


@dataclass(eq=False)
class ArrayRows(_Rows):
    columns: Sequence[str]

    @property
    def names(self) -> Sequence[str]:
        return self.columns

    def column(self, name: str) -> Column:
        return json_column(self, name, self._cells(name))

    def _cells(self, name: str) -> list[Any]:
        return list(map(itemgetter(self._names.position[name]), self.rows))

    def renamed(self, names: Sequence[str]) -> Table:
        return replace(self, columns=names, is_named=True)

    def records(self) -> list[bytes]:
        check_recorded(len(self) * sum(map(len, self.columns)))
        return [dump_cells(dict(zip(self.columns, row, strict=True))) for row in self.rows]

    def to_bytes(self, names: Collection[str]) -> bytes:
        places, rows = [at for at, name in enumerate(self.columns) if name in names], self.rows
        if len(places) == len(self.columns):
            return dump_cells({"rows": rows, "columns": self.columns if self.is_named else None})
        rows = [[row[at] for at in places] for row in rows]
        return dump_cells({"rows": rows, "columns": [self.columns[at] for at in places]})


def read_rows(rows: Any, columns: Sequence[str] | None, first: int = 0) -> Table:
    """Make a table of decoded rows, which are numbered from `first`."""
    kinds = set(map(type, rows)) if isinstance(rows, list) else {None}
    if columns is None and kinds <= {dict}:
        return ObjectRows(rows)
    if kinds == {dict}:
        raise Problem("conflicting_options", "These rows are objects, so leave out columns.")
    if not kinds <= {list}:
        raise Problem("invalid_body", f"rows must be a list of objects or of arrays. {_SHAPES}")
    check_names(names := unnamed(len(rows[0])) if columns is None else list(columns))
    if set(map(len, rows)) - {width := len(names)}:
        ragged = [index for index, row in enumerate(rows) if len(row) != width][:MAX_LISTED]
        expected = f"row {first} has {width}" if columns is None else f"columns names {width}"
        raise Problem(
            "ragged_row",
            f"Row {first + ragged[0]} has {counted(len(rows[ragged[0]]), 'cell')}, but {expected}. "
            "Give every row a cell for each column, with null for a gap.",
            [
                Fault(row=first + row, message=f"Expected {counted(width, 'cell')}.")
                for row in ragged
            ],
        )
    return ArrayRows(rows, names, is_named=columns is not None)


class JsonRows(NamedTuple):
    """Rows that stay JSON text until the model is known, since it may need only a few cells."""

    text: msgspec.Raw
    columns: tuple[str, ...] | None

    def read(self, need: Need) -> Table:
        return read_rows(read_json(memoryview(self.text)), self.columns)

    def batches(self, need: Need, is_limited: bool = True) -> Iterator[Table]:
        done, is_small = 0, len(self.text) <= BATCH_BYTES
        for text in [self.text] if is_small else _pieces(memoryview(self.text), is_limited):
            table = need.decode(text, self.columns) if need.decode else None
            if table is None:
                table = read_rows(read_json(memoryview(text)), self.columns, done)
            table.places = np.arange(done, done + len(table)) if done else None
            done += len(table)
            yield table


def _pieces(text: memoryview, is_limited: bool) -> Iterator[msgspec.Raw]:
    """Cut the text of a long list into the texts of short ones. Decoding each will check it."""
    start, reach = 0, BATCH_BYTES
    while len(text) - start > reach + 1:
        window = bytes(text[start + 1 : start + 1 + reach])
        plain = window.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in window else window
        kinds = np.frombuffer(plain.translate(_STRUCTURE), np.int8)
        kinds = kinds[marks := np.flatnonzero(kinds != 0)]
        is_outside = ~np.logical_xor.accumulate(kinds == _QUOTE) & (kinds != _QUOTE)
        depths = np.cumsum(kinds * is_outside, dtype=np.int32)
        ends = marks[is_outside & (depths == 0)][::-1][:2].tolist()
        if comma := next(filter(None, (_COMMA(window, end + 1) for end in ends)), None):
            opening = bytes(text[:1]) if start == 0 else b"["
            yield msgspec.Raw(b"".join([opening, window[: comma.start()], b"]"]))
            start, reach = start + comma.end(), BATCH_BYTES
        elif (reach := 2 * reach) > 2 * ROW_BYTES and is_limited:
            raise too_long("A row")
    rest = bytes(text[start + 1 :])
    if start and rest.lstrip().startswith(b"]"):
        raise invalid_json("a comma ends the rows")
    yield msgspec.Raw((b"[" if start else bytes(text[:1])) + rest)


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
