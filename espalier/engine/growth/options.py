"""What shapes a tree."""

from dataclasses import dataclass
from typing import Literal

CriterionName = Literal["gini", "entropy", "squared_error"]
ThresholdStyle = Literal["midpoint", "round"]


@dataclass(frozen=True)
class GrowthOptions:
    criterion: CriterionName = "gini"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    category_penalty: float = 2.0
    thresholds: ThresholdStyle = "midpoint"
