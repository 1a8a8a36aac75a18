"""Numbers as a person writes them."""

import math
from decimal import Decimal

from espalier_engine.data.schema import number_text

_GROUPED_FROM = 10_000  # So that a year has no separator.
_PLAIN_SIZES = 1e-7, 1e15  # Beyond them an exponent reads better than a row of zeros.
_DAY, _LONGEST_CLOCK = 86_400, 3600 * 1_000_000


def exact_text(number: float, is_grouped: bool = False) -> str:
    """The number with no digit lost: 0.00001, 1976.5, and if grouped 150,000."""
    text = number_text(number)
    if "e" in text and _PLAIN_SIZES[0] <= abs(number) < _PLAIN_SIZES[1]:
        text = f"{Decimal(text):f}"
    if is_grouped and _GROUPED_FROM <= abs(number) < _PLAIN_SIZES[1]:
        text = f"{Decimal(text):,f}"
    return text


def rounded(number: float, digits: int = 4) -> float:
    """The number to so many digits, or to a whole number if that has more."""
    if 10**digits <= abs(number) < _PLAIN_SIZES[1]:
        return float(round(number))
    brief = float(f"{number:.{digits}g}")
    return brief if math.isfinite(brief) else number


def rounded_text(number: float, digits: int = 4) -> str:
    return exact_text(rounded(number, digits), is_grouped=True)


def clock_text(seconds: float) -> str:
    """Seconds as 18:15 or 26:00:30, or as they are where no clock is read back as the same."""
    if not abs(seconds) < _LONGEST_CLOCK:
        return exact_text(seconds)
    minutes, rest = divmod(Decimal(number_text(abs(seconds))), 60)
    if 60 * int(minutes) + float(rest) != abs(seconds):
        return exact_text(seconds)
    text = f"{'-' * (seconds < 0)}{int(minutes) // 60}:{int(minutes) % 60:02}"
    return text if not rest and 0 <= seconds < _DAY else f"{text}:{'0' * (rest < 10)}{rest:f}"
