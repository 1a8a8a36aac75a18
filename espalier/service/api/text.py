"""Answers for people and for spreadsheets."""

import csv
import io
from typing import Any

import numpy as np

from espalier.engine.explanation.wording import outcome_text, quoted
from espalier.engine.schema import Label, Schema, label_text
from espalier.service.problems import counted


def explanations_text(answer: dict[str, Any], schema: Schema) -> str:
    lines = [_title(answer), *(f"Warning: {notice['message']}" for notice in answer["warnings"])]
    for row, explanation in enumerate(answer["explanations"]):
        outcome = outcome_text(schema, _outputs(schema, explanation["prediction"]))
        lines += [
            "",
            f"Row {row}: {outcome}",
            *(f"  {step['text']}" for step in explanation["path"]),
        ]
        lines += [f"  Rule: {explanation['rule']}", f"  {_support(explanation, schema)}"]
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


def _spreadsheet_cell(label: Label) -> str:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(label, str) and label.startswith(("=", "+", "-", "@"))
    return f"'{label}" if is_formula else label_text(label)
