"""A model's recipe followed again on each fold: as it was, and at each depth."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.metrics.losses import Metric, row_losses
from espalier_engine.metrics.scores import Metrics, by_target, metrics_of, of_each_target
from espalier_engine.model.decision import HeldOut
from espalier_engine.pruning.curve import Trial, route_held_out
from espalier_engine.pruning.path import PruningPath, prune_at
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Ints
from espalier_engine.training.folds import Folds
from espalier_engine.training.study import Finish, Remark, Study
from espalier_engine.training.train import Fit
from espalier_engine.trees.tree import Tree

_DEEPEST = 30
_CURVE_POINTS = 100
_MOSTLY = 0.75  # Of a node's rows.


class Refits(NamedTuple):
    trials: list[Trial]  # Pruned, snipped and smoothed as the model was.
    unpruned: list[Trial]
    path: PruningPath
    step: int  # The smallest subtree on the path that holds the model's tree.


def refit(fit: Fit, path: PruningPath, study: Study, folds: Folds) -> Refits:
    """Grow a tree for each fold, and finish it as this one was. `path` is the grown tree's."""
    tree, pruning = fit.model.tree, fit.pruning
    trials = unpruned = study.trials(folds)
    step = path.step_holding(tree)
    if pruning and pruning["alpha"] is not None:
        step = path.step_at(pruning["alpha"])
    if pruning:
        alpha = float(path.typical_alphas()[step])
        trials = [each._replace(tree=prune_at(each.tree, alpha, path.cost)) for each in trials]
    if pruning and "nodes" in pruning:
        message = (
            "This tree was snipped by hand. Each fold's tree is snipped where it holds the same "
            "rows, and whoever chose the snips had seen them all. Send other rows to /evaluate."
        )
        study.remarks.append(Remark(code="snipped_by_hand", message=message))
        whole, leaves = path.subtree(step), fit.model.score_dataset(study.dataset).given
        is_snip = np.isin(tree.ids, whole.ids[whole.is_split])
        snips = np.where(is_snip[leaves], leaves.astype(np.int64), -1)
        trials = [t._replace(tree=_snipped_alike(t.tree, study.dataset, snips)) for t in trials]
    return Refits(study.finished(trials, Finish(fit.finish.shrinkage)), unpruned, path, step)


def _snipped_alike(tree: Tree, dataset: Dataset, snip_of_row: Ints) -> Tree:
    """Repeat another tree's snips: a node whose rows lie mostly in one of them becomes a leaf.

    `snip_of_row` is -1 for a row that is in none.
    """
    leaves = Router(tree).route_dataset(dataset).astype(np.int64)
    rows, wanted = tree.summed(np.bincount(leaves, minlength=len(tree))), tree.is_split.copy()
    for snip in np.unique(snip_of_row[snip_of_row >= 0]):
        within = tree.summed(np.bincount(leaves[snip_of_row == snip], minlength=len(tree)))
        wanted &= within < _MOSTLY * rows
    return tree.with_splits(wanted[tree.is_split])


def pruning_curve(
    refits: Refits, shrinkage: float, study: Study, metric: Metric
) -> dict[str, list[Any]]:
    """The held-out error of about a hundred subtrees, as columns."""
    path, fixed = refits.path, replace(study.recipe, shrinkage=shrinkage)
    _, curve = replace(study, recipe=fixed).curve(path, refits.unpruned, metric, None)
    sizes = np.geomspace(1, path.leaves[0], _CURVE_POINTS).round()
    steps = sorted({refits.step, 0, *(path.step_within(size) for size in sizes)})
    columns = {"alpha": path.alphas, "leaves": path.leaves, **curve._asdict()}
    return {name: figures[steps].tolist() for name, figures in columns.items()}


def depth_curve(study: Study, folds: Folds, shrinkage: float, metric: Metric) -> list[Metrics]:
    """The scores at each depth of greedy trees with no other limit on their size."""
    dataset, smoothing, curve = study.dataset, study.smoothing(shrinkage), []
    growth = replace(
        study.recipe.growth, max_depth=_DEEPEST, max_leaf_nodes=None, ccp_alpha=0.0, search="greedy"
    )
    study = replace(study, recipe=replace(study.recipe, growth=growth, shaping=None))
    whole = route_held_out(
        grow(study.weighted, growth, study.threads), dataset, np.arange(len(dataset))
    )
    trials = [
        each._replace(tree=replace(each.tree, value=smoothing.shrunk(each.tree)))
        for each in (whole, *study.trials(folds))
    ]
    for depth in reversed(range(whole.tree.depth + 1)):
        trials = [t._replace(leaves=t.tree.ancestors_at(depth, t.leaves)) for t in trials]
        training, validation = study.pooled(trials[:1]), study.pooled(trials[1:])
        (values, given), rows = validation
        losses = row_losses(values, dataset, metric, study.recipe.decision)(given, rows)
        curve.append(
            {"depth": depth, "leaves": len(training.scored.values)}
            | {"training": brief_metrics(study, training)}
            | {"validation": brief_metrics(study, validation)}
            | {"error": float(np.average(losses, weights=dataset.weights[rows]))}
        )
    return curve[::-1]


def brief_metrics(study: Study, held_out: HeldOut) -> Metrics:
    """The metrics that are one number each."""
    schema, tested = study.dataset.schema, study.dataset.only(held_out.rows)
    metrics = metrics_of(held_out.scored, tested, study.recipe.decision)
    brief = [
        {name: each for name, each in own.items() if not isinstance(each, dict | list)}
        for own in of_each_target(metrics, schema)
    ]
    return by_target(schema, brief)
