"""What a version says of itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from espalier.engine.diagnostics.metrics import Metrics
from espalier.engine.model import Model
from espalier.service.problems import Notice, listed

_OVERFIT = 0.05


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 4)


def facts_of(
    model: Model,
    options: dict[str, Any],
    *,
    parent: int | None,
    dataset: str | None,
    metrics: dict[str, Metrics | None],
    pruning: dict[str, Any] | None,
    seconds: dict[str, float],
    notices: list[Notice],
) -> dict[str, Any]:
    schema, tree = model.schema, model.tree
    return {
        "parent": parent,
        "digest": model.digest(),
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "description": options["description"],
        "kind": options["kind"],
        "task": schema.task,
        "target": schema.target.name,
        "classes": list(schema.target.classes) or None,
        "features": _features(model, options["features"]),
        "options": options,
        "dataset": dataset,
        "rows": int(tree.statistics.counts[0].sum()),
        "trees": len(model.trees),
        "leaves": tree.n_leaves,
        "depth": tree.depth,
        "metrics": metrics,
        "pruning": pruning,
        "seconds": seconds,
        "warnings": [*notices, *_model_notices(model, options), *_overfit(metrics, pruning)],
    }


def _features(model: Model, table_order: list[str]) -> list[dict[str, Any]]:
    required, importances = set(model.router.features.tolist()), model.importances().tolist()
    described = {}
    for index, feature in enumerate(model.schema.features):
        entry: dict[str, Any] = {"name": feature.name, "type": feature.type}
        entry |= {"required": index in required, "importance": importances[index]}
        if feature.levels:
            entry["levels"] = feature.levels
        elif feature.low is not None and feature.high is not None:
            entry["range"] = [feature.decode(feature.low), feature.decode(feature.high)]
        described[feature.name] = entry
    return [described[name] for name in table_order]


def _model_notices(model: Model, options: dict[str, Any]) -> Iterator[Notice]:
    if options["class_weight"] is not None:
        yield Notice(
            code="weighted_probabilities",
            message="Class weights shift the probabilities, so they no longer match how often each "
            "class occurs. To keep them and change only the decisions, use cutoff.",
        )
    classes, predicted = model.schema.target.classes, model.predictions[~model.tree.is_split]
    if classes and (never := sorted(set(classes) - set(predicted), key=classes.index)):
        remedy = "Set a cutoff with /revise" if len(classes) == 2 else "Train with class_weight"
        yield Notice(
            code="never_predicts_class",
            message=f"No leaf predicts {listed(never)}. {remedy} to change that.",
        )


def _overfit(
    metrics: dict[str, Metrics | None], pruning: dict[str, Any] | None
) -> Iterator[Notice]:
    training, validation = metrics["training"], metrics["validation"]
    if training and validation and not (pruning and "rule" in pruning):
        score = "accuracy" if "accuracy" in training else "r2"
        if (training[score] or 0) - (validation[score] or 0) > _OVERFIT:
            yield Notice(
                code="overfit",
                message=f"The {score} is {training[score]:.3f} on the training rows but "
                f"{validation[score]:.3f} on held-out ones. POST /prune finds a smaller tree.",
            )
