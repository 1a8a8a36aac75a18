"""A fitted version as the client would give it, and as a notebook shows it."""

from typing import Any

import orjson
import pandas as pd

from espalier.operations.scoring.card import card_of
from espalier.operations.scoring.rules import rules
from espalier.report.page import render_top
from espalier.store.version import LoadedVersion
from espalier_client import _frames


def as_answered(answer: dict[str, Any]) -> dict[str, Any]:
    """Return an answer as the client would have it, by way of JSON."""
    return dict(orjson.loads(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)))


def rules_frame(version: LoadedVersion) -> pd.DataFrame:
    if version.model.has_points:
        return _frames.card_frame(as_answered(card_of(version)))
    return _frames.rules_frame(as_answered(version.heading | {"rules": rules(version)}))


def as_html(version: LoadedVersion) -> str | None:
    """Draw a tree, or print a card. An ensemble has no picture."""
    if version.model.has_leaves:
        return render_top(version)
    if not version.model.has_points:
        return None
    card = rules_frame(version).drop(columns="features").astype(object).fillna("")
    return str(card.to_html(index=False, justify="left"))
