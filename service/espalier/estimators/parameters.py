"""An estimator's parameters, which are the options of /train."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from espalier.contract.training_options import Kind, TrainOptions
from espalier.operations.training.recipe import SIZING
from espalier_engine.data.schema import Label


@dataclass(kw_only=True, repr=False, eq=False)
class Parameters:
    """Those of both tasks. None leaves an option out, so that its default can follow the rest."""

    kind: Kind = "tree"
    criterion: str | None = None
    # The size of a tree.
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | None = None
    min_impurity_decrease: float | None = None
    ccp_alpha: float | None = None
    prune: Any = None
    shrinkage: float | str | None = None
    # The search for splits.
    splitter: str | None = None
    max_bins: int | None = None
    search: str = "greedy"
    missing: str = "learn"
    max_surrogates: int = 5
    surrogate_style: str = "total"
    category_penalty: float = 2.0
    thresholds: str = "midpoint"
    steps: Mapping[str, float] | None = None
    monotonic: Mapping[str, str] | None = None
    # Scorecards and ensembles.
    max_splits: int = 31
    n_estimators: int | None = None
    max_features: str | float | None = None
    learning_rate: float = 0.1
    l2_regularization: float = 1.0
    subsample: float = 1.0
    early_stopping: bool | None = None
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    # The columns of X.
    features: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    protected: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    ordered: Mapping[str, Sequence[Label]] | None = None
    missing_values: Sequence[Label] | Mapping[str, Sequence[Label]] | None = None
    weight: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None
    # Validation.
    folds: int | None = None
    group: str | None = None
    time: str | None = None
    holdout: float | Mapping[str, Any] | None = None
    seed: int = 0
    # Policy.
    favourable: Label | None = None
    reason_codes: Mapping[str, Mapping[str, str]] | None = None
    strict: bool | Sequence[str] = False
    fixed: Sequence[str] | None = None
    description: str | None = None
    n_jobs: int | None = None  # Threads. It alone is not an option.


def changed_options(estimator: Parameters, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that are not at their defaults, as a request would state them."""
    # As in scikit-learn, whose checks set it on any estimator, patience is idle but in boosting.
    idle = ("n_jobs",) if estimator.kind == "boosting" else ("n_jobs", "n_iter_no_change")
    return {
        each.name: given
        for each in fields(estimator)
        if not (
            type(given := parameters[each.name]) is type(each.default) and given == each.default
        )
        and given is not None
        and each.name not in idle
    }


def without_idle_folds(options: TrainOptions) -> TrainOptions:
    """Drop the folds unless they were asked for or choose something, as the caller validates."""
    prunes = not options.given(*SIZING) if options.prune is None else options.prune
    chooses = prunes or options.shrinkage == "auto" if options.kind == "tree" else False
    if chooses or options.kind == "scorecard" or options.given("folds"):
        return options
    return options.changed(folds=0)
