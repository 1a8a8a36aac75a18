"""Surrogate splits as flat arrays: tests on other features that stand in for a missing one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Ints, SmallInts, join_bounds, take_lists
from espalier.engine.kernel import inlined
from espalier.engine.splits import has_level


class Surrogates(NamedTuple):
    bounds: Ints  # Split `i` owns the surrogates `bounds[i]:bounds[i + 1]`, best first.
    improvement: Floats  # [split]: its gain on the rows that have its feature.
    feature: SmallInts
    threshold: Floats
    flipped: Flags  # Values up to the threshold go right.
    agreement: Floats
    adjusted: Floats  # How much of the way from the majority's agreement to 1 that is.
    level_bounds: Ints
    level_bits: Bytes  # For a category, the levels that go left, then those that go right.


def take_surrogates(surrogates: Surrogates, splits: Ints) -> Surrogates:
    bounds, chosen = take_lists(surrogates.bounds, splits)
    level_bounds, items = take_lists(surrogates.level_bounds, chosen)
    return Surrogates(
        bounds,
        surrogates.improvement[splits],
        surrogates.feature[chosen],
        surrogates.threshold[chosen],
        surrogates.flipped[chosen],
        surrogates.agreement[chosen],
        surrogates.adjusted[chosen],
        level_bounds,
        surrogates.level_bits[items],
    )


def join_surrogates(parts: Sequence[Surrogates]) -> Surrogates:
    columns = zip(Surrogates._fields, zip(*parts, strict=True), strict=True)
    return Surrogates._make(
        join_bounds(arrays) if name.endswith("bounds") else np.concatenate(arrays)
        for name, arrays in columns
    )


def levels_by_side(surrogates: Surrogates, index: int) -> tuple[Ints, Ints]:
    start, stop = surrogates.level_bounds[index : index + 2]
    left, right = np.unpackbits(surrogates.level_bits[start:stop], bitorder="little").reshape(2, -1)
    return np.flatnonzero(left), np.flatnonzero(right)


NO_SURROGATES = Surrogates(
    np.zeros(1, np.int64),
    np.empty(0),
    np.empty(0, np.int32),
    np.empty(0),
    np.empty(0, np.bool_),
    np.empty(0),
    np.empty(0),
    np.zeros(1, np.int64),
    np.empty(0, np.uint8),
)


@inlined
def placing_surrogate(
    surrogates: Surrogates, split: int, row: Floats, majority: bool
) -> tuple[int, bool]:
    """The first that can place the row, or -1 for the majority, and whether the row goes right."""
    for index in range(surrogates.bounds[split], surrogates.bounds[split + 1]):
        value = row[surrogates.feature[index]]
        if value != value:
            continue
        start, stop = surrogates.level_bounds[index], surrogates.level_bounds[index + 1]
        if start == stop:
            return index, bool((value > surrogates.threshold[index]) != surrogates.flipped[index])
        if has_level(surrogates.level_bits, start, value):
            return index, False
        if has_level(surrogates.level_bits, (start + stop) // 2, value):
            return index, True
    return -1, majority
