"""Combining the values of an ensemble's trees."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from espalier_engine.routing.router import Nodes, all_arrived, compile_nodes, descend_twice
from espalier_engine.routing.vectorised import add_scores, vectorise
from espalier_engine.runtime.arrays import Floats, Indices, Ints, bounds_of
from espalier_engine.runtime.kernel import inlined, kernel, unsigned
from espalier_engine.trees.splits import NO_SURROGATES, Surrogates
from espalier_engine.trees.tree import Tree

Link = Literal["mean", "identity", "log", "logit", "softmax"]

_MEAN, _IDENTITY, _LOG, _LOGIT, _SOFTMAX = range(5)
_LANES = 32
_ROWS_AT_ONCE = 1024  # Their cells stay in the cache while every tree passes over them.
_FEW_ROWS = 12
_MANY_ROWS = 32  # From here, vectorised routing is quicker than walking.


class Combination(NamedTuple):
    """How trees combine: their values add up to scores, and the link makes those an answer.

    A boosted tree has one value. With a score for each class, the trees take the classes in turn.
    """

    link: Link = "mean"
    start: tuple[float, ...] = ()  # Boosting's scores before any tree.

    def score_of(self, tree: int) -> int:
        """The index of the score that this tree adds to."""
        return tree % len(self.start) if self.start else 0


class Combiner:
    """Trees compiled for scoring together. A row adds them in order, in any batch."""

    def __init__(
        self, trees: Sequence[Tree], combination: Combination, features: Ints, width: int
    ) -> None:
        self.features, self._width = features, width
        parts = [compile_nodes(tree, features) for tree in trees]
        roots = bounds_of(np.array([*map(len, trees)]))
        level_starts = bounds_of(np.array([len(part.level_bits) for part in parts]))
        for part, root, level_start in zip(parts, roots, level_starts, strict=False):
            part.left[:] += np.uint32(root)
            part.level_start[part.level_start >= 0] += level_start
        nodes = Nodes._make(map(np.concatenate, zip(*parts, strict=True)))
        self._vectorised, self._link = vectorise(nodes, roots, len(features)), combination.link
        self._value = np.concatenate([tree.value for tree in trees])
        self._start, self._count = np.array(combination.start or [0.0] * width), len(trees)
        self._arguments = (
            *(tuple(nodes), tuple(NO_SURROGATES), self._value, roots[:-1].astype(np.uint32)),
            *(self._start, get_args(Link).index(combination.link)),
        )

    def values(self, rows: Floats) -> Floats:
        """Each row's combined value. `rows` is [row, one of `self.features`]."""
        if rows.shape[1] != len(self.features):
            raise ValueError(f"rows must have {len(self.features)} columns")
        if self._vectorised and len(rows) >= _MANY_ROWS:
            scores = np.repeat(self._start[:, None], len(rows), axis=1)
            add_scores(self._vectorised, np.ascontiguousarray(rows), self._value, scores)
            return linked(self._link, scores.T, self._width, self._count)
        values, at = np.empty((len(rows), self._width)), np.empty(_LANES, np.uint32)
        _combine(np.ascontiguousarray(rows), values, at, *self._arguments)
        return values


def linked(link: Link, scores: Floats, width: int, trees: int = 1) -> Floats:
    """Apply the link to scores that are [row, score]."""
    values = np.empty((len(scores), width))
    values[:, : scores.shape[1]] = scores
    _link_all(values, get_args(Link).index(link), trees)
    return values


@inlined
def _walk(nodes: Nodes, surrogates: Surrogates, rows: Floats, at: Indices, stride: int) -> None:
    while not all_arrived(nodes, at):
        descend_twice(nodes, surrogates, rows, at, stride)


@inlined
def _link(values: Floats, link: int, count: int) -> None:
    if link == _MEAN:
        for output in range(len(values)):
            values[output] /= count
    elif link == _LOG:
        values[0] = math.exp(min(values[0], 700.0))
    elif link == _LOGIT:
        values[0], values[1] = 1 / (1 + math.exp(values[0])), 1 / (1 + math.exp(-values[0]))
    elif link == _SOFTMAX:
        highest, total = -math.inf, 0.0
        for output in range(len(values)):
            highest = max(highest, values[output])
        for output in range(len(values)):
            values[output] = math.exp(values[output] - highest)
            total += values[output]
        for output in range(len(values)):
            values[output] /= total


@kernel
def _link_all(values: Floats, link: int, count: int) -> None:
    for row in range(len(values)):
        _link(values[row], link, count)


@kernel
def _combine(
    rows: Floats,
    values: Floats,
    lanes: Indices,
    arrays: tuple[Any, ...],
    surrogate_arrays: tuple[Any, ...],
    value: Floats,
    roots: Indices,
    start: Floats,
    link: int,
) -> None:
    """Walk each row down every tree, and write the linked sum of its leaves to `values`.

    The lanes are many rows in one tree, or where rows are few, one row in many trees.
    """
    nodes, surrogates = Nodes(*arrays), Surrogates(*surrogate_arrays)
    width, turns = value.shape[1], len(start) // value.shape[1]
    for row in range(len(rows)):
        for score in range(len(start)):
            values[row, score] = start[score]
    for row in range(len(rows) if len(rows) <= _FEW_ROWS else 0):
        for first in range(0, len(roots), _LANES):
            at = lanes[: len(roots) - first]
            for lane in range(len(at)):
                at[lane] = roots[first + lane]
            _walk(nodes, surrogates, rows[row:], at, 0)
            for output in range(width):
                for lane in range(len(at)):
                    score = output if turns == 1 else (first + lane) % turns
                    values[row, unsigned(score)] += value[at[lane], output]
    for chunk in range(0, len(rows) if len(rows) > _FEW_ROWS else 0, _ROWS_AT_ONCE):
        for tree in range(len(roots)):
            for first in range(chunk, min(chunk + _ROWS_AT_ONCE, len(rows)), _LANES):
                at, sums = lanes[: len(rows) - first], values[first:]
                for lane in range(len(at)):
                    at[lane] = roots[tree]
                _walk(nodes, surrogates, rows[first:], at, 1)
                for output in range(width):
                    score = unsigned(output + tree % turns)
                    for lane in range(len(at)):
                        sums[lane, score] += value[at[lane], output]
    for row in range(len(rows)):
        _link(values[row], link, len(roots))
