"""The shapes of the answers, for the OpenAPI schema. Routes build plain dictionaries."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from espalier.engine.explanation.conditions import Operator
from espalier.engine.explanation.wording import Via
from espalier.engine.pruning import validation
from espalier.engine.pruning.path import Cost
from espalier.engine.schema import FeatureType, Label, Task
from espalier.service.problems import Fault, Notice


class Problem(TypedDict):
    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: list[Fault]


class Health(TypedDict):
    status: Literal["live", "ready"]


class Feature(TypedDict):
    name: str
    type: FeatureType
    required: bool
    importance: float
    levels: NotRequired[list[str]]
    range: NotRequired[list[float | str]]


class Scores(TypedDict, total=False):
    method: str
    optimistic: bool
    accuracy: float
    auc: float | None
    brier: float
    recall: dict[str, float | None]
    precision: dict[str, float | None]
    confusion_matrix: list[list[float]]
    rmse: float
    mae: float | None
    r2: float | None


class Metrics(TypedDict):
    training: Scores
    validation: Scores | None


class Pruning(TypedDict):
    alpha: float | None
    cost: Cost | None
    chosen_by: Literal["cross_validation", "held_out", "alpha", "max_leaf_nodes", "nodes"]
    rule: NotRequired[validation.Rule]
    metric: NotRequired[validation.Metric]
    error: NotRequired[float]
    standard_error: NotRequired[float]
    nodes: NotRequired[list[int]]


class VersionSummary(TypedDict):
    version: int
    parent: int | None
    digest: str
    created: str
    kind: str
    task: Task
    target: str
    leaves: int
    depth: int


class Version(VersionSummary):
    model: str
    description: str | None
    classes: list[Label] | None
    features: list[Feature]
    options: dict[str, Any]
    dataset: str | None
    rows: int
    trees: int
    metrics: Metrics
    pruning: Pruning | None
    seconds: dict[str, float]
    warnings: list[Notice]


class ModelSummary(TypedDict):
    model: str
    latest: int
    aliases: dict[str, int]


class Models(TypedDict):
    models: list[ModelSummary]
    next: str | None
    warnings: list[Notice]


class Model(TypedDict):
    model: str
    versions: list[VersionSummary]
    aliases: dict[str, int]
    next: int | None


class _Heading(TypedDict):
    model: str
    version: int
    classes: NotRequired[list[Label]]


class Predictions(_Heading):
    predictions: list[Label]
    probabilities: NotRequired[list[list[float]]]
    leaf_ids: list[int]
    warnings: list[Notice]


class _Test(TypedDict):
    feature: str
    operator: Operator
    value: float | str | list[str] | None


class Condition(_Test):
    or_missing: bool


class Step(_Test):
    node: int
    observed: float | str | None
    via: Via
    unseen: NotRequired[str]
    text: str


class Rule(TypedDict):
    leaf: int
    prediction: Label
    probabilities: NotRequired[list[float]]
    support: int
    counts: NotRequired[list[int]]
    conditions: list[Condition]
    rule: str


class Explanation(Rule):
    path: list[Step]


class Explanations(_Heading):
    warnings: list[Notice]
    explanations: list[Explanation]


class Rules(_Heading):
    rules: list[Rule]


class Node(TypedDict):
    id: int
    left: int | None
    right: int | None
    feature: str | None
    threshold: NotRequired[float | str | None]
    levels: NotRequired[list[str]]
    missing: Literal["left", "right"] | None
    surrogates: list[Any]
    samples: int
    weight: float
    impurity: float
    value: float | list[float]
    prediction: Label
    counts: NotRequired[list[int]]


class Nodes(_Heading):
    nodes: list[Node]


class PathStep(TypedDict):
    alpha: float
    leaves: int
    total_cost: float
    error: NotRequired[float]
    standard_error: NotRequired[float]


class PruningPath(TypedDict):
    model: str
    version: int
    cost: Cost
    metric: NotRequired[validation.Metric]
    path: list[PathStep]
