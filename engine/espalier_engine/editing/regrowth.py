"""Growing branches again, each as training would on its rows alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.arrays import Ints
from espalier_engine.training.shaping import without_limits
from espalier_engine.training.study import Study
from espalier_engine.trees.tree import Tree


def grown_by_depth(study: Study, rows: Ints, depth: int) -> Tree:
    """A branch of so many levels, whatever the recipe says of size."""
    growth = replace(without_limits(study.recipe.growth), max_depth=depth)
    return grow(study.weighted.take(rows), growth, study.threads)


def grown_by_recipe(
    study: Study, sides: Sequence[Ints], depth: int, others: int, alpha: float
) -> list[Tree]:
    """A branch for each set of rows, at this depth of a tree that has so many other leaves."""
    growth = replace(study.recipe.growth, ccp_alpha=max(study.recipe.growth.ccp_alpha, alpha))
    budget = growth.max_leaf_nodes
    if growth.max_depth is not None:
        budget = budget if depth < growth.max_depth else 1
        growth = replace(growth, max_depth=max(growth.max_depth - depth, 1))
    if budget is None:
        return [_alone(study, growth, rows, None) for rows in sides]
    spare = max(budget - others - len(sides), 0)
    branches = [_alone(study, growth, rows, spare + 1) for rows in sides]
    # Best first, a split waits for those above it. So the spare splits are dealt in that order.
    waits = [each.capped_by_ancestors(each.statistics.gain) for each in branches]
    owners = np.repeat(np.arange(len(sides)), [len(each) for each in waits])
    dealt = owners[np.argsort(-np.concatenate(waits), kind="stable")[:spare]]
    shares = np.bincount(dealt, minlength=len(sides)).tolist()
    return [
        branch if share == len(wait) else _alone(study, growth, rows, share + 1)
        for rows, branch, wait, share in zip(sides, branches, waits, shares, strict=True)
    ]


def _alone(study: Study, growth: GrowthOptions, rows: Ints, leaves: int | None) -> Tree:
    weights = study.weighted.weights
    scale = weights.sum() / weights[rows].sum()  # These prices are for the whole tree's weight.
    own = replace(
        growth,
        max_leaf_nodes=leaves,
        ccp_alpha=growth.ccp_alpha * scale,
        min_impurity_decrease=growth.min_impurity_decrease * scale,
    )
    return grow(study.weighted.take(rows), own, study.threads)
