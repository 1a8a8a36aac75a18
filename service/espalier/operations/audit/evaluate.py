"""How a version does on a table, with or without its target."""

import numpy as np

from espalier.contract.options import EvaluateOptions, ScoreOptions
from espalier.contract.problems import MAX_LISTED, Notice, Problem, counted, listed, one_of_each
from espalier.operations.audit.comparison import (
    compare,
    flattery_notices,
    require_comparable,
    trained_on,
)
from espalier.operations.audit.drift import drift_of
from espalier.operations.audit.groups import alike_notices, by_group, parts_of
from espalier.operations.audit.importance import importance_entries
from espalier.operations.audit.judged import Judged, judge, laid_out
from espalier.operations.context import Context, require_table
from espalier.operations.recorded.table import naming_decisions, recorded_table
from espalier.operations.scoring.outputs import Entry, as_entries, by_class, one_for_each
from espalier.operations.scoring.score import as_features
from espalier.operations.training.publishing import require_trainer
from espalier.operations.training.recipe import metric_of
from espalier.operations.training.table import held_out_cells, kept_table, training_rows_in
from espalier.store.serving import champion_notices
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.diagnostics.importance import permutation_losses
from espalier_engine.runtime.arrays import Flags

_SCORING_OPTIONS = {"model", "version", "absent", "decimal", "date_order"}
_OPTIONAL_PARTS = (
    *("metrics", "by_leaf", "metric", "importance"),
    *("groups", "reference", "overlap", "comparison"),
)


def evaluate(options: EvaluateOptions, source: TableSource, context: Context) -> Entry:
    """Score a table: metrics, each leaf, importance, drift, groups and another version."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        if options.by is None and (unused := options.given("bands", "reference")):
            raise Problem("conflicting_options", f"{unused[0]} needs by, the column to group by.")
        version = store.version(options.model, options.version)
        other = _against(version, options, context)
        notices = champion_notices(store.history(options.model), options.version, version)
        if (source is not None) + (options.decisions is not None) + options.holdout > 1:
            detail = "Give one table: decisions, holdout, or rows of your own."
            raise Problem("conflicting_options", detail)
        absent, ids = options.absent, None
        if options.decisions is not None:
            table, absent, ids, found = recorded_table(context, version, other, options)
            notices += found
        elif options.holdout:
            table = _holdout_of(version, other, context)
            absent = version.options.absent or "missing"
        else:
            table = _table_of(version, other, options, source, context)
        options = options.changed(absent=options.absent or absent)
    with progress.stage("validate"), naming_decisions(ids):
        answer = _evaluated(version, table, options, store, other, notices)
    if ids and other:
        for swap in answer["comparison"]["swaps"]:
            swap["decisions"] = [ids[place] for place in swap["places"]]
    return answer


def _evaluated(
    version: LoadedVersion,
    table: Table,
    options: EvaluateOptions,
    store: Store,
    other: LoadedVersion | None,
    notices: list[Notice],
) -> Entry:
    """Evaluate a table whose columns are named. The warnings begin with `notices`."""
    model, absent = version.model, options.absent
    judged = judge(version, table, absent, notices)
    rows, answer = judged.rows, version.heading | dict.fromkeys(_OPTIONAL_PARTS)
    answer |= {"rows": len(rows), "metrics": judged.metrics(), "coverage": judged.coverage()}
    if options.by is not None:
        parts = parts_of(judged, options.by, options.bands)
        answer |= by_group(judged, parts, options.reference)
        notices += alike_notices(parts, options.by)
    if model.has_leaves:
        answer["by_leaf"] = _by_leaf(judged)
    answer["drift"] = drift_of(version, table, rows, judged.given[rows], absent, notices)
    if sent := judged.sent:
        answer["metric"] = metric = metric_of(version.options, model.schema, options.metric)
        rises = permutation_losses(model, sent.dataset, metric, options.repeats, options.seed)
        answer["importance"] = importance_entries(model, rises)
        is_trained_on = training_rows_in(sent, kept_table(store, version), absent, notices)
        if is_trained_on is not None:
            answer["overlap"] = _overlap(judged, is_trained_on, notices)
    if other:
        answer["comparison"] = compare(judged, other, absent, notices)
        notices += flattery_notices(other, trained_on(store, other, judged, absent))
    return answer | {"warnings": one_of_each(notices)}


def _table_of(
    version: LoadedVersion,
    other: LoadedVersion | None,
    options: EvaluateOptions,
    source: TableSource,
    context: Context,
) -> Table:
    """Return the rows to judge, with their columns named."""
    expected = dict.fromkeys(version.feature_names + (other.feature_names if other else ()))
    table = require_table(source, context.store, options, expected)
    # Rows without names are laid out as in training, unless they are just the features.
    if version.training.positional and len(table.names) != len(version.feature_names):
        return table
    return as_features(table, ScoreOptions(**options.model_dump(include=_SCORING_OPTIONS)), version)


def _holdout_of(version: LoadedVersion, other: LoadedVersion | None, context: Context) -> Table:
    if not context.author.may_audit:
        published = context.store.history(version.name).locate(version.number)
        require_trainer(published, context.author.caller)
    if version.set_aside is None:
        detail = f"Version {version.number} has no holdout. Train with one, or send a table."
        raise Problem("too_few_rows", detail)
    if (table := held_out_cells(context.store, version)) is None:
        detail = "The holdout's rows are not kept. Send them, or train again with keep_data."
        raise Problem("data_not_kept", detail)
    # Or a whole absent column would be read as gaps.
    if other and (lacking := [f.name for f in other.encoder.features if not table.has(f.name)]):
        raise Problem(
            "missing_feature",
            f"Version {other.number} needs {listed(lacking, 10)}, which version {version.number} "
            "did not keep. Send a table that has the features of both.",
        )
    return table


def _against(
    version: LoadedVersion, options: EvaluateOptions, context: Context
) -> LoadedVersion | None:
    if options.against is None:
        return None
    history, author = context.store.history(options.model), context.author
    published = history.locate(options.against)
    if not author.may_audit:  # Swaps tell both versions' decisions row by row, as a diff does.
        for each in (history.locate(version.number), published):
            require_trainer(each, author.caller)
    other = context.store.load(options.model, published)
    require_comparable(version, other)
    return other


def _overlap(judged: Judged, is_trained_on: Flags, notices: list[Notice]) -> Entry:
    new, count = np.flatnonzero(~is_trained_on), int(is_trained_on.sum())
    if count:
        remedy = "overlap has the others' scores apart" if len(new) else "Send others"
        message = f"The scores are flattered by {counted(count, 'training row')}. {remedy}."
        rows = judged.known[is_trained_on][:MAX_LISTED].tolist()
        notices.append(Notice(code="not_held_out", message=message, rows=rows, count=count))
    return {"training_rows": count, "new_rows": len(new), "new_metrics": judged.metrics(new)}


def _by_leaf(judged: Judged) -> list[Entry]:
    model, (leaves, among) = judged.version.model, np.unique(judged.given, return_inverse=True)
    schema, tree = model.schema, model.tree
    columns = {
        "leaf": tree.ids[leaves].tolist(),
        "rows": np.bincount(among[judged.rows], minlength=len(leaves)).tolist(),
        "support": model.support[leaves].tolist(),
        "prediction": one_for_each(schema, model.at_nodes.predictions[leaves]),
        "predicted": (by_class if schema.has_classes else one_for_each)(schema, tree.value[leaves]),
    }
    if judged.sent:
        grouping = judged.grouping(among, len(leaves))
        columns["observed"], columns["interval"] = laid_out(schema, judged.outcomes_by(grouping))
        columns |= judged.totals_by(grouping)
    return [entry for entry in as_entries(columns) if entry["rows"]]
