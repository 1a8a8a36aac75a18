"""What one cell means. These rules serve every format, in training and in scoring."""

import math
import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, datetime
from enum import IntEnum

from espalier.tables.cells.spellings import seconds_in
from espalier_engine.data.schema import EPOCH, MICROSECOND, label_text

Cell = str | int | float | bool | None

EXACT_INTEGERS = 2.0**53
NULLS = frozenset({"\\n", "<na>", "<null>"})  # Markers that are never a level.
MARKERS = NULLS | {"na", "n/a", "#n/a", "nan", "nat", "none", "null", "?", "-", "--", "."}

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.ASCII | re.I)
_INTEGER = re.compile(r"[+-]?\d{1,400}", re.ASCII)
_SIGNED = re.compile(r"[-+][0-9]+([.,][0-9]+)?")
_PADDED = re.compile(r"0\d+", re.ASCII)
_THREE_PLACES = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d.*)?", re.ASCII)
_ERROR = re.compile(r"#[A-Z][A-Z/0]+[!?]|#{3,}|Err:5\d\d")


class Kind(IntEnum):
    GAP = 0
    MARKER = 1  # NA and its like: a gap among numbers or dates, and a level among words.
    NUMBER = 2
    THREE_PLACES = 3  # Text such as 1.234, whose point may part thousands.
    INEXACT = 4  # An integer that float64 has to round.
    PADDED = 5  # Digits after a leading zero.
    INFINITE = 6
    CLOCK = 7  # A time of day or a duration, in seconds.
    DATE = 8  # With no offset.
    IN_UTC = 9
    ZONED = 10  # With an offset other than 0.
    AMBIGUOUS = 11  # A number or a date that could be read in more than one way.
    FLAG = 12  # true or false, as 1 or 0.
    ERROR = 13  # A spreadsheet's, such as #DIV/0!
    WORD = 14


GAPS = (Kind.GAP, Kind.MARKER)
NUMBERS = (Kind.NUMBER, Kind.THREE_PLACES, Kind.INEXACT, Kind.PADDED, Kind.INFINITE)
DATES = (Kind.DATE, Kind.IN_UTC, Kind.ZONED)

_WORDS = dict.fromkeys(MARKERS, (Kind.MARKER, math.nan))
_WORDS |= {"true": (Kind.FLAG, 1.0), "false": (Kind.FLAG, 0.0)}


def cell_text(cell: Cell) -> str:
    """The level that a cell stands for. A gap is the empty text."""
    text = "" if cell is None else label_text(cell).strip()
    # One text has several encodings that look the same, and programs differ in which they write.
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def level_key(text: str) -> str:
    """Return the key by which levels match loosely: "Oak" and "oak", "3.0" and "3", not "007"."""
    whole, point, fraction = text.partition(".")
    return (
        whole if point and _INTEGER.fullmatch(whole) and not fraction.strip("0") else folded(text)
    )


def escape_formula(text: str) -> str:
    """Put ' before text that a spreadsheet would run as a formula, unless it is just a number."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _SIGNED.fullmatch(text)
    return f"'{text}" if is_formula else text


def is_rounded_integer(cell: Cell) -> bool:
    """Whether the JSON parser made this float of an integer beyond 64 bits. 1e30 was not one."""
    return isinstance(cell, float) and 2**63 <= abs(cell) < 1e60 and float(f"{cell:.15g}") != cell


def read_cell(cell: Cell, missing_values: Collection[str] = ()) -> tuple[Kind, float]:
    """A plainly spelled cell's kind, and any value. `missing_values` are level keys."""
    text = cell_text(cell)
    if not text or (missing_values and level_key(text) in missing_values):
        return Kind.GAP, math.nan
    if is_rounded_integer(cell):
        return Kind.INEXACT, float(text)
    if _NUMBER.fullmatch(text):
        is_doubtful = isinstance(cell, str) and _THREE_PLACES.fullmatch(text)
        return (Kind.THREE_PLACES, float(text)) if is_doubtful else read_number(text)
    if _DATE.fullmatch(text):
        return _read_date(text)
    if (seconds := seconds_in(text)) is not None:
        return Kind.CLOCK, seconds
    return _WORDS.get(text.lower()) or (
        Kind.ERROR if _ERROR.fullmatch(text) else Kind.WORD,
        math.nan,
    )


def read_number(text: str) -> tuple[Kind, float]:
    number = float(text)
    if math.isinf(number):
        return Kind.INFINITE, number
    if _PADDED.fullmatch(text):
        return Kind.PADDED, number
    if abs(number) >= EXACT_INTEGERS and _INTEGER.fullmatch(text) and int(text) != int(number):
        return Kind.INEXACT, number
    return Kind.NUMBER, number


def _read_date(text: str) -> tuple[Kind, float]:
    try:
        moment, kind = datetime.fromisoformat(text), Kind.DATE
        if moment.tzinfo:
            kind = Kind.ZONED if moment.utcoffset() else Kind.IN_UTC
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return Kind.WORD, math.nan
    return kind, float((moment - EPOCH) // MICROSECOND)
