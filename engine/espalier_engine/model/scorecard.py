"""A scorecard: a sum of small trees whose leaves are lines, each worth so many points.

The card on paper is the model. A row's points are added up exactly, and only then become a value.
"""

import json
import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from espalier_engine.model.decision import Answers
from espalier_engine.model.model import Ensemble, Model
from espalier_engine.routing.combiner import Combination, Combiner, linked
from espalier_engine.runtime.arrays import Floats, Indices, Ints
from espalier_engine.runtime.errors import InvalidTreeError


class Points(NamedTuple):
    """`score` stands for `odds` to 1 on a class, and `double` more for twice those odds."""

    score: float
    odds: float
    double: float
    label: int  # The class.


class Scale(NamedTuple):
    """How a score stands for log odds, a log rate or a number: it is (score − zero) × slope."""

    zero: float = 0.0
    slope: float = 1.0
    decimals: int = 0  # That points are rounded to. A tick is one unit of the last.

    @classmethod
    def of(cls, points: Points) -> Self:
        factor = points.double / math.log(2)
        return cls(points.score - factor * math.log(points.odds), (2 * points.label - 1) / factor)

    def ticks(self, points: Floats) -> Floats:
        return np.rint(points * 10.0**self.decimals)

    def points(self, ticks: Floats) -> Floats:
        """The floats nearest to those decimals."""
        power = 10.0 ** abs(self.decimals)
        return (ticks / power if self.decimals > 0 else ticks * power) + 0.0


@dataclass(frozen=True, eq=False)
class Scorecard(Ensemble):
    """A sum of trees whose leaves are worth points.

    Its trees and its start are in the link's units, as boosting's are, and on whole ticks.
    """

    scaling: Scale = Scale()  # noqa: RUF009 - A tuple.

    has_points = True

    @property
    def card(self) -> Self:
        return self

    @cached_property
    def terms(self) -> list[int]:
        """The indices of the trees that have a split. A card with no splits has no terms."""
        return [index for index, tree in enumerate(self.trees) if tree.n_leaves > 1]

    @classmethod
    def checked(cls, model: Model, scale: Scale) -> Self:
        """Make a card of a sum from outside."""
        zero, slope, decimals = scale
        is_scale = math.isfinite(zero) and math.isfinite(slope) and slope and abs(decimals) < 100
        if not (is_scale and type(decimals) is int and len(model.combination.start) == 1):
            raise InvalidTreeError("The scorecard has no usable scale.")
        return cls(model.schema, model.trees, model.decision, model.combination, scale)

    @cached_property
    def base_ticks(self) -> float:
        scale = self.scaling
        return float(scale.ticks(np.array(self.combination.start[0] / scale.slope + scale.zero)))

    @cached_property
    def ticks(self) -> list[Floats]:
        """For each tree, what each of its leaves is worth."""
        return [self.scaling.ticks(tree.value[:, 0] / self.scaling.slope) for tree in self.trees]

    @cached_property
    def span(self) -> range:
        """The ticks from the base with each term's lowest line, to that with its highest."""
        lines = [own[~tree.is_split] for tree, own in zip(self.trees, self.ticks, strict=True)]
        low, high = (int(self.base_ticks + sum(map(end, lines))) for end in (min, max))
        return range(low, high + 1)

    def least_ticks(self, holds: Callable[[Floats], object]) -> int:
        """The fewest ticks in `span` whose values pass the test, or else the span's stop."""

        def holds_at(ticks: int) -> bool:
            return bool(holds(self.values_at(self.scaling.points(np.array([float(ticks)])))))

        return self.span.start + bisect_left(self.span, True, key=holds_at)

    def lines(self, rows: Floats) -> Ints:
        """[tree, row]: the leaf that holds. `rows` is [row, one of `self.features`]."""
        return np.array([router.route(rows)[0] for router in self.routers], np.int64)

    def scores(self, rows: Floats) -> Floats:
        return self.scaling.points(self._adder.values(rows)[:, 0])

    def written(self, ticks: Floats) -> np.ndarray:
        """Ticks as points, which are integers where odds are scaled to whole ones."""
        is_whole = self.schema.has_classes and not self.scaling.decimals
        return np.asarray(self.scaling.points(ticks), np.int64 if is_whole else np.float64)

    def values_at(self, scores: Floats) -> Floats:
        """The probabilities, or the number, that each score stands for."""
        zero, slope, _ = self.scaling
        return linked(self.combination.link, (scores[:, None] - zero) * slope, self.schema.width)

    def values(self, rows: Floats) -> Floats:
        return self.values_at(self.scores(rows))

    def answer(self, rows: Floats) -> tuple[Answers, Indices, Floats]:
        ticks = self._adder.values(rows)[:, 0]
        values = self.values_at(self.scaling.points(ticks))
        answers = Answers(self.schema, self.decision, values, self.written(ticks))
        return answers, np.arange(len(rows), dtype=np.uint32), values

    def _combination_bytes(self) -> bytes:
        return super()._combination_bytes() + json.dumps(self.scaling).encode()

    @cached_property
    def _adder(self) -> Combiner:
        pairs = zip(self.trees, self.ticks, strict=True)
        trees = [replace(tree, value=ticks[:, None].copy()) for tree, ticks in pairs]
        return Combiner(trees, Combination("identity", (self.base_ticks,)), self.features, 1)
