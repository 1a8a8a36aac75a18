"""A holdout: rows that are set aside before training, and what is kept of them afterwards."""

from typing import NamedTuple, Self

import numpy as np

from espalier_engine.data.copies import groups_of_copies
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.model.decision import Scored
from espalier_engine.model.model import Model, TreeModel
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.trees.tree import Tree

_BANDS = 10  # The strata of a number.


class Holdout(NamedTuple):
    """Held-out rows without their features: enough to score any pruning or cutoff of a model."""

    targets: Floats  # [output, row]
    weights: Floats
    groups: Ints  # Of rows that depend on each other. Empty if none do.
    nodes: Ints  # Each row's leaf in the grown tree. Empty for an ensemble.
    values: Floats  # [row, width]: what an ensemble gave. Empty for one tree.
    exposure: Floats | None = None
    times: Floats | None = None

    @classmethod
    def of(cls, model: Model, grown: Tree | None, dataset: Dataset, groups: Ints | None) -> Self:
        nodes, values = np.empty(0, np.int64), np.empty((0, model.schema.width))
        groups = groups_of_copies(dataset) if groups is None else groups
        groups = np.empty(0, np.int64) if groups is None else groups.astype(np.int64)
        if grown is None:
            values = model.score_dataset(dataset).values
        else:
            nodes = TreeModel(model.schema, (grown,)).score_dataset(dataset).given.astype(np.int64)
        at_risk = dataset.exposure, dataset.times
        return cls(dataset.targets, dataset.weights, groups, nodes, values, *at_risk)

    @property
    def clusters(self) -> Ints | None:
        return self.groups if len(self.groups) else None

    def outcomes(self, schema: Schema) -> Dataset:
        """The rows as a dataset that has no features."""
        bare = Schema((), schema.targets, schema.several)
        values = np.empty((0, len(self.weights)))
        return Dataset(bare, values, self.targets, self.weights, self.exposure, self.times)

    def scored(self, model: Model, grown: Tree | None) -> Scored:
        """The values that the model gives the rows. One tree must be a pruning of `grown`."""
        if grown is None:
            return Scored(self.values, np.arange(len(self.values)))
        ids, (nodes, among) = model.tree.ids, np.unique(self.nodes, return_inverse=True)
        is_left_standing = np.isin(grown.ids, ids) | (grown.parent < 0)
        while (climbs := ~is_left_standing[nodes]).any():
            nodes[climbs] = grown.parent[nodes[climbs]]
        order = np.argsort(ids)
        return Scored(
            model.tree.value, order[ids.searchsorted(grown.ids[nodes], sorter=order)][among]
        )


def draw_share(dataset: Dataset, share: float, seed: int, groups: Ints | None) -> Flags:
    """Flag about this share of the rows, by stratum, with groups and copies kept whole.

    Each stratum leaves a group to training, so that no class is lost to it.
    """
    units = _linked(len(dataset), groups, groups_of_copies(dataset))
    sizes, strata = np.bincount(units), _strata(dataset, units)
    shuffled = np.random.RandomState(seed).permutation(len(sizes))
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    is_drawn, owed = np.zeros(len(sizes), np.bool_), 0.0
    for members in np.split(ordered, np.flatnonzero(np.diff(strata[ordered])) + 1):
        owed += share * int(sizes[members].sum())  # What one stratum cannot give, the next does.
        spared = int(dataset.schema.has_classes)
        for unit, size in zip(
            members[spared:].tolist(), sizes[members[spared:]].tolist(), strict=True
        ):
            if size <= 2 * owed:
                is_drawn[unit], owed = True, owed - size
    return is_drawn[units]


def latest_cut(times: Floats, share: float) -> float:
    """The time from which on there lies most nearly this share. Rows of one time stay together."""
    distinct, counts = np.unique(times, return_counts=True)
    later = len(times) - np.cumsum(counts)[:-1]
    return float(distinct[1 + np.abs(later - share * len(times)).argmin() if len(later) else 0])


def _linked(rows: int, groups: Ints | None, copies: Ints | None) -> Ints:
    """Number the sets of rows that are tied by a group, by a copy, or by a chain of both."""
    ties = [each for each in (groups, copies) if each is not None]
    first, before = np.arange(rows), None
    while before is None or (first != before).any():
        before = first
        for tie in ties:
            least = np.full(tie.max() + 1, rows)
            np.minimum.at(least, tie, first)
            first = least[tie]
        first = first[first]
    return np.unique(first, return_inverse=True)[1]


def _strata(dataset: Dataset, units: Ints) -> Ints:
    """Each unit's rarest class, counted from the rarest of all, or the band of its mean."""
    sizes = np.bincount(units)
    if not dataset.schema.has_classes:
        means = np.bincount(units, dataset.targets[0]) / sizes
        return np.searchsorted(np.quantile(means, np.arange(1, _BANDS) / _BANDS), means)
    starts = np.array([part.start for part in dataset.schema.outputs])
    classes = dataset.targets.astype(np.int64) + starts[:, None]
    rank = np.argsort(np.argsort(np.bincount(classes.ravel()), kind="stable"))
    strata = np.full(len(sizes), len(rank))
    np.minimum.at(strata, units, rank[classes].min(axis=0))
    return strata
