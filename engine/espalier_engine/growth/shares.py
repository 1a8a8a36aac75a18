"""How threads share the work on one depth's nodes."""

from itertools import pairwise

import numpy as np

from espalier_engine.runtime.arrays import Ints
from espalier_engine.runtime.threads import Threads

Share = tuple[int, int, int, int]  # A range of nodes, then a range of features.

_WORTH_A_THREAD = 30_000  # Rows × features. Waking a thread costs about as much.
_WORTH_ANOTHER = 300_000  # Further shares even out the load, since rows are only a guess at it.
_SHARES_EACH = 4


def share_nodes(start: Ints, stop: Ints, threads: Threads, n_features: int = 1) -> list[Share]:
    """Runs of whole nodes, with about as many rows in each."""
    if threads.count == 1 or len(start) < 2:
        return [(0, len(start), 0, n_features)] if len(start) else []
    sizes = stop - start
    ends = np.cumsum(sizes)
    count = _count_shares(int(ends[-1]) * n_features, threads)
    bounds = np.searchsorted(ends - sizes / 2, np.arange(count + 1) * (ends[-1] / count)).tolist()
    return [(first, last, 0, n_features) for first, last in pairwise(bounds) if first < last]


def share_nodes_and_features(
    start: Ints, stop: Ints, n_features: int, threads: Threads
) -> list[Share]:
    """Shares by nodes, where a run that is too much for one share is divided by features."""
    by_nodes = share_nodes(start, stop, threads, n_features)
    if threads.count == 1 or not by_nodes:
        return by_nodes
    sizes, shares = stop - start, []
    fair = sizes.sum() / _count_shares(int(sizes.sum()) * n_features, threads)
    for first, last, _, _ in by_nodes:
        count = min(max(round(sizes[first:last].sum() / fair), 1), threads.count)
        bounds = [n_features * share // count for share in range(count + 1)]
        shares += [(first, last, low, high) for low, high in pairwise(bounds) if low < high]
    return sorted(
        shares, key=lambda share: -sizes[share[0] : share[1]].sum() * (share[3] - share[2])
    )


def _count_shares(work: int, threads: Threads) -> int:
    rounds = min(max(work // (_WORTH_ANOTHER * threads.count), 1), _SHARES_EACH)
    return max(1, min(threads.count * rounds, work // _WORTH_A_THREAD))
