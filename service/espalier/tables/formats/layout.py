"""Finding the table among a file's records: its header, and the rows that belong to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from espalier.contract.limits import check_cells
from espalier.contract.problems import MAX_LISTED, Fault, Notice, Problem, counted, shown
from espalier.tables.cells.cells import Kind, cell_text, read_cell
from espalier.tables.cells.table import check_names

Record = tuple[int, list[Any]]  # With the line on which it starts. An empty cell is "".

SAMPLE = 50

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.I)


class Layout:
    def __init__(self, records: Iterable[Record], header_line: int | None, hint: str = "") -> None:
        records, self.lines, self.notices = iter(records), list[int](), list[Notice]()
        self._empty: dict[int, bool] = {}  # Lines, and whether each could be a row of gaps.
        start = (each for each in records if each[0] >= (header_line or 0) and _filled(each[1]))
        if (first := next(start, None)) is None:
            raise Problem(
                "empty_table", "The file is empty. It needs a header line, then the rows."
            )
        sample = [first, *islice(records, SAMPLE)]
        place = 0 if header_line else _header_place(sample)
        self._header_line, self._header = sample[place]
        self._records = chain(sample[place + 1 :], records)
        self.names = [cell_text(name) or f"column {at}" for at, name in enumerate(self._header, 1)]
        self.unnamed = [at for at, name in enumerate(self._header) if not cell_text(name)]
        check_names(self.names, hint)
        if place:
            message = (
                f"{shown(_filled(first[1])[0])} is taken as a title, and line {self._header_line} "
                "as the header. If that is wrong, set header_line."
            )
            self.notices.append(Notice(code="skipped_title", message=message))

    def rows(self) -> Iterator[list[Any]]:
        """Yield the rows at the header's width. Only empty cells past its last name may differ."""
        width, last = len(self._header), []
        named = max(set(range(width)).difference(self.unnamed)) + 1
        for line, cells in self._records:
            # A lone "" is how a row with one missing cell is written.
            if cells.count("") == len(cells) and not (width == 1 and cells):
                self._empty[line] = len(cells) == width
                continue
            if len(cells) != width:
                if len(cells) < named or _filled(cells[width:]):
                    raise self._ragged(line, len(cells))
                cells = cells[:width] + [""] * (width - len(cells))
            self.lines.append(line)
            if len(self.lines) % 256 == 0:
                check_cells(len(self.lines), width)
            last = cells
            yield cells
        check_cells(len(self.lines), width)
        self._report_empty_lines()
        if (filled := _filled(last)) and _TOTAL.fullmatch(cell_text(filled[0])):
            message = f"Line {self.lines[-1]} is read as a row. If it is a total, remove it."
            self.notices.append(
                Notice(code="total_row", message=message, rows=[len(self.lines) - 1], count=1)
            )

    def _report_empty_lines(self) -> None:
        """Warn of empty lines that shift the numbering, or that might have been rows."""
        last = self.lines[-1] if self.lines else 0
        if skipped := [line for line, is_row in self._empty.items() if line < last or is_row]:
            lines = ", ".join(map(str, skipped[:MAX_LISTED]))
            message = (
                f"Skipped {counted(len(skipped), 'empty line')}: {lines}. If one is a row whose "
                "cells are all missing, put anything in a column that the model does not use."
            )
            self.notices.append(Notice(code="empty_rows", message=message, count=len(skipped)))

    def _ragged(self, line: int, found: int) -> Problem:
        message = (
            f"Line {line} has {counted(found, 'cell')}, but the header on line {self._header_line} "
            f"has {len(self._header)}."
        )
        remedy = "Give every line a cell for each column, and quote any that holds the separator."
        if not self.lines:
            remedy += " If the header or the separator is another, set header_line or separator."
        fault = Fault(row=len(self.lines), line=line, message=message)
        return Problem("ragged_row", f"{message} {remedy}", [fault])


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if cell_text(cell)]


def _header_place(sample: list[Record]) -> int:
    """Return the header's place: all words, below any title that fills at most half the columns."""
    filled = [_filled(cells) for _, cells in sample]
    most = max(map(len, filled))
    place = next(at for at, cells in enumerate(filled) if 2 * len(cells) > most)
    words, *below = ([read_cell(c)[0] == Kind.WORD for c in cells] for cells in filled[place:])
    # Among words alone, a first line of several names may be a header that leaves many unnamed.
    is_sure = len(filled[0]) == 1 or not all(map(all, below))
    return place if all(words) and is_sure else 0
