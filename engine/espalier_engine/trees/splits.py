"""Splits, and the surrogates that stand in for a missing feature, as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier_engine.runtime.arrays import (
    Bytes,
    Flags,
    Floats,
    Ints,
    SmallInts,
    bounds_of,
    join_bounds,
    take_lists,
)
from espalier_engine.runtime.kernel import inlined, unsigned


class Splits(NamedTuple):
    """A tree's splits, with an entry for each.

    Numbers and dates go left when `x <= threshold`, and levels go right when their bit is set. An
    infinite threshold with gaps to the right divides missing from present.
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
    feature, threshold = splits.feature[chosen], splits.threshold[chosen]
    gaps_right, saw_gaps = splits.gaps_right[chosen], splits.saw_gaps[chosen]
    return Splits(feature, threshold, gaps_right, saw_gaps, bounds, splits.level_bits[items])


def join_splits(parts: Sequence[Splits]) -> Splits:
    return Splits._make(
        join_bounds(arrays) if name == "level_bounds" else np.concatenate(arrays)
        for name, arrays in zip(Splits._fields, zip(*parts, strict=True), strict=True)
    )


def levels_going_right(splits: Splits, split: int, n_levels: int) -> Flags:
    bits = splits.level_bits[splits.level_bounds[split] : splits.level_bounds[split + 1]]
    return np.unpackbits(bits, count=n_levels, bitorder="little").view(np.bool_)


@inlined
def has_level(bits: Bytes, start: int, level: float) -> bool:
    code = int(level)
    return bool(bits[unsigned(start + (code >> 3))] >> (code & 7) & 1)


class Surrogates(NamedTuple):
    """The surrogates of a tree's splits, with an entry for each surrogate."""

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
    """The first surrogate that can place the row, or -1, and whether the row goes right."""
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
