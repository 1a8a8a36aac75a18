"""What a version says of itself."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from espalier.engine.diagnostics.cutoffs import matched_to
from espalier.engine.diagnostics.losses import Metric
from espalier.engine.diagnostics.metrics import (
    ClassScores,
    Metrics,
    class_metrics,
    leaf_scores,
    metrics_from_leaves,
    skill_of,
)
from espalier.engine.model import Model
from espalier.engine.pruning.curve import Rule
from espalier.engine.pruning.path import CostName
from espalier.engine.schema import label_text
from espalier.service.operations.outputs import by_output, classes_of
from espalier.service.problems import Notice, listed, one_of_each
from espalier.service.store.version import Training, Version

_OVERFIT = 0.05
_WORSE_LATER = 0.03
_DECIDED = ("accuracy", "recall", "precision", "confusion_matrix")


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


ByTarget = dict[str, Scores | str | bool]


class ScoresOfVersion(TypedDict):
    training: Scores | ByTarget | None
    validation: Scores | ByTarget | None
    forward: NotRequired[Scores | ByTarget]


class Pruning(TypedDict):
    alpha: float | None
    cost: CostName | None
    chosen_by: Literal["cross_validation", "held_out", "alpha", "max_leaf_nodes", "nodes"]
    rule: NotRequired[Rule]
    metric: NotRequired[Metric]
    error: NotRequired[float]
    standard_error: NotRequired[float]
    nodes: NotRequired[list[int]]


def facts_of(
    model: Model,
    options: dict[str, Any],
    *,
    parent: int | None,
    dataset: str | None,
    metrics: dict[str, Metrics | None],
    training: Training,
    held_out: ClassScores | None,
    pruning: dict[str, Any] | None,
    shrinkage: float,
    seconds: dict[str, float],
    notices: list[Notice],
    forward: ClassScores | None = None,
) -> dict[str, Any]:
    schema = model.schema
    for part, tested in (("validation", held_out), ("forward", forward)):
        if model.decision.cutoff and tested is not None and (figures := metrics[part]):
            scores = operating_scores(model, training, tested, figures["method"])
            decided = class_metrics(schema.target, scores, model.decision)
            metrics = metrics | {part: figures | {name: decided[name] for name in _DECIDED}}
    return {
        "parent": parent,
        "digest": model.digest(),
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "description": options["description"],
        "kind": options["kind"],
        "task": schema.task,
        "target": by_output(schema, [target.name for target in schema.targets]),
        "classes": classes_of(schema),
        "features": _features(model, options["features"]),
        "options": options,
        "dataset": dataset,
        "rows": training.rows,
        "imported_from": training.library,
        "trees": len(model.trees),
        "leaves": sum(tree.n_leaves for tree in model.trees),
        "depth": max(tree.depth for tree in model.trees),
        "metrics": metrics,
        "pruning": pruning,
        "shrinkage": shrinkage,
        "seconds": seconds,
        "warnings": one_of_each(
            [
                *notices,
                *_model_notices(model, options, metrics),
                *_overfit(model, metrics, pruning),
                *_worse_later(model, metrics),
            ]
        ),
    }


def operating_scores(
    model: Model, training: Training, held_out: ClassScores, method: str, in_whole_rows: bool = True
) -> ClassScores:
    """What a cutoff on this very tree would do to rows that it never saw."""
    if model.combination or "-fold" not in method:
        return held_out
    return matched_to(leaf_scores(model, np.array(training.class_weights)), held_out, in_whole_rows)


def metrics_without_rows(model: Model, relative: Version) -> Metrics | None:
    """`relative` is a version from the same training. An imported ensemble has none."""
    if relative.fitted is not None:
        return class_metrics(model.schema.target, relative.fitted, model.decision)
    if model.combination:
        return None
    is_variance = relative.options["criterion"] == "squared_error"
    return metrics_from_leaves(model, np.array(relative.training.class_weights), is_variance)


def _features(model: Model, table_order: list[str]) -> list[dict[str, Any]]:
    required, importances = set(model.features.tolist()), model.importances().tolist()
    described = {}
    for index, feature in enumerate(model.schema.features):
        entry: dict[str, Any] = {"name": feature.name, "type": feature.type}
        entry |= {"required": index in required, "importance": importances[index]}
        if feature.levels:
            entry |= {"levels": feature.levels, "ordered": feature.ordered}
        elif feature.low is not None and feature.high is not None:
            entry["range"] = [feature.decode(feature.low), feature.decode(feature.high)]
        described[feature.name] = entry
    return [described[name] for name in table_order]


def _model_notices(
    model: Model, options: dict[str, Any], metrics: dict[str, Any]
) -> Iterator[Notice]:
    if options["class_weight"] is not None:
        yield Notice(
            code="weighted_probabilities",
            message="Class weights shift the probabilities, so they no longer match how often each "
            "class occurs. To keep them and change only the decisions, use cutoff.",
        )
    schema, training = model.schema, metrics["training"]
    for target in schema.targets if schema.has_classes and training else ():
        precision = (training[target.name] if schema.several else training)["precision"]
        if never := [each for each in target.classes if precision[label_text(each)] is None]:
            message = f"No training row is predicted as {listed(never)}."
            if schema.has_two_classes and model.decision.loss is None:
                message += " Set a cutoff with /revise to change that."
            elif not schema.several:
                message += " Train with class_weight or loss to change that."
            yield Notice(code="never_predicts_class", message=message, column=target.name)


def _overfit(
    model: Model, metrics: dict[str, Any], pruning: dict[str, Any] | None
) -> Iterator[Notice]:
    if model.combination or metrics["validation"] is None or (pruning and "rule" in pruning):
        return
    score, name = ("accuracy", "Accuracy") if model.schema.has_classes else ("r2", "R²")
    for target in model.schema.targets:
        training, validation = (
            (each[target.name] if model.schema.several else each)[score]
            for each in (metrics["training"], metrics["validation"])
        )
        if None not in (training, validation) and training - validation > _OVERFIT:
            message = (
                f"{name} is {training:.3f} on the training rows but {validation:.3f} on "
                "held-out ones. /prune finds a smaller tree."
            )
            yield Notice(code="overfit", message=message, column=target.name)


def _worse_later(model: Model, metrics: dict[str, Any]) -> Iterator[Notice]:
    if "forward" in metrics:
        usual, later = (skill_of(metrics[name], model.schema) for name in ("validation", "forward"))
        if usual - later > _WORSE_LATER:
            message = (
                f"{'AUC' if model.schema.has_classes else 'R²'} is {usual:.3f} on rows held out at "
                f"random, but {later:.3f} on later ones ({metrics['forward']['method']}). Name "
                "that date in time, so that the model is chosen for rows yet to come."
            )
            yield Notice(code="worse_later", message=message)
