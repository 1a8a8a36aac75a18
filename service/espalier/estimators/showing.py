"""A fitted version as a notebook shows it."""

from typing import Any

import orjson
import pandas as pd

from espalier.operations.scoring.card import card_of
from espalier.operations.scoring.rules import rules
from espalier.report.page import render_top
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import label_text

_OF_A_RULE = ("leaf", "rule", "prediction", "support")
_OF_A_RISK = ("claims", "exposure", "events", "expected", "median")


def as_answered(version: LoadedVersion) -> dict[str, Any]:
    """Return the version as the client would have it from /train."""
    text = orjson.dumps(version.facts.as_answer(), option=orjson.OPT_SERIALIZE_NUMPY)
    return dict(orjson.loads(text))


def rules_frame(version: LoadedVersion) -> pd.DataFrame:
    if version.model.has_points:
        return _card_frame(card_of(version))
    found, schema = pd.DataFrame(rules(version)), version.model.schema
    frame = found.filter([*_OF_A_RULE, *_OF_A_RISK])
    if schema.has_classes and not schema.several:
        names = [f"probability_{label_text(label)}" for label in schema.target.classes]
        frame = frame.join(pd.DataFrame(found["probabilities"].tolist(), columns=names))
    return frame


def as_html(version: LoadedVersion) -> str | None:
    """Draw a tree, or print a card. An ensemble has no picture."""
    if version.model.has_leaves:
        return render_top(version)
    if not version.model.has_points:
        return None
    card = card_of(version)
    frame = _card_frame(card).drop(columns="features").astype(object).fillna("")
    return str(frame.to_html(index=False, justify="left"))


def _card_frame(card: dict[str, Any]) -> pd.DataFrame:
    """A row for the base, and then one for each line, as in the card's CSV."""
    rows = [{"line": "Base", "points": card["base"]}] + [
        line | {"term": place, "features": ", ".join(term["features"]), "line": line["text"]}
        for place, term in enumerate(card["terms"], 1)
        for line in term["lines"]
    ]
    frame = pd.DataFrame(rows, columns=["term", "features", "line", "points", "support"])
    return frame.astype({"term": "Int64", "support": "Int64"})
