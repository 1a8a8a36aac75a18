"""A whole column read by the rules for cells, as numbers, as dates or as levels."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from espalier.contract.options import Absent
from espalier.contract.problems import Notice, counted, shown
from espalier.tables.cells.cells import (
    GAPS,
    NUMBERS,
    Kind,
    cell_text,
    is_rounded_integer,
    level_key,
    may_be_local,
    read_cell,
)
from espalier.tables.cells.respelling import Respelling, Trained
from espalier.tables.cells.spellings import DATE_ORDERS, MARKS, has_three_places
from espalier.tables.cells.table import Cell, Column, Names
from espalier_engine.data.schema import number_text
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints

_TRUTHS = {"true": (Kind.NUMBER, 1.0), "false": (Kind.NUMBER, 0.0)}
_NUMBER_REMEDY = "Send a number such as 1234.5, or null for a gap."
_DATE_REMEDY = "Write dates as 2025-04-03 or 2025-04-03T14:30:00, or send null for a gap."


class Reading:
    def __init__(
        self,
        column: Column,
        missing_values: Collection[str] = (),
        absent: Absent | None = None,
        trained: Trained | None = None,
    ) -> None:
        """Read `column` in the `trained` spelling, or without that in one that is learned."""
        self.column, self.missing_values, self._trained = column, missing_values, trained
        self.respelled: dict[Cell, str] = {}  # Each local spelling that was met, made plain.
        self._respelling = Respelling(column, [], trained)
        self._zeros = column.absent if absent == "zero" else None

    @cached_property
    def _typed(self) -> tuple[Bytes, Floats]:
        """Each row's kind and value. The rules run once for each distinct cell that needs them."""
        values = self.column.cells.plain_numbers()
        kinds = np.full(len(values), Kind.NUMBER, np.uint8)
        if len(others := np.flatnonzero(np.isnan(values))):
            cells, codes = self.column.take(others).cells.distinct()
            kinds[others], values[others] = np.array(self._read_distinct(cells))[codes].T
        for kind, number in map(read_cell, self.missing_values):
            if kind == Kind.NUMBER:  # -999 is a gap however it is spelled.
                kinds[values == number] = Kind.GAP
                values[values == number] = np.nan
        return kinds, values

    def _read_distinct(self, cells: list[Any]) -> list[tuple[Kind, float]]:
        """Read distinct cells. Those like 1.234 all read alike, so only the first is checked."""
        alike = [
            at for at, cell in enumerate(cells) if type(cell) is str and has_three_places(cell)
        ]
        if len(alike) > 1:
            asked = sorted(set(range(len(cells))).difference(alike[1:]))
            read = dict(zip(asked, self._read_cells([cells[at] for at in asked]), strict=True))
            if read[alike[0]] == (Kind.NUMBER, float(cells[alike[0]])):
                return [read.get(at) or (Kind.NUMBER, float(cell)) for at, cell in enumerate(cells)]
        return self._read_cells(cells)

    def _read_cells(self, cells: list[Cell]) -> list[tuple[Kind, float]]:
        read = [read_cell(cell, self.missing_values) for cell in cells]
        local = {
            at: cell_text(cell) for at, cell in enumerate(cells) if may_be_local(cell, read[at][0])
        }
        if self._trained and self._trained.takes_booleans:
            read = [
                _TRUTHS.get(cell_text(c).lower(), was) for c, was in zip(cells, read, strict=True)
            ]
        self._respelling = Respelling(self.column, list(local.values()), self._trained)
        for at, text in local.items():
            if (plain := self._respelling.plain(text)) is None:
                read[at] = Kind.AMBIGUOUS, np.nan
            elif plain != text:
                read[at], self.respelled[cells[at]] = read_cell(plain), plain
        return read

    def require_unambiguous(self) -> None:
        if (ambiguous := self.where(Kind.AMBIGUOUS)).any():
            remedy = self._respelling.remedy(cell_text(self.column.cell(int(ambiguous.argmax()))))
            complaint = "could be read in more than one way"
            raise self.column.problem("ambiguous_spelling", ambiguous, complaint, remedy)

    def learn_spelling(self, is_date: bool, notices: list[Notice]) -> str | None:
        """Return the convention for scoring to follow, or None where the default will do."""
        self.where()
        convention = self._respelling.in_force(DATE_ORDERS if is_date else MARKS)
        if self.respelled:
            cell, plain = next(iter(self.respelled.items()))
            value = plain if is_date else number_text(float(plain))
            name = shown(self.column.name)
            message = f"In {name}, {shown(cell)} is read as {value}, and so on."
            notices.append(self.column.notice("local_spelling", message))
        return convention if self.respelled or convention == "," else None

    def where(self, *kinds: Kind) -> Flags:
        """Flag the rows whose cells are of these kinds."""
        wanted = np.zeros(len(Kind), np.bool_)
        wanted[list(kinds)] = True
        return wanted[self._typed[0]]

    def numbers(self, notices: list[Notice], remedy: str = _NUMBER_REMEDY) -> Floats:
        column, (kinds, values) = self.column, self._typed
        if kinds.max(initial=0) > Kind.NUMBER:
            self.require_unambiguous()
            if (strays := ~self.where(*NUMBERS, *GAPS)).any():
                raise column.problem("invalid_cell", strays, "is not a number", remedy)
            if (infinite := self.where(Kind.INFINITE)).any():
                raise column.problem("invalid_cell", infinite, "is infinite", _NUMBER_REMEDY)
            if (inexact := self.where(Kind.INEXACT)).any():
                message = (
                    f"{shown(column.name)} has {counted(inexact.sum(), 'integer')} too large for "
                    "float64 to hold exactly, so neighbours may read as equal. Codes belong in "
                    "categorical."
                )
                notices.append(column.notice("inexact_integers", message, inexact))
        return values if self._zeros is None else np.where(self._zeros, 0.0, values)

    def dates(self, remedy: str = _DATE_REMEDY) -> Floats:
        self.require_unambiguous()
        if (strays := ~self.where(Kind.DATE, *GAPS)).any():
            raise self.column.problem("invalid_cell", strays, "is not a date", remedy)
        return self._typed[1]

    @cached_property
    def texts(self) -> tuple[list[str], Ints]:
        """Each distinct cell as a level, where a gap is empty, and which of them each row holds."""
        cells, codes = self.column.cells.distinct()
        if any(rounded := list(map(is_rounded_integer, cells))):
            complaint, remedy = "has lost digits as a JSON number", "Send long codes as text."
            raise self.column.problem("invalid_cell", np.array(rounded)[codes], complaint, remedy)
        texts = list(map(cell_text, cells))
        if self.missing_values:
            texts = ["" if level_key(text) in self.missing_values else text for text in texts]
        return texts, codes

    def levels(self, known: Names) -> tuple[Floats, Flags]:
        """Each row's position among the known levels, and the rows whose level is not known."""
        texts, codes = self.texts
        matches: Sequence[str | None] = [known.match(text) if text else None for text in texts]
        positions = np.array([np.nan if name is None else known.position[name] for name in matches])
        is_unknown = np.isnan(positions) & np.array([bool(text) for text in texts], np.bool_)
        return positions[codes], is_unknown[codes]
