"""What lookahead minimises: the loss of a tree's decisions, or for a regression its cost."""

from dataclasses import dataclass

import numpy as np

from espalier.engine.arrays import Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.decision import Decision
from espalier.engine.diagnostics.losses import Metric, row_losses
from espalier.engine.growth.losses import true_shares
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.tree import Tree

_TIE_BREAK = 1e-7  # Between equal losses, the purer leaves win.


@dataclass(frozen=True)
class Objective:
    dataset: Dataset
    options: GrowthOptions
    class_factors: Floats | None  # The altered priors that the dataset's weights carry.

    def of(self, value: Floats, weight: Floats, cost: Floats) -> Floats:
        """For each node as a leaf."""
        schema, decision = self.dataset.schema, Decision(loss=self.options.loss)
        if not schema.has_classes:
            return cost.copy()
        totals, loss = value * weight[:, None], _TIE_BREAK * cost
        if self.class_factors is not None:
            totals, value = totals / self.class_factors, true_shares(value, self.class_factors)
        for part in schema.outputs:
            costs = decision.costs(part.stop - part.start).T[decision.classes(value[:, part])]
            loss = loss + (totals[:, part] * costs).sum(axis=1) / len(schema.outputs)
        return loss

    def of_nodes(self, tree: Tree) -> Floats:
        _, _, weight, impurity, _ = tree.statistics
        return self.of(tree.value, weight, weight * impurity)

    def of_rows(self, tree: Tree, leaves: Indices, rows: Ints) -> Floats:
        dataset, value, weights = self.dataset, tree.value, self.dataset.weights[rows]
        if self.class_factors is not None:
            value = true_shares(value, self.class_factors)
            weights = weights / self.class_factors[dataset.target[rows].astype(np.int64)]
        metric: Metric = "error" if dataset.schema.has_classes else "squared_error"
        if self.options.criterion == "absolute_error":
            metric = "absolute_error"
        return weights * row_losses(value, dataset, metric, Decision(loss=self.options.loss))(
            leaves, rows
        )

    def price_of_a_leaf(self, greedy: Tree) -> float:
        """Low enough that lookahead grows more leaves than `greedy` has, to choose among."""
        own = self.of_nodes(greedy)
        savings = own[greedy.split_nodes] - own[1::2] - own[2::2]
        worthwhile = savings[savings > 100 * _TIE_BREAK * own[0]]
        return float(worthwhile.min() / 2 if len(worthwhile) else 100 * _TIE_BREAK * own[0])
