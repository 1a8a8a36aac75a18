"""Totals and subtotals among a file's rows, which are known by their sums."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from espalier.contract.problems import Fault, Notice, Problem
from espalier.tables.cells.arrays import Plain, matching, read_at_once, texts_in
from espalier.tables.cells.cells import Kind
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_TOTAL = r"(?i)^\W*(.* )?((sub|grand)[- ]?)?(tota[a-z]{1,3}|sums?|summe|gesamt)\b"
_LABELLING_COLUMNS = 8
_ROUNDING, _EXACTLY = 1e-3, 1e-6  # How near its sum a total lies, with a label and without.
_BEYOND_CHANCE = 10  # Addends, over all columns.


class Totals:
    def __init__(self, amounts: list[int], has_decimal_comma: bool) -> None:
        self._places, self._mark = amounts, "," if has_decimal_comma else "."
        self._all = np.zeros((3, len(amounts)))  # The measures of every row so far.
        self._closed: Floats | None = None  # Those up to the last total.

    def among(
        self, columns: list[pa.Array], plain: Plain, filled: Flags, is_row: Flags
    ) -> list[int]:
        """Return the totals among a block's rows. `plain` is [column, row], of the amounts."""
        if not self._places or not is_row.any():
            return []
        kinds, amounts = plain[0], np.where(is_row, plain[1], np.nan)
        is_local = (kinds == Kind.WORD) | ((kinds == Kind.THREE_PLACES) & (self._mark == ","))
        for at in np.flatnonzero(is_local.any(axis=1)):  # The digits and the mark will do.
            texts = texts_in(columns[self._places[at]]).take(
                rows := np.flatnonzero(is_local[at] & is_row)
            )
            digits = pc.replace_substring_regex(texts, f"[^-0-9{self._mark}]", "")
            amounts[at, rows] = read_at_once(pc.replace_substring(digits, ",", "."))[1]
        is_labelled, has_blank = (
            _labelled(columns) & is_row,
            np.asarray(~filled[filled.any(axis=1)].all(axis=0)),
        )
        found, start, reach = list[int](), 0, len(is_row)
        while start < len(is_row):
            part = slice(start, start + reach)
            row = self._first(amounts[:, part], is_labelled[part], has_blank[part])
            if row is None:
                start, reach = part.stop, 2 * reach
            else:  # The next may be near, and looking far ahead each time would be quadratic.
                found.append(start + row)
                self._closed, start, reach = self._all.copy(), start + row + 1, 64
        return found

    def _first(self, amounts: Floats, is_labelled: Flags, has_blank: Flags) -> int | None:
        """Return the first total, and add the rows before it to the measures."""
        added = np.where(np.isnan(amounts), 0, amounts)
        closed = np.zeros_like(self._all) if self._closed is None else self._closed
        excess = 2 * added - np.cumsum(added, axis=1) - self._all[0, :, None]
        leeway = _EXACTLY * np.abs(added)
        is_near = np.abs(excess) < leeway
        if self._closed is not None:
            is_near |= np.abs(excess + closed[0, :, None]) < leeway
        done = 0
        for row in np.flatnonzero(is_labelled | is_near.any(axis=0)).tolist():
            self._all, done = self._all + _measures(added[:, done:row]), row
            is_marked = is_labelled[row] and has_blank[row]
            if (is_marked and self._closed is not None) or any(
                _adds_up(amounts[:, row], each, is_labelled[row], is_marked)
                for each in (self._all, self._all - closed)
            ):
                return int(row)
        self._all = self._all + _measures(added[:, done:])
        return None


def doubts_of_last_row(
    columns: list[pa.Array], filled: Flags, is_row: Flags, lines: Ints
) -> list[Notice]:
    """Warn of a last row that alone is called a total but is no sum. With a blank, refuse it."""
    rows = np.flatnonzero(is_row)
    if len(rows) < 2 or np.flatnonzero(_labelled(columns) & is_row).tolist() != [rows[-1]]:
        return []
    line = int(lines[rows[-1]])
    message = f"Line {line} is called a total, but is no sum of the rows. If it is one, remove it."
    if len(rows) > 2 and (filled[:, rows[:-1]].all(axis=1) & ~filled[:, rows[-1]]).any():
        detail = f"{message} If it is a row, set keep_all."
        raise Problem("ambiguous_total", detail, [Fault(line=line, message=message)])
    return [Notice(code="total_row", message=f"{message} It is read as a row.", lines=[line])]


def _labelled(columns: list[pa.Array]) -> Flags:
    found = [
        matching(each, _TOTAL, b"tota", b"sum", b"gesamt") for each in columns[:_LABELLING_COLUMNS]
    ]
    return np.asarray(np.any(found, axis=0))


def _measures(added: Floats) -> Floats:
    """Return each column's sum, its sum of sizes, and its count of addends."""
    return np.array([added.sum(axis=1), np.abs(added).sum(axis=1), np.count_nonzero(added, axis=1)])


def _adds_up(row: Floats, measures: Floats, is_labelled: bool, is_marked: bool) -> bool:
    sums, sizes, addends = measures
    is_sum = np.abs(row - sums) <= (_ROUNDING if is_labelled else _EXACTLY) * np.abs(row)
    # Where the addends cancel, their sum is as small as any row, and meets one by chance.
    is_telling = is_sum & (addends >= (1 if is_marked else 2)) & (2 * np.abs(sums) > sizes)
    is_mostly = 2 * is_sum.sum() > np.count_nonzero(~np.isnan(row))
    if is_labelled:
        return bool(is_telling.any() and (is_marked or is_mostly))
    return bool(is_mostly and addends[is_telling & (addends >= 4)].sum() >= _BEYOND_CHANCE)
