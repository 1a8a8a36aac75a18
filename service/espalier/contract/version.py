"""The type of a version, as it is built, stored, answered and described in OpenAPI."""

from dataclasses import dataclass, fields
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from espalier.contract.problems import Notice
from espalier.contract.training_options import POLICY, VersionOptions
from espalier_engine.data.schema import FeatureType, Label, Task
from espalier_engine.explanation.conditions import Operator
from espalier_engine.metrics.losses import Metric
from espalier_engine.pruning.curve import Rule
from espalier_engine.pruning.path import CostName

# With a list of targets, each of these gains a level.
Classes = list[Label] | list[list[Label]]
Prediction = Label | list[Label]
Shares = list[float] | list[list[float]]
Counts = list[int] | list[list[int]]

# An import's other options are Espalier's defaults, and not how it was trained.
_KNOWN_OF_IMPORTS = {"kind", "target", "task", "features", "missing_values", "description", *POLICY}


class Scores(TypedDict, total=False):
    method: str
    optimistic: bool
    loss: float
    accuracy: float
    auc: float | None
    ks: float | None
    brier: float
    log_loss: float
    recall: dict[str, float | None]
    precision: dict[str, float | None]
    confusion_matrix: list[list[float]]
    rmse: float | None
    mae: float | None
    r2: float | None
    deviance: float | None
    deviance_explained: float | None
    gini: float | None
    concordance: float | None
    intervals: dict[str, list[float] | dict[str, list[float] | None] | None]


ByTarget = dict[str, Scores | str | bool]


class ScoresOfVersion(TypedDict):
    training: Scores | ByTarget | None
    validation: Scores | ByTarget | None
    forward: NotRequired[Scores | ByTarget]
    holdout: NotRequired[Scores | ByTarget]


Sample = TypedDict(
    "Sample", {"rows": int | None, "from": float | str | None, "until": float | str | None}
)


class Samples(TypedDict):
    training: Sample
    holdout: Sample | None


class Pruning(TypedDict):
    alpha: float | None
    cost: CostName | None
    chosen_by: Literal["cross_validation", "held_out", "alpha", "max_leaf_nodes", "nodes"]
    rule: NotRequired[Rule]
    metric: NotRequired[Metric]
    error: NotRequired[float]
    standard_error: NotRequired[float]
    nodes: NotRequired[list[int]]


class Feature(TypedDict):
    name: str
    type: FeatureType
    required: bool
    importance: float
    levels: NotRequired[list[str]]
    ordered: NotRequired[bool]
    clock: NotRequired[bool]
    range: NotRequired[list[float | str]]


class Side(TypedDict):
    operator: Operator
    value: float | str | list[str] | None


class Comparison(Side):
    feature: str


class Surrogate(Comparison):
    right: Side
    agreement: float
    adjusted_agreement: float


class RiskTotals(TypedDict, total=False):
    """Of a rate's rows: claims and exposure, or of survival, events and those to be expected."""

    claims: float
    exposure: float
    events: float
    expected: float | None  # In the explanation of a rate, the claims to expect of that one row.


class Risk(RiskTotals, total=False):
    interval: list[float] | None  # Of the one over the other, before any shrinkage.


class SurvivalCurve(TypedDict):
    times: list[float]
    survival: list[float]
    low: list[float | None]
    high: list[float | None]
    at_risk: list[float]
    last: float


class Branch(Risk):
    branch: str | None
    samples: int
    weight: float
    impurity: float
    value: float | Shares
    observed: NotRequired[Shares]
    prediction: Prediction
    counts: NotRequired[Counts]


class Node(Branch):
    median: NotRequired[float | None]
    curve: NotRequired[SurvivalCurve]
    id: int
    left: int | None
    right: int | None
    or_missing: bool
    rule: str
    feature: str | None
    threshold: NotRequired[float | str | None]
    levels: NotRequired[list[str]]
    missing: Literal["left", "right"] | None
    surrogates: list[Surrogate]
    pooled: NotRequired[bool]
    by_hand: bool


class Split(TypedDict):
    feature: str
    threshold: NotRequired[float | str | None]
    levels: NotRequired[list[str]]
    missing: NotRequired[Literal["left", "right"]]


class Edit(TypedDict):
    """An edit as it was carried out."""

    node: int
    split: NotRequired[Split]
    below: NotRequired[Literal["keep", "grow", "none"]]
    max_depth: NotRequired[int]
    grow: NotRequired[dict[Literal["max_depth"], int]]
    snip: NotRequired[bool]
    text: str
    note: str | None
    caller: str | None
    time: str
    version: int  # The one that it was made on.


@dataclass(frozen=True, kw_only=True)
class _Summary:
    parent: int | None
    digest: str
    created: str
    description: str | None
    kind: str
    task: Task
    target: str | list[str]
    leaves: int
    depth: int
    scores: Scores | ByTarget | None

    def summary(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(_Summary)}


@dataclass(frozen=True, kw_only=True)
class VersionSummary(_Summary):
    version: int
    cutoff: dict[str, float] | None
    edited: int  # The number of its edits.


@dataclass(frozen=True, kw_only=True)
class Version(_Summary):
    model: str
    version: int | None  # None until it is published.
    classes: Classes | None
    features: list[Feature]
    options: VersionOptions
    dataset: str | None
    rows: int | None
    samples: Samples
    imported_from: str | None
    trees: int
    metrics: ScoresOfVersion
    pruning: Pruning | None
    edits: list[Edit]
    shrinkage: float
    seconds: dict[str, float]
    warnings: list[Notice]
    nodes: list[Node] | None = None  # Only in a preview.

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"cutoff": self.options.cutoff, "edited": len(self.edits)}

    def outcomes_unlike(self, other: "Version") -> list[str]:
        """Name what differs between the things that two versions predict."""
        unlike = [n for n in ("task", "target", "classes") if getattr(self, n) != getattr(other, n)]
        own, others = vars(self.options), vars(other.options)
        return unlike + [n for n in ("exposure", "event") if own.get(n) != others.get(n)]

    def as_answer(self) -> dict[str, Any]:
        known = _KNOWN_OF_IMPORTS if self.imported_from else None
        answer = {"model": self.model, "version": self.version} | vars(self)
        if self.nodes is None:
            del answer["nodes"]
        return answer | {"options": self.options.model_dump(include=known)}
