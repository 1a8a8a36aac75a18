"""How threads share the work on one depth's nodes."""

from itertools import pairwise

import numpy as np

from espalier.engine.arrays import Ints
from espalier.engine.threads import Threads

Share = tuple[int, int, int, int]  # A range of nodes, then a range of features.

_WORTH_A_THREAD = 50_000  # Rows × features. Waking a thread costs about as much.
_IMBALANCE = 1.1


def share_nodes(start: Ints, stop: Ints, threads: Threads, n_features: int = 1) -> list[Share]:
    """Runs of whole nodes, with about as many rows in each."""
    if threads.count == 1 or len(start) < 2:
        return [(0, len(start), 0, n_features)] if len(start) else []
    sizes = stop - start
    centres = np.cumsum(sizes) - sizes / 2
    count = _count_shares(int(sizes.sum()) * n_features, threads)
    bounds = np.searchsorted(centres, np.arange(count + 1) * (sizes.sum() / count)).tolist()
    return [(first, last, 0, n_features) for first, last in pairwise(bounds) if first < last]


def share_nodes_and_features(
    start: Ints, stop: Ints, n_features: int, threads: Threads
) -> list[Share]:
    """By nodes where those divide evenly, and otherwise, as near the root, by features."""
    by_nodes = share_nodes(start, stop, threads, n_features)
    if threads.count == 1 or not by_nodes:
        return by_nodes
    sizes = stop - start
    count = _count_shares(int(sizes.sum()) * n_features, threads)
    largest = max(sizes[first:last].sum() for first, last, _, _ in by_nodes)
    if largest * min(count, n_features) <= _IMBALANCE * sizes.sum():
        return by_nodes
    bounds = [n_features * share // count for share in range(count + 1)]
    return [(0, len(start), first, last) for first, last in pairwise(bounds) if first < last]


def _count_shares(work: int, threads: Threads) -> int:
    return max(1, min(threads.count, work // _WORTH_A_THREAD))
