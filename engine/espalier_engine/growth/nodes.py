"""A growing tree's nodes, numbered as they are made, and the queue of those still to be visited."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from espalier_engine.runtime.arrays import Bytes, Floats, Ints, SmallInts
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.kernel import inlined, signed
from espalier_engine.runtime.structs import Struct

Records = NDArray[np.void]

ANY_FEATURE = -1
MAX_TREE_BYTES = 1 << 30

NODE = np.dtype(
    [
        ("start", np.int64),  # Its range of positions.
        ("stop", np.int64),
        ("first_entry", np.int64),  # Its range of a sparse table's entries.
        ("end_of_entries", np.int64),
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
Node = Annotated[Any, NODE]  # To assign to a field changes the array that holds it.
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


@dataclass
class Nodes(Struct):
    """Room for the largest tree that may grow. Memory that is never reached costs nothing."""

    records: Annotated[Records, NODE]
    tally: Annotated[Floats, "node", "tally"]
    centre: Annotated[Floats, "node", "output"]  # What was subtracted from the targets.
    value: Annotated[Floats, "node", "class or output"]
    counts: Annotated[SmallInts, "node", "class or output"]
    bits: Bytes
    surrogates: Annotated[Records, SURROGATE]
    taken: Ints  # How much of each kind of room. Threads take more by adding atomically.


def check_room(nodes: Nodes) -> None:
    if nodes.taken[NODES] > len(nodes.records) or nodes.taken[BITS] > len(nodes.bits):
        raise InfeasibleError(
            f"The tree would take over {MAX_TREE_BYTES >> 20} MiB. Limit it with "
            "max_leaf_nodes or min_samples_leaf, or use fewer classes or levels."
        )


class Family(NamedTuple):
    parent: int
    small: int  # The child with fewer rows, or else the left.
    large: int


@inlined
def family_of(records: Records, parent: int) -> Family:
    left = signed(records[parent].left)
    right_is_small = size_of(records[left]) > size_of(records[left + 1])
    return Family(parent, left + right_is_small, left + 1 - right_is_small)


@inlined
def size_of(node: Node) -> int:
    return int(node.stop - node.start)


@inlined
def _precedes(node: Node, other: Node) -> bool:
    """Whether a node is split before another: by greater gain, and then breadth first."""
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
