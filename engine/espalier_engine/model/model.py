"""A model: trees, the schema that they read, and how their output becomes a decision.

Each kind of model says what it can do, so that no caller needs to know the kinds.
"""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, get_args

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.model.decision import LIKELIEST, Answers, Decision, Scored
from espalier_engine.routing.combiner import Combination, Combiner, Link
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.errors import InvalidTreeError, OneTreeOnlyError, ScorecardOnlyError
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.splits import NO_SURROGATES
from espalier_engine.trees.tree import Tree

if TYPE_CHECKING:
    from espalier_engine.model.scorecard import Scorecard

_SCALES = {"log": "log_value", "logit": "log_odds", "softmax": "class_score"}


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The base of every kind of model."""

    schema: Schema
    trees: tuple[Tree, ...]
    decision: Decision = LIKELIEST
    combination: Combination = Combination()  # noqa: RUF009 - A tuple.

    # Whether each row ends in one leaf. Rules, pruning, drawings and counterfactuals rest on that.
    has_leaves: ClassVar[bool]
    # Whether a row's value follows from a score, which is a sum of the points on a `card`.
    has_points: ClassVar[bool] = False

    @abstractmethod
    def answer(self, rows: Floats) -> tuple[Answers, Indices, Floats]:
        """Score rows of `self.features`. Return answers, each row's index there, and its value."""

    @abstractmethod
    def score_dataset(
        self, dataset: Dataset, rows: Ints | None = None, threads: Threads = ONE_THREAD
    ) -> Scored:
        """Score these rows of a dataset, or all."""

    @abstractmethod
    def leaf_ids(self, given: Indices) -> SmallInts | None:
        """The leaves that stand behind these answers, if the model has leaves."""

    @property
    @abstractmethod
    def tree(self) -> Tree:
        """The model's only tree. Raises `OneTreeOnlyError` unless the model has leaves."""

    @property
    def card(self) -> "Scorecard":
        """The model as a card. Raises `ScorecardOnlyError` unless it has points."""
        raise ScorecardOnlyError

    @cached_property
    def features(self) -> Ints:
        """The features that any tree can consult. Rows to score have a column for each."""
        return np.unique(np.concatenate([tree.features for tree in self.trees]))

    @cached_property
    def routers(self) -> list[Router]:
        return [Router(tree, self.features) for tree in self.trees]

    @cached_property
    def at_nodes(self) -> Answers:
        """The answer at each node of the only tree."""
        return Answers(self.schema, self.decision, self.tree.value)

    def make_ready(self) -> None:
        """Build the routers and answers now, so that the first request does not wait for them."""
        self.answer(np.empty((0, len(self.features))))[0].predictions  # noqa: B018

    @cached_property
    def support(self) -> SmallInts:
        """The number of training rows at each node."""
        counts = self.tree.statistics.counts[:, self.schema.outputs[0]]
        return np.asarray(counts.sum(axis=1, dtype=np.int32))

    @property
    def scale(self) -> str:
        """The unit in which the trees' values add up."""
        plain = "probability" if self.schema.has_classes else "value"
        return _SCALES.get(self.combination.link, plain)

    def consulted(self, rows: Floats) -> Flags:
        """[row, one of `self.features`]: whether a split on the row's path tests the feature."""
        consulted = np.zeros(rows.shape, np.bool_)
        for router in self.routers:
            router.mark_consulted(rows, consulted)
        return consulted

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
        combination, trends = self.combination, np.zeros(len(self.schema.features))
        is_boosted = bool(combination.start)
        for index, tree in enumerate(self.trees):
            if combination.link != "softmax" or combination.score_of(index) == output:
                value, weight = tree.value[:, 0 if is_boosted else output], tree.statistics.weight
                rise = (value[2::2] - value[1::2]) * np.minimum(weight[1::2], weight[2::2])
                np.add.at(trends, tree.splits.feature, rise * np.isfinite(tree.splits.threshold))
        return -trends if combination.link == "logit" and output == 0 else trends

    def _combination_bytes(self) -> bytes:
        """How the trees' values become the model's, for the digest."""
        return b"" if self.has_leaves else json.dumps(self.combination).encode()

    @property
    def n_splits(self) -> int:
        return sum(tree.n_leaves - 1 for tree in self.trees)

    def digest(self) -> str:
        """A hash of everything that decides a prediction, and of nothing else."""
        classes = [target.classes for target in self.schema.targets]
        digest = hashlib.sha256(json.dumps([classes, self.schema.several, self.decision]).encode())
        digest.update(self._combination_bytes())
        for tree in self.trees:
            features = [self.schema.features[index] for index in tree.features]
            described = [
                (each.name, each.type, each.levels, each.missing_values, each.has_other)
                for each in features
            ]
            digest.update(json.dumps([len(tree), described]).encode())
            leaf_values = tree.value[~tree.is_split]
            arrays: list[np.ndarray] = [tree.is_split, leaf_values, tree.splits.gaps_right]
            if tree.surrogates:
                arrays += [tree.surrogates.bounds, tree.surrogates.flipped]
            for tests in (tree.splits, tree.surrogates or NO_SURROGATES):
                columns = np.searchsorted(tree.features, tests.feature).astype(np.int32)
                arrays += [columns, tests.threshold, tests.level_bits]
            for array in arrays:
                digest.update(array.tobytes())
        return f"sha256:{digest.hexdigest()}"


class TreeModel(Model):
    """A model of one tree, whose answers are those of its nodes."""

    has_leaves = True

    @property
    def tree(self) -> Tree:
        return self.trees[0]

    def answer(self, rows: Floats) -> tuple[Answers, Indices, Floats]:
        return self.at_nodes, *self.routers[0].route(rows)

    def score_dataset(
        self, dataset: Dataset, rows: Ints | None = None, threads: Threads = ONE_THREAD
    ) -> Scored:
        return Scored(self.tree.value, self.routers[0].route_dataset(dataset, rows))

    def leaf_ids(self, given: Indices) -> SmallInts:
        return self.tree.ids.take(given)


class Ensemble(Model):
    """A model that combines any number of trees, with an answer of its own for each row."""

    has_leaves = False

    @property
    def tree(self) -> Tree:
        raise OneTreeOnlyError

    def values(self, rows: Floats) -> Floats:
        return self._combiner.values(rows)

    def answer(self, rows: Floats) -> tuple[Answers, Indices, Floats]:
        values = self.values(rows)
        places = np.arange(len(rows), dtype=np.uint32)
        return Answers(self.schema, self.decision, values), places, values

    def score_dataset(
        self, dataset: Dataset, rows: Ints | None = None, threads: Threads = ONE_THREAD
    ) -> Scored:
        self.make_ready()  # Or each thread would.
        pieces = dataset.matrices(self.features, rows)
        values = np.concatenate(threads.map(lambda piece: self.values(piece()), pieces))
        return Scored(values, np.arange(len(values)))

    def leaf_ids(self, given: Indices) -> None:
        return None

    @cached_property
    def _combiner(self) -> Combiner:
        return Combiner(self.trees, self.combination, self.features, self.schema.width)


def checked_model(
    schema: Schema, trees: tuple[Tree, ...], decision: Decision, combination: Combination | None
) -> Model:
    """Check parts from outside, and make a model of them. One tree has no `combination`."""
    link, start = combination or Combination()
    scores = {"mean": 0, "softmax": schema.width}.get(link, 1)
    width = {"identity": 1, "log": 1, "logit": 2}.get(link, schema.width)
    is_known = link in get_args(Link) and all(type(s) is float and math.isfinite(s) for s in start)
    count = len(trees)
    is_whole = count > 0 and count % max(scores, 1) == 0 if combination else count == 1
    if not (is_known and is_whole and (len(start), schema.width) == (scores, width)):
        raise InvalidTreeError("The way in which the trees combine does not fit the target.")
    if combination is None:
        return TreeModel(schema, trees, decision)
    return Ensemble(schema, trees, decision, combination)
