"""The rows that a tree is grown and judged on, with the options that say how."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from espalier.engine.answers import Scored
from espalier.engine.arrays import Ints
from espalier.engine.dataset import Dataset
from espalier.engine.decision import Decision
from espalier.engine.diagnostics.losses import NUMBER_METRICS, Metric
from espalier.engine.diagnostics.metrics import ClassScores, Metrics, class_scores, metrics_of
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.folds import deal_folds
from espalier.engine.pruning.path import IMPURITY, Cost, PruningPath
from espalier.engine.pruning.validation import (
    Trial,
    cross_validate,
    held_out_predictions,
    score_path,
    shrunk,
)
from espalier.engine.shrinkage import STRENGTHS
from espalier.engine.threads import Threads
from espalier.service.operations.policy import class_weights, trends
from espalier.service.operations.progress import Progress
from espalier.service.options import TrainOptions
from espalier.service.problems import Notice, Problem, counted
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.tables.labelled import Labelled, Roles, read_dataset
from espalier.service.tables.reading import Reading
from espalier.service.tables.spellings import Told
from espalier.service.tables.table import Absent, Table
from espalier.service.tables.targets import read_groups


@dataclass(frozen=True)
class Folding:
    count: int
    is_chosen: bool  # The caller asked for this count, so too few rows is an error.
    group: str | None
    seed: int


@dataclass(frozen=True)
class Validation:
    """Held-out predictions, and an honest label for how they were made."""

    metrics: Metrics | None = None
    scores: ClassScores | None = None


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
        """Weighted by class too, as growing and pruning are."""
        if self.options.class_weight is None:
            return self.dataset
        return self.dataset.weighted_by_class(class_weights(self.options, self.dataset))

    @property
    def growth(self) -> GrowthOptions:
        same = self.options.model_dump(
            include={field.name for field in fields(GrowthOptions)} - {"loss", "max_features"}
        )
        return GrowthOptions(
            **same, loss=self.decision.loss, trends=trends(self.options, self.dataset.schema)
        )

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

    def score(
        self, path: PruningPath, trials: Sequence[Trial], metric: Metric, step: int | None
    ) -> tuple[float, Curve]:
        """The path's curve, and its shrinkage: if "auto", the best at `step`, or at any step."""
        given, one_row = self.options.shrinkage, self.weighted.one_row
        curves = {
            strength: score_path(
                path, shrunk(trials, strength, one_row), self.weighted, metric, self.decision
            )
            for strength in (STRENGTHS if given == "auto" else [given])
        }
        steps = slice(None) if step is None else slice(step, step + 1)
        return min(curves.items(), key=lambda item: item[1].error[steps].min())

    def groups(self, name: str | None) -> Ints | None:
        if name is None:
            return None
        column = self.table.column(self.table.resolve(name, "group"))
        if column.name in (target.name for target in self.dataset.schema.targets):
            raise Problem("conflicting_options", "group is the target. Name another column.")
        return read_groups(Reading(column.take(self.labelled.rows)))

    def cross_validate(
        self, folding: Folding, threads: Threads, notices: list[Notice]
    ) -> list[Trial]:
        if (folds := self.deal(folding, notices)) is None:
            return []
        return cross_validate(self.weighted, self.growth, folds, threads, self.progress.advance)

    def brief_metrics(self, scored: Scored) -> Metrics:
        """Those that are one number each."""

        def brief(metrics: Metrics) -> Metrics:
            return {n: each for n, each in metrics.items() if not isinstance(each, dict | list)}

        metrics = metrics_of(scored, self.dataset, self.decision)
        if self.dataset.schema.several:
            return {target: brief(each) for target, each in metrics.items()}
        return brief(metrics)

    def deal(self, folding: Folding, notices: list[Notice]) -> Ints | None:
        """None if no folds were asked for, or if there is nothing to hold out."""
        if folding.count == 1:
            raise Problem("invalid_option", "folds is 1. It should be at least 2, or 0 for none.")
        groups, available, unit = self.groups(folding.group), len(self.dataset), "row"
        if groups is not None:
            available, unit = len(np.unique(groups)), "group"
        count = min(folding.count, available)
        if count < folding.count:
            shortage = (
                f"{folding.count} folds need more than the table's {counted(available, unit)}"
            )
            if folding.is_chosen:
                raise Problem("too_few_rows", f"{shortage}. Ask for fewer folds, or for 0.")
            outcome = f"{count} are used" if count > 1 else "nothing is validated"
            notices.append(Notice(code="too_few_rows", message=f"{shortage}, so {outcome}."))
        return deal_folds(self.dataset, count, folding.seed, groups) if count > 1 else None

    def validate(
        self,
        trials: Sequence[Trial],
        shrinkage: float,
        alpha: float = 0.0,
        cost: Cost = IMPURITY,
        optimistic: bool = False,
    ) -> Validation:
        """`optimistic` says that these same rows chose the tree."""
        if not trials:
            return Validation()
        scored = held_out_predictions(shrunk(trials, shrinkage, self.weighted.one_row), alpha, cost)
        method = f"{len(trials)}-fold" if len(trials) > 1 else "held-out rows"
        return validation_of(scored, self.dataset, self.decision, method, optimistic)


def validation_of(
    scored: Scored, dataset: Dataset, decision: Decision, method: str, optimistic: bool = False
) -> Validation:
    return Validation(
        {"method": method, "optimistic": optimistic} | metrics_of(scored, dataset, decision),
        class_scores(scored, dataset) if dataset.schema.has_two_classes else None,
    )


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
