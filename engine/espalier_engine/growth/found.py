"""Splits that the search has found, copied out of a workspace's nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from espalier_engine.growth.search.context import Search
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.splits import Splits, join_splits, take_splits


class Found(NamedTuple):
    """Splits that are not yet made. Thresholds are the last value that goes left."""

    splits: Splits
    gain: Floats
    next_value: Floats  # The first value that goes right.


def take_found(found: Found, chosen: Ints) -> Found:
    return Found(take_splits(found.splits, chosen), found.gain[chosen], found.next_value[chosen])


def join_found(parts: Sequence[Found]) -> Found:
    splits, gain, next_value = zip(*parts, strict=True)
    return Found(join_splits(splits), np.concatenate(gain), np.concatenate(next_value))


def found_at(search: Search, indices: Ints, most_bytes: int) -> Found:
    """Copy out these nodes' splits. No level set takes more than `most_bytes`."""
    count = len(indices)
    feature = np.empty(count, np.int32)
    threshold = np.empty(count)
    bounds = np.zeros(count + 1, int)
    gaps_right, saw_gaps = np.empty(count, np.bool_), np.empty(count, np.bool_)
    arrays = feature, threshold, gaps_right, saw_gaps, bounds
    bits = np.empty(count * most_bytes, np.uint8)
    gain = np.empty(count)
    next_value = np.empty(count)
    n_bytes = _copy_splits(search, indices, (*arrays, bits), gain, next_value)
    return Found(Splits(*arrays, bits[:n_bytes].copy()), gain, next_value)


@kernel
def _copy_splits(
    search: Search, indices: Ints, arrays: tuple[Any, ...], gain: Floats, next_value: Floats
) -> int:
    splits, nodes, n_bytes = Splits(*arrays), search.nodes, 0
    for at, index in enumerate(indices):
        node = nodes.records[index]
        splits.feature[at], splits.threshold[at] = node.feature, node.threshold
        splits.gaps_right[at], splits.saw_gaps[at] = node.gaps_right, node.saw_gaps
        gain[at], next_value[at] = node.gain, node.next_value
        for byte in range(search.features.records[node.feature].level_bytes):
            splits.level_bits[n_bytes], n_bytes = nodes.bits[node.bits + byte], n_bytes + 1
        splits.level_bounds[at + 1] = n_bytes
    return n_bytes
