"""A version's recipe followed again on each fold of its kept table."""

from typing import NamedTuple

import numpy as np

from espalier.engine.pruning.folds import Folds
from espalier.engine.pruning.path import PruningPath, weakest_link_path
from espalier.engine.pruning.validation import Trial, pruned, snipped_alike
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.study import Folding, Study
from espalier.service.problems import Notice, Problem
from espalier.service.store.version import Version


class Refits(NamedTuple):
    trials: list[Trial]  # Pruned, snipped and smoothed as the version was.
    unpruned: list[Trial]
    path: PruningPath
    step: int  # The smallest subtree on the path that holds the version's tree.


def require_folds(study: Study, folding: Folding, notices: list[Notice]) -> Folds:
    if (folds := study.deal(folding, notices)) is None:
        raise Problem("too_few_rows", "This takes at least two rows, or groups, to hold one out.")
    return folds


def refit(
    version: Version,
    grown: Tree,
    study: Study,
    folds: Folds,
    threads: Threads,
    notices: list[Notice],
) -> Refits:
    tree, pruning = version.model.tree, version.facts["pruning"]
    trials = unpruned = study.cross_validate(folds, threads)
    path = weakest_link_path(grown, version.pruning_cost())
    weakest = path.collapse[np.isin(grown.ids[grown.is_split], tree.ids[tree.is_split])]
    step = max(int(path.alphas.searchsorted(weakest.min(initial=np.inf))) - 1, 0)
    if pruning and pruning["alpha"] is not None:
        step = path.step_at(pruning["alpha"])
    if pruning:
        alpha = float(path.typical_alphas()[step])
        trials = [each._replace(tree=pruned(each.tree, alpha, path.cost)) for each in trials]
    if pruning and "nodes" in pruning:
        message = (
            "This tree was snipped by hand. Each fold's tree is snipped where it holds the same "
            "rows, and whoever chose the snips had seen them all. Send other rows to /evaluate."
        )
        notices.append(Notice(code="snipped_by_hand", message=message))
        whole, leaves = path.subtree(step), version.model.router.route_dataset(study.dataset)
        is_snip = np.isin(tree.ids, whole.ids[whole.is_split])
        snips = np.where(is_snip[leaves], leaves.astype(np.int64), -1)
        trials = [t._replace(tree=snipped_alike(t.tree, study.dataset, snips)) for t in trials]
    return Refits(study.served(trials, version.facts["shrinkage"]), unpruned, path, step)
