"""Trees, the schema that they read, and how their output becomes a decision."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from espalier.engine.arrays import Floats, Ints, SmallInts
from espalier.engine.decision import LIKELIEST, Decision
from espalier.engine.routing import Router
from espalier.engine.schema import Schema
from espalier.engine.surrogates import NO_SURROGATES
from espalier.engine.tree import Tree


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    trees: tuple[Tree, ...]
    decision: Decision = LIKELIEST

    @property
    def tree(self) -> Tree:
        (only,) = self.trees
        return only

    @cached_property
    def router(self) -> Router:
        return Router(self.tree)

    @cached_property
    def decided(self) -> Ints:
        """[output, node]: the position of the predicted class."""
        parts = self.schema.outputs
        return np.array([self.decision.classes(self.tree.value[:, part]) for part in parts])

    @cached_property
    def predictions(self) -> np.ndarray:
        """[node, output]: a label as it was given, or a number."""
        if not self.schema.has_classes:
            return self.tree.value
        pairs = zip(self.schema.targets, self.decided, strict=True)
        return np.stack([np.array(target.classes, object)[at] for target, at in pairs], axis=1)

    @cached_property
    def support(self) -> SmallInts:
        """The training rows at each node."""
        counts = self.tree.statistics.counts[:, self.schema.outputs[0]]
        return np.asarray(counts.sum(axis=1, dtype=np.int32))

    def importances(self) -> Floats:
        """Each feature's share of the fall in impurity. A surrogate earns part of its split's."""
        gains = np.zeros(len(self.schema.features))
        for tree in self.trees:
            if surrogates := tree.surrogates:
                shared = np.repeat(surrogates.improvement, np.diff(surrogates.bounds))
                np.add.at(gains, surrogates.feature, shared * surrogates.adjusted)
            own = surrogates.improvement if surrogates else tree.statistics.gain
            np.add.at(gains, tree.splits.feature, own)
        return gains / (gains.sum() or 1.0)

    def digest(self) -> str:
        """A hash of everything that decides a prediction, and of nothing else."""
        classes = [target.classes for target in self.schema.targets]
        digest = hashlib.sha256(json.dumps([classes, self.schema.several, self.decision]).encode())
        for tree in self.trees:
            features = [self.schema.features[index] for index in tree.features]
            described = [
                (each.name, each.type, each.levels, each.missing_values) for each in features
            ]
            digest.update(json.dumps([len(tree), described]).encode())
            arrays: list[np.ndarray] = [
                tree.is_split,
                tree.value[~tree.is_split],
                tree.splits.gaps_right,
            ]
            if tree.surrogates:
                arrays += [tree.surrogates.bounds, tree.surrogates.flipped]
            for tests in (tree.splits, tree.surrogates or NO_SURROGATES):
                columns = np.searchsorted(tree.features, tests.feature).astype(np.int32)
                arrays += [columns, tests.threshold, tests.level_bits]
            for array in arrays:
                digest.update(array.tobytes())
        return f"sha256:{digest.hexdigest()}"
