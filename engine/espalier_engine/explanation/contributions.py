"""Exact TreeSHAP: each feature's Shapley value, where an unknown feature follows training's weight.

A leaf's part in a Shapley value is the integral over 0 ≤ t ≤ 1 of a polynomial with a factor for
each feature on its path. Gauss-Legendre points integrate that exactly, and a walk of the tree
builds the product at each point a factor at a time. So a row costs nodes × depth ÷ 2.

A feature's factor is z × (1 + (ratio − 1) × t). z is the share of the weight that passes its tests
so far, and `ratio` is 1 ÷ z if the row passes them all, or else 0.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from espalier_engine.model.model import Model
from espalier_engine.routing.router import Nodes, Router, child_of
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.kernel import inlined, kernel
from espalier_engine.trees.splits import Surrogates, placing_surrogate
from espalier_engine.trees.tree import Tree


class Shapley(NamedTuple):
    """Each row's Shapley values, which with its `base` add up to its `output`."""

    base: Floats
    values: Floats  # [row, one of the model's features]
    output: Floats
    by_tree: Floats  # [row, tree]: how far each tree took the row from its own mean.


def contributions(model: Model, rows: Floats, outputs: Ints) -> Shapley:
    """The features' contributions to one entry of each row's value, or in boosting to its score.

    Where a surrogate places a row, the split is credited to the surrogate's feature.
    """
    if rows.shape != (len(outputs), len(model.features)) or (outputs >= model.schema.width).any():
        raise ValueError("each row needs every feature, and an output that the model has")
    combination, count = model.combination, len(model.trees)
    factor, scores, entries = np.full(len(rows), 1 / count), np.zeros_like(outputs), outputs
    base, values, by_tree = np.zeros(len(rows)), np.zeros(rows.shape), np.zeros((len(rows), count))
    if combination.start:
        factor, entries = np.ones(len(rows)), scores
        if combination.link == "logit":  # The first class's log odds are the second's, negated.
            factor[outputs == 0] = -1
        else:
            scores = outputs
        base += np.take(combination.start, scores)
    output, has_turns = base.copy(), len(combination.start) > 1
    for index, (tree, router) in enumerate(zip(model.trees, model.routers, strict=True)):
        at = np.flatnonzero(scores == combination.score_of(index)) if has_turns else slice(None)
        some, wanted = rows[at], entries[at]
        mean, own = tree.mean_value[wanted], tree.value[router.route(some)[0], wanted]
        values[at] += _of_one_tree(tree, router, some, wanted)
        base[at], output[at], by_tree[at, index] = base[at] + mean, output[at] + own, own - mean
    by_row = factor[:, None]
    return Shapley(base * factor, values * by_row, output * factor, by_tree * by_row)


def _of_one_tree(tree: Tree, router: Router, rows: Floats, outputs: Ints) -> Floats:
    points, depth = _quadrature(min(tree.depth, rows.shape[1]) // 2 + 1), tree.depth + 1
    found = np.zeros(rows.shape)
    _contributions(
        np.ascontiguousarray(rows),
        outputs,
        *router.arrays,
        tree.value,
        tree.statistics.weight,
        points,
        np.zeros((4, depth), np.uint32),
        np.empty((2, depth, points.shape[1])),
        np.empty(depth),
        np.ones(rows.shape[1]),
        found,
    )
    return found


@cache
def _quadrature(count: int) -> Floats:
    """The Gauss-Legendre points in [0, 1], and their weights."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.array([(points + 1) / 2, weights / 2])


@kernel
def _contributions(
    rows: Floats,
    outputs: Ints,
    arrays: tuple[Any, ...],
    surrogate_arrays: tuple[Any, ...],
    value: Floats,
    weight: Floats,
    quadrature: Floats,
    stack: Indices,
    at_points: Floats,
    ratio_above: Floats,
    ratios: Floats,
    found: Floats,
) -> None:
    """Add one tree's Shapley values to `found`. Scratch arrays, by depth, replace recursion."""
    nodes, surrogates = Nodes(*arrays), Surrogates(*surrogate_arrays)
    path, children_seen, taken, deciding = stack[0], stack[1], stack[2], stack[3]
    points, products, sums = quadrature[0], at_points[0], at_points[1]
    for point in range(len(points)):
        products[0, point] = quadrature[1, point]
    for row in range(len(rows)):
        depth = children_seen[0] = 0
        while depth >= 0:
            node, seen = path[depth], children_seen[depth]
            left = nodes.left[node]
            if seen == 0:
                own = value[node, outputs[row]] if left == node else 0.0
                for point in range(len(points)):
                    sums[depth, point] = own * products[depth, point]
            if left == node or seen == 2:
                depth -= 1
                if depth >= 0:
                    column, above = deciding[depth], ratio_above[depth]
                    found[row, column] += _credit_branch(points, sums, depth, above, ratios[column])
                    ratios[column] = above
                continue
            if seen == 0:
                taken[depth] = child_of(nodes, surrogates, rows[row], node)
                deciding[depth] = _deciding_column(nodes, surrogates, rows[row], node)
                ratio_above[depth] = ratios[deciding[depth]]
            child, above = left + seen, ratio_above[depth]
            share = weight[child] / (weight[left] + weight[left + 1])
            ratio = ratios[deciding[depth]] = above / share if child == taken[depth] else 0.0
            for point in range(len(points)):
                change = (1 + (ratio - 1) * points[point]) / (1 + (above - 1) * points[point])
                products[depth + 1, point] = products[depth, point] * share * change
            children_seen[depth] += 1
            depth += 1
            path[depth], children_seen[depth] = child, 0


@inlined
def _credit_branch(points: Floats, sums: Floats, depth: int, above: float, ratio: float) -> float:
    """Add a child's sums to its parent's, and return what the branch to it earned its feature."""
    for point in range(len(points)):
        sums[depth, point] += sums[depth + 1, point]
    total = 0.0
    if ratio != above:
        for point in range(len(points)):
            t = points[point]
            total += sums[depth + 1, point] / ((1 + (ratio - 1) * t) * (1 + (above - 1) * t))
    return total * (ratio - above)


@inlined
def _deciding_column(nodes: Nodes, surrogates: Surrogates, row: Floats, node: int) -> int:
    column = nodes.column[node]
    if len(surrogates.feature) and row[column] != row[column]:
        index, _ = placing_surrogate(surrogates, nodes.left[node] // 2, row, False)
        if index >= 0:
            return int(surrogates.feature[index])
    return int(column)
