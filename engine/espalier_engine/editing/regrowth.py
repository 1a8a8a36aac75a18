"""Growing branches again, each as training would on its rows alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from espalier_engine.growth.grower import grow
from espalier_engine.runtime.arrays import Ints
from espalier_engine.training.folds import Dependence
from espalier_engine.training.recipe import PRUNING_FOLDS
from espalier_engine.training.shaping import without_limits
from espalier_engine.training.study import Study
from espalier_engine.training.train import train_tree
from espalier_engine.trees.tree import Tree


def grown_by_depth(study: Study, rows: Ints, depth: int) -> Tree:
    """A branch of so many levels, whatever the recipe says of size."""
    growth = replace(without_limits(study.recipe.growth), max_depth=depth)
    return grow(study.weighted.take(rows), growth, study.threads)


def grown_by_recipe(study: Study, sides: Sequence[Ints], depth: int, others: int) -> list[Tree]:
    """A branch for each set of rows, at this depth of a tree that has so many other leaves."""
    budget = study.recipe.growth.max_leaf_nodes
    if budget is None:
        return [_alone(study, rows, depth, None) for rows in sides]
    spare = max(budget - others - len(sides), 0)
    branches = [_alone(study, rows, depth, spare + 1) for rows in sides]
    # Best first, a split waits for those above it. So the spare splits are dealt in that order.
    waits = [each.capped_by_ancestors(each.statistics.gain) for each in branches]
    owners = np.repeat(np.arange(len(sides)), [len(each) for each in waits])
    dealt = owners[np.argsort(-np.concatenate(waits), kind="stable")[:spare]]
    shares = np.bincount(dealt, minlength=len(sides)).tolist()
    return [
        branch if share == len(wait) else _alone(study, rows, depth, share + 1)
        for rows, branch, wait, share in zip(sides, branches, waits, shares, strict=True)
    ]


def _alone(study: Study, rows: Ints, depth: int, leaves: int | None) -> Tree:
    recipe, growth, weights = study.recipe, study.recipe.growth, study.weighted.weights
    levels = None if growth.max_depth is None else growth.max_depth - depth
    if levels is not None and levels < 1:
        levels, leaves = 1, 1
    scale = weights.sum() / weights[rows].sum()  # These prices are for the whole tree's weight.
    growth = replace(
        growth,
        max_depth=levels,
        max_leaf_nodes=leaves,
        ccp_alpha=growth.ccp_alpha * scale,
        min_impurity_decrease=growth.min_impurity_decrease * scale,
    )
    if not recipe.prune or leaves == 1:
        return grow(study.weighted.take(rows), growth, study.threads)
    dependence = Dependence._make(
        each if each is None else each[rows] for each in recipe.dependence
    )
    own = replace(recipe, growth=growth, dependence=dependence, shaping=None)
    alone = Study(study.dataset.take(rows), own, study.threads)
    if folds := alone.deal(None, recipe.folds or PRUNING_FOLDS):
        return train_tree(alone, folds).model.tree
    return _alone(study, rows, depth, 1)  # No row can be held out to speak for a split.
