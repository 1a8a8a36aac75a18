"""Checking rows against a range for each column."""

import numpy as np

from espalier.engine.arrays import Flags, Floats
from espalier.engine.kernel import kernel


def columns_outside(rows: Floats, ranges: Floats) -> list[int]:
    """The columns with a value beyond `ranges`, which is [low or high, column]. A gap is not."""
    if ranges.shape != (2, rows.shape[1]):
        raise ValueError("ranges must have a low and a high for each column")
    outside = np.zeros(rows.shape[1], np.bool_)
    return np.flatnonzero(outside).tolist() if _mark_outside(rows, ranges, outside) else []


@kernel
def _mark_outside(rows: Floats, ranges: Floats, outside: Flags) -> bool:
    found, low, high = False, ranges[0], ranges[1]
    for row in rows:
        beyond = 0
        for column in range(len(row)):  # With no branch, so that it is vectorised.
            beyond += (row[column] < low[column]) | (row[column] > high[column])
        if beyond:
            found = True
            for column in range(len(row)):
                outside[column] |= (row[column] < low[column]) | (row[column] > high[column])
    return found
