"""Names for the array types that the engine passes around, and lists of lists held flat."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
SmallInts = NDArray[np.int32]
Indices = NDArray[np.uint32]  # Unsigned, which spares kernels the check for a negative index.
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

_FLOATS_IN_A_LINE = 8


def bounds_of(lengths: Ints) -> Ints:
    """The bounds of lists of these lengths laid end to end: list `i` is `bounds[i]:bounds[i+1]`."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Every index in the ranges `starts[i]:starts[i] + lengths[i]`, in order."""
    bounds = bounds_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def take_lists(bounds: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Choose among lists laid end to end. Return their new bounds, and their items' indices."""
    starts = bounds[chosen]
    lengths = bounds[chosen + 1] - starts
    return bounds_of(lengths), spans(starts, lengths)


def join_bounds(parts: Sequence[Ints]) -> Ints:
    return bounds_of(np.concatenate([bounds[1:] - bounds[:-1] for bounds in parts]))


def aligned_zeros(*shape: int) -> Floats:
    """Zeros in cache lines of their own, which no vector straddles and no other thread shares."""
    room = np.zeros(math.prod(shape) + 2 * _FLOATS_IN_A_LINE)
    start = -room.ctypes.data // room.itemsize % _FLOATS_IN_A_LINE
    return room[start : start + math.prod(shape)].reshape(shape)
