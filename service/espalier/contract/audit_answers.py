"""The shapes of the answers about audits and recorded decisions."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from espalier.contract.answers import (
    CardExplanation,
    CardLine,
    EnsembleExplanation,
    Explanation,
    Heading,
)
from espalier.contract.problems import Notice
from espalier.contract.version import ByTarget, Edit, Prediction, Risk, RiskTotals, Scores, Shares
from espalier_engine.data.schema import Label
from espalier_engine.metrics.losses import Metric

# A number, or one for each class or target, or both. Null where there are too few rows.
Figures = float | None | list[Any]
Interval = list[Any]


class LeafOutcome(RiskTotals):
    leaf: int
    rows: int
    support: int
    prediction: Prediction
    predicted: Figures
    observed: NotRequired[Figures]
    interval: NotRequired[Interval]


class Importance(TypedDict):
    feature: str
    importance: float
    spread: float
    impurity: float


class Shift(TypedDict):
    psi: float
    p_value: float
    drifted: bool


class FeatureShift(Shift):
    feature: str


class Drift(TypedDict):
    leaves: Shift | None
    features: list[FeatureShift]


class Ratio(TypedDict):
    ratio: float | None
    interval: Interval | None


Ratios = Ratio | dict[str, Ratio]  # The second is by class.


class Group(RiskTotals):
    group: str | None
    rows: int
    outcomes: int
    coverage: dict[str, float | None]
    predicted: Figures
    observed: NotRequired[Figures]
    metrics: NotRequired[Scores | ByTarget | None]
    intervals: dict[str, Interval | dict[str, Interval]]
    ratios: dict[str, Ratios | list[Ratios]]


class Difference(TypedDict):
    difference: float | None
    interval: Interval | None


Differences = dict[str, Difference | dict[str, Difference]]
_Way = TypedDict("_Way", {"from": Label, "to": Label})


class Swap(_Way, RiskTotals):
    direction: NotRequired[Literal["up", "down"]]
    rows: int
    share: float
    outcomes: int
    observed: dict[str, float] | None
    interval: dict[str, Interval | None] | None
    places: list[int]
    decisions: NotRequired[list[str]]


class VersionComparison(TypedDict):
    against: int
    metrics: Scores | ByTarget | None
    coverage: dict[str, float | None]
    differences: Differences | dict[str, Differences] | None
    changed: int
    swaps: list[Swap]


class Overlap(TypedDict):
    training_rows: int
    new_rows: int
    new_metrics: Scores | ByTarget | None


class Evaluation(Heading):
    rows: int
    metrics: Scores | ByTarget | None
    coverage: dict[str, float | None]
    overlap: Overlap | None
    by_leaf: list[LeafOutcome] | None
    metric: Metric | None
    importance: list[Importance] | None
    drift: Drift
    groups: list[Group] | None
    reference: str | None
    comparison: VersionComparison | None
    warnings: list[Notice]


class Depth(TypedDict):
    depth: int
    leaves: int
    training: Scores | ByTarget
    validation: Scores | ByTarget
    error: float


class Size(TypedDict):
    alpha: float
    leaves: int
    error: float
    standard_error: float


class Band(RiskTotals):
    rows: int
    predicted: float
    observed: float
    interval: Interval


class Stability(TypedDict):
    node: int
    depth: int
    feature: str
    threshold: NotRequired[float | str | None]
    levels: NotRequired[list[str]]
    branch: str
    survival: float
    threshold_range: list[float | str] | None
    rivals: dict[str, float]


class Correlation(TypedDict):
    features: list[str]
    correlation: float


class Alternative(TypedDict):
    kind: str
    rows: int
    validation: Scores | ByTarget


class Diagnosis(Heading):
    metric: Metric
    folds: int
    resamples: int | None
    depth_curve: list[Depth] | None
    best_depth: int | None
    pruning_curve: list[Size] | None
    alternatives: list[Alternative] | None
    calibration: list[Band]
    stability: list[Stability] | None
    importance: list[Importance]
    correlated: list[Correlation]
    warnings: list[Notice]


class Cutoff(TypedDict):
    cutoff: float
    score: NotRequired[float | None]
    recall: float | None
    precision: float | None
    specificity: float | None
    share: float
    flags_everyone: bool


_OfClass = TypedDict("_OfClass", {"class": Label})


class Cutoffs(Heading, _OfClass):
    method: str
    flagged_scores: NotRequired[Literal["at_least", "at_most"]]
    cutoffs: list[Cutoff]
    in_force: Cutoff | None
    chosen: Cutoff | None
    note: str | None
    warnings: list[Notice]


class WhatIf(Heading):
    times: NotRequired[list[float]]
    row: dict[str, Any]
    explanation: Explanation | EnsembleExplanation | CardExplanation
    warnings: list[Notice]


class Axis(TypedDict):
    feature: str
    scale: Literal["even", "deciles", "levels"]
    values: list[float | str]
    ticks: list[int]


class Regions(Heading):
    across: Axis
    up: Axis
    held: dict[str, Any]
    predictions: list[Prediction]
    probabilities: NotRequired[list[Shares]]
    observed: NotRequired[list[Shares]]
    scores: NotRequired[list[float]]
    leaf_ids: NotRequired[list[int]]
    warnings: list[Notice]


class BriefRule(Risk):
    median: NotRequired[float | None]
    leaf: NotRequired[int]
    rule: NotRequired[str]
    prediction: Prediction | None
    probabilities: NotRequired[Shares]
    observed: NotRequired[Shares]
    support: NotRequired[int]


RuleChange = TypedDict("RuleChange", {"from": BriefRule, "to": BriefRule})


class RuleChanges(TypedDict):
    added: list[BriefRule]
    removed: list[BriefRule]
    changed: list[RuleChange]
    unchanged: int


BaseChange = TypedDict("BaseChange", {"from": float, "to": float})
LineChange = TypedDict("LineChange", {"from": CardLine, "to": CardLine})


class CardChanges(TypedDict):
    base: BaseChange
    added: list[CardLine]
    removed: list[CardLine]
    changed: list[LineChange]
    unchanged: int


class OutcomeChange(RuleChange):
    count: int
    rows: list[int]


class OutcomeChanges(TypedDict):
    dataset: str
    rows: int
    changed: int
    changes: list[OutcomeChange]


class Diff(Heading):
    against: int
    options: dict[str, dict[str, Any]]
    edits: dict[Literal["added", "removed"], list[Edit]]
    rules: RuleChanges | None
    card: CardChanges | None
    outcomes: OutcomeChanges | None
    warnings: list[Notice]


class ClaimsOutcome(TypedDict):
    claims: float
    exposure: float


class SurvivalOutcome(TypedDict):
    time: float
    event: bool


class Outcome(TypedDict):
    time: str
    caller: str | None
    outcome: Prediction | ClaimsOutcome | SurvivalOutcome


class Decision(TypedDict):
    id: str
    time: str
    caller: str | None
    request_id: str
    model: str
    version: int
    alias: str | None
    digest: str
    erased: str | None
    erased_by: str | None
    subject: str | None
    options: dict[str, Any] | None
    row: dict[str, Any] | None
    answer: dict[str, Any] | None
    outcomes: list[Outcome]


class Decisions(TypedDict):
    decisions: list[Decision]
    next: str | None


class Replay(Decision):
    explanation: Explanation | EnsembleExplanation | CardExplanation | None
    matches: bool | None
    warnings: list[Notice]


class Erasure(TypedDict):
    erased: int
    warnings: list[Notice]
