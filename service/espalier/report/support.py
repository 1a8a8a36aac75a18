"""How many training rows a leaf or a line rests on."""

import numpy as np

from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Ints

FEW_ROWS = 30  # A figure from fewer is uncertain.


def largest_leaves(model: Model) -> Ints:
    """Return a tree's leaves, from the most training rows down."""
    leaves = np.flatnonzero(~model.tree.is_split)
    return leaves[np.argsort(-model.support[leaves], kind="stable")]
