"""The rows that a tree is grown and judged on, with the options that say how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from espalier.engine.answers import HeldOut
from espalier.engine.dataset import Dataset
from espalier.engine.decision import Decision
from espalier.engine.diagnostics.copies import groups_of_copies
from espalier.engine.diagnostics.losses import NUMBER_METRICS, Metric
from espalier.engine.diagnostics.metrics import (
    ClassScores,
    Metrics,
    by_target,
    class_scores,
    metrics_of,
    of_each_target,
)
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.folds import Dependence, Folds, make_folds
from espalier.engine.pruning.path import Cost, PruningPath
from espalier.engine.pruning.validation import (
    Trial,
    cross_validate,
    pooled_predictions,
    pruned,
    score_path,
    try_on,
)
from espalier.engine.shrinkage import STRENGTHS, Smoothing
from espalier.engine.threads import Threads
from espalier.service.operations.policy import class_weights, trends
from espalier.service.operations.progress import Progress
from espalier.service.options import TrainOptions
from espalier.service.problems import Notice, Problem, counted, shown
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.tables.labelled import Labelled, Roles, read_dataset
from espalier.service.tables.reading import Reading
from espalier.service.tables.spellings import Told
from espalier.service.tables.table import Absent, Table
from espalier.service.tables.targets import read_groups, read_times


@dataclass(frozen=True)
class Folding:
    count: int
    is_chosen: bool  # The caller asked for this count, so too few rows is an error.
    seed: int


@dataclass(frozen=True)
class Validation:
    """Held-out predictions, and an honest label for how they were made."""

    metrics: Metrics | None = None
    scores: ClassScores | None = None

    def named(self, name: str) -> dict[str, Metrics | None]:
        """As an entry of a version's metrics that is left out where there is none."""
        return {name: self.metrics} if self.metrics else {}


@dataclass(frozen=True)
class Study:
    table: Table
    labelled: Labelled
    options: TrainOptions
    decision: Decision
    progress: Progress

    @property
    def dataset(self) -> Dataset:
        """Weighted by row alone, as metrics are."""
        return self.labelled.dataset

    @cached_property
    def weighted(self) -> Dataset:
        """Weighted by class too, or with its targets scaled, as growing and pruning are."""
        if self.options.scale_targets and not self.dataset.schema.has_classes:
            return self.dataset.standardised()
        if self.options.class_weight is None:
            return self.dataset
        return self.dataset.weighted_by_class(class_weights(self.options, self.dataset))

    @property
    def growth(self) -> GrowthOptions:
        same = self.options.model_dump(
            include={field.name for field in fields(GrowthOptions)} - {"loss", "max_features"}
        )
        for name, least in (("min_samples_leaf", 1), ("min_samples_split", 2)):
            if same[name] < 1:
                same[name] = max(math.ceil(round(same[name] * len(self.dataset), 9)), least)
        return GrowthOptions(
            **same, loss=self.decision.loss, trends=trends(self.options, self.dataset.schema)
        )

    @cached_property
    def dependence(self) -> Dependence:
        group, time = self.options.group, self.options.time
        return Dependence(
            None if group is None else read_groups(self._reading(group, "group")),
            None if time is None else read_times(self._reading(time, "time")),
            groups_of_copies(self.dataset),
        )

    def smoothing(self, strength: float) -> Smoothing:
        return Smoothing(strength, self.weighted.one_row, self.growth.trends)

    def metric(self, chosen: Metric | None = None) -> Metric:
        schema = self.dataset.schema
        default: Metric = "brier" if schema.has_classes else "squared_error"
        if self.options.criterion == "absolute_error":
            default = "absolute_error"
        if chosen and (chosen in NUMBER_METRICS) == schema.has_classes:
            raise Problem(
                "conflicting_options",
                f"metric {chosen} does not suit a {schema.task}. Try {default}.",
            )
        return chosen or default

    def deal(self, folding: Folding, notices: list[Notice]) -> Folds | None:
        """None if no folds were asked for, or if there is nothing to hold out."""
        if folding.count == 1:
            raise Problem("invalid_option", "folds is 1. It should be at least 2, or 0 for none.")
        if not folding.count:
            return None
        folds = make_folds(self.dataset, folding.count, folding.seed, self.dependence)
        _, times, copies = self.dependence
        if (count := folds.size if folds else 0) < folding.count:
            shortage = f"{folding.count} folds need more than {self._available()}"
            if folding.is_chosen and not (count and times is not None):
                raise Problem("too_few_rows", f"{shortage}. Ask for fewer folds, or for 0.")
            outcome = f"{count} {'are' if count > 1 else 'is'} used"
            message = f"{shortage}, so {outcome if count else 'nothing is validated'}."
            notices.append(Notice(code="too_few_rows", message=message))
        if copies is not None:
            count = len(copies) - len(np.unique(copies))
            message = (
                f"{counted(count, 'row')} repeat others more exactly than chance would, so none "
                "is tested against its copy. If they were sent twice by mistake, remove them."
            )
            notices.append(Notice(code="repeated_rows", message=message, count=count))
        return folds

    def cross_validate(self, folds: Folds | None, threads: Threads) -> list[Trial]:
        if folds is None:
            return []
        return cross_validate(self.weighted, self.growth, folds, threads, self.progress.advance)

    def score(
        self,
        path: PruningPath,
        trials: Sequence[Trial],
        metric: Metric,
        step: int | None,
        threads: Threads,
    ) -> tuple[float, Curve]:
        """The path's curve, and its shrinkage: if "auto", the best at `step`, or at any step."""
        given = self.options.shrinkage
        strengths = STRENGTHS if given == "auto" else (given or 0.0,)
        smoothings = list(map(self.smoothing, strengths))
        curves = score_path(path, trials, self.weighted, metric, self.decision, smoothings, threads)
        steps = slice(None) if step is None else slice(step, step + 1)
        return min(zip(strengths, curves, strict=True), key=lambda each: each[1].error[steps].min())

    def served(
        self, trials: Sequence[Trial], shrinkage: float, price: tuple[float, Cost] | None = None
    ) -> list[Trial]:
        """The trials with each tree as it would be served: pruned at any price, and smoothed."""
        smoothing = self.smoothing(shrinkage)
        return [
            try_on(smoothing.of(pruned(tree, *price) if price else tree), self.dataset, rows)
            for tree, rows, _ in trials
        ]

    def predictions(self, trials: Sequence[Trial]) -> HeldOut:
        return pooled_predictions(trials, len(self.dataset))

    def validation(self, held_out: HeldOut, method: str, optimistic: bool = False) -> Validation:
        """`optimistic` says that these same rows chose the tree."""
        tested = held_out.scored, self.dataset.only(held_out.rows)
        return Validation(
            {"method": method, "optimistic": optimistic} | metrics_of(*tested, self.decision),
            class_scores(*tested) if self.dataset.schema.has_two_classes else None,
        )

    def brief_metrics(self, held_out: HeldOut) -> Metrics:
        """Those that are one number each."""
        schema, tested = self.dataset.schema, self.dataset.only(held_out.rows)
        brief = [
            {name: each for name, each in own.items() if not isinstance(each, dict | list)}
            for own in of_each_target(metrics_of(held_out.scored, tested, self.decision), schema)
        ]
        return by_target(schema, brief)

    def _reading(self, name: str, option: str) -> Reading:
        column = self.table.column(self.table.resolve(name, option))
        if column.name in (target.name for target in self.dataset.schema.targets):
            raise Problem("conflicting_options", f"{option} is the target. Name another column.")
        return Reading(column.take(self.labelled.rows))

    def _available(self) -> str:
        groups = self.dependence.kept_together
        if self.dependence.times is not None:
            return f"the different {shown(self.options.time)} in the later half of the rows"
        if groups is not None:
            return f"the table's {counted(len(np.unique(groups)), 'group')}"
        return f"the table's {counted(len(self.dataset), 'row')}"


def study_of(
    table: Table,
    version: Version,
    absent: Absent | None,
    wanted: list[int] | None,
    progress: Progress,
    is_weighted: bool = True,
) -> Study:
    options, schema = TrainOptions(model=version.name, **version.options), version.model.schema
    roles = Roles(
        [target.name for target in schema.targets],
        options.weight if is_weighted else None,
        missing_values=options.missing_values,
        absent=absent,
    )
    labelled = read_dataset(table, schema, roles, wanted)
    return Study(table, labelled, options, version.model.decision, progress)


def kept_table(store: Store, version: Version) -> Table:
    table = store.table(version.facts["dataset"])
    table.told = Told(version.options["decimal"], version.options["date_order"])
    return table


def kept_study(store: Store, version: Version, progress: Progress) -> Study | None:
    dataset = version.facts["dataset"]
    if dataset is None or not store.has_table(dataset):
        return None
    return study_of(
        kept_table(store, version), version, version.options["absent"] or "missing", None, progress
    )


def require_kept_study(store: Store, version: Version, progress: Progress) -> Study:
    if study := kept_study(store, version, progress):
        return study
    if version.training.library:
        detail = "This needs the training table, and an imported model has none. Use /evaluate."
        raise Problem("data_not_kept", detail)
    raise Problem(
        "data_not_kept",
        "This needs the training table, which the store does not hold. Train again with "
        "keep_data, or send held-out rows to /evaluate.",
    )
