"""Answers as DataFrames. Only a call for one imports this package, and with it pandas."""

from espalier_client._frames.columns import announced
from espalier_client._frames.recorded import decisions_frame, monitor_frame
from espalier_client._frames.rules import card_frame, rules_frame
from espalier_client._frames.scored import on_index, scored_frame

__all__ = [
    "announced",
    "card_frame",
    "decisions_frame",
    "monitor_frame",
    "on_index",
    "rules_frame",
    "scored_frame",
]
