"""A published model, with what is known of its training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from espalier.engine.arrays import Flags, Floats
from espalier.engine.diagnostics.metrics import ClassScores, by_target, of_each_target, skill_of
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.explanation.one_hot import OneHot
from espalier.engine.model import Model
from espalier.engine.profile import Profile
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.path import Cost, CostName, cost_of
from espalier.engine.schema import Schema
from espalier.engine.shrinkage import Smoothing
from espalier.service.tables.encoding import Encoder

FORMAT = 2

_KNOWN_OF_IMPORTS = (
    *("kind", "target", "task", "features", "missing_values", "description"),
    *("cutoff", "favourable", "reason_codes", "strict", "fixed"),
)
_SUMMARY = (
    *("parent", "digest", "created", "description"),
    *("kind", "task", "target", "leaves", "depth"),
)
_HEADLINE = ("accuracy", "auc", "brier", "r2", "rmse", "mae")
_NEIGHBOURS = 0.025  # Of the rows, on each side of a probability.


@dataclass(frozen=True)
class Training:
    """What later requests need to know of the training, beyond its options."""

    positional: bool  # The rows were arrays without names.
    class_weights: list[float]
    one_row: float  # The weight that shrinkage counts as one row.
    profiles: list[Profile]  # One for each feature, unless another library did the training.
    rows: int | None
    library: str | None = None  # That other library.
    one_hot: list[OneHot] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Version:
    model: Model
    facts: dict[str, Any]  # As the API shows them, less the model's name and the number.
    training: Training
    curve: Curve | None = None  # Held-out error along the grown tree's pruning path.
    held_out: ClassScores | None = None  # For two classes, to score any cutoff without the rows.
    fitted: ClassScores | None = None  # Likewise in training, where no leaves hold that.
    forward: ClassScores | None = None  # Likewise on later rows.
    name: str = field(default="", kw_only=True)
    number: int = field(default=0, kw_only=True)
    format: int = field(default=FORMAT, kw_only=True)  # Of the file that it was read from.

    @property
    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.facts["options"]
        return options

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model.schema, self.model.features.tolist())

    @cached_property
    def heading(self) -> dict[str, Any]:
        """How every answer about this version begins."""
        named, classes = {"model": self.name, "version": self.number}, self.facts["classes"]
        return named | ({"classes": classes} if classes else {})

    @cached_property
    def cells_per_row(self) -> int:
        """What scoring one row takes, and gives."""
        return len(self.model.features) + self.model.schema.width

    @cached_property
    def work_per_row(self) -> int:
        """Roughly, in cells, by which a request is judged too long for the event loop."""
        return self.cells_per_row + (len(self.model.trees) - 1) * 5

    @cached_property
    def smoothing(self) -> Smoothing:
        trends = trends_of(self.options["monotonic"], self.options["favourable"], self.model.schema)
        return Smoothing(self.facts["shrinkage"], self.training.one_row, trends)

    @cached_property
    def pooled(self) -> Flags:
        """The nodes whose values a monotonic constraint has moved from their own rows'."""
        return self.smoothing.pooled(self.model.tree)

    @cached_property
    def is_class_weighted(self) -> bool:
        return self.options["class_weight"] is not None

    def observed(self, answers: np.ndarray, values: Floats) -> Floats | None:
        """Beside probabilities that class weights have shifted, how often each class occurs.

        For one tree that is among the training rows of the nodes `answers`. For an ensemble of two
        classes it is among the rows that were given about the same `values`.
        """
        if not self.is_class_weighted:
            return None
        if not self.model.combination:
            totals = self.model.tree.statistics.observed[answers] / self.training.class_weights
        elif scores := self.held_out or self.fitted:
            totals = scores.totals_near(values[:, 1], _NEIGHBOURS)
        else:
            return None
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def pruning_cost(self, name: CostName | None = None) -> Cost:
        """By default the one that pruned this version."""
        if self.model.combination:
            raise OneTreeOnlyError
        own = (self.facts["pruning"] or {}).get("cost")
        return cost_of(name or own or "impurity", self.model.schema, self.model.decision.loss)

    def made_ready(self) -> Self:
        """Compile now what the first request would otherwise wait for."""
        model = self.model
        _ = self.encoder, model.combiner if model.combination else (model.router, model.predictions)
        return self

    def described(self) -> dict[str, Any]:
        facts = self.facts
        if self.training.library:  # The rest are Espalier's defaults, and not how it was trained.
            facts = facts | {"options": {name: self.options[name] for name in _KNOWN_OF_IMPORTS}}
        return {"model": self.name, "version": self.number, **facts, "scores": self.scores()}

    def summary(self) -> dict[str, Any]:
        """As a model's list of versions has it."""
        return {name: self.facts[name] for name in _SUMMARY} | {"scores": self.scores()}

    def scores(self) -> dict[str, Any] | None:
        """The headline figures: held out if there are any, and of two such sets the worse."""
        metrics, schema = self.facts["metrics"], self.model.schema
        held_out = [metrics[name] for name in ("validation", "forward") if metrics.get(name)]
        chosen = min(held_out, key=lambda each: skill_of(each, schema), default=metrics["training"])
        if chosen is None:
            return None
        brief = [
            {name: own[name] for name in _HEADLINE if name in own}
            for own in of_each_target(chosen, schema)
        ]
        return {"method": chosen.get("method", "training rows")} | by_target(schema, brief)


def trends_of(monotonic: Mapping[str, str], favourable: Any, schema: Schema) -> tuple[int, ...]:
    """The monotonic constraints as the engine takes them, which is on the last class."""
    if not monotonic:
        return ()
    classes = schema.target.classes
    sign = -1 if classes and favourable == classes[0] else 1
    steps = {"increasing": sign, "decreasing": -sign}
    return tuple(steps.get(monotonic.get(feature.name, ""), 0) for feature in schema.features)
