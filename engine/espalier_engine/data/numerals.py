"""The numbers of JSON, read to the nearest float. Those that are hard to round are left unread."""

import math

import numpy as np

from espalier_engine.runtime.intrinsics import is_rare
from espalier_engine.runtime.kernel import inlined, routine, signed, unsigned

UNREAD = math.inf
LOST = 1 << 40  # A place beyond any text, where whatever is expected next fails too.

_MINUS, _PLUS, _POINT, _ZERO, _SMALL_E, _CAPITAL_E = b"-+.0eE"
_FULL = 10**17  # From here, a further digit might not fit 63 bits.
_MOST_POWER = 22  # The last power of ten that a float holds exactly.
_FINITE_DIGITS = 308
_TENS = np.array([float(10**power) for power in range(_MOST_POWER + 1)])
_FIVES = np.array([5**power for power in range(_MOST_POWER + 1)])


@inlined
def byte_at(text: bytes, at: int) -> int:
    return signed(text[unsigned(at)]) if at < len(text) else 0


@inlined
def read_number(text: bytes, at: int) -> tuple[float, int]:
    """The number that begins here, or `UNREAD`, and its end. That is `LOST` if there is none."""
    is_negative = byte_at(text, at) == _MINUS
    start = at + is_negative
    digits, at = _digits(text, start, 0)
    whole, power = at - start, 0
    if byte_at(text, start) == _ZERO and whole > 1:
        return UNREAD, LOST
    if byte_at(text, at) == _POINT:
        digits, end = _digits(text, at + 1, digits)
        power, at = at + 1 - end, end
    if byte_at(text, at) == _SMALL_E or byte_at(text, at) == _CAPITAL_E:
        sign = byte_at(text, at + 1)
        exponent, at = _digits(text, at + 1 + (sign in (_MINUS, _PLUS)), 0)
        if exponent < 0 or (sign != _MINUS and whole + exponent > _FINITE_DIGITS):
            return UNREAD, LOST
        power += -exponent if sign == _MINUS else exponent
    if whole > _FINITE_DIGITS:
        return UNREAD, LOST
    number = _nearest(digits, power)
    is_zero_integer = digits == 0 and at == start + 1  # Which has no sign.
    return number * (1 - 2 * (is_negative & (number != UNREAD) & (not is_zero_integer))), at


@inlined
def _digits(text: bytes, start: int, digits: int) -> tuple[int, int]:
    """Append at least one digit to a number, which is -1 once it has too many. Give their end."""
    at = start
    while 0 <= byte_at(text, at) - _ZERO <= 9:
        if is_rare(unsigned(digits) >= unsigned(_FULL)):
            digits = -1
        else:
            digits = 10 * digits + byte_at(text, at) - _ZERO
        at += 1
    return digits, at if at > start else LOST


@inlined
def _nearest(digits: int, power: int) -> float:
    """digits × 10^power. Where both are exact as floats, one operation rounds it (Clinger)."""
    if digits < 0 or abs(power) > _MOST_POWER:
        return UNREAD
    if digits <= 2**53:
        return float(digits / _TENS[-power] if power < 0 else digits * _TENS[power])
    return _nearest_quotient(digits, -power) if power < 0 else UNREAD


@routine
def _nearest_quotient(digits: int, places: int) -> float:
    """digits / 10^places, for more digits than a float holds.

    Dividing floats is out by a unit or two in the last place. So the remainder is small, and
    64 bits give it exactly although both of its terms overflow. An odd divisor leaves no ties.
    """
    fraction, exponent = math.frexp(digits / _TENS[places])
    guess, shift, divisor = int(fraction * 2**53), 53 - exponent - places, _FIVES[places]
    if shift < 0:
        return UNREAD
    remainder = signed((unsigned(digits) << unsigned(shift)) - unsigned(guess) * unsigned(divisor))
    nearest = guess + (2 * remainder + divisor) // (2 * divisor)
    # At a power of two the unit changes.
    return math.ldexp(nearest, exponent - 53) if 2**52 < nearest < 2**53 else UNREAD
