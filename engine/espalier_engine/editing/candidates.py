"""The splits that a node could have, each fitted to its rows as a tree of one split."""

from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import SearchView, fit_sketch
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import on_steps, prepare
from espalier_engine.growth.workspace import Workspace
from espalier_engine.runtime.arrays import Flags, Floats, Ints, SmallInts
from espalier_engine.runtime.threads import ONE_THREAD
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.splits import Splits, blank_splits, take_splits
from espalier_engine.trees.thresholds import place_feature_thresholds
from espalier_engine.trees.tree import Tree, level_bytes

MOST_CUTS = 100


def gain_of(stump: Tree) -> float:
    """The fall in impurity, for each unit of the node's weight."""
    return float(stump.statistics.gain.sum() / stump.statistics.weight[0])


class Candidates:
    """The splits that one node could have, given its rows."""

    def __init__(self, rows: Dataset, options: GrowthOptions) -> None:
        """Consider a node that holds these rows."""
        self._rows, self._schema = rows, rows.schema
        self._options = replace(options, splitter="exact", search="greedy", max_leaf_nodes=None)

    def column(self, feature: int) -> Floats:
        return np.asarray(self._rows.values[feature])

    def best_splits(self) -> Splits:
        """The best split of each feature that has one, by the rules of training, best first."""
        options, dataset = self._options, SearchView(self._rows, self._options).dataset
        prepared = prepare(dataset, options, ONE_THREAD)
        workspace = Workspace(dataset, options, prepared)
        (root,) = workspace.plant(dataset, prepared)
        if not workspace.nodes.records["cost"][root]:  # In a pure node no cut is the best.
            return blank_splits(np.empty(0, np.int32), np.empty(0, np.int64))
        _, (splits, gain, next_value) = workspace.best_of_each_feature(root)
        splits.threshold[:] = self._between(splits.feature, splits.threshold, next_value)
        return take_splits(splits, np.argsort(-gain, kind="stable"))

    def best_split(self, feature: int) -> Splits | None:
        splits = self.best_splits()
        own = np.flatnonzero(splits.feature == feature)
        return take_splits(splits, own) if len(own) else None

    def stump(self, split: Splits) -> Tree:
        """The node with this split. It is a leaf if a side has no rows."""
        return fit_sketch(self._rows, self._options, Sketch.stump(split))

    def with_gaps_placed(self, split: Splits) -> Tree:
        """The node with this split, and any gaps on the side where they gain most."""
        sides = [False]
        if self._options.missing == "learn" and np.isnan(self.column(split.feature[0])).any():
            sides.append(True)
        tried = (split._replace(gaps_right=np.array([right])) for right in sides)
        return max(map(self.stump, tried), key=lambda stump: (len(stump), gain_of(stump)))

    def along(self, feature: int) -> list[Tree]:
        """The node at a feature's cuts: all of them, or else some with about equal rows between."""
        column = on_steps(self._rows, self._options.steps).values[feature]
        described = self._schema.features[feature]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not described.takes_subsets:
            last = _spaced(counts)
            thresholds = self._between(np.full(len(last), feature), values[last], values[last + 1])
            splits = [self.at_threshold(feature, each) for each in thresholds]
        else:
            order = np.argsort(self._outcome_by_level(column, values), kind="stable")
            levels, ranked = np.arange(len(described.levels)), values[order]
            lefts = (np.isin(levels, ranked[: last + 1]) for last in _spaced(counts[order]))
            splits = [self.on_levels(feature, goes_left) for goes_left in lefts]
        return [self.with_gaps_placed(split) for split in splits]

    def at_threshold(self, feature: int, threshold: float) -> Splits:
        split = blank_splits(np.array([feature], np.int32), level_bytes(self._schema)[[feature]])
        return split._replace(threshold=np.array([threshold]))

    def on_levels(self, feature: int, goes_left: Flags) -> Splits:
        bits = np.packbits(~goes_left, bitorder="little")
        return self.at_threshold(feature, np.inf)._replace(level_bits=bits)

    def _between(self, features: Ints | SmallInts, low: Floats, high: Floats) -> Floats:
        style, steps = self._options.thresholds, self._options.steps
        return place_feature_thresholds(self._schema, features, low, high, style, steps)

    def _outcome_by_level(self, column: Floats, levels: Floats) -> Floats:
        """The first target's mean, or the share of its last class of two, or of its commonest."""
        outcome = self._rows.targets[0]
        weights = self._rows.weights
        target = self._schema.targets[0]
        if target.width > 2:
            outcome = outcome == np.bincount(outcome.astype(np.int64), weights).argmax()
        level = levels.searchsorted(column)  # Gaps come after the last.
        return (np.bincount(level, weights * outcome) / np.bincount(level, weights))[: len(levels)]


def _spaced(counts: Ints) -> Ints:
    """Of values with so many rows each, those after which to cut."""
    if len(counts) <= MOST_CUTS + 1:
        return np.arange(len(counts) - 1)
    shares = np.arange(1, MOST_CUTS + 1) / (MOST_CUTS + 1)
    return np.unique(np.cumsum(counts).searchsorted(shares * counts.sum()).clip(0, len(counts) - 2))
