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
    found = False
    for row in range(len(rows)):
        for column in range(len(outside)):
            value = rows[row, column]
            if value < ranges[0, column] or value > ranges[1, column]:
                outside[column] = found = True
    return found
