"""A tree's rules, or a scorecard's lines, as a frame."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from espalier_client._frames.columns import (
    Column,
    DataFrame,
    Entry,
    counts,
    floats,
    frame_of,
    inferred,
    numbers,
    texts,
)

_RISKS = ("claims", "exposure", "events", "expected", "median", "cumulative_exposure")
_FIGURES = ("rate", "low", "high", "lift", "cumulative_rows", "cumulative_class")


def rules_frame(answer: Entry) -> DataFrame:
    """Return an answer of /rules: the columns of its CSV, and one target's probabilities."""
    rules, classes = answer["rules"], answer.get("classes")
    predictions, first = _cells(rules, "prediction"), rules[0]
    has_several = isinstance(first["prediction"], list)
    columns = [
        ("leaf", numbers(_cells(rules, "leaf"))),
        ("rule", texts(_cells(rules, "rule"))),
        ("prediction", inferred(predictions, None if has_several else classes)),
        ("support", numbers(_cells(rules, "support"))),
        *_figures(rules, (*_RISKS, *_FIGURES), ""),
    ]
    if first.get("holdout"):
        held_out = _cells(rules, "holdout")
        columns.append(("holdout_rows", numbers(_cells(held_out, "rows"))))
        columns += _figures(held_out, (*_FIGURES, *_RISKS), "holdout_")
    for place, label in enumerate(classes if classes and not has_several else ()):
        shares = [rule["probabilities"][place] for rule in rules]
        columns.append((f"probability_{_label_text(label)}", floats(shares)))
    if "where" in first:
        columns.append(("where", texts(_cells(rules, "where"))))
    return frame_of(columns)


def card_frame(card: Entry) -> DataFrame:
    """Return an answer of /scorecard as its CSV has it: the base, and then each line."""
    rows = [(None, None, "Base", card["base"], None)] + [
        (place, ", ".join(term["features"]), line["text"], line["points"], line["support"])
        for place, term in enumerate(card["terms"], 1)
        for line in term["lines"]
    ]
    types = {"term": counts, "features": texts, "line": texts, "points": numbers, "support": counts}
    pairs = zip(types, zip(*rows, strict=True), strict=True)
    return frame_of([(name, types[name](cells)) for name, cells in pairs])


def _cells(entries: Sequence[Entry], name: str) -> list[Any]:
    return [each[name] for each in entries]


def _figures(entries: Sequence[Entry], names: Sequence[str], prefix: str) -> Iterator[Column]:
    if "interval" in entries[0]:
        ends = (each["interval"] or (None, None) for each in entries)
        pairs = zip(entries, ends, strict=True)
        entries = [{**each, "low": low, "high": high} for each, (low, high) in pairs]
    return ((prefix + name, floats(_cells(entries, name))) for name in names if name in entries[0])


def _label_text(label: Any) -> str:
    """Spell a class as the server does in a column's name."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return label if isinstance(label, str) else json.dumps(label)
