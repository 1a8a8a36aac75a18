"""A scorecard on a page of its own."""

import math

from espalier.operations.scoring.card import card_of
from espalier.operations.scoring.outputs import Entry
from espalier.report.support import FEW_ROWS
from espalier.store.version import LoadedVersion

# In points. The page has no script to measure itself, so these suit Letter's height, A4's width
# and the widest of the usual fonts.
_SIZES = [quarters / 4 for quarters in range(36, 19, -1)]
_OF_SEVERAL_PAGES = 8
_COLUMN_WIDTH, _COLUMN_HEIGHT = 245, 570
# In ems, as card.html is styled.
_LETTER, _FIGURES, _LEADING, _PADDING, _TERM_GAP = 0.58, 11, 1.25, 0.45, 0.7


def printed_card(version: LoadedVersion) -> Entry:
    """Return the card, with what its page needs to lay it out."""
    card = card_of(version)
    lines = [line for term in card["terms"] for line in term["lines"]]
    return card | {
        "lines": len(lines),
        "most": max((line["points"] for line in lines), default=0) or 1,
        "small_lines": sum(line["support"] < FEW_ROWS for line in lines),
        "form": f"{{:,.{max(card['scale']['decimals'], 0)}f}}",
        "size": next((size for size in _SIZES if _fits(card["terms"], size)), _OF_SEVERAL_PAGES),
    }


def _fits(terms: list[Entry], size: float) -> bool:
    """Whether the terms fit in a page's two columns, in type of this size."""
    texts = [", ".join(term["features"]) for term in terms]
    texts += (line["text"] for term in terms for line in term["lines"])
    letters = (_COLUMN_WIDTH / size - _FIGURES) / _LETTER
    height = sum(math.ceil(len(text) / letters) * _LEADING + _PADDING for text in texts)
    return (height + len(terms) * _TERM_GAP) * size <= 2 * _COLUMN_HEIGHT
