"""Python's, NumPy's and pandas's values as JSON, without importing either library."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

Cell = str | int | float | bool | None

_EXACT_IN_JSON = range(-(2**63), 2**64)  # The server reads a longer JSON number as a float.


def plain_cell(value: Any) -> Cell:
    """A value as a JSON cell. A ValueError says what is wrong with one that no cell can hold."""
    if value is None or type(value) in (str, bool):
        return value  # type: ignore[no-any-return]
    if isinstance(value, float):
        if math.isinf(value):
            raise ValueError("is infinite. Give a finite number, or None for a gap")
        return None if math.isnan(value) else float(value)
    if type(value) is int:
        return value if value in _EXACT_IN_JSON else str(value)
    return _unusual_cell(value)


def _unusual_cell(value: Any) -> Cell:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType", "MaskedConstant"):  # First, since NaT is a datetime.
        return None
    if kind == "datetime64":  # In nanoseconds, its item() would be an integer.
        return plain_cell(value.astype("datetime64[us]").item())
    if isinstance(value, Enum):
        return plain_cell(value.value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str | UUID) or kind in ("Interval", "Period"):
        return str(value)
    if isinstance(value, Decimal):
        return _decimal_cell(value)
    if isinstance(value, int):
        return plain_cell(int(value))
    dtype = getattr(value, "dtype", None) if getattr(value, "ndim", None) == 0 else None
    if dtype is not None and dtype.kind in "biuf":
        return plain_cell(float(value) if dtype.kind == "f" else value.item())
    raise ValueError(f"is a {kind}. Convert it to text, a number, a boolean or a date")


def _decimal_cell(value: Decimal) -> Cell:
    """A Decimal as a number where that loses nothing, since the text 1.234 reads in two ways."""
    if not value.is_finite():
        return None if value.is_nan() else plain_cell(math.inf)
    if value == value.to_integral_value():
        return plain_cell(int(value))
    return float(value) if Decimal(repr(float(value))) == value else format(value, "f")


def plain_option(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {plain_cell(key): plain_option(each) for key, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [plain_option(each) for each in value]
    if (cell := plain_cell(value)) is None and value is not None:
        raise ValueError("is not a value. Leave it out")
    return cell
