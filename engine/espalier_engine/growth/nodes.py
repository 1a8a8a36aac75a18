"""A growing tree's nodes, numbered as they are made, and the queue of those still to be visited."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from espalier_engine.runtime.arrays import Bytes, Floats, Ints, SmallInts
from espalier_engine.runtime.kernel import inlined

Node = Any  # A record of `NODE`. To assign to a field changes the array that holds it.
Records = NDArray[np.void]

ANY_FEATURE = -1

NODE = np.dtype(
    [
        ("start", np.int64),  # Its range of positions.
        ("stop", np.int64),
        ("cost", np.float64),  # weight × impurity; exactly 0 when the node is pure.
        ("fresh_cost", np.float64),  # Of the ancestor whose histogram was last tallied from rows.
        ("fresh_weight", np.float64),
        ("depth", np.int32),
        ("left", np.int32),  # 0 for a leaf. The right child follows the left.
        # Its best split, or the one that was preset.
        ("gain", np.float64),  # Infinite until it is searched, and -inf if it has no split.
        ("score", np.float64),  # The gain less any penalty.
        ("threshold", np.float64),  # The last value that goes left.
        ("next_value", np.float64),  # The first that goes right.
        ("bits", np.int64),  # Where its level set begins.
        ("first_surrogate", np.int64),
        ("n_surrogates", np.int32),
        ("feature", np.int32),  # Before the search, `ANY_FEATURE` or the only one to try.
        ("gaps_right", np.bool_),
        ("saw_gaps", np.bool_),
        ("may_split", np.bool_),
        ("is_preset", np.bool_),
        ("has_histogram", np.bool_),
    ],
    align=True,
)
SURROGATE = np.dtype(
    [
        ("agreement", np.float64),
        ("adjusted", np.float64),
        ("threshold", np.float64),
        ("next_value", np.float64),
        ("bits", np.int64),
        ("feature", np.int32),
        ("flipped", np.bool_),
    ],
    align=True,
)
NODES, BITS, SURROGATES = 0, 1, 2  # In `Nodes.taken`.


class Nodes(NamedTuple):
    """Room for the largest tree that may grow. Memory that is never reached costs nothing."""

    records: Records
    tally: Floats  # [node, tally]
    centre: Floats  # [node, output]: what was subtracted from the targets.
    value: Floats
    counts: SmallInts
    bits: Bytes
    surrogates: Records
    taken: Ints  # How much of each kind of room. Threads take more by adding atomically.


@inlined
def size_of(node: Node) -> int:
    return int(node.stop - node.start)


@inlined
def _precedes(node: Node, other: Node) -> bool:
    """The greater gain goes first, and of two equal ones the first breadth first."""
    if node.gain != other.gain:
        return bool(node.gain > other.gain)
    return bool(node.depth < other.depth if node.depth != other.depth else node.start < other.start)


@inlined
def push(queue: Ints, length: int, index: int, records: Records, is_heap: bool) -> int:
    """Add a node to a heap or a stack, and return its new length."""
    at = length
    while is_heap and at and _precedes(records[index], records[queue[(at - 1) // 2]]):
        queue[at], at = queue[(at - 1) // 2], (at - 1) // 2
    queue[at] = index
    return length + 1


@inlined
def pop(queue: Ints, length: int, records: Records, is_heap: bool) -> int:
    """Take the next node out of a heap or a stack, which leaves it one shorter."""
    first, last = queue[0], queue[length - 1]
    if not is_heap:
        return int(last)
    at = 0
    while 2 * at + 1 < length - 1:
        child = 2 * at + 1
        if child + 1 < length - 1 and _precedes(records[queue[child + 1]], records[queue[child]]):
            child += 1
        if not _precedes(records[queue[child]], records[last]):
            break
        queue[at], at = queue[child], child
    queue[at] = last
    return int(first)
