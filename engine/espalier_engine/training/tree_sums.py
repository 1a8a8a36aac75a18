"""Growing a sum of small trees, a split at a time.

Each step makes the split that gains most, of any tree's leaf or as a new tree (Tan and others,
"Fast Interpretable Greedy-Tree Sums"). Every node adds a value of its own to the rows beneath it,
and after each split all those values take one Newton step together, under a ridge.

Node 0 holds every row, and the k-th split makes nodes 2k + 1 and 2k + 2.
"""

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.found import Found, join_found
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.growth.survey import Survey
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.training.boosting_losses import loss_for

K = dict(stale=4, ridge=10.0, rreg=10.0, exact=0, new=1.0)
_LAST_STEPS = 4

Members = Annotated[SmallInts, "tree", "row"]  # Each row's leaf. Tree 0 is node 0 alone.


class Sum(NamedTuple):
    """A sum as it was after each number of splits."""

    found: list[Found]
    parents: list[int]  # The node that each split divides. At node 0 it begins a tree.
    trees: list[int]  # The tree of each split.
    members: Members
    totals: Floats  # [splits, node]: what a leaf's rows then scored by its tree.

    def scores(self, splits: int, rows: Ints) -> Floats:
        return np.asarray(self.totals[splits][self.members[:, rows]].sum(axis=0))


def grow_sum(
    dataset: Dataset, options: GrowthOptions, max_splits: int, most_features: int, learned: Flags
) -> Sum:
    """Grow on the `learned` rows. No leaf's path tests more than `most_features` features."""
    grower = _Grower(dataset, options, max_splits, learned)
    totals = [grower.refit()]
    while len(totals) <= max_splits and grower.split(most_features):
        totals.append(grower.refit())
    for _ in range(_LAST_STEPS * dataset.schema.has_classes):
        totals[-1] = grower.refit()
    return grower.finished(totals)


class _Grower:
    def __init__(
        self, dataset: Dataset, options: GrowthOptions, max_splits: int, learned: Flags
    ) -> None:
        size, nodes = len(dataset), 2 * max_splits + 1
        self._dataset, self._loss = dataset, loss_for(dataset.schema, options.criterion)
        self._ridge = K["ridge" if dataset.schema.has_classes else "rreg"] * dataset.one_row
        self._steps, self._weights = np.zeros(size), np.ones(size)
        options = replace(
            options, criterion="squared_error", loss=None, l2=self._ridge, max_leaf_nodes=nodes
        )
        regression = dataset.with_numbers(self._steps, self._weights)
        self._survey = Survey(regression, options, prepared_once(dataset, options))
        self._learned = np.flatnonzero(learned).astype(np.uint32)
        self._everyone = np.arange(size, dtype=np.uint32)
        count = len(self._learned)
        self._rows = np.empty((max_splits + 1) * count, np.uint32)
        self._rows[:count] = self._learned
        self._members = np.zeros((max_splits + 1, size), np.int32)
        self._starts, self._stops = np.zeros(nodes, np.int64), np.full(nodes, count)
        self._tree, self._n_trees, self._n_nodes = np.zeros(nodes, np.int64), 1, 1
        self._paths = np.eye(nodes)
        self._tested = np.zeros((nodes, len(dataset.schema.features)), np.bool_)
        self._allowed = ~self._tested
        self._gains = np.full(nodes, -np.inf)
        self._values, self._scores = np.zeros(nodes), np.empty((1, size))
        rows = self._learned
        (start,) = self._loss.start(dataset.target[rows], dataset.weights[rows], np.zeros(count))
        self._values[0] = self._scores[:] = start
        self._found, self._parents = list[Found](), list[int]()
        self._find_steps()

    def _find_steps(self) -> None:
        means = self._loss.means(self._scores)
        curvature = self._loss.curvature(means)
        np.divide(self._dataset.targets - means, curvature, out=self._steps[None])
        np.multiply(curvature, self._dataset.weights, out=self._weights[None])

    def refit(self) -> Floats:
        count, members = self._n_nodes, self._members[: self._n_trees]
        shared, pulls = np.zeros((count, count)), np.zeros(count)
        _tally_leaves(members, self._learned, self._steps, self._weights, shared, pulls)
        paths, values = self._paths[:count, :count], self._values[:count]
        penalty = np.full(count, self._ridge)
        penalty[0] = 0.0
        self._curvature = curvature = paths.T @ (shared + shared.T) @ paths + np.diag(penalty)
        values += np.linalg.solve(curvature, paths.T @ pulls - penalty * values)
        totals = self._paths @ self._values
        _add_up(members, totals, self._scores[0])
        self._find_steps()
        return totals

    def split(self, most_features: int) -> bool:
        gains = self._gains
        gains[0] = np.inf
        nodes = np.argsort(-gains, kind="stable")[: 3 + K["stale"]]
        nodes = nodes[gains[nodes] > -np.inf]
        ranges = self._rows, self._starts[nodes], self._stops[nodes]
        gains[nodes] = fresh = self._survey.search(*ranges, self._allowed[nodes])
        fresh = fresh * np.where(nodes == 0, K["new"], 1)
        if K["exact"]:
            fresh = fresh.copy()
            inverse, count = np.linalg.inv(self._curvature), self._n_nodes
            for place in np.argsort(-fresh)[: K["exact"]]:
                if fresh[place] > 0:
                    own = self._rows[ranges[1][place] : ranges[2][place]]
                    side = self._survey.sides(place, own)
                    w, m = self._weights[own], self._members[: self._n_trees, own]
                    B = np.bincount((m * 2 + side).ravel(), np.tile(w, len(m)), 2 * count).reshape(-1, 2)
                    B = self._paths[:count, :count].T @ B
                    r, h = np.bincount(side, w * self._steps[own], 2), B[0] + self._ridge
                    plain = (r * r / h).sum() - r.sum() ** 2 / (h.sum() - self._ridge)
                    fresh[place] += r @ np.linalg.solve(np.diag(h) - B.T @ inverse @ B, r) - plain
        if not fresh[place := int(fresh.argmax())] > 0:
            return False
        parent, left, found = int(nodes[place]), self._n_nodes, self._survey.found(place)
        tree, start, stop = self._tree[parent], self._starts[parent], self._stops[parent]
        own, feature, children = self._rows[start:stop], found.splits.feature[0], [left, left + 1]
        if not parent:
            tree, self._n_trees = self._n_trees, self._n_trees + 1
            start, stop = tree * len(own), (tree + 1) * len(own)
            self._allowed[0, feature] = most_features > 1
        sides, line = self._survey.sides(place, self._everyone), self._members[tree]
        middle = start + _divide(line, parent, left, sides, own.copy(), self._rows[start:stop])
        self._starts[children], self._stops[children] = (start, middle), (middle, stop)
        self._tree[children], self._n_nodes = tree, left + 2
        self._paths[children] += self._paths[parent] * (parent > 0)
        self._tested[children] = self._tested[parent]
        self._tested[children, feature] = True
        if self._tested[left].sum() >= most_features:
            self._allowed[children] = self._tested[left]
        gains[parent], gains[children] = -np.inf, np.inf
        self._found.append(found)
        self._parents.append(parent)
        return True

    def finished(self, totals: list[Floats]) -> Sum:
        table = np.array(totals)
        for split, parent in enumerate(self._parents):  # Before a split, its rows had its value.
            table[: split + 1, 2 * split + 1 : 2 * split + 3] = table[: split + 1, [parent]] * (parent > 0)
        trees = self._tree[1 : self._n_nodes : 2].tolist()
        return Sum(self._found, self._parents, trees, self._members[: self._n_trees].copy(), table)


@kernel
def _tally_leaves(
    members: Members, rows: Indices, steps: Floats, weights: Floats, shared: Floats, pulls: Floats
) -> None:
    """Add up each leaf's gradient, and half the curvature that each pair of leaves shares."""
    for row in rows:
        weight = weights[row]
        for tree in range(unsigned(len(members))):
            leaf = unsigned(members[tree, row])
            pulls[leaf] += weight * steps[row]
            line = shared[leaf]
            line[leaf] += weight / 2
            for other in range(tree):
                line[unsigned(members[other, row])] += weight


@kernel
def _add_up(members: Members, totals: Floats, scores: Floats) -> None:
    for row in range(unsigned(len(scores))):
        scores[row] = 0.0
    for line in members:
        for row in range(unsigned(len(scores))):
            scores[row] += totals[unsigned(line[row])]


@kernel
def _divide(
    line: SmallInts, parent: int, left: int, sides: Indices, rows: Indices, divided: Indices
) -> int:
    """Move a node's members to its children, and its rows to their sides. Count the left's."""
    for row in range(unsigned(len(line))):
        line[row] = left + sides[row] if line[row] == parent else line[row]
    on_left = 0
    for row in rows:
        on_left += sides[row] == 0
    first, second = 0, on_left
    for row in rows:
        divided[second if sides[row] else first] = row
        first, second = first + (sides[row] == 0), second + (sides[row] != 0)
    return on_left
