"""Growing a sum of small trees, a split at a time.

Each step makes the split that gains most, of any tree's leaf or as a new tree (Tan and others,
"Fast Interpretable Greedy-Tree Sums"). Every node adds a value of its own to the rows beneath it,
and after each split all those values are fitted again together, under a ridge.

The ridge is the noise's variance over that of a node's value, as if `_SHARING` values shared the
signal. So it is light where the features nearly settle the outcome, and otherwise heavy.

Node 0 holds every row, and the k-th split makes nodes 2k + 1 and 2k + 2.
"""

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.found import Found
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.growth.survey import Survey
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.training.boosting_losses import loss_for

_SHARING = 50
_LIGHTEST, _HEAVIEST = 1.0, 40.0  # Ridges, in units of curvature: for squared error, rows.
_NOTABLE = 1.2  # A change of ridge that is worth another fit.
# A split is on a feature that its path has tested already, or it joins another to them. Joins have
# the more chances to be lucky, so their gain counts for less.
_WITHIN, _JOINING = 0, 1
_WORTH = np.array([1, 1 / 2])
_SEARCHED = 8  # Of the openings, at each step: new ones, and those that last gained most.
_LONGEST_STEP, _CLOSE, _SETTLED, _MOST_STEPS = 2.0, 0.7, 1e-6, 25  # Of Newton's, on a log scale.
_STALE = 1.0  # How far such steps may go, in all, on one tally of the curvature.

Members = Annotated[SmallInts, "tree", "row"]  # Each row's leaf. Tree 0 is node 0 alone.


class Sum(NamedTuple):
    """A sum as it was after each number of splits."""

    found: list[Found]
    parents: list[int]  # The node that each split divides. At node 0 it begins a tree.
    members: Members
    totals: Floats  # [splits, node]: what its tree then gave the node's rows.
    ridge: float  # At the end.

    def scores(self, rows: Ints) -> Floats:
        """[splits, row]"""
        return np.asarray(sum(self.totals.T[leaves[rows]] for leaves in self.members)).T


def grow_sum(dataset: Dataset, options: GrowthOptions, max_splits: int, learned: Flags) -> Sum:
    """Grow on the `learned` rows. No path tests more than `options.max_depth` features."""
    grower = _Grower(dataset, options, max_splits, learned)
    totals = [grower.refit(_CLOSE)]
    while len(totals) <= max_splits and grower.split():
        totals.append(grower.refit(_CLOSE))
        if grower.adjust_ridge():
            totals[-1] = grower.refit(_CLOSE)
    totals[-1] = grower.refit(_SETTLED)
    table = np.array(totals)
    for split, parent in enumerate(grower.parents):  # Before it, its rows had its parent's total.
        before, left = table[: split + 1], 2 * split + 1
        before[:, left : left + 2] = before[:, [parent]] if parent else 0.0
    return Sum(grower.found, grower.parents, grower.members.copy(), table, grower.ridge)


class _Grower:
    def __init__(
        self, dataset: Dataset, options: GrowthOptions, max_splits: int, learned: Flags
    ) -> None:
        size, nodes, n_features = len(dataset), 2 * max_splits + 1, len(dataset.schema.features)
        self.found, self.parents = list[Found](), list[int]()
        self._dataset, self._loss = dataset, loss_for(dataset.schema, options.criterion)
        self._most_features, self._one_row = options.max_depth or n_features, dataset.one_row
        self.ridge = _HEAVIEST * self._one_row
        self._steps, self._weights = np.zeros(size), np.ones(size)
        options = replace(options, criterion="squared_error", max_depth=None)
        self._survey = Survey(
            dataset.with_numbers(self._steps, self._weights),
            replace(options, max_leaf_nodes=_SEARCHED),
            prepared_once(dataset, options),
        )
        # Each tree has the learned rows in an order of its own, in which a node is a range.
        self._learned = np.flatnonzero(learned).astype(np.uint32)
        count, self._everyone = len(self._learned), np.arange(size, dtype=np.uint32)
        self._rows = np.empty((max_splits + 1) * count, np.uint32)
        self._rows[:count] = self._learned
        self._starts, self._stops = np.zeros(nodes, np.int64), np.full(nodes, count)
        self._members, self._n_trees = np.zeros((max_splits + 1, size), np.int32), 1
        self._paths = np.eye(nodes)  # [node, node whose value it has]
        # An opening is a leaf with one of the two ways to split it. Unsearched, it gains infinity.
        self._allowed = np.zeros((nodes, 2, n_features), np.bool_)
        self._gains = np.full((nodes, 2), -np.inf)
        self._allowed[0, _WITHIN] = True
        self._values, self._scores = np.zeros(nodes), np.empty((1, size))
        target, weights = dataset.target[self._learned], dataset.weights[self._learned]
        self._values[0] = self._scores[:] = self._loss.start(target, weights)[0]
        self._find_steps()
        # Half of the curvature that each pair of leaves shares. It is dear, and changes slowly.
        self._shared, self._tallied = np.zeros((nodes, nodes)), np.empty(size)
        self._tally_curvature()

    @property
    def members(self) -> Members:
        return self._members[: self._n_trees]

    def refit(self, tolerance: float) -> Floats:
        """Take Newton's steps until one is this short. Return each node's total."""
        count = 2 * len(self.found) + 1
        paths, values = self._paths[:count, :count], self._values[:count]
        ridge = np.append(0.0, np.full(count - 1, self.ridge))
        is_linear, shared = self._loss.link == "identity", self._shared[:count, :count]
        for taken in range(_MOST_STEPS):
            if taken or self._moved > _STALE:
                self._tally_curvature()
            pulls = np.zeros(count)
            _tally_gradient(self.members, self._learned, self._steps, self._weights, pulls)
            curvature = paths.T @ (shared + shared.T) @ paths + np.diag(ridge)
            step = np.linalg.solve(curvature, paths.T @ pulls - ridge * values)
            length = 0.0 if is_linear else np.abs(step).max()
            self._moved += length
            values += step * (_LONGEST_STEP / max(length, _LONGEST_STEP))
            _add_up(self.members, totals := self._paths @ self._values, self._scores[0])
            self._find_steps()
            if length < tolerance:
                break
        return totals

    def adjust_ridge(self) -> bool:
        """Suit the ridge to the signal that has been found. Return whether that changed it."""
        fit = self._scores[0], self._steps, self._weights
        signal, noise = _variances(self._learned, self._dataset.weights, *fit)
        noise = noise if self._loss.link == "identity" else 1.0  # The mean fixes the variance.
        ridge = _SHARING * noise / signal if signal > 0 else _HEAVIEST
        ridge = min(max(ridge, _LIGHTEST), _HEAVIEST) * self._one_row
        if 1 / _NOTABLE < ridge / self.ridge < _NOTABLE:
            return False
        self.ridge = ridge
        return True

    def split(self) -> bool:
        """Make the best split, if there is one."""
        self._gains[0, _WITHIN], gains = np.inf, self._gains.ravel()
        waiting = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > -np.inf)]
        for first in range(0, len(waiting), _SEARCHED):
            nodes, ways = np.divmod(waiting[first : first + _SEARCHED], 2)
            ranges = self._rows, self._starts[nodes], self._stops[nodes]
            fresh = self._survey.search(*ranges, self._allowed[nodes, ways], self.ridge)
            fresh = fresh * _WORTH[ways]
            self._gains[nodes, ways] = fresh
            if fresh[best := int(fresh.argmax())] > 0:
                self._divide(int(nodes[best]), best)
                return True
        return False

    def _divide(self, parent: int, searched: int) -> None:
        left, count = 2 * len(self.found) + 1, len(self._learned)
        found = self._survey.found(searched)
        children, feature = slice(left, left + 2), int(found.splits.feature[0])
        start, stop = self._starts[parent], self._stops[parent]
        own, tested = self._rows[start:stop].copy(), self._allowed[parent, _WITHIN] & bool(parent)
        if not parent:
            start, stop = count * self._n_trees, count * (self._n_trees + 1)
            self._n_trees += 1
            # A classic card has one table for each feature.
            self._allowed[0, _WITHIN, feature] = self._most_features > 1
        sides = self._survey.sides(searched, self._everyone)
        middle = start + _move(
            self._members[start // count], parent, left, sides, own, self._rows[start:stop]
        )
        if parent:
            self._shared[parent] = self._shared[:, parent] = 0.0
        _tally_pairs(self.members, start // count, own, self._tallied, self._shared)
        self._starts[children], self._stops[children] = (start, middle), (middle, stop)
        self._paths[children] += self._paths[parent] * bool(parent)
        tested[feature] = True
        self._allowed[children] = tested, ~tested
        self._gains[parent], self._gains[children] = -np.inf, np.inf
        if tested.sum() >= self._most_features:
            self._gains[children, _JOINING] = -np.inf
        self.found.append(found)
        self.parents.append(parent)

    def _tally_curvature(self) -> None:
        self._shared[:], self._tallied[:], self._moved = 0.0, self._weights, 0.0
        for tree in range(self._n_trees):
            _tally_pairs(
                self._members[: tree + 1], tree, self._learned, self._tallied, self._shared
            )

    def _find_steps(self) -> None:
        means = self._loss.means(self._scores)
        curvature = self._loss.curvature(means)
        np.divide(self._dataset.targets - means, curvature, out=self._steps[None])
        np.multiply(curvature, self._dataset.weights, out=self._weights[None])


@kernel
def _variances(
    rows: Indices, weights: Floats, scores: Floats, steps: Floats, curvatures: Floats
) -> tuple[float, float]:
    """Of the scores as they would be with no ridge, and of what they leave unexplained."""
    weight = mean = curvature = centre = 0.0
    for row in rows:
        weight, mean = weight + weights[row], mean + weights[row] * scores[row]
        curvature, centre = curvature + curvatures[row], centre + curvatures[row] * scores[row]
    mean, centre = mean / weight, centre / curvature
    spread = noise = pull = resistance = 0.0
    for row in rows:
        spread += weights[row] * (scores[row] - mean) ** 2
        noise += weights[row] * steps[row] ** 2
        pull += curvatures[row] * (scores[row] - centre) * steps[row]
        resistance += curvatures[row] * (scores[row] - centre) ** 2
    stretch = 1 + pull / resistance if resistance > 0 else 1.0  # One of Newton's steps.
    return stretch**2 * spread / weight, noise / weight


@kernel
def _tally_gradient(
    members: Members, rows: Indices, steps: Floats, weights: Floats, pulls: Floats
) -> None:
    for row in rows:
        pull = weights[row] * steps[row]
        for tree in range(unsigned(len(members))):
            pulls[unsigned(members[tree, row])] += pull


@kernel
def _tally_pairs(
    members: Members, own: int, rows: Indices, weights: Floats, shared: Floats
) -> None:
    """Add each row's weight where its leaf in one tree meets its leaf in each."""
    for row in rows:
        leaf, weight = unsigned(members[own, row]), weights[row]
        for tree in range(unsigned(len(members))):
            shared[leaf, unsigned(members[tree, row])] += weight / 2 if tree == own else weight


@kernel
def _add_up(members: Members, totals: Floats, scores: Floats) -> None:
    for row in range(unsigned(len(scores))):
        scores[row] = 0.0
    for tree in range(unsigned(len(members))):
        for row in range(unsigned(len(scores))):
            scores[row] += totals[unsigned(members[tree, row])]


@kernel
def _move(
    leaves: SmallInts, parent: int, left: int, sides: Indices, rows: Indices, divided: Indices
) -> int:
    """Move a node's members to its children, and its rows to their sides. Count the left's."""
    for row in range(unsigned(len(leaves))):
        leaves[row] = left + sides[row] if leaves[row] == parent else leaves[row]
    on_left = 0
    for row in rows:
        on_left += sides[row] == 0
    first, second = 0, on_left
    for row in rows:
        divided[second if sides[row] else first] = row
        first, second = first + (sides[row] == 0), second + (sides[row] != 0)
    return on_left
