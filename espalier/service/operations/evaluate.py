"""How a version does on a table, with or without its target."""

from collections import Counter
from typing import Any

import numpy as np

from espalier.engine.answers import Answers, Scored
from espalier.engine.arrays import Flags, Floats, Indices, Ints
from espalier.engine.dataset import Dataset
from espalier.engine.diagnostics.drift import Drift, feature_drift, leaf_drift
from espalier.engine.diagnostics.importance import permutation_losses
from espalier.engine.diagnostics.metrics import metrics_of
from espalier.engine.model import Model
from espalier.engine.schema import label_text
from espalier.engine.threads import Threads
from espalier.service.audit_options import EvaluateOptions
from espalier.service.operations.estimates import Grouping, each_group, intervals
from espalier.service.operations.outputs import as_entries, by_class, one_for_each
from espalier.service.operations.overlap import training_rows_in
from espalier.service.operations.progress import Progress
from espalier.service.operations.score import Routed, route, table_to_score
from espalier.service.operations.shuffling import importance_entries
from espalier.service.operations.sources import require_table
from espalier.service.operations.study import Study, kept_study, study_of
from espalier.service.options import ScoreOptions
from espalier.service.problems import (
    MAX_LISTED,
    Notice,
    Problem,
    counted,
    listed,
    one_of_each,
    shown,
)
from espalier.service.store.serving import champion_notices
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource
from espalier.service.tables.encoding import Encoder
from espalier.service.tables.reading import Reading
from espalier.service.tables.table import CURL_HINT, Column, Table
from espalier.service.tables.targets import read_weights

Entry = dict[str, Any]

MAX_GROUPS = 100


def evaluate(
    store: Store, options: EvaluateOptions, source: TableSource, _: Threads, progress: Progress
) -> Entry:
    with progress.stage("read"):
        version = store.version(options.model, options.version)
        scoring = ScoreOptions(
            **options.model_dump(include={"model", "version", "absent", "decimal", "date_order"})
        )
        table = require_table(source, store, options)
        # Rows without names are laid out as in training, unless they are just the features.
        if not version.training.positional or len(table.names) == len(version.options["features"]):
            table = table_to_score(table, scoring, version)
        model, routed = version.model, route(version, table, scoring, is_strict=False)
        notices = list(routed.notices)
        notices += champion_notices(store.history(options.model), options.version, version)
        weights = _weights(table, version, notices)
        if not len(rows := np.flatnonzero(weights)):
            raise Problem("empty_table", f"The table has no rows with any weight. {CURL_HINT}")
        study = _study(table, version, options, progress, notices)
    with progress.stage("validate"):
        answer = version.heading | dict.fromkeys(
            ("metrics", "by_leaf", "metric", "importance", "groups", "overlap")
        )
        answer["rows"] = len(rows)
        if not model.combination:
            reached, among = np.unique(routed.leaves, return_inverse=True)
            answer["by_leaf"] = _by_leaf(
                model, reached, Grouping(among, weights, len(reached)), study
            )
        answer["drift"] = _drift(version, table, rows, routed.leaves, options, notices)
        if study:
            dataset, metric = study.dataset, study.metric(options.metric)
            answer["metric"] = metric
            answer["metrics"] = _metrics(
                routed.answers, routed.leaves[study.labelled.rows], dataset
            )
            rises = permutation_losses(model, dataset, metric, options.repeats, options.seed)
            answer["importance"] = importance_entries(model, rises)
            kept = kept_study(store, version, progress)
            answer["overlap"] = _overlap(
                routed, study, training_rows_in(study, kept, notices), notices
            )
        if options.by is not None:
            column = table.column(table.resolve(options.by, "by"))
            answer["groups"] = _groups(routed.answers, routed.leaves, weights, column, study)
    return answer | {"warnings": one_of_each(notices)}


def _filled(table: Table, version: Version, name: str) -> Column | None:
    column = table.find(name, {feature.name for feature in version.model.schema.features})
    return column if column is not None and any(Reading(column).texts[0]) else None


def _weights(table: Table, version: Version, notices: list[Notice]) -> Floats:
    if (name := version.options["weight"]) is not None:
        if (column := _filled(table, version, name)) is not None:
            return read_weights(Reading(column))
        message = f"Training had the weights {shown(name)}. This table has none, so each row is 1."
        notices.append(Notice(code="unweighted", message=message, column=name))
    return np.ones(len(table))


def _study(
    table: Table,
    version: Version,
    options: EvaluateOptions,
    progress: Progress,
    notices: list[Notice],
) -> Study | None:
    names = [target.name for target in version.model.schema.targets]
    if all(_filled(table, version, name) is None for name in names):
        message = f"The table has no {listed(names)}, so nothing is compared with outcomes."
        if version.training.library:
            message += " To name the outcome, import the model again with target."
        notices.append(Notice(code="unlabelled", message=message))
        return None
    wanted = version.model.features.tolist()
    is_weighted = all(each["code"] != "unweighted" for each in notices)
    study = study_of(table, version, options.absent, wanted, progress, is_weighted)
    notices += study.labelled.notices
    return study


def _metrics(answers: Answers, leaves: Indices, dataset: Dataset) -> Entry:
    return metrics_of(Scored(answers.value, leaves), dataset, answers.decision)


def _overlap(
    routed: Routed, study: Study, is_trained_on: Flags | None, notices: list[Notice]
) -> Entry | None:
    if is_trained_on is None:
        return None
    new, count = np.flatnonzero(~is_trained_on), int(is_trained_on.sum())
    metrics, leaves = None, routed.leaves[study.labelled.rows[new]]
    if count:
        remedy = "overlap has the others' scores apart" if len(new) else "Send others"
        message = f"The table holds {counted(count, 'training row')}, which flatter it. {remedy}."
        rows = study.labelled.rows[is_trained_on][:MAX_LISTED].tolist()
        notices.append(Notice(code="not_held_out", message=message, rows=rows, count=count))
    if len(new):
        metrics = _metrics(routed.answers, leaves, study.dataset.only(new))
    return {"training_rows": count, "new_rows": len(new), "new_metrics": metrics}


def _observed(grouping: Grouping, study: Study) -> tuple[list[Any], list[Any]]:
    """Each group's outcomes, and their intervals."""
    grouping = grouping._replace(are_counts=study.options.criterion == "poisson")
    return grouping.outcomes(study.dataset.schema, study.dataset.targets)


def _by_leaf(model: Model, leaves: Indices, grouping: Grouping, study: Study | None) -> list[Entry]:
    schema, tree = model.schema, model.tree
    columns = {
        "leaf": tree.ids[leaves].tolist(),
        "rows": np.bincount(grouping.groups, grouping.weights > 0).astype(int).tolist(),
        "support": model.support[leaves].tolist(),
        "prediction": one_for_each(schema, model.predictions[leaves]),
        "predicted": (by_class if schema.has_classes else one_for_each)(schema, tree.value[leaves]),
    }
    if study:
        found = _observed(grouping.only(study.labelled.rows), study)
        columns["observed"], columns["interval"] = found
    return [entry for entry in as_entries(columns) if entry["rows"]]


def _drift(
    version: Version,
    table: Table,
    rows: Ints,
    leaves: Indices,
    options: EvaluateOptions,
    notices: list[Notice],
) -> Entry:
    """Of every feature that the table has, consulted or not."""
    schema, found = version.model.schema, dict[str | None, Drift]()
    if not (profiles := version.training.profiles):
        message = "The features' drift is unknown, since the imported file had no training values."
        notices.append(Notice(code="statistics_missing", message=message))
    for index, (feature, profile) in enumerate(zip(schema.features, profiles, strict=False)):
        absent = options.absent or ("missing" if table.has(feature.name) else None)
        try:
            encoded = Encoder(schema, [index]).encode(table, absent, rows=rows)
        except Problem as problem:
            if problem.code != "missing_feature":
                notices.append(
                    Notice(code=problem.code, message=problem.detail, column=feature.name)
                )
            continue
        unseen = Counter(encoded.unseen.values())
        found[feature.name] = feature_drift(feature, profile, encoded.values[0], [*unseen.values()])
    if not version.model.combination:
        found[None] = leaf_drift(version.model, leaves[rows])
    entries = {
        name: {
            "psi": drift.psi,
            "p_value": drift.p_value,
            "drifted": drift.is_alarming(len(found)),
        }
        for name, drift in found.items()
    }
    for name, entry in entries.items():
        if entry["drifted"]:
            what = "The rows' spread over the leaves" if name is None else shown(name)
            message = (
                f"{what} has moved from training's by more than chance: PSI {entry['psi']:.2f}."
            )
            notices.append(Notice(code="drift", message=message))
            if name is not None:
                notices[-1]["column"] = name
    by_leaf = entries.pop(None, None)
    features = [{"feature": name, **entry} for name, entry in entries.items()]
    return {"leaves": by_leaf, "features": sorted(features, key=lambda each: -each["psi"])}


def _groups(
    answers: Answers, leaves: Indices, weights: Floats, column: Column, study: Study | None
) -> list[Entry]:
    schema, (texts, codes) = answers.schema, Reading(column).texts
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
    columns["predicted"], ranges["predicted"] = grouping.outcomes(schema, outcomes)
    if study:
        rows, dataset = study.labelled.rows, study.dataset
        grouping, leaves = grouping.only(rows), leaves[rows]
        columns["observed"], ranges["observed"] = _observed(grouping, study)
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
        return {
            "mae": each_group(schema, [intervals(grouping.means(each), 0.0) for each in errors])
        }
    recalls = [
        as_entries(
            {
                label_text(label): intervals(grouping.only(actual == k).shares(right[actual == k]))
                for k, label in enumerate(target.classes)
            }
        )
        for target, actual, right in zip(schema.targets, dataset.targets, errors == 0, strict=True)
    ]
    accuracies = [intervals(grouping.shares(right)) for right in errors == 0]
    return {"accuracy": each_group(schema, accuracies), "recall": each_group(schema, recalls)}
