"""What lookahead minimises: the loss of a tree's decisions, or for a regression its cost."""

from dataclasses import dataclass

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.priors import true_shares
from espalier_engine.metrics.losses import default_metric, row_losses
from espalier_engine.model.decision import Decision
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.trees.tree import Tree

_TIE_BREAK = 1e-7  # Between equal losses, the purer leaves win.


@dataclass(frozen=True)
class Objective:
    """The objective of nodes and of held-out rows, for one dataset and its options."""

    dataset: Dataset
    options: GrowthOptions
    class_factors: Floats | None  # The altered priors that the dataset's weights carry.

    def of(self, value: Floats, weight: Floats, cost: Floats) -> Floats:
        """The objective of each node as a leaf."""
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
        """The weighted loss of each of these rows, at its leaf."""
        dataset, value, weights = self.dataset, tree.value, self.dataset.weights[rows]
        if self.class_factors is not None:
            value = true_shares(value, self.class_factors)
            weights = weights / self.class_factors[dataset.target[rows].astype(np.int64)]
        schema = dataset.schema
        metric = "error" if schema.has_classes else default_metric(schema, self.options.criterion)
        losses = row_losses(value, dataset, metric, Decision(loss=self.options.loss))
        return weights * losses(leaves, rows)

    def price_of_a_leaf(self, greedy: Tree) -> float:
        """A price low enough that lookahead grows more leaves than `greedy`, to choose among."""
        own = self.of_nodes(greedy)
        savings = own[greedy.split_nodes] - own[1::2] - own[2::2]
        worthwhile = savings[savings > 100 * _TIE_BREAK * own[0]]
        return float(worthwhile.min() / 2 if len(worthwhile) else 100 * _TIE_BREAK * own[0])
