"""Answers as plain text and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np
import orjson

from espalier.contract.text import Line, explanation_lines, rule_lines, title
from espalier.operations.scoring.score import Named, Routed
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import escape_formula
from espalier_engine.data.schema import Schema, label_text
from espalier_engine.explanation.wording import outcome_text, quoted
from espalier_engine.runtime.arrays import Ints

# What a spreadsheet would turn into another number or a date: 007, 1e5, 3-4, or 16 digits.
_ALTERED = re.compile(r"(?![1-9][0-9]{0,10}$|0$)[-+]?[0-9.][0-9.,:/ eE+-]*").fullmatch
_DECISION_COLUMNS = (
    *("id", "time", "caller", "subject", "model", "version", "alias", "digest"),
    *("prediction", "probabilities", "leaf", "row", "options", "erased"),
)


def heading_text(routed: Routed) -> str:
    warnings = (Line(f"Warning: {notice['message']}") for notice in routed.notices)
    return _page(routed.version.heading, warnings)


def explanations_text(answer: dict[str, Any], routed: Routed) -> str:
    schema, numbers = routed.version.model.schema, routed.table.numbers
    outcomes = (_outcome(schema, each["prediction"]) for each in answer["explanations"])
    headings = (f"{_row_name(answer, at, numbers[at])}: {each}" for at, each in enumerate(outcomes))
    return "".join(f"{line.text}\n" for line in explanation_lines(answer, headings))


def replay_text(replay: dict[str, Any], version: LoadedVersion | None) -> str:
    """Write a recorded decision as text, with its explanation if there still is one."""
    facts = ("time", "caller", "subject", "alias", "erased", "erased_by", "matches")
    lines = [Line(f"Decision {replay['id']}")]
    for name in (each for each in facts if replay[each] is not None):
        lines.append(Line(f"  {name.replace('_', ' ').capitalize()}: {_shown_cell(replay[name])}"))
    lines += (Line(f"Warning: {notice['message']}") for notice in replay["warnings"])
    if version is not None:
        heading = f"Answered: {_outcome(version.model.schema, replay['answer']['prediction'])}"
        explained = version.heading | {"explanations": [replay["explanation"]]}
        lines += explanation_lines(explained, [heading])
    return _page(replay, lines)


def rules_text(answer: dict[str, Any]) -> str:
    return _page(answer, rule_lines(answer))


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
    return list(map({cell: spell(cell) for cell in set(cells)}.__getitem__, cells))


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def decisions_csv(decisions: list[dict[str, Any]], with_header: bool) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([_DECISION_COLUMNS] * with_header)
    for decision in decisions:
        cells = decision | (decision["answer"] or {})
        if _ALTERED(cells["subject"] or ""):
            cells["subject"] = f"'{cells['subject']}"
        writer.writerow(_spreadsheet_cell(cells.get(name)) for name in _DECISION_COLUMNS)
    return text.getvalue()


def _outcome(schema: Schema, prediction: Any) -> str:
    return outcome_text(schema, prediction if schema.several else [prediction])


def _row_name(answer: dict[str, Any], row: int, number: int) -> str:
    ids = [f"{quoted(n)} {_shown_cell(cells[row])}" for n, cells in answer.get("ids", {}).items()]
    return f"Row {number} ({', '.join(ids)})" if ids else f"Row {number}"


def _shown_cell(cell: Any) -> str:
    return "missing" if cell is None else quoted(label_text(cell))


def _page(answer: dict[str, Any], lines: Iterable[Line]) -> str:
    return "\n".join([title(answer), *(line.text for line in lines), ""])


def _spreadsheet_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return escape_formula(cell)
    return "" if cell is None else orjson.dumps(cell).decode()
