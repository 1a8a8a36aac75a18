"""Hierarchical shrinkage: each step from a node to its child is damped by the node's size.

    value = root + Σ (child − parent) ÷ (1 + strength ÷ parent's weight)

A node's value depends on its ancestors alone, so shrinking and pruning commute.
"""

from dataclasses import replace

import numpy as np

from espalier.engine.arrays import Floats, Ints
from espalier.engine.kernel import kernel
from espalier.engine.tree import Tree

STRENGTHS = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0)  # To choose among.


def shrink(tree: Tree, strength: float, one_row: float) -> Tree:
    """`strength` is in rows, and `one_row` is the weight of one."""
    if not strength:
        return tree
    weight = tree.statistics.weight
    damping = weight / (weight + strength * one_row)
    relative = damping / np.append(1.0, damping[tree.parent[1:]])
    shrunk = np.empty_like(tree.value)
    _shrink(tree.value, tree.parent, relative, shrunk)
    return replace(tree, value=shrunk)


@kernel
def _shrink(value: Floats, parent: Ints, damping: Floats, shrunk: Floats) -> None:
    """From the node upwards, in steps that keep their order even when rounded.

    Summing from the root is quicker, but can break a monotonic constraint in the last digit.
    """
    for node in range(len(value)):
        for output in range(value.shape[1]):
            own, above = value[node, output], parent[node]
            while above >= 0:
                anchor = value[above, output]
                pulled = anchor + damping[above] * (own - anchor)
                own = min(max(pulled, min(anchor, own)), max(anchor, own))
                above = parent[above]
            shrunk[node, output] = own
