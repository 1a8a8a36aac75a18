"""How to train: everything that a training takes but its dataset."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from espalier_engine.growth.options import GrowthOptions
from espalier_engine.metrics.losses import Metric
from espalier_engine.model.decision import LIKELIEST, Decision
from espalier_engine.model.scorecard import Points
from espalier_engine.pruning.curve import Rule
from espalier_engine.pruning.path import CostName
from espalier_engine.runtime.arrays import Floats
from espalier_engine.training.folds import INDEPENDENT, Dependence
from espalier_engine.training.shaping import Shaping

VALIDATION_FOLDS, PRUNING_FOLDS = 5, 10

EnsembleKind = Literal["forest", "extra_trees", "boosting", "scorecard"]


@dataclass(frozen=True)
class EnsembleOptions:
    """The options of a forest, of boosting or of a scorecard, beyond those of each tree."""

    kind: EnsembleKind
    n_estimators: int = 100  # Trees, or in boosting rounds, which have a tree for each score.
    learning_rate: float = 0.1
    subsample: float = 1.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    seed: int = 0
    max_splits: int = 31  # Of a scorecard, in all its trees.
    chosen_splits: int | None = None  # How many of them it is to make, once that is chosen.
    points: Points | None = None


@dataclass(frozen=True)
class Recipe:
    """The options of a training. Any that is None is left to the training to settle."""

    growth: GrowthOptions = GrowthOptions()  # noqa: RUF009 - It is frozen.
    ensemble: EnsembleOptions | None = None  # None for one tree.
    decision: Decision = LIKELIEST
    class_weights: Floats | None = None
    scale_targets: bool | None = None
    prune: bool | None = None
    is_sized: bool = False  # The caller has limited the size, so by default nothing is pruned.
    shrinkage: float | Literal["auto"] | None = None
    folds: int | None = None  # A count that is given must be met. 0 is for none.
    seed: int = 0
    dependence: Dependence = INDEPENDENT
    shaping: Shaping | None = None  # Of an edited tree, whose edits each fold repeats.

    @property
    def holds_rows_out(self) -> bool:
        stops_early = self.ensemble is not None and self.ensemble.early_stopping
        return self.folds != 0 or bool(self.prune) or stops_early


class SubtreeChoice(NamedTuple):
    """How to choose on the pruning path: by `alpha`, by size, or else by held-out error."""

    alpha: float | None = None
    max_leaf_nodes: int | None = None
    rule: Rule = "min"
    cost: CostName = "impurity"
    metric: Metric | None = None
