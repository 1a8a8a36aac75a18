"""A version in memory: its model, and what scoring and later operations need beside it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from espalier.contract.training_options import VersionOptions
from espalier.contract.version import Edit, Samples, Version
from espalier.tables.cells.encoding import Encoder
from espalier.tables.formats.source import Need
from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.data.schema import Schema
from espalier_engine.metrics.scores import by_target, of_each_target, skill_of
from espalier_engine.metrics.survival import KaplanMeier
from espalier_engine.model.model import Model
from espalier_engine.pruning.path import CostName, PruningPath, cost_of, weakest_link_path
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints
from espalier_engine.runtime.errors import OneTreeOnlyError
from espalier_engine.training.follow_up import FollowUp, first_rows
from espalier_engine.training.holdout import Holdout
from espalier_engine.training.study import UNVALIDATED, Validation
from espalier_engine.training.train import Fit
from espalier_engine.trees.tree import Tree

FORMAT = 2

REMEMBERED_STEPS = 20_000  # Of about a kilobyte each.

Made = TypeVar("Made")

_HEADLINE = ["accuracy", "auc", "brier", "r2", "rmse", "mae"]
_HEADLINE += ["deviance", "deviance_explained", "gini", "concordance"]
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
    samples: Samples | None = None
    edits: list[Edit] = field(default_factory=list)

    def described_samples(self) -> Samples:
        undated: Samples = {
            "training": {"rows": self.rows, "from": None, "until": None},
            "holdout": None,
        }
        return self.samples or undated


class SetAside(NamedTuple):
    """What a version keeps of its holdout, and hands on to those that are made from it."""

    places: Bytes  # A bit for each row of the kept table. No later release need draw them again.
    rows: Holdout | None  # Like the grown tree, only from `Store.with_grown_tree`.
    is_optimistic: bool = False  # They may have helped to choose the tree.

    def flags(self, rows: int) -> Flags:
        return np.unpackbits(self.places, count=rows).astype(np.bool_)


class _Memory(dict[tuple[object, int], Any]):
    """What has been made for leaves, with the room that it takes, counted in steps of a path."""

    steps = 0


@dataclass(frozen=True, eq=False)
class LoadedVersion:
    """A version's description and its fit, with what is worked out from them on first use."""

    facts: Version
    fit: Fit  # It has the grown tree only if it came from `Store.with_grown_tree`.
    training: Training
    format: int = FORMAT  # Of the file that it was read from.
    set_aside: SetAside | None = None

    @cached_property
    def name(self) -> str:
        return self.facts.model

    @cached_property
    def number(self) -> int:
        return self.facts.version or 0

    @cached_property
    def model(self) -> Model:
        return self.fit.model

    @cached_property
    def options(self) -> VersionOptions:
        return self.facts.options

    @property
    def grown(self) -> Tree:
        """The tree before any pruning or smoothing."""
        if not self.model.has_leaves:
            raise OneTreeOnlyError
        assert self.fit.grown is not None
        return self.fit.grown

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """In the order of the training table."""
        return tuple(each["name"] for each in self.facts.features)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model.schema, self.model.features.tolist())

    @cached_property
    def heading(self) -> dict[str, Any]:
        """The fields with which every answer about this version begins."""
        named, classes = {"model": self.name, "version": self.number}, self.facts.classes
        return named | ({"classes": classes} if classes else {})

    @cached_property
    def cells_per_row(self) -> int:
        """The cells that scoring one row takes and gives."""
        return len(self.model.features) + self.model.schema.width

    @cached_property
    def cells_per_sparse_row(self) -> int:
        """The cells for a row that leaves out its zeros, less the numbers that it sends."""
        return self.cells_per_row - sum(each.type == "number" for each in self.encoder.features)

    @cached_property
    def need(self) -> Need:
        """What scoring needs of a table."""
        names = [each.name for each in self.encoder.features]
        return Need(names, True, self.encoder.feature_decoder.decode)

    @cached_property
    def spellings(self) -> set[str]:
        return {each.spelling for each in self.model.schema.features if each.spelling}

    @cached_property
    def trained_width(self) -> int | None:
        """The width of a training table without names, up to the last column with a role."""
        options = self.options
        names = [*self.feature_names, *(each.name for each in self.model.schema.targets)]
        names += [*options.ignore, *options.other_columns]
        places = (int(digits) for name in names if (digits := name.strip()[1:]).isdecimal())
        return 1 + max(places) if self.training.positional else None

    @cached_property
    def bytes_per_row(self) -> int:
        """About the most that one row takes while it is scored and answered."""
        labels = (
            max(map(len, map(str, each.classes)), default=0) for each in self.model.schema.targets
        )
        return 8 * len(self.model.features) + 24 * (self.model.schema.width + 2) + sum(labels)

    @cached_property
    def bytes_per_explanation(self) -> int:
        """About the most that one row takes while it is explained."""
        features = self.model.schema.features
        # Each step of a path may name a feature and all its levels several times.
        step = max(
            len(each.name) + sum(len(level) + 3 for level in each.levels) for each in features
        )
        targets = len(self.model.schema.targets)
        contributions = targets * sum(len(each.name) + 30 for each in features)
        steps = self.facts.depth * (len(self.model.trees) if self.model.has_points else 1)
        return 4 * self.bytes_per_row + steps * (400 + 4 * step) + contributions

    @cached_property
    def work_per_row(self) -> int:
        """The rough cost of a row, in cells, by which a request leaves the event loop."""
        return self.cells_per_row + (len(self.model.trees) - 1) * 5

    @cached_property
    def smoothing(self) -> Smoothing:
        schema = self.model.schema
        trends, of_rates = trends_of(self.options, schema), schema.targets[0].is_rate
        return Smoothing(self.facts.shrinkage, self.training.one_row, trends, of_rates)

    def draw_curve(self, node: int) -> KaplanMeier:
        """Return the survival curve of a node's training rows."""
        return KaplanMeier.of(*self.follow_up_of(node))

    def follow_up_of(self, node: int) -> FollowUp:
        """Return the outcomes of a node's training rows."""
        assert self.fit.follow_up
        own = slice(first := self._first_rows[node], first + self.model.support[node])
        times, has_event, weights = self.fit.follow_up
        return FollowUp(times[own], has_event[own], weights[own])

    def curve_at(self, leaf: int) -> KaplanMeier:
        """Return a leaf's survival curve, and keep it. All of them take about the rows' room."""
        if (curve := self._curves.get(leaf)) is None:
            curve = self._curves[leaf] = self.draw_curve(leaf)
        return curve

    @cached_property
    def _curves(self) -> dict[int, KaplanMeier]:
        return {}

    @cached_property
    def _first_rows(self) -> Ints:
        return first_rows(self.model.tree)

    @cached_property
    def pooled(self) -> Flags:
        """The nodes whose values a monotonic constraint has moved from their own rows'."""
        return self.smoothing.pooled(self.model.tree)

    @cached_property
    def is_class_weighted(self) -> bool:
        return self.options.class_weight is not None

    def observed(self, answers: np.ndarray, values: Floats) -> Floats | None:
        """How often each class occurs, if class weights have shifted the probabilities.

        For one tree that is among the training rows of the nodes `answers`. For an ensemble of two
        classes it is among the rows that were given about the same `values`.
        """
        if not self.is_class_weighted:
            return None
        if self.model.has_leaves:
            return self.unweighted(self.model.tree.statistics.observed[answers])
        if scores := self.fit.validation.scores or self.fit.fitted:
            totals = scores.totals_near(values[:, 1], _NEIGHBOURS)
            return np.asarray(totals / totals.sum(axis=1, keepdims=True))
        return None

    def unweighted(self, shares: Floats) -> Floats:
        """Take the class weights out of some nodes' shares."""
        totals = shares / self.training.class_weights
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def pruning_path(self, cost: CostName | None = None) -> PruningPath:
        """Return the grown tree's path, by default for the cost that pruned this version."""
        name = cost or (self.fit.pruning or {}).get("cost") or "impurity"
        grown, model = self.grown, self.model
        return weakest_link_path(grown, cost_of(name, model.schema, model.decision.loss))

    def remembered(self, make: Callable[[Self, int], Made], leaf: int, steps: int = 0) -> Made:
        """Return `make`'s result for a leaf, and keep it. It holds so many `steps` of a path."""
        memory = self._memory
        made: Made | None = memory.get((make, leaf))
        if made is None:
            if memory.steps > REMEMBERED_STEPS:
                memory.clear()
                memory.steps = 0
            made = memory[make, leaf] = make(self, leaf)
            memory.steps += steps + self.steps_per_answer
        return made

    @cached_property
    def steps_per_answer(self) -> int:
        """The room that a leaf's answer takes, counted in steps of a path."""
        return 1 + self.model.schema.width // 10

    @cached_property
    def _memory(self) -> _Memory:
        return _Memory()

    def with_facts(self, **changes: Any) -> Self:
        return replace(self, facts=replace(self.facts, **changes))

    def made_ready(self) -> Self:
        """Build now what the first request would otherwise wait for."""
        _ = self.need
        self.model.make_ready()
        return self


def worse_validation(fit: Fit) -> Validation:
    """Return the validation that the training rows gave: of two, the one that scores worse."""
    schema, both = fit.model.schema, [v for v in (fit.validation, fit.forward) if v.metrics]
    return min(both, key=lambda each: skill_of(each.metrics or {}, schema), default=UNVALIDATED)


def headline_scores(fit: Fit) -> Any:
    """Return the chief figures: the holdout's, or else validation's, or else training's."""
    schema = fit.model.schema
    chosen = fit.holdout or worse_validation(fit).metrics or fit.training
    if chosen is None:
        return None
    brief = [
        {name: own[name] for name in _HEADLINE if name in own}
        for own in of_each_target(chosen, schema)
    ]
    return {"method": chosen.get("method", "training rows")} | by_target(schema, brief)


def trends_of(options: VersionOptions, schema: Schema) -> tuple[int, ...]:
    """Return the monotonic constraints as the engine takes them, which is on the last class."""
    if not options.monotonic:
        return ()
    classes = schema.target.classes
    sign = -1 if classes and options.favourable == classes[0] else 1
    steps = {"increasing": sign, "decreasing": -sign}
    return tuple(steps.get(options.monotonic.get(each.name, ""), 0) for each in schema.features)
