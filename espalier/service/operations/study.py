"""The rows that a tree is grown and judged on, with the options that say how."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from espalier.engine.dataset import Dataset
from espalier.engine.diagnostics.metrics import ClassScores, Metrics, class_scores, metrics_of
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.model import Cutoff
from espalier.engine.pruning.folds import deal_folds
from espalier.engine.pruning.path import Cost
from espalier.engine.pruning.validation import Trial, cross_validate, held_out_predictions
from espalier.engine.threads import Threads
from espalier.service.operations.policy import class_weights
from espalier.service.options import TrainOptions
from espalier.service.problems import Notice, Problem, counted
from espalier.service.tables.labelled import Labelled
from espalier.service.tables.reading import Reading
from espalier.service.tables.table import Table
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
        names = [field.name for field in fields(GrowthOptions)]
        return GrowthOptions(**{name: getattr(self.options, name) for name in names})

    def cross_validate(
        self, folding: Folding, threads: Threads, notices: list[Notice]
    ) -> list[Trial]:
        """No trials if none were asked for, or if there is nothing to hold out."""
        if folding.count == 1:
            raise Problem("invalid_option", "folds is 1. It should be at least 2, or 0 for none.")
        groups, available, unit = None, len(self.dataset), "row"
        if folding.group is not None:
            column = self.table.column(self.table.resolve(folding.group, "group"))
            if column.name == self.dataset.schema.target.name:
                raise Problem("conflicting_options", "group is the target. Name another column.")
            groups = read_groups(Reading(column.take(self.labelled.rows)))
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
        if count < 2:
            return []
        folds = deal_folds(self.dataset, count, folding.seed, groups)
        return cross_validate(self.weighted, self.growth, folds, threads)

    def validate(
        self,
        trials: Sequence[Trial],
        cutoff: Cutoff | None,
        alpha: float = 0.0,
        cost: Cost = "impurity",
        optimistic: bool = False,
    ) -> Validation:
        """`optimistic` says that these same rows chose the tree."""
        if not trials:
            return Validation()
        scored = held_out_predictions(trials, alpha, cost)
        method = f"{len(trials)}-fold" if len(trials) > 1 else "held-out rows"
        metrics = {"method": method, "optimistic": optimistic}
        two_classes = len(self.dataset.schema.target.classes) == 2
        return Validation(
            metrics | metrics_of(scored, self.dataset, cutoff),
            class_scores(scored, self.dataset) if two_classes else None,
        )
