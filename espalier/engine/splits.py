"""A list of splits as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import (
    Bytes,
    Flags,
    Floats,
    Ints,
    SmallInts,
    bounds_of,
    join_bounds,
    take_lists,
)
from espalier.engine.kernel import inlined, unsigned


class Splits(NamedTuple):
    """Numbers and dates go left when `x <= threshold`, and levels go right when their bit is set.

    An infinite threshold with gaps to the right divides missing from present.
    """

    feature: SmallInts
    threshold: Floats
    gaps_right: Flags
    saw_gaps: Flags  # If not, gaps follow the heavier child.
    level_bounds: Ints  # Split `i` owns `level_bits[level_bounds[i]:level_bounds[i + 1]]`.
    level_bits: Bytes


def blank_splits(feature: SmallInts, level_bytes: Ints) -> Splits:
    count, bounds = len(feature), bounds_of(level_bytes)
    gaps_right, saw_gaps = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    bits = np.zeros(bounds[-1], np.uint8)
    return Splits(feature, np.full(count, np.inf), gaps_right, saw_gaps, bounds, bits)


def take_splits(splits: Splits, chosen: Ints) -> Splits:
    bounds, items = take_lists(splits.level_bounds, chosen)
    return Splits(
        splits.feature[chosen],
        splits.threshold[chosen],
        splits.gaps_right[chosen],
        splits.saw_gaps[chosen],
        bounds,
        splits.level_bits[items],
    )


def join_splits(parts: Sequence[Splits]) -> Splits:
    return Splits(
        np.concatenate([part.feature for part in parts]),
        np.concatenate([part.threshold for part in parts]),
        np.concatenate([part.gaps_right for part in parts]),
        np.concatenate([part.saw_gaps for part in parts]),
        join_bounds([part.level_bounds for part in parts]),
        np.concatenate([part.level_bits for part in parts]),
    )


def levels_going_right(splits: Splits, split: int, n_levels: int) -> Flags:
    bits = splits.level_bits[splits.level_bounds[split] : splits.level_bounds[split + 1]]
    return np.unpackbits(bits, count=n_levels, bitorder="little").view(np.bool_)


@inlined
def has_level(bits: Bytes, start: int, level: float) -> bool:
    code = int(level)
    return bool(bits[unsigned(start + (code >> 3))] >> (code & 7) & 1)
