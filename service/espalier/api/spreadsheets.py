"""Answers as CSV that a spreadsheet opens unchanged."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import msgspec
import numpy as np
import orjson

from espalier.api.replies import CSV, Reply, heading_headers
from espalier.contract.limits import limits, stated
from espalier.contract.problems import Problem
from espalier.contract.text import forecast_in
from espalier.operations.scoring.outputs import Entry, Named, input_names
from espalier.tables.cells.cells import escape_formula
from espalier_engine.runtime.arrays import Ints

# What a spreadsheet would turn into another number or a date: 007, 1e5, 3-4, or 16 digits.
_ALTERED = re.compile(r"(?![1-9][0-9]{0,10}$|0$)[-+]?[0-9.][0-9.,:/ eE+-]*").fullmatch
_DECISION_COLUMNS = (
    *("id", "time", "caller", "subject", "model", "version", "alias", "digest"),
    *("prediction", "probabilities", "leaf", "outcome", "options", "erased"),
)
_cells_in = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def csv_reply(answer: Entry, columns: list[Named]) -> Reply:
    """Send an answer about a version as one table, with its heading and warnings in headers."""
    headers = heading_headers(answer, answer.get("warnings", ()))
    return Reply("".join(columns_csv(columns, True, None)).encode(), CSV, headers=headers)


def columns_csv(columns: list[Named], with_header: bool, skipped: Ints | None) -> Iterator[str]:
    """Write rows, with an empty one for each line that was `skipped`, to line up with the file."""
    rows, done = zip(*(_cells_of(array) for _, array in columns), strict=True), 0
    yield _csv([[escape_formula(name) for name, _ in columns]] * with_header)
    for row in [] if skipped is None else np.flatnonzero(skipped).tolist():
        yield _csv(islice(rows, row - done))
        yield from repeat(_csv([[""] * len(columns)]), skipped[done := row])  # type: ignore[index]
    yield _csv(rows)


def _cells_of(array: np.ndarray) -> list[Any]:
    """Spell a column's cells. Most come again with each row of a leaf, and are spelled once."""
    cells = array.tolist()
    spell = _spreadsheet_cell if array.dtype.kind in "Ob" else repr
    spelled = {cell: "" if cell is None else spell(cell) for cell in set(cells)}
    return list(map(spelled.__getitem__, cells))


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


class DecisionColumns:
    """The columns of an exported log: the decision's own, and then those of its row."""

    def __init__(self) -> None:
        self._own: dict[str, None] = dict.fromkeys(_DECISION_COLUMNS)
        self._of_rows: dict[str, None] = {}

    def include(self, decisions: list[dict[str, Any]]) -> None:
        self._own |= dict.fromkeys(
            name for each in decisions for name in forecast_in(each["answer"])
        )
        if any("score" in (each["answer"] or ()) for each in decisions):
            self._own["score"] = None
        self._of_rows |= dict.fromkeys(name for each in decisions for name in _row_of(each))
        if len(self._of_rows) > limits().max_columns:
            detail = f"The rows have too many columns: {stated('max_columns')}. Ask for JSON."
            raise Problem("too_many_columns", detail)

    def header(self) -> str:
        names = map(escape_formula, input_names(self._of_rows, self._own))
        return _csv([[*self._own, *names]])

    def lines(self, decisions: list[dict[str, Any]]) -> str:
        return _csv(map(self._cells, decisions))

    def _cells(self, decision: dict[str, Any]) -> list[str]:
        own, row = decision | (decision["answer"] or {}), _row_of(decision)
        own["expected"] = forecast_in(decision["answer"]).get("expected")
        own["outcome"] = own["outcomes"][-1]["outcome"] if own["outcomes"] else None
        if _ALTERED(own["subject"] or ""):
            own["subject"] = f"'{own['subject']}"
        cells = [_spreadsheet_cell(own.get(name)) for name in self._own]
        return cells + [_as_sent(bytes(row.get(name, b"null"))) for name in self._of_rows]


def _row_of(decision: dict[str, Any]) -> dict[str, msgspec.Raw]:
    return {} if decision["row"] is None else _cells_in(orjson.dumps(decision["row"]))


def _as_sent(cell: bytes) -> str:
    """Spell a cell of JSON. A number keeps its digits."""
    if cell.startswith(b'"'):
        return escape_formula(orjson.loads(cell))
    return "" if cell == b"null" else cell.decode()


def _spreadsheet_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return escape_formula(cell)
    return "" if cell is None else orjson.dumps(cell).decode()
