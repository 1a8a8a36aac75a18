"""A whole column read by the rules for cells, as numbers, as dates or as levels."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Ints
from espalier.service.problems import Notice, counted, shown
from espalier.service.tables.cells import (
    GAPS,
    NUMBERS,
    Kind,
    cell_text,
    is_rounded_integer,
    level_key,
    read_cell,
)
from espalier.service.tables.table import Absent, Column, Names

_NUMBER_REMEDY = "Send a number such as 1234.5, or null for a gap."
_DATE_REMEDY = "Write dates as 2025-04-03 or 2025-04-03T14:30:00, or send null for a gap."


class Reading:
    def __init__(
        self, column: Column, missing_values: Collection[str] = (), absent: Absent | None = None
    ) -> None:
        self.column, self.missing_values = column, missing_values
        self._zeros = column.absent if absent == "zero" else None

    @cached_property
    def _typed(self) -> tuple[Bytes, Floats]:
        """Each row's kind and value. The rules run once for each distinct cell that needs them."""
        values = self.column.cells.plain_numbers()
        kinds = np.full(len(values), Kind.NUMBER, np.uint8)
        if len(others := np.flatnonzero(np.isnan(values))):
            cells, codes = self.column.take(others).cells.distinct()
            read = np.array([read_cell(cell, self.missing_values) for cell in cells])[codes]
            kinds[others], values[others] = read.T
        for kind, number in map(read_cell, self.missing_values):
            if kind == Kind.NUMBER:  # -999 is a gap however it is spelled.
                kinds[values == number] = Kind.GAP
                values[values == number] = np.nan
        return kinds, values

    def where(self, *kinds: Kind) -> Flags:
        wanted = np.zeros(len(Kind), np.bool_)
        wanted[list(kinds)] = True
        return wanted[self._typed[0]]

    def numbers(self, notices: list[Notice], remedy: str = _NUMBER_REMEDY) -> Floats:
        column, (kinds, values) = self.column, self._typed
        if kinds.max(initial=0) > Kind.NUMBER:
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
