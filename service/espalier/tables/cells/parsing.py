"""A column's cells by kind and value, as far as each cell alone can tell."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from espalier.contract.problems import Notices, counted, shown
from espalier.tables.cells.arrays import matching, may_hold_text, read_at_once
from espalier.tables.cells.cells import (
    DATES,
    GAPS,
    NULLS,
    NUMBERS,
    Cell,
    Kind,
    cell_text,
    is_rounded_integer,
    level_key,
    read_cell,
    read_number,
)
from espalier.tables.cells.spellings import MARKS, Told, readings
from espalier.tables.cells.table import Column, Names
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints

NUMBER_REMEDY = "Send a number such as 1234.5, or null for a gap."
DATE_REMEDY = "Write dates as 2025-04-03 or 2025-04-03T14:30:00, or send null for a gap."

_FIRST_ROWS = 100  # They mostly spare a search of the rest.
_WITH_A_POINT = r"^\s*[-+]?[0-9]*\.[0-9]+([eE].*)?\s*$"
_FLAGS = dict.fromkeys(["1", "t", "yes"], "true") | dict.fromkeys(["0", "f", "no"], "false")


class _Read(NamedTuple):
    kinds: Bytes
    values: Floats
    respelled: dict[Cell, str]  # Each local spelling that was met, made plain.
    doubts: dict[Cell, dict[str, str]]  # The readings of each `AMBIGUOUS` cell, by convention.
    needs: set[str]  # The conventions without which some local spelling has no reading.


class Parsed:
    def __init__(
        self, column: Column, missing_values: Collection[str] = (), told: Told | None = None
    ) -> None:
        self.column, self.missing_values = column, missing_values
        self.told = told or column.table.told

    @cached_property
    def _read(self) -> _Read:
        """The rules run once for each distinct cell that is no plain number or date."""
        read = _Read(*self.column.plain or read_at_once(self.column.cells), {}, {}, set())
        if len(rows := np.flatnonzero(read.kinds == Kind.WORD.value)):
            cells, codes = self.column.take(rows).distinct
            kinds, values = zip(*(self._read_cell(cell, read) for cell in cells), strict=True)
            read.kinds[rows] = np.array(kinds, np.uint8).take(codes)
            read.values[rows] = np.array(values).take(codes)
        return self._less_declared_gaps(read)

    def _read_cell(self, cell: Cell, read: _Read) -> tuple[Kind, float]:
        kind, value = read_cell(cell, self.missing_values)
        if kind != Kind.WORD or not (found := readings(cell_text(cell), self.told.last_year)):
            return kind, value
        # Two digits first are hardly ever a year, so that reading needs to be asked for.
        usual = {name: plain for name, plain in found.items() if name != "ymd"}
        read.needs.update(usual if len(usual) == 1 else ())
        told = self.told.date_order if MARKS.isdisjoint(found) else self.told.decimal
        if told not in found and (len(set(usual.values())) != 1 or told == "ymd"):
            read.doubts[cell] = found
            return Kind.AMBIGUOUS, np.nan
        read.respelled[cell] = plain = found.get(told or "") or next(iter(usual.values()))
        return _read_plain(plain, found)

    def _less_declared_gaps(self, read: _Read) -> _Read:
        for kind, value in map(read_cell, self.missing_values):
            if kind in (*NUMBERS, *DATES) and kind != Kind.PADDED:  # However it is spelled.
                is_gap = (read.values == value) & (read.kinds != Kind.FLAG)
                read.kinds[is_gap], read.values[is_gap] = Kind.GAP, np.nan
        return read

    @property
    def values(self) -> Floats:
        return self._read.values

    @property
    def respelled(self) -> dict[Cell, str]:
        return self._read.respelled

    @property
    def doubts(self) -> dict[Cell, dict[str, str]]:
        return self._read.doubts

    @cached_property
    def _counts(self) -> list[int]:
        return list(np.bincount(self._read.kinds, minlength=len(Kind)).tolist())

    def count(self, *kinds: Kind) -> int:
        return sum(map(self._counts.__getitem__, kinds))

    def where(self, *kinds: Kind) -> Flags:
        """Flag the rows whose cells are of these kinds."""
        found = np.zeros(len(self.column), np.bool_)
        for kind in filter(self._counts.__getitem__, kinds):
            found |= self._read.kinds == kind.value
        return found

    @cached_property
    def needs(self) -> set[str]:
        """The conventions that some cell needs, since their rivals cannot read it."""
        are_spelled = self.count(Kind.NUMBER) and may_hold_text(self.column.cells)
        for size in (_FIRST_ROWS, len(self.column)) if are_spelled else ():
            cells = self.column.cells[:size]
            rows = np.flatnonzero(matching(cells, _WITH_A_POINT, b"."))
            if (self._read.kinds[rows] == Kind.NUMBER).any():
                return self._read.needs | {"."}
        return self._read.needs

    @property
    def is_doubtful(self) -> bool:
        return bool(self.count(Kind.THREE_PLACES, Kind.AMBIGUOUS))

    def settled(self, conventions: Collection[str]) -> Self:
        """Return the column with its doubtful cells read by these conventions, where they can."""
        if not self.is_doubtful:
            return self
        kinds, values, respelled, doubts, needs = self._read
        kinds, values, respelled = kinds.copy(), values.copy(), respelled.copy()
        if len(rows := np.flatnonzero(kinds == Kind.AMBIGUOUS)):
            cells, codes = self.column.take(rows).distinct
            found = np.full((len(cells), 2), [Kind.AMBIGUOUS, np.nan])
            for place, cell in enumerate(cells):
                for convention in doubts[cell].keys() & conventions:
                    respelled[cell] = doubts[cell][convention]
                    found[place] = _read_plain(respelled[cell], doubts[cell])
            kinds[rows], values[rows] = found[codes].T
        if (is_doubtful := kinds == Kind.THREE_PLACES).any():
            kinds[is_doubtful] = Kind.AMBIGUOUS if MARKS.isdisjoint(conventions) else Kind.NUMBER
            if "," in conventions:
                values[is_doubtful] = np.round(1000 * values[is_doubtful])
                cells = self.column.take(np.flatnonzero(is_doubtful)).distinct[0]
                respelled |= {cell: cell_text(cell).replace(".", "") for cell in cells}
        read = self._less_declared_gaps(_Read(kinds, values, respelled, doubts, needs))
        return self._with(self.column, read)

    def take(self, rows: Ints) -> Self:
        if len(rows) == len(self.column):
            return self
        read = self._read._replace(kinds=self._read.kinds[rows], values=self.values[rows])
        return self._with(self.column.take(rows), read)

    def _with(self, column: Column, read: _Read) -> Self:
        other = type(self)(column, self.missing_values, self.told)
        other._read = read
        return other

    def numbers(self, notices: Notices, remedy: str = NUMBER_REMEDY, *also: Kind) -> Floats:
        """Return the cells as numbers. `also` names further kinds that count as such."""
        column = self.column
        self._require((*NUMBERS, *also), "is not a number", remedy)
        if self.count(Kind.INFINITE):
            raise column.problem(
                "invalid_cell", np.isinf(self.values), "is infinite", NUMBER_REMEDY
            )
        if self.count(Kind.INEXACT):
            column.warn(
                notices,
                "inexact_integers",
                self.where(Kind.INEXACT),
                lambda count: (
                    f"{shown(column.name)} has {counted(count, 'integer')} too large for "
                    "float64 to hold exactly, so neighbours may read as equal. Codes belong in "
                    "categorical."
                ),
            )
        return self.values

    def dates(self, remedy: str = DATE_REMEDY) -> Floats:
        self._require(DATES, "is not a date", remedy)
        return self.values

    def require_unambiguous(self) -> None:
        if self.count(Kind.AMBIGUOUS):
            where = self.where(Kind.AMBIGUOUS)
            found = readings(cell_text(self.column.first(where)), self.told.last_year)
            option = "date_order" if MARKS.isdisjoint(found) else "decimal"
            choices = " or ".join(f"{shown(name)} for {found[name]}" for name in sorted(found))
            remedy = f"Set {option} to {choices}. Codes belong in categorical."
            complaint = "could be read in more than one way"
            raise self.column.problem("ambiguous_spelling", where, complaint, remedy)

    def _require(self, kinds: tuple[Kind, ...], complaint: str, remedy: str) -> None:
        if self.count(*kinds, *GAPS) < len(self.column):
            self.require_unambiguous()
            strays, lines = ~self.where(*kinds, *GAPS), self.column.table.lines
            if lines is not None and strays[0] and not strays[1:].any() and len(strays) > 1:
                remedy += f" If line {lines[0]} is the header, set header_line."
            raise self.column.problem("invalid_cell", strays, complaint, remedy)

    @cached_property
    def texts(self) -> tuple[list[str], Ints]:
        """Each distinct cell as a level, where a gap is empty, and which of them each row holds."""
        cells, codes = self.column.distinct
        if any(map(is_rounded_integer, cells)):
            complaint, remedy = "has lost digits as a JSON number", "Send long codes as text."
            rounded = self.column.where(is_rounded_integer)
            raise self.column.problem("invalid_cell", rounded, complaint, remedy)
        texts = list(map(cell_text, cells))
        if self.missing_values:
            texts = ["" if level_key(text) in self.missing_values else text for text in texts]
        return texts, codes

    def levels(self, known: Names) -> tuple[Floats, Flags]:
        """Each row's position among the known levels, and the rows whose level is not known."""
        texts, codes = self.texts
        aliases = _FLAGS if known.position.keys() <= {"true", "false"} else {}
        names = [text and (known.match(text) or aliases.get(level_key(text))) for text in texts]
        positions = np.array([known.position.get(name or "", np.nan) for name in names], np.float64)
        is_level = np.array([bool(text) and text.lower() not in NULLS for text in texts], np.bool_)
        return positions[codes], (np.isnan(positions) & is_level)[codes]


def _read_plain(plain: str, found: dict[str, str]) -> tuple[Kind, float]:
    if not MARKS.isdisjoint(found):
        return read_number(plain)
    kind, value = read_cell(plain)
    return (Kind.ERROR if kind == Kind.WORD else kind), value  # Its time or its zone is wrong.
