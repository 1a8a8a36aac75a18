"""What shapes an ensemble, beyond what shapes its trees."""

from dataclasses import dataclass
from typing import Literal

EnsembleKind = Literal["forest", "extra_trees", "boosting"]


@dataclass(frozen=True)
class EnsembleOptions:
    kind: EnsembleKind
    n_estimators: int = 100  # Trees, or in boosting rounds, which have a tree for each score.
    learning_rate: float = 0.1
    subsample: float = 1.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    seed: int = 0
