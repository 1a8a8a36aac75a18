"""Checking rows against what training saw of each column."""

import numpy as np

from espalier_engine.runtime.arrays import Flags, Floats
from espalier_engine.runtime.kernel import inlined, kernel


def columns_outside(rows: Floats, ranges: Floats, is_complete: Flags) -> list[int]:
    """The columns with a value beyond `ranges`, or with a gap though they should be complete.

    `ranges` is [low or high, column].
    """
    if ranges.shape != (2, rows.shape[1]) or len(is_complete) != rows.shape[1]:
        raise ValueError("each column needs a low, a high and a flag")
    outside = np.zeros(rows.shape[1], np.bool_)
    is_any = _mark_outside(rows, ranges, is_complete, outside)
    return np.flatnonzero(outside).tolist() if is_any else []


@inlined
def _is_outside(value: float, low: float, high: float, is_complete: bool) -> bool:
    return (value < low) | (value > high) | ((value != value) & is_complete)


@kernel
def _mark_outside(rows: Floats, ranges: Floats, is_complete: Flags, outside: Flags) -> bool:
    found, low, high = False, ranges[0], ranges[1]
    for row in rows:
        beyond = 0
        for at in range(len(row)):  # With no branch, so that it is vectorised.
            beyond += _is_outside(row[at], low[at], high[at], is_complete[at])
        if beyond:
            found = True
            for at in range(len(row)):
                outside[at] |= _is_outside(row[at], low[at], high[at], is_complete[at])
    return found
