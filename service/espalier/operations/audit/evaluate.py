"""How a version does on a table, with or without its target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.contract.options import EvaluateOptions, ScoreOptions
from espalier.contract.problems import (
    MAX_LISTED,
    Notice,
    Problem,
    counted,
    listed,
    one_of_each,
    shown,
)
from espalier.operations.audit.drift import drift_of
from espalier.operations.audit.importance import importance_entries
from espalier.operations.context import Context, require_table
from espalier.operations.scoring.batches import answer_table
from espalier.operations.scoring.outputs import Entry, as_entries, by_class, by_output, one_for_each
from espalier.operations.scoring.score import as_features, check_scored
from espalier.operations.training.recipe import metric_of
from espalier.operations.training.table import (
    LabelledTable,
    kept_table,
    labelled_as,
    training_rows_in,
)
from espalier.store.serving import champion_notices
from espalier.store.version import LoadedVersion
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import CURL_HINT, Column, Table
from espalier.tables.cells.targets import read_weights
from espalier.tables.submission import TableSource
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema, label_text
from espalier_engine.diagnostics.importance import permutation_losses
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.metrics.scores import metrics_of
from espalier_engine.model.decision import Answers, Scored
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Flags, Floats, Indices

MAX_GROUPS = 100
_SCORING_OPTIONS = {"model", "version", "absent", "decimal", "date_order"}
_OPTIONAL_PARTS = ("metrics", "by_leaf", "metric", "importance", "groups", "overlap")


def evaluate(options: EvaluateOptions, source: TableSource, context: Context) -> Entry:
    """Score a table: metrics, each leaf, importance, drift and groups."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        version = store.version(options.model, options.version)
        scoring = ScoreOptions(**options.model_dump(include=_SCORING_OPTIONS))
        table = require_table(source, store, options, version.feature_names)
        # Rows without names are laid out as in training, unless they are just the features.
        if not version.training.positional or len(table.names) == len(version.feature_names):
            table = as_features(table, scoring, version)
        check_scored(version, table, scoring, len(table))
        answers, leaves, warnings = answer_table(version, table, scoring)
        model, notices = version.model, list(warnings)
        notices += champion_notices(store.history(options.model), options.version, version)
        weights = _weights(table, version, notices)
        if not len(rows := np.flatnonzero(weights)):
            raise Problem("empty_table", f"The table has no rows with any weight. {CURL_HINT}")
        sent = _labelled(table, version, options, notices)
    with progress.stage("validate"):
        answer = version.heading | dict.fromkeys(_OPTIONAL_PARTS) | {"rows": len(rows)}
        if model.has_leaves:
            reached, among = np.unique(leaves, return_inverse=True)
            grouping = Grouping(among, weights, len(reached))
            answer["by_leaf"] = _by_leaf(model, reached, grouping, sent)
        answer["drift"] = drift_of(version, table, rows, leaves[rows], options.absent, notices)
        if sent:
            dataset, metric = sent.dataset, metric_of(version.options, model.schema, options.metric)
            answer["metric"] = metric
            answer["metrics"] = _metrics(answers, leaves[sent.labelled.rows], dataset)
            rises = permutation_losses(model, dataset, metric, options.repeats, options.seed)
            answer["importance"] = importance_entries(model, rises)
            is_trained_on = training_rows_in(
                sent, kept_table(store, version), options.absent, notices
            )
            answer["overlap"] = _overlap(answers, leaves, sent, is_trained_on, notices)
        if options.by is not None:
            column = table.column(table.resolve(options.by, "by"))
            answer["groups"] = _groups(answers, leaves, weights, column, sent)
    return answer | {"warnings": one_of_each(notices)}


def _filled(table: Table, version: LoadedVersion, name: str) -> Column | None:
    column = table.find(name, {feature.name for feature in version.model.schema.features})
    return column if column is not None and any(Parsed(column).texts[0]) else None


def _weights(table: Table, version: LoadedVersion, notices: list[Notice]) -> Floats:
    if (name := version.options.weight) is not None:
        if (column := _filled(table, version, name)) is not None:
            return read_weights(settled(Parsed(column), version.spellings))
        message = f"Training had the weights {shown(name)}. This table has none, so each row is 1."
        notices.append(Notice(code="unweighted", message=message, column=name))
    return np.ones(len(table))


def _labelled(
    table: Table, version: LoadedVersion, options: EvaluateOptions, notices: list[Notice]
) -> LabelledTable | None:
    names = [target.name for target in version.model.schema.targets]
    if all(_filled(table, version, name) is None for name in names):
        message = f"The table has no {listed(names)}, so nothing is compared with outcomes."
        if version.training.library:
            message += " To name the outcome, import the model again with target."
        notices.append(Notice(code="unlabelled", message=message))
        return None
    wanted = version.model.features.tolist()
    is_weighted = all(each["code"] != "unweighted" for each in notices)
    sent = labelled_as(version, table, options.absent, wanted, is_weighted)
    notices += sent.labelled.notices
    return sent


def _metrics(answers: Answers, leaves: Indices, dataset: Dataset) -> Entry:
    return metrics_of(Scored(answers.value, leaves), dataset, answers.decision)


def _overlap(
    answers: Answers,
    leaves: Indices,
    sent: LabelledTable,
    is_trained_on: Flags | None,
    notices: list[Notice],
) -> Entry | None:
    if is_trained_on is None:
        return None
    new, count = np.flatnonzero(~is_trained_on), int(is_trained_on.sum())
    metrics, leaves = None, leaves[sent.labelled.rows[new]]
    if count:
        remedy = "overlap has the others' scores apart" if len(new) else "Send others"
        message = f"The table holds {counted(count, 'training row')}, which flatter it. {remedy}."
        rows = sent.labelled.rows[is_trained_on][:MAX_LISTED].tolist()
        notices.append(Notice(code="not_held_out", message=message, rows=rows, count=count))
    if len(new):
        metrics = _metrics(answers, leaves, sent.dataset.only(new))
    return {"training_rows": count, "new_rows": len(new), "new_metrics": metrics}


def _observed(grouping: Grouping, sent: LabelledTable) -> tuple[list[Any], list[Any]]:
    """Return each group's observed outcomes, and their intervals."""
    grouping = grouping._replace(are_counts=sent.options.criterion == "poisson")
    return _outcomes(grouping, sent.dataset.schema, sent.dataset.targets)


def _by_leaf(
    model: Model, leaves: Indices, grouping: Grouping, sent: LabelledTable | None
) -> list[Entry]:
    schema, tree = model.schema, model.tree
    columns = {
        "leaf": tree.ids[leaves].tolist(),
        "rows": np.bincount(grouping.groups, grouping.weights > 0).astype(int).tolist(),
        "support": model.support[leaves].tolist(),
        "prediction": one_for_each(schema, model.at_nodes.predictions[leaves]),
        "predicted": (by_class if schema.has_classes else one_for_each)(schema, tree.value[leaves]),
    }
    if sent:
        found = _observed(grouping.only(sent.labelled.rows), sent)
        columns["observed"], columns["interval"] = found
    return [entry for entry in as_entries(columns) if entry["rows"]]


def _groups(
    answers: Answers, leaves: Indices, weights: Floats, column: Column, sent: LabelledTable | None
) -> list[Entry]:
    schema, (texts, codes) = answers.schema, Parsed(column).texts
    if len(names := sorted(set(texts))) > MAX_GROUPS:
        raise Problem(
            "too_many_groups",
            f"by: {shown(column.name)} has {len(names):,} values, and the limit is {MAX_GROUPS}. "
            "Add a column of bands, and name that.",
        )
    grouping = Grouping(np.array([names.index(text) for text in texts])[codes], weights, len(names))
    outcomes = (answers.decided if schema.has_classes else answers.value.T)[:, leaves]
    columns: dict[str, list[Any]] = {"group": [name or None for name in names]}
    columns["rows"] = np.bincount(grouping.groups, weights > 0).astype(int).tolist()
    ranges: dict[str, list[Any]] = {}
    columns["predicted"], ranges["predicted"] = _outcomes(grouping, schema, outcomes)
    if sent:
        rows, dataset = sent.labelled.rows, sent.dataset
        grouping, leaves = grouping.only(rows), leaves[rows]
        columns["observed"], ranges["observed"] = _observed(grouping, sent)
        members = [np.flatnonzero(grouping.groups == group) for group in range(len(names))]
        columns["metrics"] = [
            _metrics(answers, leaves[at], dataset.take(at)) if len(at) else None for at in members
        ]
        ranges |= _metric_intervals(grouping, outcomes[:, rows], dataset)
    entries = as_entries(columns | {"intervals": as_entries(ranges)})
    return [entry for entry in entries if entry["rows"]]


def _metric_intervals(grouping: Grouping, predicted: np.ndarray, dataset: Dataset) -> Entry:
    schema, errors = dataset.schema, np.abs(predicted - dataset.targets)
    if not schema.has_classes:
        intervals = [grouping.means(each).intervals(0.0) for each in errors]
        return {"mae": _each_group(schema, intervals)}
    recalls = [
        as_entries(
            {
                label_text(label): grouping.only(actual == k).shares(right[actual == k]).intervals()
                for k, label in enumerate(target.classes)
            }
        )
        for target, actual, right in zip(schema.targets, dataset.targets, errors == 0, strict=True)
    ]
    accuracies = [grouping.shares(right).intervals() for right in errors == 0]
    return {"accuracy": _each_group(schema, accuracies), "recall": _each_group(schema, recalls)}


def _outcomes(
    grouping: Grouping, schema: Schema, outcomes: np.ndarray
) -> tuple[list[Any], list[Any]]:
    """Return each group's share of each class, or its mean, and their intervals."""
    figures, ranges = [], []
    for target, line in zip(schema.targets, outcomes, strict=True):
        found = np.array(
            [grouping.shares(line == k) for k in range(target.width)]
            if target.classes
            else grouping.numbers(line)
        ).T  # [group, mean or low or high, class]
        figures.append(found[:, 0].tolist())
        ranges.append(np.moveaxis(found[:, 1:], 1, -1).tolist())
    return _each_group(schema, figures), _each_group(schema, ranges)


def _each_group(schema: Schema, by_target: Sequence[Sequence[Any]]) -> list[Any]:
    return [by_output(schema, each) for each in zip(*by_target, strict=True)]
