"""Each route's options, for type checkers. The server checks them, so a newer one's pass too."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypedDict

from espalier_client._answers import Job, Task

Label = str | int | float | bool
Reference = int | str
Absent = Literal["missing", "zero"]
Metric = Literal["brier", "error", "log_loss", "squared_error", "absolute_error", "deviance"]
Criterion = Literal["gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson"]
Strict = bool | Sequence[Literal["unseen_category", "outside_training_range", "unexpected_missing"]]
Format = Literal["python", "sql", "onnx", "dot", "svg", "espalier"]
Dialect = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]
Edits = Sequence[Mapping[str, Any]] | Sequence[Sequence[Mapping[str, Any]]]
Progress = Callable[[Job], object]


class _Retried(TypedDict, total=False):
    idempotency_key: str | None


class _OfJob(_Retried, total=False):
    progress: Progress | None


class _OfFile(TypedDict, total=False):
    encoding: str | None
    separator: str | None
    header_line: int | None
    sheet: str | int | None
    keep_all: bool | None


class _Spelled(_OfFile, total=False):
    dataset: str | None
    columns: Sequence[str]
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    last_year: int | None


class _OfTable(_Spelled, total=False):
    absent: Absent | None


class _OfVersion(TypedDict, total=False):
    version: Reference | None


class _Span(TypedDict, total=False):
    since: str | date | None
    until: str | date | None


class _Policy(TypedDict, total=False):
    cutoff: Mapping[Any, float] | None
    favourable: Label | None
    reason_codes: Mapping[str, Mapping[str, str]] | None
    strict: Strict | None
    fixed: Sequence[str] | None
    description: str | None
    publish: bool


class TrainOptions(_OfJob, _OfTable, _Policy, total=False):
    task: Task | None
    exposure: str | None
    event: str | Mapping[str, Any] | None
    features: Sequence[str] | None
    ignore: Sequence[str]
    protected: Sequence[str]
    categorical: Sequence[str]
    ordered: Mapping[str, Sequence[Label]]
    missing_values: Sequence[Label] | Mapping[str, Sequence[Label]]
    weight: str | None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None
    loss: Mapping[Any, Mapping[Any, float]] | None
    kind: Literal["tree", "forest", "extra_trees", "boosting", "scorecard"]
    max_splits: int
    points: Mapping[str, float] | None
    n_estimators: int
    max_features: Literal["sqrt", "log2"] | int | float | None
    learning_rate: float
    l2_regularization: float
    subsample: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    criterion: Criterion | None
    scale_targets: bool | None
    splitter: Literal["exact", "histogram"]
    max_bins: int
    search: Literal["greedy", "lookahead"]
    missing: Literal["learn", "surrogate"]
    max_surrogates: int
    surrogate_style: Literal["total", "shared"]
    monotonic: Mapping[str, Literal["increasing", "decreasing"]]
    steps: Mapping[str, float]
    shrinkage: float | Literal["auto"] | None
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_impurity_decrease: float
    ccp_alpha: float
    category_penalty: float
    thresholds: Literal["midpoint", "round"]
    folds: int
    group: str | None
    time: str | None
    holdout: float | Mapping[str, Any] | None
    seed: int
    prune: bool | None
    keep_data: bool


class PruneOptions(_OfJob, _OfTable, _OfVersion, total=False):
    alpha: float | None
    max_leaf_nodes: int | None
    nodes: Sequence[int] | None
    rule: Literal["min", "one_se"]
    cost: Literal["impurity", "error"]
    metric: Metric | None
    folds: int
    group: str | None
    seed: int | None
    description: str | None
    publish: bool


class EditOptions(_OfJob, _Spelled, _OfVersion, total=False):
    edits: Edits
    folds: int | None
    holdout: float | Mapping[str, Any] | None
    description: str | None
    publish: bool


class ReviseOptions(_OfJob, _OfVersion, _Policy):
    pass


class PredictOptions(_Retried, _OfTable, _OfVersion, total=False):
    strict: Strict
    record: bool
    subject: str | None
    id: str | Sequence[str]
    numbered: bool
    times: Sequence[float] | None


class Inclusions(TypedDict, total=False):
    include: Sequence[Literal["contributions", "reasons", "counterfactuals"]]
    favourable: Label | None
    max_reasons: int
    max_counterfactuals: int
    fixed: Sequence[str]
    desired: Sequence[float | None] | None


class ExplainOptions(PredictOptions, Inclusions, total=False):
    only: Sequence[str | int] | None


class _Shuffling(_OfJob, _OfVersion, total=False):
    metric: Metric | None
    repeats: int
    seed: int


class EvaluateOptions(_Shuffling, _OfTable, total=False):
    by: str | None
    bands: int | Sequence[float | str | date] | None
    reference: str | int | bool | None
    against: Reference | None
    decisions: _Span | None
    holdout: bool


class DiagnoseOptions(_Shuffling, total=False):
    folds: int
    resamples: int
    compare: bool


class OutcomeOptions(_OfJob, _Spelled, total=False):
    decision: str | None
    subject: str | None


class MonitorOptions(_Span, total=False):
    period: Literal["day", "week", "month"]


class DatasetOptions(_OfJob, _OfFile, total=False):
    columns: Sequence[str]
    publish: bool


class AliasOptions(TypedDict, total=False):
    expected: int | None
    note: str | None
    publish: bool


class SearchOptions(_Span, total=False):
    model: str | None
    version: int | None
    subject: str | int | None
    order: Literal["oldest", "newest"]


class _OfRow(TypedDict, total=False):
    version: Reference | None
    row: Mapping[str, Any] | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    last_year: int | None


class WhatIfOptions(_OfRow, Inclusions, total=False):
    times: Sequence[float] | None


class RegionOptions(_OfRow):
    across: str
    up: str


class ExportOptions(TypedDict, total=False):
    dialect: Dialect | None
    output: Literal["prediction", "leaf", "score"] | None
    probability: Label | None
    class_: Label | None


class ImportOptions(_OfJob, total=False):
    format: Literal["xgboost", "lightgbm", "catboost", "espalier"]
    target: str
    classes: Sequence[Label] | None
    features: Sequence[str] | None
    missing_values: Sequence[float]
    levels: Mapping[str, Sequence[Label]]
    description: str | None
