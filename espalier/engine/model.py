"""Trees, the schema that they read, and how their output becomes a decision."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Floats, Ints
from espalier.engine.routing import Router
from espalier.engine.schema import Schema
from espalier.engine.tree import Tree


class Cutoff(NamedTuple):
    """Of two classes, predict this one from this probability up."""

    label: int
    probability: float


def decide(probabilities: Floats, cutoff: Cutoff | None = None) -> Ints:
    """The class for each row of probabilities. Without a cutoff, the first of the likeliest."""
    if cutoff is None:
        likeliest: Ints = probabilities.argmax(axis=1)
        return likeliest
    reached = probabilities[:, cutoff.label] >= cutoff.probability
    return np.where(reached, cutoff.label, 1 - cutoff.label)


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    trees: tuple[Tree, ...]
    cutoff: Cutoff | None = None

    @property
    def tree(self) -> Tree:
        (only,) = self.trees
        return only

    @cached_property
    def router(self) -> Router:
        return Router(self.tree)

    @cached_property
    def predictions(self) -> np.ndarray:
        """What each node predicts: a label as it was given, or a number."""
        if not self.schema.target.classes:
            return self.tree.value[:, 0]
        labels = np.array(self.schema.target.classes, object)
        return labels[decide(self.tree.value, self.cutoff)]

    def importances(self) -> Floats:
        """Each feature's share of the fall in impurity."""
        gains = np.zeros(len(self.schema.features))
        for tree in self.trees:
            np.add.at(gains, tree.splits.feature, tree.statistics.gain)
        return gains / (gains.sum() or 1.0)

    def digest(self) -> str:
        """A hash of everything that decides a prediction, and of nothing else."""
        digest = hashlib.sha256(json.dumps([self.schema.target.classes, self.cutoff]).encode())
        for tree in self.trees:
            used, column = np.unique(tree.splits.feature, return_inverse=True)
            features = [self.schema.features[index] for index in used]
            described = [
                (each.name, each.type, each.levels, each.missing_values) for each in features
            ]
            digest.update(json.dumps([len(tree), described]).encode())
            splits, leaves = tree.splits, tree.value[~tree.is_split]
            tests = column.astype(np.int32), splits.threshold, splits.gaps_right, splits.level_bits
            for array in (tree.is_split, *tests, leaves):
                digest.update(array.tobytes())
        return f"sha256:{digest.hexdigest()}"
