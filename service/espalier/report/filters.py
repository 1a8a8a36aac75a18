"""How the report's templates write numbers and options."""

import math
from collections.abc import Callable
from typing import Any

import orjson

from espalier_engine.data.schema import label_text


def _figure(value: Any) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, str):
        return value
    if isinstance(value, int) or 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1 else f"{value:.4g}"


def _beside(value: float, largest: float) -> str:
    """A value to as many decimal places as give `largest` three digits."""
    places = max(2 - math.floor(math.log10(largest)), 0)
    return f"{value:z,.{places}f}" if places < 9 and largest < 1e12 else _figure(value)


def _percent(share: float | None) -> str:
    return "–" if share is None or share != share else f"{share:.1%}"


def _signed(value: float | None) -> str:
    return (
        "–" if value is None else f"{'−' if value < 0 else '+' * (value > 0)}{_small(abs(value))}"
    )


def _small(size: float) -> str:
    return (
        f"{size:.4f}" if 0.00005 <= size < 0.01 else f"{size:.1g}" if size < 0.01 else _figure(size)
    )


def _ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:,.2f}"


def _rest(share: Any) -> Any:
    """One less a share, or less each end of its interval."""
    if isinstance(share, list):
        return [1 - end for end in reversed(share)]
    return None if share is None else 1 - share


def _spelled(value: Any) -> str:
    if isinstance(value, str | int | float):
        return label_text(value)
    is_empty = value in (None, [], {})
    return "none" if is_empty else orjson.dumps(value).decode().replace('","', '", "')


FILTERS: dict[str, Callable[..., Any]] = {
    "figure": _figure,
    "beside": _beside,
    "percent": _percent,
    "signed": _signed,
    "ratio": _ratio,
    "rest": _rest,
    "spelled": _spelled,
}
