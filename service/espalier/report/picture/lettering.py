"""Lines of text, and the room that they need."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

FONT_SIZE, LINE_HEIGHT = 11, 13

# In ems, of a wide typeface, since the reader's program chooses which is used.
_WIDTHS = {
    **dict.fromkeys("iljI.,:;'| ", 0.32),
    **dict.fromkeys("frt()[]-/\\!", 0.42),
    **dict.fromkeys("mwMW%@…", 1.0),
    **dict.fromkeys("≤≈<>=+&#", 0.85),
}
_BOLDER = 1.13
_WORDS = re.compile(r"(?:\(or (?:is )?|[≤>] )?[^ ]+(?: = [^ ]+)? *")  # Some read as one.
_PARTS = re.compile(r"(?:[≤>] )?[^ _]*[ _]*")


class Line(NamedTuple):
    """A line whose beginning is bold."""

    bold: str = ""
    plain: str = ""

    @property
    def width(self) -> float:
        return width_of(self.bold) * _BOLDER + width_of(self.plain)


def width_of(text: str) -> float:
    return FONT_SIZE * sum(_WIDTHS.get(letter) or _usual_width(letter) for letter in text)


def _usual_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.1
    return 0.76 if letter.isupper() else 0.64 if letter.isdigit() else 0.62


def wrapped(text: str, width: float) -> list[str]:
    """Break text into lines between words. Only a word that is far too long is itself broken."""
    lines, used = [""], 0.0
    for piece in _pieces(text, width):
        if used and used + width_of(piece.rstrip()) > width:
            lines.append("")
            used = 0.0
        lines[-1] += piece
        used += width_of(piece)
    return [line.strip() for line in lines if line.strip()]


def _pieces(text: str, width: float) -> Iterator[str]:
    for word in _WORDS.findall(text):
        is_long = width_of(word) > 1.3 * width
        for part in _PARTS.findall(word) if is_long else [word]:
            yield from part if width_of(part) > 2 * width else [part]
