"""Types of the main answers. As plain dictionaries, they let a newer server's fields through."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
Task = Literal["classification", "regression", "survival"]
State = Literal["queued", "running", "done", "failed", "cancelled"]

# Each depends on the model: a label or a number, within a further list for several targets.
Prediction = Any
ByClass = list[Any]


class Notice(TypedDict):
    code: str
    message: str
    column: NotRequired[str]
    rows: NotRequired[list[int]]
    lines: NotRequired[list[int]]
    count: NotRequired[int]


class Feature(TypedDict):
    name: str
    type: Literal["number", "date", "category"]
    required: bool
    importance: float
    levels: NotRequired[list[str]]
    ordered: NotRequired[bool]
    clock: NotRequired[bool]
    range: NotRequired[list[float | str]]


class _Summary(TypedDict):
    version: int  # None in a preview, which `publish=False` gives.
    parent: int | None
    digest: str
    created: str
    kind: str
    task: Task
    target: str | list[str]
    leaves: int
    depth: int
    description: str | None
    scores: Json | None


class VersionSummary(_Summary):
    cutoff: dict[str, float] | None
    edited: int


class Version(_Summary):
    model: str
    nodes: NotRequired[list[Json]]
    classes: ByClass | None
    features: list[Feature]
    options: Json
    dataset: str | None
    rows: int | None
    samples: Json
    imported_from: str | None
    trees: int
    metrics: Json
    pruning: Json | None
    edits: list[Json]
    shrinkage: float
    seconds: dict[str, float]
    warnings: list[Notice]


class ModelSummary(TypedDict):
    model: str
    latest: int
    aliases: dict[str, int]
    newest: VersionSummary


class Models(TypedDict):
    models: list[ModelSummary]
    warnings: list[Notice]


class Model(TypedDict):
    model: str
    versions: list[VersionSummary]
    aliases: dict[str, int]
    serving: int | None


class Alias(TypedDict):
    model: str
    alias: str
    version: int
    history: list[Json]
    previous: int | None
    warnings: NotRequired[list[Notice]]


class Inspection(TypedDict):
    rows: int
    task: Task | None
    columns: list[Json]
    problems: list[Notice]
    warnings: list[Notice]


class Dataset(TypedDict):
    dataset: str
    rows: int
    columns: list[Json]
    warnings: list[Notice]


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
    result: Json | None
    problem: Json | None


class Heading(TypedDict):
    model: str
    version: int
    classes: NotRequired[ByClass]


class Candidates(Heading):
    node: int
    samples: int
    criterion: str
    candidates: list[Json]
    cuts: list[Json] | None
    warnings: list[Notice]


class Predictions(Heading):
    predictions: list[Prediction]
    probabilities: NotRequired[list[ByClass]]
    observed: NotRequired[list[ByClass]]
    ids: NotRequired[dict[str, list[Any]]]
    scores: NotRequired[list[float]]
    leaf_ids: NotRequired[list[int]]
    expected: NotRequired[list[float | None]]
    times: NotRequired[list[float]]
    survival: NotRequired[list[list[float | None]]]
    decisions: NotRequired[list[str]]
    warnings: list[Notice]


class _Leaf(TypedDict):
    leaf: int
    prediction: Prediction
    probabilities: NotRequired[ByClass]
    observed: NotRequired[ByClass]
    pooled: NotRequired[bool]
    support: int
    counts: NotRequired[ByClass]
    claims: NotRequired[float]
    exposure: NotRequired[float]
    events: NotRequired[float]
    expected: NotRequired[float | None]
    interval: NotRequired[list[float] | None]
    median: NotRequired[float | None]
    conditions: list[Json]
    rule: str
    by_hand: bool


class Rule(_Leaf):
    where: NotRequired[str | None]


class RankedRule(Rule):
    rate: float | None
    lift: float | None
    cumulative_rows: float
    cumulative_class: float | None
    cumulative_exposure: NotRequired[float]
    holdout: Json | None


_Ranking = TypedDict(
    "_Ranking",
    {"target": str, "class": Prediction, "training": Json, "holdout": Json | None},
    total=False,
)


class Rules(Heading, _Ranking):
    rules: list[Rule] | list[RankedRule]
    warnings: list[Notice]


class CardLine(TypedDict):
    conditions: list[Json]
    text: str
    points: float
    support: int


class Term(TypedDict):
    features: list[str]
    lines: list[CardLine]


class Scorecard(Heading):
    base: float
    terms: list[Term]
    scale: Json


class Explanation(_Leaf):
    survival: NotRequired[list[float | None]]
    path: list[Json]
    contributions: NotRequired[Any]
    reasons: NotRequired[list[Json]]
    counterfactuals: NotRequired[list[Json]]


class EnsembleExplanation(TypedDict):
    prediction: Prediction
    probabilities: NotRequired[ByClass]
    observed: NotRequired[ByClass]
    expected: NotRequired[float | None]
    trees: list[Json]
    note: str
    contributions: Any
    reasons: NotRequired[list[Json]]


class HeldLine(CardLine):
    features: list[str]
    line: int
    observed: dict[str, float | str | None]
    unseen: NotRequired[dict[str, str]]
    points_lost: float | None


class CardExplanation(TypedDict):
    prediction: Prediction
    probabilities: NotRequired[ByClass]
    observed: NotRequired[ByClass]
    expected: NotRequired[float | None]
    score: float
    base: float
    lines: list[HeldLine]
    contributions: NotRequired[Any]
    reasons: NotRequired[list[Json]]
    counterfactuals: NotRequired[list[Json]]


class Explanations(Heading):
    times: NotRequired[list[float]]
    explanations: list[Explanation] | list[EnsembleExplanation] | list[CardExplanation]
    rows: NotRequired[list[int]]
    ids: NotRequired[dict[str, list[Any]]]
    decisions: NotRequired[list[str]]
    warnings: list[Notice]


class Evaluation(Heading):
    rows: int
    metrics: Json | None
    coverage: dict[str, float | None]
    overlap: Json | None
    by_leaf: list[Json] | None
    metric: str | None
    importance: list[Json] | None
    drift: Json
    groups: list[Json] | None
    reference: str | None
    comparison: Json | None
    warnings: list[Notice]


class Outcome(TypedDict):
    time: str
    caller: str | None
    outcome: Prediction | Json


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
    options: Json | None
    row: Json | None
    answer: Json | None
    outcomes: list[Outcome]
    explanation: NotRequired[Explanation | EnsembleExplanation | CardExplanation | None]
    matches: NotRequired[bool | None]
    warnings: NotRequired[list[Notice]]


class Outcomes(TypedDict):
    model: str
    matched: int
    unmatched: int
    replaced: int
    warnings: list[Notice]


class Alert(TypedDict):
    code: Literal["drift", "calibration", "performance"]
    message: str
    column: NotRequired[str]


class Period(TypedDict):
    start: str
    version: int
    decisions: int
    outcomes: int
    predicted: dict[str, float]
    coverage: dict[str, float | None]
    expected: dict[str, float] | None
    observed: dict[str, float] | None
    intervals: dict[str, list[float | None]] | None
    totals: NotRequired[dict[str, float] | None]
    drift: Json
    metrics: Json | None
    baseline: Json | None
    alerts: list[Alert]


class Monitor(TypedDict):
    model: str
    period: Literal["day", "week", "month"]
    periods: list[Period]
    warnings: list[Notice]
