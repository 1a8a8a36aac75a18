"""How the report's templates write numbers and options."""

import math
from collections.abc import Callable
from typing import Any

import orjson

from espalier.contract.problems import counted
from espalier_engine.data.schema import Feature, label_text
from espalier_engine.explanation.numbers import clock_text, exact_text, rounded_text


def _figure(value: Any) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    size = abs(value)
    return f"{value:.3f}" if 0.01 <= size < 1 else rounded_text(value, 2 if size < 0.01 else 4)


def _count(rows: float) -> str:
    """Write a number of rows, which weights can make a fraction."""
    return f"{rows:,.0f}" if rows >= 1000 else _figure(rows)


def total_text(total: float | None) -> str:
    """Write a sum of claims, events or exposure."""
    if total is None:
        return "–"
    return f"{total:,.0f}" if total >= 1000 else rounded_text(total, 4)


def _of_feature(value: float | str, feature: Feature) -> str:
    """Write a feature's value that is no part of a rule, and so may be rounded."""
    if isinstance(value, str):
        return value.replace("T", " ") if feature.type == "date" else value
    return clock_text(round(value, 3)) if feature.is_clock else rounded_text(value, 6)


def _beside(value: float, largest: float) -> str:
    """Write a value to as many decimal places as give `largest` three digits."""
    places = max(2 - math.floor(math.log10(largest)), 0)
    return f"{value:z,.{places}f}" if places < 9 and largest < 1e12 else _figure(value)


def _percent(share: float | None) -> str:
    return "–" if share is None or share != share else f"{share:.1%}"


def _signed(value: float | None) -> str:
    return (
        "–" if value is None else f"{'−' if value < 0 else '+' * (value > 0)}{_small(abs(value))}"
    )


def _small(size: float) -> str:
    return f"{size:.4f}" if 0.00005 <= size < 0.01 else _figure(size)


def _ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:,.2f}"


def complement(share: Any) -> Any:
    """Return one less a share, or less each end of its interval."""
    if isinstance(share, list):
        return [complement(end) for end in reversed(share)]
    return None if share is None else 1 - share


def _spelled(value: Any) -> str:
    if isinstance(value, float):
        return exact_text(value)
    if isinstance(value, str | int):
        return label_text(value)
    is_empty = value in (None, [], {})
    return "none" if is_empty else orjson.dumps(value).decode().replace('","', '", "')


def _as_class(label: Any) -> str:
    """Write a class's name, with a word before one that would read as a figure: class 1."""
    text = label_text(label)
    return text if text[:1].isalpha() else f"class {text}"


FILTERS: dict[str, Callable[..., Any]] = {
    "figure": _figure,
    "count": _count,
    "total": total_text,
    "counted": counted,
    "of_feature": _of_feature,
    "as_class": _as_class,
    "beside": _beside,
    "percent": _percent,
    "signed": _signed,
    "ratio": _ratio,
    "rest": complement,
    "spelled": _spelled,
}
