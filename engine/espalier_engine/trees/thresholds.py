"""Where to put a threshold between the last value on the left and the first on the right.

Every threshold has `low <= threshold < high`, so the choice never moves a training row.
"""

import math
from typing import Literal

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.runtime.arrays import Flags, Floats, Ints, SmallInts
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.steps import Multiples

ThresholdStyle = Literal["midpoint", "round"]

_DIGITS = 15  # As many as every float64 holds.
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_DATE_UNITS = {"midpoint": ("D", "s", "us"), "round": ("Y", "M", "D", "h", "m", "s", "us")}


def place_feature_thresholds(
    schema: Schema,
    feature: Ints | SmallInts,
    low: Floats,
    high: Floats,
    style: ThresholdStyle,
    steps: tuple[float, ...] = (),
) -> Floats:
    """Place each split's threshold. Under a step, `low` and `high` are of the rounded values."""
    is_date, is_level = schema.dates_and_orders.take(feature, 1)
    thresholds = place_thresholds(low, high, is_date, style)
    if np.count_nonzero(is_level):
        thresholds[is_level] = np.floor((low[is_level] + high[is_level]) / 2)
    for step in set(steps) - {0}:
        own = np.take(steps, feature) == step
        thresholds[own] = Multiples(step).below(thresholds[own])
    return thresholds


def place_thresholds(low: Floats, high: Floats, is_date: Flags, style: ThresholdStyle) -> Floats:
    """A threshold between each `low` and `high`. An infinite `low` means none, and is kept."""
    thresholds = np.empty(len(low))
    n_extremes = _midpoints(np.ascontiguousarray(low), np.ascontiguousarray(high), thresholds)
    if n_extremes or style == "round":
        with np.errstate(over="ignore"):
            numbers = np.isfinite(low) & ~is_date & (np.isnan(thresholds) | (style == "round"))
            place = _extreme_midpoints if style == "midpoint" else _roundest
            thresholds[numbers] = place(low[numbers], high[numbers])
    if np.count_nonzero(is_date):
        dates = np.isfinite(low) & is_date
        thresholds[dates] = _dates(low[dates], high[dates], style)
    return thresholds + 0.0  # No negative zero.


@kernel
def _midpoints(lows: Floats, highs: Floats, thresholds: Floats) -> int:
    """Write the midpoints without float noise: 0.15, and not 0.15000000000000002.

    Those whose rounding takes an inexact power of ten are left NaN, and counted.
    """
    extremes = 0
    for i in range(len(lows)):
        low, high, thresholds[i] = lows[i], highs[i], lows[i]
        if not math.isfinite(low):
            continue
        middle, size = low / 2 + high / 2, max(abs(low), abs(high))
        middle = middle if low <= middle < high else low
        decimals = _DIGITS - 1 - np.floor(math.log10(size))
        if not abs(decimals) < len(_EXACT_POWERS):
            thresholds[i], extremes = math.nan, extremes + 1
            continue
        power = _EXACT_POWERS[int(abs(decimals))]
        tidy = np.rint(middle * power) / power if decimals >= 0 else np.rint(middle / power) * power
        is_noise = abs(tidy - middle) <= 2 * (math.nextafter(size, math.inf) - size)
        thresholds[i] = tidy if is_noise and low < tidy < high else middle
    return extremes


def _middle(low: Floats, high: Floats) -> Floats:
    middle = low / 2 + high / 2  # The plain sum can overflow.
    return np.where((low <= middle) & (middle < high), middle, low)


def _extreme_midpoints(low: Floats, high: Floats) -> Floats:
    middle, size = _middle(low, high), np.maximum(np.abs(low), np.abs(high))
    tidy = _round(middle, _DIGITS - 1 - _exponent(size))
    is_noise = np.abs(tidy - middle) <= 2 * np.spacing(size)
    return np.where(is_noise & (low < tidy) & (tidy < high), tidy, middle)


def _roundest(low: Floats, high: Floats) -> Floats:
    """The number with the fewest digits in each range."""
    middle = _middle(low, high)
    thresholds, pending = middle.copy(), np.arange(len(low))
    decimals = -_exponent(np.maximum(np.abs(low), np.abs(high))) - 2
    for _ in range(_DIGITS + 2):
        # The multiple nearest the middle fits if any does, unless it is `high`: then `low` is one.
        for near in (middle, low):
            rounded = _round(near[pending], decimals[pending])
            fits = (low[pending] <= rounded) & (rounded < high[pending])
            thresholds[pending[fits]] = rounded[fits]
            pending = pending[~fits]
        decimals += 1
    return thresholds


def _exponent(size: Floats) -> Ints:
    return np.asarray(np.floor(np.log10(size)), np.int64)


def _round(numbers: Floats, decimals: Ints) -> Floats:
    """The float nearest to each rounded decimal, which NumPy's own rounding does not promise."""
    exact = np.abs(decimals) < len(_EXACT_POWERS)
    power = _EXACT_POWERS[np.where(exact, np.abs(decimals), 0)]
    rounded: Floats = np.where(
        decimals >= 0, np.rint(numbers * power) / power, np.rint(numbers / power) * power
    )
    for i in np.flatnonzero(~exact):
        try:
            rounded[i] = round(float(numbers[i]), int(decimals[i]))
        except OverflowError:
            rounded[i] = np.inf
    return rounded


def _dates(low: Floats, high: Floats, style: ThresholdStyle) -> Floats:
    """Thresholds for dates: the start of the coarsest unit of the calendar that fits."""
    near = _middle(low, high).astype(np.int64) if style == "midpoint" else high.astype(np.int64) - 1
    moments, thresholds = near.astype("datetime64[us]"), low
    for unit in reversed(_DATE_UNITS[style]):
        start = moments.astype(f"datetime64[{unit}]").astype(moments.dtype).astype(np.float64)
        thresholds = np.where((low <= start) & (start < high), start, thresholds)
    return thresholds
