"""The exact weakest-link path.

Each split has an alpha at which it collapses. Pruning at any alpha is then a filter. A split that
was set by hand has an infinite one, and so outlasts every price.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.model.decision import Decision, Loss
from espalier_engine.runtime.arrays import Floats, Ints, SmallInts
from espalier_engine.runtime.kernel import inlined, kernel, signed
from espalier_engine.trees.tree import Tree

CostName = Literal["impurity", "error"]
Alpha = TypeVar("Alpha", float, Floats)

_SAME = 1e-10  # Figures closer than this share of their size differ by rounding alone.
_ANY_PRICE = 1e300


class Cost(NamedTuple):
    """The cost that pruning weighs against leaves: impurity, or the loss of the best class."""

    name: CostName = "impurity"
    outputs: tuple[slice, ...] = ()
    loss: Loss | None = None


IMPURITY = Cost()


def cost_of(name: CostName, schema: Schema, loss: Loss | None = None) -> Cost:
    counts_errors = name == "error" and schema.has_classes
    return Cost(name, schema.outputs, loss) if counts_errors else Cost(name)


@dataclass(frozen=True)
class PruningPath:
    """A tree's nested subtrees: step `i` is the best from `alphas[i]` up to the next alpha."""

    tree: Tree
    cost: Cost
    collapse: Floats  # For each split, the alpha from which it is gone.
    alphas: Floats
    leaves: Ints
    total_costs: Floats

    def step_at(self, alpha: float) -> int:
        return int(np.searchsorted(self.alphas, with_tolerance(alpha), side="right")) - 1

    def step_within(self, max_leaves: int) -> int:
        """The largest subtree with at most so many leaves, or else the smallest."""
        return int(np.argmax(self.leaves <= max(max_leaves, self.leaves[-1])))

    def step_holding(self, pruned: Tree) -> int:
        """The smallest subtree that has every split of this pruning of the tree."""
        is_kept = np.isin(self.tree.ids[self.tree.is_split], pruned.ids[pruned.is_split])
        return max(int(self.alphas.searchsorted(self.collapse[is_kept].min(initial=np.inf))) - 1, 0)

    def subtree(self, step: int) -> Tree:
        return self.tree.with_splits(self.collapse > self.alphas[step])

    def typical_alphas(self) -> Floats:
        """One alpha to stand for each step's range: the geometric mean of its ends."""
        roots = np.sqrt(self.alphas)
        return np.append(roots[:-1] * roots[1:], _ANY_PRICE)


def with_tolerance(alpha: Alpha) -> Alpha:
    """`alpha` raised to allow for rounding. A split goes when its own alpha is at most this."""
    return alpha * (1 + _SAME / 2)


def weakest_link_path(tree: Tree, cost: Cost = IMPURITY) -> PruningPath:
    """Find the tree's nested subtrees, and the alpha at which each becomes the best."""
    collapse, gains = collapse_alphas(tree, cost), _gains(tree, cost)
    order = np.argsort(collapse, kind="stable")[: np.isfinite(collapse).sum()]
    rising = np.concatenate([[0.0], collapse[order]])
    is_new = np.concatenate([[True], rising[1:] > rising[:-1] * (1 + _SAME)])
    alphas, step = rising[is_new], (np.cumsum(is_new) - 1)[1:]
    collapse[order] = alphas[step]
    leaves = tree.n_leaves - np.cumsum(np.bincount(step, minlength=len(alphas)))
    unpruned = _costs(tree, cost)[~tree.is_split].sum()
    costs = unpruned + np.cumsum(np.bincount(step, gains[order], len(alphas)))
    return PruningPath(tree, cost, collapse, alphas, leaves, costs / tree.statistics.weight[0])


def prune_at(tree: Tree, alpha: float, cost: Cost = IMPURITY) -> Tree:
    gain = tree.statistics.gain
    if alpha == 0 and cost == IMPURITY and np.count_nonzero(gain) == len(gain):
        return tree
    return tree.with_splits(collapse_alphas(tree, cost) > with_tolerance(alpha))


def collapse_alphas(tree: Tree, cost: Cost) -> Floats:
    """For each split, the alpha from which it is pruned away."""
    gains = _gains(tree, cost) / tree.statistics.weight[0]
    gains[tree.is_pinned] = np.inf
    alphas, count = np.empty(len(gains)), len(gains)
    links = np.full((3, count), -1, np.int32)
    _pool_branches(tree.split_nodes, gains, np.ones(count), alphas, links[0], links[1], links[2])
    return tree.capped_by_ancestors(alphas)


def _risks(tree: Tree, cost: Cost) -> list[Floats]:
    decision = Decision(loss=cost.loss)
    return [decision.risks(tree.statistics.observed[:, part]) for part in cost.outputs]


def _costs(tree: Tree, cost: Cost) -> Floats:
    per_row = tree.statistics.impurity
    if cost.outputs:
        per_row = np.mean([risks.min(axis=1) for risks in _risks(tree, cost)], axis=0)
    return tree.statistics.weight * per_row


def _gains(tree: Tree, cost: Cost) -> Floats:
    if not cost.outputs:
        return tree.statistics.gain
    # What each child saves by leaving its parent's class: exactly 0 when it keeps it.
    saved = np.zeros(len(tree) - 1)
    for risks in _risks(tree, cost):
        inherited = risks[np.arange(1, len(tree)), risks.argmin(axis=1)[tree.parent[1:]]]
        lead = inherited - risks[1:].min(axis=1)
        saved += np.where(lead > _SAME * inherited, lead, 0.0) * tree.statistics.weight[1:]
    return (saved[::2] + saved[1::2]) / len(cost.outputs)


@inlined
def _merge(first: int, second: int, key: Floats, near: SmallInts, far: SmallInts) -> int:
    """Join two skew heaps with the largest key on top. -1 is the empty heap."""
    top = tail = -1
    while first >= 0:
        if second >= 0 and key[second] > key[first]:
            first, second = second, first
        if tail < 0:
            top = first
        else:
            near[tail] = first
        if second < 0:
            return top
        tail, first = first, far[first]
        far[tail] = near[tail]
    if tail < 0:
        return second
    near[tail] = second
    return top


@kernel
def _pool_branches(
    split_nodes: Ints,
    gain: Floats,
    size: Floats,
    alpha: Floats,
    below: SmallInts,
    near: SmallInts,
    far: SmallInts,
) -> None:
    """From the leaves up, find the alpha at which each split would go if it were the root.

    A split outlasts its own gain by pooling with the branches below it that gain more a split.
    Those wait in a heap for each subtree, and each is pooled once, which makes O(n log n).
    """
    for split in range(len(split_nodes) - 1, -1, -1):
        heap = signed(below[split])
        while heap >= 0 and alpha[heap] > gain[split] / size[split]:
            gain[split] += gain[heap]
            size[split] += size[heap]
            heap = _merge(signed(near[heap]), signed(far[heap]), alpha, near, far)
        alpha[split] = gain[split] / size[split]
        if split:
            near[split] = heap  # What is left below gains no more than this split's pool.
            above = (split_nodes[split] - 1) // 2
            below[above] = _merge(signed(below[above]), split, alpha, near, far)
