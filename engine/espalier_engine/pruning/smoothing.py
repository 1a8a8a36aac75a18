"""The values that a tree serves: its nodes' own, shrunk and then put in order.

Hierarchical shrinkage damps each step from a node to its child by the node's size:

    value = root + Σ (child − parent) ÷ (1 + strength ÷ parent's weight)

A rate has no bound, and a leaf with little exposure may have any. So each node is given credibility
by its own exposure, against as much of its parent's as would bring `strength` claims:

    rate = (claims + strength) ÷ (exposure + strength ÷ parent's rate)

Either way, a node's value depends on its ancestors alone, so shrinking and pruning commute.
Monotonic constraints bind leaves to each other, so they are met last, on the pruned tree.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier_engine.pruning.isotonic import constrained
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.kernel import kernel
from espalier_engine.trees.tree import Tree

_STRENGTHS = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0)

_ROUNDING = 1e-9


class Smoothing(NamedTuple):
    """The shrinkage and the monotonic constraints that give a tree its served values."""

    strength: float = 0.0  # In rows, or for rates in claims.
    one_row: float = 1.0  # The weight of one.
    trends: tuple[int, ...] = ()
    of_rates: bool = False

    @property
    def strengths(self) -> tuple[float, ...]:
        """The strengths for "auto" to try. Rates omit 0, which could leave a rate of 0."""
        return _STRENGTHS[self.of_rates :]

    def of(self, tree: Tree) -> Tree:
        """The tree as it is served, worked out afresh from what its nodes observed."""
        return constrained(replace(tree, value=self.shrunk(tree)), self.trends)

    def shrunk(self, tree: Tree, nodes: Ints | None = None) -> Floats:
        """The shrunk values of these nodes, or of all, before any constraint."""
        _, observed, weight, *_ = tree.statistics
        if not self.strength:
            return observed if nodes is None else observed[nodes]
        nodes = np.arange(len(tree)) if nodes is None else nodes
        if self.of_rates:
            rates = observed[:, 0].copy()
            _give_credibility(rates, weight, tree.parent, self.strength * self.one_row)
            return rates[nodes, None]
        damping = weight / (weight + self.strength * self.one_row)
        relative = damping / np.append(1.0, damping[tree.parent[1:]])
        shrunk = np.empty((len(nodes), observed.shape[1]))
        _shrink(observed, tree.parent, relative, nodes, shrunk)
        return shrunk

    def pooled(self, tree: Tree) -> Flags:
        """The nodes of a served tree whose values a constraint has moved."""
        if not any(self.trends):
            return np.zeros(len(tree), np.bool_)
        own = self.shrunk(tree)[:, -1]
        return np.asarray(np.abs(tree.value[:, -1] - own) > _ROUNDING * np.abs(own).max())


@kernel
def _shrink(value: Floats, parent: Ints, damping: Floats, nodes: Ints, shrunk: Floats) -> None:
    """Pull each node's value toward its ancestors', in steps that even rounded never overshoot."""
    for place in range(len(nodes)):
        for output in range(value.shape[1]):
            own, above = value[nodes[place], output], parent[nodes[place]]
            while above >= 0:
                anchor = value[above, output]
                pulled = anchor + damping[above] * (own - anchor)
                own = min(max(pulled, min(anchor, own)), max(anchor, own))
                above = parent[above]
            shrunk[place, output] = own


@kernel
def _give_credibility(rates: Floats, exposure: Floats, parent: Ints, claims: float) -> None:
    for node in range(1, len(rates)):
        prior = rates[parent[node]]
        rates[node] = (
            prior * (rates[node] * exposure[node] + claims) / (prior * exposure[node] + claims)
        )
