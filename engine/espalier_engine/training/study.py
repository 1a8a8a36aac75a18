"""Validating a recipe on a dataset: its folds, their trees, and their held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from espalier_engine.data.copies import groups_of_copies
from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.preparing import prepared_once
from espalier_engine.metrics.losses import Metric, default_metric
from espalier_engine.metrics.scores import ClassScores, Metrics, class_scores, metrics_of
from espalier_engine.model.decision import HeldOut
from espalier_engine.model.model import Model
from espalier_engine.pruning.curve import (
    Curve,
    Trial,
    pooled_predictions,
    route_held_out,
    score_path,
)
from espalier_engine.pruning.path import Cost, PruningPath, prune_at
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.runtime.arrays import Flags
from espalier_engine.runtime.errors import TooFewRowsError
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Progress, Threads, no_progress
from espalier_engine.training.ensembles import cross_predict
from espalier_engine.training.folds import Folds, make_folds
from espalier_engine.training.recipe import VALIDATION_FOLDS, Recipe
from espalier_engine.training.shaping import MakeTree, Shaping
from espalier_engine.trees.tree import Tree


class Remark(NamedTuple):
    """A warning for the user about how a training or a validation was done."""

    code: str
    message: str
    rows: int | None = None  # How many it concerns.


class Validation(NamedTuple):
    """Held-out metrics, which name their method, and for two classes the scores behind them."""

    metrics: Metrics | None = None
    scores: ClassScores | None = None


class Finish(NamedTuple):
    """The shrinkage and pruning that turn a grown tree, or a fold's, into the served one."""

    shrinkage: float = 0.0
    price: tuple[float, Cost] | None = None  # The alpha at which it is pruned.


UNVALIDATED, AS_GROWN = Validation(), Finish()


@dataclass(frozen=True)
class Study:
    """A dataset and a recipe, with the means to cross-validate them."""

    dataset: Dataset  # Weighted by row alone, as metrics are.
    recipe: Recipe
    threads: Threads = ONE_THREAD
    progress: Progress = field(default_factory=Progress)
    remarks: list[Remark] = field(default_factory=list)

    @cached_property
    def weighted(self) -> Dataset:
        """The dataset as growing and pruning see it: weighted by class, or with scaled targets."""
        if self.recipe.scale_targets and not self.dataset.schema.has_classes:
            return self.dataset.standardised()
        if self.recipe.class_weights is None:
            return self.dataset
        return self.dataset.weighted_by_class(self.recipe.class_weights)

    @property
    def metric(self) -> Metric:
        """The loss by which held-out rows are scored, unless another is asked for."""
        return default_metric(self.dataset.schema, self.recipe.growth.criterion)

    def smoothing(self, strength: float) -> Smoothing:
        of_rates = self.dataset.exposure is not None
        return Smoothing(strength, self.weighted.one_row, self.recipe.growth.trends, of_rates)

    def deal(self, given: int | None, default: int, seed: int | None = None) -> Folds | None:
        """Deal the rows into folds. None if `given` is 0, or if no row can be held out."""
        if not (wanted := default if given is None else given):
            return None
        seed = self.recipe.seed if seed is None else seed
        folds = make_folds(self.dataset, wanted, seed, self.recipe.dependence)
        _, times, copies = self.recipe.dependence
        if (count := folds.size if folds else 0) < wanted:
            shortage = f"{wanted} folds need more than {self._available()}"
            if given and not (count and times is not None):
                raise TooFewRowsError(f"{shortage}. Ask for fewer folds, or for 0.")
            outcome = f"{count} {'are' if count > 1 else 'is'} used"
            message = f"{shortage}, so {outcome if count else 'nothing is validated'}."
            self.remarks.append(Remark(code="too_few_rows", message=message))
        if copies is not None:
            count = len(copies) - len(np.unique(copies))
            message = (
                f"{count:,} rows repeat others more exactly than chance would, so none is tested "
                "against its copy. If they were sent twice by mistake, remove them."
            )
            self.remarks.append(Remark(code="repeated_rows", message=message, rows=count))
        return folds

    def trials(self, folds: Folds) -> list[Trial]:
        """Grow one tree for each fold."""
        growth, shaping, advance = self.recipe.growth, self.recipe.shaping, self.progress.advance
        return cross_validate(self.weighted, growth, folds, self.threads, advance, shaping)

    def finished(self, trials: Sequence[Trial], finish: Finish) -> list[Trial]:
        """The trials with each tree as it would be served."""
        smoothing, price = self.smoothing(finish.shrinkage), finish.price
        return [
            route_held_out(
                smoothing.of(prune_at(tree, *price) if price else tree), self.dataset, rows
            )
            for tree, rows, _ in trials
        ]

    def pooled(self, trials: Sequence[Trial]) -> HeldOut:
        """The trials' held-out predictions, as one set."""
        return pooled_predictions(trials, len(self.dataset))

    def predict(self, folds: Folds, finish: Finish = AS_GROWN) -> HeldOut:
        """Follow the recipe on each fold, for any kind of model, and predict its tested rows."""
        if self.recipe.ensemble is None:
            return self.pooled(self.finished(self.trials(folds), finish))
        advance = self.progress.advance
        return cross_predict(self.weighted, self.recipe, folds, self.threads, advance)[0]

    def curve(
        self, path: PruningPath, trials: Sequence[Trial], metric: Metric, step: int | None
    ) -> tuple[float, Curve]:
        """A shrinkage and the path's curve under it: if "auto", the best at `step`, or at any."""
        given, decision = self.recipe.shrinkage, self.recipe.decision
        strengths = self.smoothing(0).strengths if given == "auto" else (given or 0.0,)
        smoothings = list(map(self.smoothing, strengths))
        curves = score_path(path, trials, self.weighted, metric, decision, smoothings, self.threads)
        steps = slice(None) if step is None else slice(step, step + 1)
        return min(zip(strengths, curves, strict=True), key=lambda each: each[1].error[steps].min())

    def validation(self, held_out: HeldOut, method: str, optimistic: bool = False) -> Validation:
        """Score held-out predictions. `optimistic` says that these same rows chose the tree."""
        tested = held_out.scored, self.dataset.only(held_out.rows)
        metrics = metrics_of(*tested, self.recipe.decision)
        scores = class_scores(*tested) if self.dataset.schema.has_two_classes else None
        return Validation({"method": method, "optimistic": optimistic} | metrics, scores)

    def validate_forward(self, model: Model, finish: Finish) -> Validation:
        """Validate along the date that the model uses most, unless the folds already ran forward.

        Random folds let a tree look up what happened on each date, which no new row allows.
        """
        features, importances = model.schema.features, model.importances()
        dates = [index for index in model.features.tolist() if features[index].type == "date"]
        if not dates or self.recipe.dependence.times is not None:
            return UNVALIDATED
        date = max(dates, key=importances.__getitem__)
        times = self.dataset.values[date]
        times = np.where(np.isnan(times), np.nanmin(times), times)  # Undated rows are never tested.
        along_date = self.recipe.dependence._replace(times=times)
        if (folds := make_folds(self.dataset, VALIDATION_FOLDS, 0, along_date)) is None:
            return UNVALIDATED
        method = f"{folds.method} along {features[date].name}"
        return self.validation(self.predict(folds, finish), method)

    def _available(self) -> str:
        if self.recipe.dependence.times is not None:
            return "the different times in the later half of the rows"
        groups = self.recipe.dependence.kept_together
        count = len(self.dataset if groups is None else np.unique(groups))
        return f"the table's {count:,} {'row' if groups is None else 'group'}{'s' * (count != 1)}"


def with_copies_found(dataset: Dataset, recipe: Recipe) -> Recipe:
    """Add to the recipe's dependence any rows that are copies of each other."""
    return replace(recipe, dependence=recipe.dependence._replace(copies=groups_of_copies(dataset)))


def cross_validate(
    dataset: Dataset,
    options: GrowthOptions,
    folds: Folds,
    threads: Threads = ONE_THREAD,
    advance: Advance = no_progress,
    shaping: Shaping | None = None,
) -> list[Trial]:
    """Grow a tree for each fold, and route the fold's tested rows through it."""
    if threads.is_local:
        prepared_once(dataset, options, threads)
    make = _grow_on if shaping is None else shaping.repeated_on(dataset)
    work = partial(_trial, make, replace(options, for_dataset_only=True), folds)
    return threads.spread(work, dataset, range(folds.size), advance)


def _grow_on(dataset: Dataset, options: GrowthOptions, learned: Flags) -> Tree:
    return grow(dataset, options, rows=prepared_once(dataset, options).only(learned))


def _trial(
    make: MakeTree, options: GrowthOptions, folds: Folds, dataset: Dataset, fold: int
) -> Trial:
    return route_held_out(make(dataset, options, folds.learned(fold)), dataset, folds.tested(fold))
