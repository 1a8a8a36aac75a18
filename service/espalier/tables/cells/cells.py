"""What one cell means. These rules serve every format, in training and in scoring."""

import math
import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, datetime
from enum import IntEnum

from espalier.tables.cells.spellings import POINT_OR_THOUSANDS
from espalier.tables.cells.table import EXACT_INTEGERS, Cell, folded
from espalier_engine.data.schema import EPOCH, MICROSECOND, label_text

MARKERS = frozenset({"na", "n/a", "#n/a", "nan", "null", "?", "-"})

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.ASCII | re.I)
_INTEGER = re.compile(r"[+-]?\d{1,400}", re.ASCII)
_SIGNED = re.compile(r"[-+][0-9]+([.,][0-9]+)?")
_PADDED = re.compile(r"0\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.ASCII)
_POINT_OR_THOUSANDS = re.compile(POINT_OR_THOUSANDS).match


class Kind(IntEnum):
    GAP = 0
    MARKER = 1  # NA and its like: a gap among numbers or dates, and a level among words.
    NUMBER = 2
    INEXACT = 3  # An integer that float64 has to round.
    PADDED = 4  # Digits after a leading zero.
    INFINITE = 5
    DATE = 6
    AMBIGUOUS = 7  # A number or a date that could be read in more than one way.
    WORD = 8


NUMBERS = (Kind.NUMBER, Kind.INEXACT, Kind.PADDED, Kind.INFINITE)
GAPS = (Kind.GAP, Kind.MARKER)


def cell_text(cell: Cell) -> str:
    """The level that a cell stands for. A gap is the empty text."""
    text = "" if cell is None else label_text(cell).strip()
    # One text has several encodings that look the same, and programs differ in which they write.
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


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


def names_a_subject(cell: Cell) -> bool:
    return bool(cell_text(cell)) and not is_rounded_integer(cell)


def read_cell(cell: Cell, missing_values: Collection[str] = ()) -> tuple[Kind, float]:
    """A cell's kind, and its value if it is a number or a date. `missing_values` are level keys."""
    text = cell_text(cell)
    if not text or (missing_values and level_key(text) in missing_values):
        return Kind.GAP, math.nan
    if is_rounded_integer(cell):
        return Kind.INEXACT, float(text)
    if _NUMBER.fullmatch(text):
        return _read_number(text)
    if text.lower() in MARKERS:
        return Kind.MARKER, math.nan
    if _DATE.fullmatch(text):
        return _read_date(text)
    return Kind.WORD, math.nan


def may_be_local(cell: Cell, kind: Kind) -> bool:
    """Whether a cell that was read as `kind` is text that some convention may read otherwise."""
    return isinstance(cell, str) and (
        kind == Kind.WORD or bool(kind == Kind.NUMBER and _POINT_OR_THOUSANDS(cell))
    )


def _read_number(text: str) -> tuple[Kind, float]:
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
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return Kind.WORD, math.nan
    return Kind.DATE, float((moment - EPOCH) // MICROSECOND)
