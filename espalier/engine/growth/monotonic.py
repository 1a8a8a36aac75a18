"""Monotonic constraints.

Each node has bounds for its value. A split on a constrained feature cuts its node's bounds in
two, at the middle of its children's values, and every value is clipped to its bounds. All that
lies below one child is then in order with all that lies below the other, however it is pruned.
"""

import numpy as np

from espalier.engine.arrays import Floats, Ints, interleave

UNBOUNDED = np.array([[-np.inf, np.inf]])


def bounds_of_children(bounds: Floats, trend: Ints, observed: Floats) -> Floats:
    """`bounds` and `trend` are the splits', and `observed` is their children's."""
    low, high = bounds.T
    middle = np.clip(observed[::2, -1] / 2 + observed[1::2, -1] / 2, low, high)
    lows = interleave(np.where(trend < 0, middle, low), np.where(trend > 0, middle, low))
    highs = interleave(np.where(trend > 0, middle, high), np.where(trend < 0, middle, high))
    return np.column_stack([lows, highs])


def clipped(observed: Floats, bounds: Floats) -> Floats:
    """The bounds are on a number, or on the second of two classes' shares."""
    last = np.clip(observed[:, -1], *bounds.T)
    return last[:, None] if observed.shape[1] == 1 else np.column_stack([1 - last, last])
