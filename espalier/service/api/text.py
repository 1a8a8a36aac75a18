"""Answers for people and for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from espalier.engine.explanation.wording import outcome_text, quoted
from espalier.engine.schema import Schema, label_text
from espalier.service.problems import counted

# What a spreadsheet would turn into another number or a date: 007, 1e5, 3-4, or 16 digits.
_ALTERED = re.compile(r"(?![1-9][0-9]{0,10}$|0$)[0-9.][0-9.,:/ eE+-]*").fullmatch
_OF_A_DECISION = (
    *("id", "time", "caller", "subject", "model", "version", "alias", "digest"),
    *("prediction", "probabilities", "leaf", "row", "options", "erased"),
)


def explanations_text(answer: dict[str, Any], schema: Schema) -> str:
    lines = [_title(answer), *(f"Warning: {notice['message']}" for notice in answer["warnings"])]
    for row, explanation in enumerate(answer["explanations"]):
        outcome = outcome_text(schema, _outputs(schema, explanation["prediction"]))
        lines += ["", f"Row {row}: {outcome}", *_paths(explanation, schema)]
        lines += _accounts(explanation, schema)
        lines += [f"  Decision: {answer['decisions'][row]}"] if "decisions" in answer else []
    return "\n".join(lines) + "\n"


def rules_text(answer: dict[str, Any], schema: Schema) -> str:
    lines = [_title(answer)]
    for rule in answer["rules"]:
        lines += ["", rule["rule"], f"  {_support(rule, schema)}"]
    return "\n".join(lines) + "\n"


def columns_csv(columns: list[tuple[str, np.ndarray]]) -> str:
    cells = [
        map(_spreadsheet_cell, array.tolist()) if array.dtype.kind in "Ob" else array.tolist()
        for _, array in columns
    ]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(name for name, _ in columns)
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue()


def decisions_csv(decisions: list[dict[str, Any]], with_header: bool) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([_OF_A_DECISION] * with_header)
    for decision in decisions:
        cells = decision | (decision["answer"] or {})
        if _ALTERED(cells["subject"] or ""):
            cells["subject"] = f"'{cells['subject']}"
        writer.writerow(_spreadsheet_cell(cells.get(name)) for name in _OF_A_DECISION)
    return text.getvalue()


def _paths(explanation: dict[str, Any], schema: Schema) -> Iterator[str]:
    if "trees" not in explanation:
        yield from (f"  {step['text']}" for step in explanation["path"])
        yield from (f"  Rule: {explanation['rule']}", f"  {_support(explanation, schema)}")
        return
    yield f"  {explanation['note']}"
    for part in explanation["trees"]:
        yield f"  Tree {part['tree']}, {part['effect']:+.4g}:"
        yield from (f"    {step['text']}" for step in part["path"])


def _accounts(explanation: dict[str, Any], schema: Schema) -> Iterator[str]:
    for found in (
        _outputs(schema, explanation["contributions"]) if "contributions" in explanation else ()
    ):
        about = "" if found["class"] is None else f" to {quoted(label_text(found['class']))}"
        about += f", as {found['scale'].replace('_', ' ')}"
        yield f"  Contributions{about}, from {found['base']:.4g} to {found['output']:.4g}:"
        strongest = sorted(found["values"].items(), key=lambda each: -abs(each[1]))
        yield from (f"    {value:+.4g} {quoted(name)}" for name, value in strongest if value)
    for place, reason in enumerate(explanation.get("reasons", ()), 1):
        code = f" ({quoted(reason['code'])})" if reason["code"] else ""
        text = reason["text"] if reason["text"].isprintable() else quoted(reason["text"])
        yield f"  Reason {place}{code}: {text}"
    yield from (f"  {each['text']}" for each in explanation.get("counterfactuals", ()))


def _outputs(schema: Schema, entry: Any) -> Any:
    return entry if schema.several else [entry]


def _title(answer: dict[str, Any]) -> str:
    return f"Model {answer['model']}, version {answer['version']}"


def _support(leaf: dict[str, Any], schema: Schema) -> str:
    text = f"Leaf {leaf['leaf']} holds {counted(leaf['support'], 'training row')}"
    if not schema.has_classes:
        return text
    return f"{text}: " + "; ".join(
        ", ".join(
            f"{count:,} {quoted(label_text(label))}"
            for count, label in zip(counts, target.classes, strict=True)
        )
        for counts, target in zip(_outputs(schema, leaf["counts"]), schema.targets, strict=True)
    )


def _spreadsheet_cell(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return "" if cell is None else orjson.dumps(cell).decode()
