"""Trees, the schema that they read, and how their output becomes a decision."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from espalier.engine.answers import Answers, Scored
from espalier.engine.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier.engine.combination import Combination, Combiner
from espalier.engine.dataset import Dataset
from espalier.engine.decision import LIKELIEST, Decision
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.routing import Router
from espalier.engine.schema import Schema
from espalier.engine.surrogates import NO_SURROGATES
from espalier.engine.threads import ONE_THREAD, Threads
from espalier.engine.tree import Tree


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    trees: tuple[Tree, ...]
    decision: Decision = LIKELIEST
    combination: Combination | None = None  # An ensemble has one, even an ensemble of one tree.

    @property
    def tree(self) -> Tree:
        if self.combination:
            raise OneTreeOnlyError
        return self.trees[0]

    @cached_property
    def features(self) -> Ints:
        """Those that any tree can consult. Rows to score have a column for each."""
        return np.unique(np.concatenate([tree.features for tree in self.trees]))

    @cached_property
    def router(self) -> Router:
        return Router(self.tree)

    @cached_property
    def routers(self) -> list[Router]:
        return (
            [Router(tree, self.features) for tree in self.trees]
            if self.combination
            else [self.router]
        )

    @cached_property
    def combiner(self) -> Combiner:
        assert self.combination
        return Combiner(self.trees, self.combination, self.features, self.schema.width)

    @cached_property
    def at_nodes(self) -> Answers:
        return Answers(self.schema, self.decision, self.tree.value)

    @property
    def decided(self) -> Ints:
        return self.at_nodes.decided

    @property
    def predictions(self) -> np.ndarray:
        return self.at_nodes.predictions

    def answer(self, rows: Floats) -> tuple[Answers, Indices, Floats]:
        """Some answers, which of them each row gets (for one tree, its leaf), and its value."""
        if not self.combination:
            return self.at_nodes, *self.router.route(rows)
        values = self.combiner.values(rows)
        return (
            Answers(self.schema, self.decision, values),
            np.arange(len(rows), dtype=np.uint32),
            values,
        )

    def consulted(self, rows: Floats) -> Flags:
        """[row, one of `self.features`]: whether a split that the row meets tests it."""
        consulted = np.zeros(rows.shape, np.bool_)
        for router in self.routers:
            router.mark_consulted(rows, consulted)
        return consulted

    def score_dataset(
        self, dataset: Dataset, rows: Ints | None = None, threads: Threads = ONE_THREAD
    ) -> Scored:
        if not self.combination:
            return Scored(self.tree.value, self.router.route_dataset(dataset, rows))
        combiner, pieces = self.combiner, dataset.matrices(self.features, rows)
        values = np.concatenate(threads.map(lambda piece: combiner.values(piece()), pieces))
        return Scored(values, np.arange(len(values)))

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

    def prevailing_trends(self, output: int) -> Floats:
        """For each feature, above 0 where this entry of the value mostly rises with it."""
        combination, trends = self.combination or Combination(), np.zeros(len(self.schema.features))
        is_boosted = bool(combination.start)
        for index, tree in enumerate(self.trees):
            if combination.link != "softmax" or combination.score_of(index) == output:
                value, weight = tree.value[:, 0 if is_boosted else output], tree.statistics.weight
                rise = (value[2::2] - value[1::2]) * np.minimum(weight[1::2], weight[2::2])
                np.add.at(trends, tree.splits.feature, rise * np.isfinite(tree.splits.threshold))
        return -trends if combination.link == "logit" and output == 0 else trends

    def digest(self) -> str:
        """A hash of everything that decides a prediction, and of nothing else."""
        classes = [target.classes for target in self.schema.targets]
        digest = hashlib.sha256(json.dumps([classes, self.schema.several, self.decision]).encode())
        digest.update(json.dumps(self.combination).encode() if self.combination else b"")
        for tree in self.trees:
            features = [self.schema.features[index] for index in tree.features]
            described = [
                (each.name, each.type, each.levels, each.missing_values, each.has_other)
                for each in features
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
