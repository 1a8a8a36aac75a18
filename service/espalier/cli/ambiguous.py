"""The few rows that decide whether a file's ambiguous cells are refused.

03/04/2025 is read as it was in training, unless some other cell, such as 04/25/2025, disputes
that. The two may lie in different chunks, so one of each kind is sent together.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from espalier.contract.problems import Problem
from espalier.tables.cells.respelling import COLUMN_SAMPLE
from espalier.tables.cells.spellings import readings
from espalier.tables.cells.table import TABLE_SAMPLE, Column, Table


class _Spelling(NamedTuple):
    conventions: frozenset[str]
    is_ambiguous: bool
    has_comma: bool


def ambiguous_rows(table: Table) -> list[int] | None:
    """The rows to send first. None if they are so many that the server would look at only some."""
    rows, of_table = set[int](), dict[_Spelling, int]()
    for place, name in enumerate(table.names):
        with suppress(Problem):  # A column that cannot be read proves nothing.
            column = table.column(name)
            own = _first_rows(column.take(np.flatnonzero(np.isnan(column.cells.plain_numbers()))))
            if any(spelling.is_ambiguous for spelling in own):
                rows.update((_first_rows(_sample(column, COLUMN_SAMPLE)) | own).values())
            if place < TABLE_SAMPLE:
                of_table |= _first_rows(_sample(column, TABLE_SAMPLE))
    if rows:
        rows.update(of_table.values())
    return sorted(rows) if len(rows) < TABLE_SAMPLE else None


def _sample(column: Column, most: int) -> Column:
    """The cells that `Column.proven` looks at."""
    return column.take(np.arange(0, len(column), 1 + len(column) // most))


def _first_rows(column: Column) -> dict[_Spelling, int]:
    if not len(column):
        return {}
    (cells, codes), first = column.cells.distinct(), dict[_Spelling, int]()
    for code, cell in enumerate(cells):
        if isinstance(cell, str) and (found := readings(cell.strip())):
            usual = {plain for name, plain in found.items() if name != "ymd"}
            first.setdefault(_Spelling(frozenset(found), len(usual) != 1, "," in cell), code)
    return {kind: int(column.rows[(codes == code).argmax()]) for kind, code in first.items()}
