"""Answers as plain text."""

from collections.abc import Iterable
from typing import Any

import orjson

from espalier.contract.text import (
    Line,
    card_lines,
    explanation_lines,
    rule_lines,
    title,
)
from espalier.operations.scoring.score import Routed
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Schema, label_text
from espalier_engine.explanation.wording import outcome_text, quoted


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
    for each in replay["outcomes"]:
        outcome = orjson.dumps(each["outcome"]).decode()
        lines.append(Line(f"  Outcome: {outcome}, as of {each['time']}"))
    lines += (Line(f"Warning: {notice['message']}") for notice in replay["warnings"])
    if version is not None:
        heading = f"Answered: {_outcome(version.model.schema, replay['answer']['prediction'])}"
        explained = version.heading | {"explanations": [replay["explanation"]]}
        explained["times"] = replay["options"].get("times")
        lines += explanation_lines(explained, [heading])
    return _page(replay, lines)


def rules_text(answer: dict[str, Any]) -> str:
    return _page(answer, rule_lines(answer))


def card_text(card: dict[str, Any]) -> str:
    return _page(card, card_lines(card))


def _outcome(schema: Schema, prediction: Any) -> str:
    return outcome_text(schema, prediction if schema.several else [prediction])


def _row_name(answer: dict[str, Any], row: int, number: int) -> str:
    ids = [f"{quoted(n)} {_shown_cell(cells[row])}" for n, cells in answer.get("ids", {}).items()]
    return f"Row {number} ({', '.join(ids)})" if ids else f"Row {number}"


def _shown_cell(cell: Any) -> str:
    return "missing" if cell is None else quoted(label_text(cell))


def _page(answer: dict[str, Any], lines: Iterable[Line]) -> str:
    return "\n".join([title(answer), *(line.text for line in lines), ""])
