"""Drift from training: the population stability index, and its significance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier_engine.data.profile import Profile, count_bins
from espalier_engine.data.schema import Feature
from espalier_engine.data.sparse import Held
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Indices, Ints
from espalier_engine.trees.tree import Tree

NOTABLE = 0.1
FALSE_ALARMS = 0.01  # For all the comparisons of one table together.
_BINS = 20


class Drift(NamedTuple):
    psi: float
    p_value: float

    def is_alarming(self, comparisons: int) -> bool:
        return self.psi >= NOTABLE and self.p_value < FALSE_ALARMS / comparisons


def feature_drift(
    feature: Feature, profile: Profile, held: Held, unseen: Sequence[int] = ()
) -> Drift:
    """One feature's drift. `unseen` counts each new level's rows, which are held as gaps."""
    values, times = held.tally()
    counts = np.array([profile.counts, count_bins(feature, profile.edges, values, times)])
    counts[1, -1], new = held.size - times.sum(), list(unseen)
    if feature.low is not None and feature.high is not None:  # A bin beyond each end of the range.
        new = [int(times[values < feature.low].sum()), int(times[values > feature.high].sum())]
        counts[1, 0] -= new[0]
        counts[1, -2] -= new[1]
    levels = np.column_stack([counts[:, :-1], *([0, rows] for rows in new)])
    if feature.levels and levels.shape[1] > _BINS:
        # By both tables alike. Training's commonest levels would seem to wane in any other.
        totals, jitter = levels.sum(axis=0), np.random.RandomState(0).rand(levels.shape[1])
        commonest = np.argsort(jitter - totals)
        levels = _pooled(levels[:, commonest], totals[commonest])
    return _compare(np.column_stack([levels, counts[:, -1] - [0, sum(unseen)]]))


def leaf_drift(model: Model, leaves: Indices) -> Drift:
    """The drift in the rows' leaves. Neighbours are pooled, as a small leaf fits its own rows."""
    counts = np.array([model.support, np.bincount(leaves, minlength=len(model.tree))])
    counts = counts[:, _left_to_right(model.tree)]
    return _compare(_pooled(counts, counts[0]) if model.tree.n_leaves > _BINS else counts)


def _pooled(counts: Ints, sizes: Ints) -> Ints:
    """Merge runs of bins into bins of about the same size."""
    runs = (np.cumsum(sizes) - sizes) * _BINS // max(sizes.sum(), 1)
    return np.add.reduceat(counts, np.unique(runs, return_index=True)[1], axis=1)


def _left_to_right(tree: Tree) -> list[int]:
    left, is_split = tree.left.tolist(), tree.is_split.tolist()
    waiting, leaves = [0], []
    while waiting:
        if is_split[node := waiting.pop()]:
            waiting += [left[node] + 1, left[node]]
        else:
            leaves.append(node)
    return leaves


def _compare(counts: Ints) -> Drift:
    """The drift in `counts`, [training or new, bin]. The p-value is a G-test's Chernoff bound."""
    counts = counts[:, counts.any(axis=0)]
    sizes, freedom = counts.sum(axis=1, keepdims=True), counts.shape[1] - 1
    expected = sizes * counts.sum(axis=0) / counts.sum()
    # An empty bin counts as half a row, or as its expected count if that is less.
    old, new = (filled := np.where(counts, counts, np.minimum(expected, 0.5))) / sizes
    g = 2 * float((counts * np.log(filled / expected)).sum())
    is_rare = g > freedom > 0
    p_value = math.exp((freedom * (1 + math.log(g / freedom)) - g) / 2) if is_rare else 1.0
    return Drift(float(((new - old) * np.log(new / old)).sum()), p_value)
