"""The options for growing one tree."""

from dataclasses import dataclass
from typing import Literal

from espalier_engine.model.decision import Loss
from espalier_engine.trees.thresholds import ThresholdStyle

CriterionName = Literal["gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson"]
Splitter = Literal["exact", "histogram"]
SearchName = Literal["greedy", "lookahead"]
MissingName = Literal["learn", "surrogate"]
SurrogateStyle = Literal["total", "shared"]

MAX_BINS = 255


@dataclass(frozen=True)
class GrowthOptions:
    """The criterion, limits and search of one tree. Most are public options too."""

    criterion: CriterionName = "gini"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    category_penalty: float = 2.0
    thresholds: ThresholdStyle = "midpoint"
    splitter: Splitter = "exact"
    max_bins: int = MAX_BINS
    search: SearchName = "greedy"
    missing: MissingName = "learn"
    max_surrogates: int = 5
    surrogate_style: SurrogateStyle = "total"
    for_dataset_only: bool = False  # No other rows will come, so only their gaps need surrogates.
    is_preset: bool = False  # Every split will be, so nothing is searched but for surrogates.
    allows_zero: bool = False  # For poisson: a side may sum to 0, and so have a rate of 0.
    is_dense: bool = False  # The search needs every zero written out.
    loss: Loss | None = None
    max_features: int | None = None  # How many are drawn for each node, if not all.
    has_random_cuts: bool = False
    seed: int = 0
    l2: float = 0.0  # For squared error: a ridge, in units of weight, that pulls values toward 0.
    # For each feature: 1 if the value, or the last class's share, must rise with it; -1 if fall.
    # Each split follows its trend. `isotonic.constrained` then puts the whole tree in order.
    trends: tuple[int, ...] = ()
    # For each feature: it is cut only at multiples of this, or anywhere if 0. The search then sees
    # rounded values, so a preset split that is off the multiples needs options with no steps.
    steps: tuple[float, ...] = ()
