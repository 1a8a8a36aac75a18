"""The shapes of the answers to scoring, and about models, datasets and jobs."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from espalier.contract.problems import Fault, Notice
from espalier.contract.version import (
    Branch,
    Classes,
    Comparison,
    Counts,
    Node,
    Prediction,
    Risk,
    RiskTotals,
    Shares,
    Split,
    Version,
    VersionSummary,
)
from espalier_engine.data.schema import FeatureType, Label, Task
from espalier_engine.explanation.wording import Via
from espalier_engine.metrics.losses import Metric
from espalier_engine.pruning.path import CostName

Action = Literal["move", "rollback", "remove"]
State = Literal["queued", "running", "done", "failed", "cancelled"]
Ids = dict[str, list[Label | None]]


class Problem(TypedDict):
    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: list[Fault]


class Health(TypedDict):
    status: Literal["live", "ready"]


class ModelSummary(TypedDict):
    model: str
    latest: int
    aliases: dict[str, int]
    newest: VersionSummary


class Models(TypedDict):
    models: list[ModelSummary]
    next: str | None
    warnings: list[Notice]


class Model(TypedDict):
    model: str
    versions: list[VersionSummary]
    aliases: dict[str, int]
    serving: int | None
    next: int | None


Move = TypedDict(
    "Move",
    {
        "action": Action,
        "time": str,
        "caller": str | None,
        "from": int | None,
        "to": int | None,
        "note": str | None,
    },
)


class Alias(TypedDict):
    model: str
    alias: str
    version: int
    history: list[Move]
    previous: int | None


class MovedAlias(Alias):
    warnings: list[Notice]


class Column(TypedDict):
    name: str
    type: FeatureType | None


Role = Literal[
    "feature",
    "target",
    "exposure",
    "event",
    "weight",
    "group",
    "time",
    "holdout",
    "protected",
    "ignored",
    "left_out",
    "refused",
]


class InspectedColumn(Column):
    role: Role
    levels: int | None
    cells: list[str]


class Inspection(TypedDict):
    rows: int
    task: Task | None
    columns: list[InspectedColumn]
    problems: list[Notice]
    warnings: list[Notice]


class DatasetId(TypedDict):
    dataset: str


class Dataset(TypedDict):
    dataset: str | None
    rows: int
    columns: list[Column]
    warnings: list[Notice]


class Datasets(TypedDict):
    datasets: list[DatasetId]
    next: str | None


class Job(TypedDict):
    id: str
    operation: str
    model: str | None
    caller: str | None
    state: State
    stage: str | None
    progress: float
    created: str
    started: str | None
    ended: str | None
    result: Version | Dataset | dict[str, Any] | None
    problem: Problem | None


class Jobs(TypedDict):
    jobs: list[Job]
    next: str | None


class Heading(TypedDict):
    model: str
    version: int
    classes: NotRequired[Classes]


class Predictions(Heading):
    predictions: list[Prediction]
    probabilities: NotRequired[list[Shares]]
    observed: NotRequired[list[Shares]]
    scores: NotRequired[list[float]]
    leaf_ids: NotRequired[list[int]]
    expected: NotRequired[list[float | None]]
    times: NotRequired[list[float]]
    survival: NotRequired[list[list[float | None]]]
    ids: NotRequired[Ids]
    decisions: NotRequired[list[str]]
    warnings: list[Notice]


class Condition(Comparison):
    or_missing: bool


class ObservedCondition(Condition):
    observed: float | str


class Step(Comparison):
    node: int
    observed: float | str | None
    via: Via
    by_hand: bool
    surrogate: NotRequired[ObservedCondition]
    unseen: NotRequired[str]
    text: str


class _Leaf(Risk):
    leaf: int
    prediction: Prediction
    probabilities: NotRequired[Shares]
    observed: NotRequired[Shares]
    pooled: NotRequired[bool]
    support: int
    by_hand: bool
    median: NotRequired[float | None]
    counts: NotRequired[Counts]
    conditions: list[Condition]
    rule: str


Contributions = TypedDict(
    "Contributions",
    {
        "class": Label | None,
        "scale": Literal["probability", "value", "log_odds", "log_value", "class_score"],
        "base": float,
        "output": float,
        "values": dict[str, float],
    },
)


class Reason(TypedDict):
    feature: str
    observed: float | str | None
    code: str | None
    text: str
    contribution: float


class Counterfactual(TypedDict):
    changes: dict[str, float | str]
    distance: float
    prediction: Label
    leaf: int
    text: str


class Explanation(_Leaf):
    survival: NotRequired[list[float | None]]
    path: list[Step]
    contributions: NotRequired[Contributions | list[Contributions]]
    reasons: NotRequired[list[Reason]]
    counterfactuals: NotRequired[list[Counterfactual]]


class Part(TypedDict):
    tree: int
    effect: float
    leaf: int
    path: list[Step]


class EnsembleExplanation(TypedDict):
    prediction: Prediction
    probabilities: NotRequired[Shares]
    observed: NotRequired[Shares]
    expected: NotRequired[float | None]
    trees: list[Part]
    note: str
    contributions: Contributions | list[Contributions]
    reasons: NotRequired[list[Reason]]


class CardLine(TypedDict):
    conditions: list[Condition]
    text: str
    points: float
    support: int


class HeldLine(CardLine):
    features: list[str]
    line: int
    observed: dict[str, float | str | None]
    unseen: NotRequired[dict[str, str]]
    points_lost: float | None


class CardReason(TypedDict):
    term: int
    feature: str
    observed: float | str | None
    code: str | None
    text: str
    points_lost: float


class CardCounterfactual(TypedDict):
    changes: dict[str, float | str]
    distance: float
    prediction: Label
    score: float
    exact: bool
    text: str


class CardExplanation(TypedDict):
    prediction: Prediction
    probabilities: NotRequired[Shares]
    observed: NotRequired[Shares]
    expected: NotRequired[float | None]
    score: float
    base: float
    lines: list[HeldLine]
    contributions: NotRequired[Contributions]
    reasons: NotRequired[list[CardReason]]
    counterfactuals: NotRequired[list[CardCounterfactual]]


class Explanations(Heading):
    times: NotRequired[list[float]]
    warnings: list[Notice]
    explanations: list[Explanation] | list[EnsembleExplanation] | list[CardExplanation]
    rows: NotRequired[list[int]]
    ids: NotRequired[Ids]
    decisions: NotRequired[list[str]]


class SampleRate(RiskTotals):
    rows: int
    rate: float


class Ranked(TypedDict):
    rate: float | None
    interval: NotRequired[list[float] | None]
    lift: float | None
    cumulative_rows: float
    cumulative_class: float | None
    cumulative_exposure: NotRequired[float]


class RankedInHoldout(Ranked, RiskTotals):
    rows: int


class Rule(_Leaf):
    where: NotRequired[str | None]


class RankedRule(Rule, Ranked):
    holdout: RankedInHoldout | None


_Ranking = TypedDict(
    "_Ranking",
    {"target": str, "class": Label, "training": SampleRate, "holdout": SampleRate | None},
    total=False,
)


class Rules(Heading, _Ranking):
    rules: list[Rule] | list[RankedRule]
    warnings: list[Notice]


class Term(TypedDict):
    features: list[str]
    lines: list[CardLine]


class ScoreProbability(TypedDict):
    score: float
    probability: float


CardScale = TypedDict(
    "CardScale",
    {
        "unit": Literal["points", "log_odds", "log_rate", "value"],
        "class": Label | None,
        "decimals": int,
        "score": NotRequired[float],
        "odds": NotRequired[float],
        "double": NotRequired[float],
        "text": str,
        "cutoff": float | None,
        "table": list[ScoreProbability],
    },
)


class Scorecard(Heading):
    base: float
    terms: list[Term]
    scale: CardScale


class Nodes(Heading):
    nodes: list[Node]


class Candidate(TypedDict):
    feature: str
    gain: float
    split: Split
    left: Branch
    right: Branch


class Candidates(Heading):
    node: int
    samples: int
    criterion: str
    candidates: list[Candidate]
    cuts: list[Candidate] | None
    warnings: list[Notice]


class PathStep(TypedDict):
    alpha: float
    leaves: int
    total_cost: float
    error: NotRequired[float]
    standard_error: NotRequired[float]


class PruningPath(TypedDict):
    model: str
    version: int
    cost: CostName
    metric: NotRequired[Metric]
    path: list[PathStep]
