"""Choosing each split by the subtree that it leads to.

At a node, each candidate split is finished greedily, and the one whose subtree has the least
*objective* wins: the loss of its decisions, or for a regression its cost. Under a leaf budget
each leaf also has a price, and the best subtree within the budget is taken at the end.

So strong a search also fits noise. It is therefore tried on folds of the rows first, and the
greedy tree stands if that shows no promise, or if the greedy tree's objective is no worse.
"""

import math
from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.assembly import assemble
from espalier_engine.growth.criteria import TIE
from espalier_engine.growth.greedy import grow_greedily
from espalier_engine.growth.loop import SEARCHED, SPLIT
from espalier_engine.growth.objective import Objective
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.rollouts import HORIZON, RolloutSearch
from espalier_engine.growth.search.preparing import Prepared
from espalier_engine.growth.workspace import Workspace
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.tree import Tree

_WORK_PER_DEPTH = 2e8  # Rows × features × levels, over all the rollouts of one depth.
_MOST_NODES = 32  # At one depth, the costliest nodes look ahead and the rest are greedy.
_VALIDATION_FOLDS = 3
_FEWEST_TO_VALIDATE = 60
_VALIDATION_ROWS = 20_000
_MOSTLY_NOISE = 0.8  # A held-out loss above this share of a single leaf's.


def grow_by_lookahead(
    dataset: Dataset,
    options: GrowthOptions,
    prepared: Prepared,
    threads: Threads,
    class_factors: Floats | None,
) -> Tree:
    """Grow a tree by lookahead. Return the greedy tree instead if that does as well."""
    objective = Objective(dataset, options, class_factors)
    greedy = grow_greedily(dataset, options, prepared.whole(), threads)
    searched = _search(objective, prepared.whole(), greedy, threads)
    if searched is greedy or not _passes_validation(objective, prepared, threads):
        return greedy
    return searched


def _search(objective: Objective, prepared: Prepared, greedy: Tree, threads: Threads) -> Tree:
    """The tree that lookahead grows, or `greedy` if that is as good."""
    dataset, options = objective.dataset, objective.options
    budget = options.max_leaf_nodes
    max_depth, price = options.max_depth or math.inf, 0.0
    if budget:
        max_depth = min(max_depth, budget - 1, max(greedy.depth, budget.bit_length() + 1))
        price = objective.price_of_a_leaf(greedy)
    depth = None if max_depth == math.inf else int(max_depth)
    unbudgeted = replace(options, max_depth=depth, max_leaf_nodes=None, min_impurity_decrease=0.0)
    workspace = Workspace(dataset, unbudgeted, prepared)
    level, records = workspace.plant(dataset, prepared), workspace.nodes.records
    while len(level := workspace.splittable(level)):
        workspace.advance(level, SEARCHED)
        level = level[records["gain"][level] > -np.inf]
        costliest = level[np.argsort(-records["cost"][level], kind="stable")[:_MOST_NODES]]
        sizes = records["stop"][costliest] - records["start"][costliest]
        workspace.preset(level, workspace.found(level))
        for index, share in zip(costliest, sizes / max(sizes.sum(), 1), strict=True):
            levels = int(min(max_depth - records["depth"][index], HORIZON))
            search = RolloutSearch(objective, workspace, index, levels, price, threads)
            if len((best := search.best_split(share * _WORK_PER_DEPTH)).gain):
                workspace.preset(np.array([index]), best)
            else:
                level = level[level != index]
        workspace.advance(level, SPLIT)
        level = workspace.children(level)
    tree = assemble(workspace, dataset.schema)
    if budget:
        tree = tree.with_splits(_best_within(tree, objective.of_nodes(tree), budget))
    ours, theirs = (objective.of_nodes(each)[~each.is_split].sum() for each in (tree, greedy))
    return tree if ours < theirs * (1 - TIE) else greedy


def _passes_validation(objective: Objective, prepared: Prepared, threads: Threads) -> bool:
    """Whether lookahead does not clearly lose on folds. On mostly noise, it must clearly win."""
    dataset, count = objective.dataset, len(prepared.rows)
    if count < _FEWEST_TO_VALIDATE:
        return True
    turn = np.random.RandomState(0).permutation(count)
    folds = np.where(turn < _VALIDATION_ROWS, turn % _VALIDATION_FOLDS, -1)

    def held_out_losses(fold: int) -> Floats:
        training = (folds != fold) & (folds >= 0)
        rows = prepared.rows[folds == fold].astype(np.int64)
        greedy = grow_greedily(dataset, objective.options, prepared.only(training), ONE_THREAD)
        searched = _search(objective, prepared.only(training), greedy, ONE_THREAD)
        leaf = greedy.with_splits(np.zeros(len(greedy.split_nodes), np.bool_))
        trees = searched, greedy, leaf
        return np.array(
            [
                objective.of_rows(tree, Router(tree).route_dataset(dataset, rows), rows)
                for tree in trees
            ]
        )

    searched, greedy, leaf = np.hstack(threads.map(held_out_losses, range(_VALIDATION_FOLDS)))
    saved, standard_error = (greedy - searched).sum(), np.sqrt(((greedy - searched) ** 2).sum())
    if searched.sum() > _MOSTLY_NOISE * leaf.sum():
        return bool(saved > standard_error)
    return bool(saved >= -standard_error)


def _best_within(tree: Tree, own: Floats, budget: int) -> np.ndarray:
    """The splits of the subtree with the least objective and at most `budget` leaves."""
    best = [own[node : node + 1] for node in range(len(tree))]  # For 1, 2, … leaves.
    on_left = {}
    for split in reversed(range(len(tree.split_nodes))):
        left, right, node = best[2 * split + 1], best[2 * split + 2], tree.split_nodes[split]
        totals = np.full((len(left), len(left) + len(right)), np.inf)
        for count, cost in enumerate(left, 1):
            totals[count - 1, count : count + len(right)] = cost + right
        totals[:, 0] = own[node]
        best[node], on_left[node] = totals.min(axis=0)[:budget], (split, totals.argmin(axis=0) + 1)
    made, waiting = np.zeros(len(tree.split_nodes), np.bool_), [(0, int(best[0].argmin()) + 1)]
    while waiting:
        node, leaves = waiting.pop()
        if leaves > 1:
            split, shares = on_left[node]
            made[split], share = True, shares[leaves - 1]
            waiting += [(2 * split + 1, share), (2 * split + 2, leaves - share)]
    return made
