"""Telling a file's rows from the other lines below its header, a block at a time."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from espalier.contract.limits import check_cells
from espalier.contract.problems import MAX_LISTED, Fault, Notice, Problem, counted, listed
from espalier.tables.cells.arrays import (
    Plain,
    array_of,
    cells_in,
    flags_of,
    is_filled,
    read_at_once,
    texts_in,
)
from espalier.tables.cells.cells import Cell, cell_text, folded
from espalier.tables.formats.arrow import ArrowTable, concatenated
from espalier.tables.formats.header import MOST_LINES, SAMPLE, Header, Record, filled_in, sort_of
from espalier.tables.formats.source import BATCH_CELLS, FileOptions
from espalier.tables.formats.totals import Totals
from espalier_engine.runtime.arrays import Flags, Ints

_LEFT_OUT = {
    "total_row": ("total", "which adds up the rows above"),
    "note_row": ("note", "below the table"),
    "repeated_header": ("line", "the same as the header"),
    "remarks": ("remark", "to the right of the table"),
}


class Block(NamedTuple):
    cells: pa.Table
    lines: Ints
    places: Ints  # Among the records below the header, with the empty ones.
    widths: Ints  # Of each line as it was written.


class Layout:
    def __init__(
        self,
        header: Header,
        how: FileOptions,
        separator: str | None,
        notices: Sequence[Notice] = (),
    ) -> None:
        """Lay out a text file's lines or, without a `separator`, a sheet's."""
        self.header, self.how, self.separator = header, how, separator
        self.width, self._notices = len(header.names), [*notices, *header.notices]
        self._named = [at for at, cell in enumerate(header.cells) if cell]
        self._totals = Totals(header.amounts, header.has_decimal_comma)
        self._left_out = defaultdict[str, list[int]](list)  # Lines, by the code of their warning.
        self._filled = np.zeros(self.width, np.int64)  # The rows that fill each column.
        self._records = self._rows = self._next_place = self._last_line = 0

    def block_at(self, line: int, cells: pa.Table) -> Block:
        """Number whole lines that follow one another."""
        steps, first = np.arange(cells.num_rows), self._records
        self._records += len(steps)
        return Block(cells, line + steps, first + steps, np.full(len(steps), self.width))

    def blocks_of(self, records: Iterable[Record]) -> Iterator[Block]:
        """Bring records to the header's width. One that is too short may yet prove a note."""
        rows, facts, width = list[list[Cell]](), list[tuple[int, int, int]](), self.width
        for line, cells, _ in records:
            self._records += 1
            if (found := len(cells)) != width:
                if cells.count("") == found:
                    self._leave_out("blank", [line])
                    continue
                if filled_in(cells[width:]):
                    runs_on = self.separator and filled_in(cells[width : width + 1])
                    if self.how.keep_all or runs_on:
                        row = self._records - 1 - len(self._left_out["blank"])
                        raise self._ragged(line, found, row)
                    self._leave_out("remarks", [line])
                cells = cells[:width] + [""] * (width - found)
            rows.append(cells)
            facts.append((line, self._records - 1, found if self.separator else width))
            if len(rows) * width >= BATCH_CELLS:
                yield self._block(rows, facts)
                rows, facts = [], []
        yield from [self._block(rows, facts)] if rows else ()

    def _block(self, rows: list[list[Cell]], facts: list[tuple[int, int, int]]) -> Block:
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        if self.separator:
            arrays = [pa.array(each, pa.string()) for each in columns]
        else:
            arrays = [array_of([None if c == "" else c for c in each]) for each in columns]
        cells = pa.table(arrays, list(map(str, range(self.width))))
        return Block(cells, *np.array(facts, np.int64).reshape(-1, 3).T)

    def batches(self, blocks: Iterable[Block]) -> Iterator[ArrowTable]:
        """Yield each block's rows. The last two are judged as one, to keep notes by their table."""
        held = deque[Block]()
        for block in blocks:
            held.append(block)
            if len(held) > 2:
                yield self._batch(held.popleft(), is_last=False)
        cells, *facts = zip(*held or [self._block([], [])], strict=True)
        table = self._batch(Block(concatenated(cells), *map(np.concatenate, facts)), is_last=True)
        table.spare, first = self._spare(), int((self._filled > 0).argmax())
        table.index = [] if self.header.cells[first] else [self.header.names[first]]
        table.notices = [*self._notices, *self._reports()]
        yield table

    def _batch(self, block: Block, is_last: bool) -> ArrowTable:
        """Leave out a block's lines that are no rows, and return the rest."""
        columns = [
            each.chunk(0) if each.num_chunks == 1 else each.combine_chunks()
            for each in block.cells.columns
        ]
        filled, lines = np.array([*map(is_filled, columns)]), block.lines
        plain = _read_together([columns[at] for at in self.header.amounts], len(lines))
        # In one column, a lone "" is how a missing cell is written.
        is_row = np.asarray(filled.any(axis=0)) | (self.width == 1)
        self._leave_out("empty", lines[~is_row].tolist())
        if not self.how.keep_all and self.width > 1:
            self._drop("repeated_header", self._headers(columns, lines), is_row, lines)
            is_total = self._totals.among(columns, plain, filled, is_row, lines)
            self._drop("total_row", is_total, is_row, lines)
            if is_last:
                self._drop("note_row", self._notes(block, columns, is_row), is_row, lines)
                self._notices += self._totals.doubts(columns, filled, is_row, lines)
        if (is_short := is_row & (block.widths <= self._named[-1])).any():
            at = int(is_short.argmax())
            raise self._ragged(lines[at], block.widths[at], self._rows + is_row[:at].sum())
        self._filled += filled.sum(axis=1, where=is_row)
        return self._table_of(block, columns, plain, is_row)

    def _table_of(
        self, block: Block, columns: list[pa.Array], plain: Plain, is_row: Flags
    ) -> ArrowTable:
        """Make a table of a block's rows, numbered after those so far."""
        cells, (kinds, values) = pa.table(columns, self.header.names), plain
        cells, places = cells if is_row.all() else cells.filter(is_row), block.places[is_row]
        table = ArrowTable(cells, is_named=bool(self.header.line), separator=self.separator)
        table.lines = block.lines[is_row]
        table.skipped = np.diff(places, prepend=self._next_place - 1) - 1
        if not is_row.all():
            kinds, values = kinds[:, is_row], values[:, is_row]
        amounts = zip(self.header.amounts, kinds, values, strict=True)
        table.plain_parts = {self.header.names[at]: [(k, v)] for at, k, v in amounts}
        table.places = np.arange(self._rows, self._rows + len(places))
        if len(places):
            self._next_place, self._last_line = places[-1] + 1, table.lines[-1]
        self._rows += len(places)
        check_cells(self._rows, self.width)
        return table

    def _drop(self, code: str, rows: list[int], is_row: Flags, lines: Ints) -> None:
        is_row[rows] = False
        self._leave_out(code, lines[rows].tolist())

    def _leave_out(self, code: str, lines: list[int]) -> None:
        self._left_out[code] += lines
        if len(self._left_out[code]) > MOST_LINES:
            detail = f"Over {MOST_LINES:,} lines are no rows, which is the limit. Remove them."
            raise Problem("too_many_rows", detail)

    def _headers(self, columns: list[pa.Array], lines: Ints) -> list[int]:
        """Return the rows that repeat the header, as when files are joined."""
        keys, found = [folded(self.header.cells[at]) for at in self._named], []
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts_in(columns[self._named[-1]])))
        is_name = pc.is_in(texts, pa.array({each.lower() for each in self.header.cells} - {""}))
        rows = np.flatnonzero(flags_of(is_name) & bool(self.header.line)).tolist()
        named = [columns[at] for at in self._named]
        for row, cells in zip(rows, _rows_of(named, rows), strict=True):
            own = [folded(cell_text(cell).lstrip("\ufeff").strip('"')) for cell in cells]
            found += [row] * (own == keys)
            if own != keys and len(keys) > 2 and sorted(own) == sorted(keys):
                message = f"Line {lines[row]} repeats the header in another order."
                detail = f"{message} Put the columns of each part in one order, or set keep_all."
                raise Problem(
                    "ambiguous_header", detail, [Fault(line=int(lines[row]), message=message)]
                )
        return found

    def _notes(self, block: Block, columns: list[pa.Array], is_row: Flags) -> list[int]:
        """Return the last lines, from the first that is mostly empty and unlike its column."""
        rows, named = np.flatnonzero(is_row), [columns[at] for at in self._named]
        notes, tail = list[int](), list[int]()
        for row in rows[:0:-1][:SAMPLE].tolist():
            (cells,) = _rows_of(named, [row])
            filled, is_short = filled_in(cells), block.widths[row] <= self._named[-1]
            if not filled and self._named[0] != 1:  # Only a remark reaches here, and no index.
                notes = tail = [row, *tail]
                continue
            if (
                not filled
                or sort_of(filled[0]) != "word"
                or not (is_short or 2 * len(filled) <= len(cells))
            ):
                break
            tail, above = [row, *tail], rows[rows < row]
            gaps = np.diff(block.places[[*above[-2:], row]]) > 1
            is_apart = is_short or (gaps[-1] and not gaps[:-1].any())
            others = texts_in(named[cells.index(filled[0])]).take(above)
            if (is_apart or len(filled) == 1) and _is_prose(cell_text(filled[0]), others, is_apart):
                notes = tail
        return notes

    def _spare(self) -> list[str]:
        """Return the unnamed columns that are empty, and those of remarks on the right."""
        cells, names = self.header.cells, self.header.names
        empty = [at for at in range(self.width) if not cells[at] and not self._filled[at]]
        last = max(
            [*np.flatnonzero(2 * self._filled >= self._rows), *self.header.needed], default=0
        )
        edge = min([at for at in empty if at > last] + [max(self._named[-1], last) + 1])
        remarks = [
            at for at in range(edge, self.width) if at not in empty and not self.how.keep_all
        ]
        if remarks:
            found = listed(names[at] for at in remarks)
            message = f"Left out {found}, as remarks beside the table. To read them, set keep_all."
            self._notices.append(Notice(code="remarks", message=message))
        return [names[at] for at in empty + remarks]

    def _reports(self) -> Iterator[Notice]:
        # Blank lines after the last row shift no numbering, and cannot have been rows.
        blank = [line for line in self._left_out["blank"] if line < self._last_line]
        if empty := sorted(blank + self._left_out["empty"]):
            message = (
                f"Skipped {counted(len(empty), 'empty line')}: {_listed(empty)}. If one is a row "
                "whose cells are all missing, put anything in a column that the model does not use."
            )
            yield Notice(
                code="empty_rows", message=message, lines=empty[:MAX_LISTED], count=len(empty)
            )
        for code, (noun, cause) in _LEFT_OUT.items():
            if lines := self._left_out[code]:
                message = (
                    f"Left out {counted(len(lines), noun)}, {cause}: line {_listed(lines)}. "
                    "To read every line as a row, set keep_all."
                )
                yield Notice(code=code, message=message, lines=lines[:MAX_LISTED], count=len(lines))

    def _ragged(self, line: int, found: int, row: int) -> Problem:
        first = f"the header on line {self.header.line}" if self.header.line else "the first"
        message = f"Line {line} has {counted(found, 'cell')}, but {first} has {self.width}."
        remedy = "Give every line a cell for each column, and quote any that holds the separator."
        if row < 5:
            remedy += " If the header or the separator is another, set header_line or separator."
        fault = Fault(row=int(row), line=int(line), message=message)
        return Problem("ragged_row", f"{message} {remedy}", [fault])


def _read_together(columns: list[pa.Array], rows: int) -> Plain:
    """Return [column, row]. Text is read as one array, since a wide block's columns are short."""
    is_text = columns and all(each.type == pa.string() for each in columns)
    read = [read_at_once(each) for each in ([pa.concat_arrays(columns)] if is_text else columns)]
    kinds, values = ([each[part] for each in read] for part in (0, 1))
    shape = len(columns), rows
    return np.array(kinds, np.uint8).reshape(shape), np.array(values, np.float64).reshape(shape)


def _is_prose(text: str, others: pa.Array, is_apart: bool) -> bool:
    """Whether a cell reads as a note beside the others of its column."""
    if pc.any(pc.equal(others, text)).as_py():
        return False
    is_wordier = text.count(" ") > (pc.max(pc.count_substring(others, " ")).as_py() or 0)
    is_longer = len(text) > (pc.max(pc.utf8_length(others)).as_py() or 0)
    if is_apart and (is_wordier or is_longer or not re.search(r"\w", text)):
        return True
    return is_wordier and bool(
        re.search(r"^\W|:|\.$|( .*){3}", text)
        or not pc.any(pc.match_substring_regex(others, r"\pL")).as_py()
    )


def _rows_of(columns: list[pa.Array], rows: Sequence[int] | Ints) -> list[list[Cell]]:
    taken = (cells_in(each.take(np.array(rows, np.int64))) for each in columns) if len(rows) else ()
    return [list(row) for row in zip(*taken, strict=True)]


def _listed(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:MAX_LISTED]))
