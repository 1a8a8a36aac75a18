"""Answers for people and for spreadsheets."""

import csv
import io
from typing import Any

from espalier.engine.explanation.wording import outcome_text, quoted
from espalier.engine.schema import Label, Target, label_text
from espalier.service.problems import counted


def explanations_text(answer: dict[str, Any], target: Target) -> str:
    lines = [_title(answer), *(f"Warning: {notice['message']}" for notice in answer["warnings"])]
    for row, explanation in enumerate(answer["explanations"]):
        lines += ["", f"Row {row}: {outcome_text(target, explanation['prediction'])}"]
        lines += [f"  {step['text']}" for step in explanation["path"]]
        lines += [f"  Rule: {explanation['rule']}", f"  {_support(explanation, target)}"]
    return "\n".join(lines) + "\n"


def rules_text(answer: dict[str, Any], target: Target) -> str:
    lines = [_title(answer)]
    for rule in answer["rules"]:
        lines += ["", rule["rule"], f"  {_support(rule, target)}"]
    return "\n".join(lines) + "\n"


def predictions_csv(answer: dict[str, Any]) -> str:
    columns = {"prediction": map(_spreadsheet_cell, answer["predictions"])}
    for index, label in enumerate(answer.get("classes", ())):
        columns[f"probability_{label_text(label)}"] = answer["probabilities"][:, index].tolist()
    columns["leaf_id"] = answer["leaf_ids"].tolist()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue()


def _title(answer: dict[str, Any]) -> str:
    return f"Model {answer['model']}, version {answer['version']}"


def _support(leaf: dict[str, Any], target: Target) -> str:
    text = f"Leaf {leaf['leaf']} holds {counted(leaf['support'], 'training row')}"
    if not target.classes:
        return text
    counts = zip(leaf["counts"], target.classes, strict=True)
    return f"{text}: " + ", ".join(
        f"{count:,} {quoted(label_text(label))}" for count, label in counts
    )


def _spreadsheet_cell(label: Label) -> str:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(label, str) and label.startswith(("=", "+", "-", "@"))
    return f"'{label}" if is_formula else label_text(label)
