"""What a survival tree keeps of its training rows, from which any node's curve is drawn."""

from typing import NamedTuple, Self

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.trees.tree import Tree


class FollowUp(NamedTuple):
    """Outcomes without features, leaf by leaf of the grown tree from left to right.

    So in any pruning of that tree, a node's rows lie together.
    """

    times: Floats
    has_event: Flags
    weights: Floats

    @classmethod
    def of(cls, grown: Tree, dataset: Dataset) -> Self:
        assert dataset.times is not None
        place = first_rows(grown)[Router(grown).route_dataset(dataset)]
        order = np.lexsort((dataset.times, place))
        return cls(dataset.times[order], dataset.has_event[order], dataset.row_weights[order])


def first_rows(tree: Tree) -> Ints:
    """Where each node's rows begin."""
    first, rows = np.zeros(len(tree), np.int64), tree.statistics.counts[:, 0]
    for depth in range(tree.depth):
        parents = np.flatnonzero(tree.is_split & (tree.depths == depth))
        left = tree.left[parents]
        first[left], first[left + 1] = first[parents], first[parents] + rows[left]
    return first
