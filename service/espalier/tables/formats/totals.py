"""Totals and subtotals among a file's rows, which are known by their sums."""

from collections import deque
from copy import deepcopy
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from espalier.contract.problems import Fault, Notice, Problem
from espalier.tables.cells.arrays import Plain, matching, read_at_once, texts_in
from espalier.tables.cells.cells import Kind
from espalier_engine.runtime.arrays import Flags, Floats, Ints


class Label(IntEnum):
    NONE = 0
    PHRASE = 1  # "East total", but also "Total loss".
    MEAN = 2
    TOTAL = 3


_TOTAL = r"((sub|grand)[- ]?)?(totals?|totale|totaal|sum|summe|gesamt)"
_LABELS = {
    Label.PHRASE: (rf"(?i)\b{_TOTAL}\b", b"tota", b"sum", b"gesamt"),
    Label.MEAN: (r"(?i)^\W*(average|mean)\W*$", b"average", b"mean"),
    Label.TOTAL: (rf"(?i)^\W*{_TOTAL}\W*$", b"tota", b"sum", b"gesamt"),
}
_LABELLING_COLUMNS = 8
_ROUNDING, _EXACTLY = 2e-3, 1e-6  # How near its sum a total lies, with a label and without.
_BEYOND_CHANCE = 10  # Addends, over all columns.
_MOST_NESTED = 50  # Subtotals that another may span, unless it spans all.


class _Sums:
    """The measures of the rows so far, and of those up to each of the last totals."""

    def __init__(self, width: int) -> None:
        self.all = np.zeros((4, width))
        self.closed = deque[Floats](maxlen=_MOST_NESTED)

    def totals(self, amounts: Floats, labels: Ints, has_blank: Flags) -> list[int]:
        found, start, reach = list[int](), 0, len(labels)
        while start < len(labels):
            part = slice(start, start + reach)
            if (row := self._first(amounts[:, part], labels[part], has_blank[part])) is None:
                start, reach = part.stop, 2 * reach
            else:  # The next may be near, and looking far ahead each time would be quadratic.
                found.append(start + row)
                self.closed.appendleft(self.all)
                start, reach = start + row + 1, 64
        return found

    def _first(self, amounts: Floats, labels: Ints, has_blank: Flags) -> int | None:
        """Return the first total, and add the rows before it to the measures."""
        added = np.where(np.isnan(amounts), 0, amounts)
        excess = 2 * added - np.cumsum(added, axis=1) - self.all[0, :, None]
        is_near = np.abs(excess) < (leeway := _EXACTLY * np.abs(added))
        if self.closed:
            is_near |= np.abs(excess + self.closed[0][0, :, None]) < leeway
        done = 0
        for row in np.flatnonzero((labels > 0) | is_near.any(axis=0)).tolist():
            self.all, done = self.all + _measures(amounts[:, done:row]), row
            runs = (self.all - before for before in (0 * self.all, *self.closed))
            if any(_adds_up(amounts[:, row], each, labels[row], has_blank[row]) for each in runs):
                return int(row)
        self.all = self.all + _measures(amounts[:, done:])
        return None


class Totals:
    def __init__(self, amounts: list[int], has_decimal_comma: bool) -> None:
        self._places, self._mark = amounts, "," if has_decimal_comma else "."
        self._sums, self._heeds_labels = _Sums(len(amounts)), True
        self._top: tuple[int, Floats] | None = None  # A first row that is called a total.

    def among(
        self, columns: list[pa.Array], plain: Plain, filled: Flags, is_row: Flags, lines: Ints
    ) -> list[int]:
        """Return the totals among a block's rows. `plain` is [column, row], of the amounts."""
        if not self._places or not is_row.any():
            return []
        amounts, labels = self._amounts(columns, plain, is_row), _labels(columns) * is_row
        if not self._sums.all.any() and labels[first := is_row.argmax()] == Label.TOTAL:
            self._top, labels[first] = (int(lines[first]), amounts[:, first]), Label.NONE
        has_blank = np.asarray(~filled[filled.any(axis=1)].all(axis=0))
        if self._heeds_labels and labels.any():
            found = (trial := deepcopy(self._sums)).totals(amounts, labels, has_blank)
            # A label that most of its rows do not live up to is just a level.
            if 2 * np.count_nonzero(labels[found]) >= np.count_nonzero(labels):
                self._sums = trial
                return found
            self._heeds_labels = bool(np.count_nonzero(labels) < _BEYOND_CHANCE)
        return self._sums.totals(amounts, 0 * labels, has_blank)

    def _amounts(self, columns: list[pa.Array], plain: Plain, is_row: Flags) -> Floats:
        kinds, amounts = plain[0], np.where(is_row, plain[1], np.nan)
        is_local = (kinds == Kind.WORD) | ((kinds == Kind.THREE_PLACES) & (self._mark == ","))
        for at in np.flatnonzero(is_local.any(axis=1)):  # The digits and the mark will do.
            rows = np.flatnonzero(is_local[at] & is_row)
            texts = texts_in(columns[self._places[at]]).take(rows)
            digits = pc.replace_substring_regex(texts, f"[^-0-9{self._mark}]", "")
            amounts[at, rows] = read_at_once(pc.replace_substring(digits, ",", "."))[1]
        return amounts

    def doubts(
        self, columns: list[pa.Array], filled: Flags, is_row: Flags, lines: Ints
    ) -> list[Notice]:
        """At the end, refuse a total above its rows, and doubt a last row that is no sum."""
        if self._top:
            line, amounts = self._top
            if _adds_up(amounts, self._sums.all - _measures(amounts[:, None]), Label.TOTAL, False):
                raise _ambiguous(line, f"Line {line} is a total of the rows below it.")
        rows = np.flatnonzero(is_row)
        called = np.flatnonzero((_labels(columns) == Label.TOTAL) & is_row)
        if len(rows) < 2 or called.tolist() != [rows[-1]]:
            return []
        line = int(lines[rows[-1]])
        message = f"Line {line} is called a total, but is no sum of the rows."
        if len(rows) > 2 and (filled[:, rows[:-1]].all(axis=1) & ~filled[:, rows[-1]]).any():
            raise _ambiguous(line, message)
        message += " It is read as a row. If it is a total, remove it."
        return [Notice(code="total_row", message=message, lines=[line])]


def _ambiguous(line: int, message: str) -> Problem:
    detail = f"{message} Remove it or, if it is a row, set keep_all."
    return Problem("ambiguous_total", detail, [Fault(line=line, message=message)])


def _labels(columns: list[pa.Array]) -> Ints:
    labels = np.zeros(len(columns[0]), np.int64)
    for label, (pattern, *clues) in _LABELS.items():
        if label != Label.TOTAL or labels.any():  # Every such word is a phrase too.
            for column in columns[:_LABELLING_COLUMNS]:
                labels[matching(column, pattern, *clues)] = label  # type: ignore[arg-type]
    return labels


def _measures(amounts: Floats) -> Floats:
    """Return each column's sum, its sum of sizes, its addends other than 0, and all of them."""
    added = np.where(is_gap := np.isnan(amounts), 0, amounts)
    return np.array([each.sum(axis=1) for each in (added, np.abs(added), added != 0, ~is_gap)])


def _adds_up(row: Floats, measures: Floats, label: int, has_blank: bool) -> bool:
    sums, sizes, addends, count = measures
    expected = sums / np.maximum(count, 1) if label == Label.MEAN else sums
    fits = np.abs(row - expected) <= (_ROUNDING if label else _EXACTLY) * np.abs(row)
    # Where the addends cancel, their sum is as small as any row, and meets one by chance.
    telling = addends[fits & (2 * np.abs(sums) > sizes)]
    is_mostly = 2 * fits.sum() > np.count_nonzero(~np.isnan(row))
    if label and has_blank:
        return bool(telling.sum() >= (2 if label == Label.TOTAL else 3))
    if label == Label.TOTAL:
        return bool(is_mostly and telling.sum() >= 3)
    return bool(is_mostly and telling[telling >= 4].sum() >= _BEYOND_CHANCE)
