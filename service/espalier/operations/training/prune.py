"""A smaller tree from a version, as a new version."""

from dataclasses import replace

import numpy as np

from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Problem, counted, listed
from espalier.contract.training_options import PruneOptions
from espalier.contract.version import Version
from espalier.operations.context import Context, require_table
from espalier.operations.training.notices import remarks_of
from espalier.operations.training.publishing import metrics_without_rows, publish, version_of
from espalier.operations.training.recipe import folds_given, metric_of
from espalier.operations.training.table import (
    LabelledTable,
    Workers,
    all_kept_cells,
    encoded_part,
    labelled_as,
    training_rows_in,
)
from espalier.store.history import LATEST
from espalier.store.version import LoadedVersion, SetAside
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.metrics.scores import training_metrics
from espalier_engine.pruning.curve import route_held_out
from espalier_engine.training import train as engine
from espalier_engine.training.recipe import SubtreeChoice
from espalier_engine.training.study import Study
from espalier_engine.training.train import HELD_OUT, Evidence, Fit, with_scores

_FOLD_OPTIONS = ("folds", "group", "seed")
_UNUSED_BY = {
    "nodes": ("cost", "rule", "metric", "absent", *_FOLD_OPTIONS),
    "alpha": ("rule", "absent"),
    "max_leaf_nodes": ("rule", "absent"),
    "a table": _FOLD_OPTIONS,
    "cross-validation": ("absent",),
}


def prune(options: PruneOptions, source: TableSource, context: Context) -> Version:
    """Publish a smaller tree. By default, 10-fold cross-validation chooses it."""
    refuse_conflicts(options, source is not None)
    store, sent = context.store, None
    with context.progress.stage("read"):
        parent = store.with_grown_tree(options.model, options.version or LATEST)
        if source is not None:
            sent = require_table(source, store, options, parent.feature_names)
        whole = all_kept_cells(store, parent)
    return publish(pruned(parent, whole, sent, options, context), options, context)


def pruned(
    parent: LoadedVersion,
    whole: Table | None,
    sent: Table | None,
    options: PruneOptions,
    workers: Workers,
) -> LoadedVersion:
    """Prune a version, given the `whole` table that it kept and any held-out rows `sent`."""
    progress, notices = workers.progress, list[Notice]()
    with progress.stage("read"):
        used, held_out = parent.grown.features.tolist(), None
        kept = encoded_part(whole, parent, is_held_out=False)
        if kept and "group" in options.model_fields_set:
            kept = _regrouped(kept, options.group)
        if sent is not None:
            held_out = labelled_as(parent, sent, options.absent, used)
            notices += held_out.labelled.notices
            holdout = encoded_part(whole, parent, is_held_out=True)
            held_out = _without_known_rows(held_out, kept, holdout, options.absent, notices)
    with progress.stage("validate"):
        is_folded = options.nodes is None and options.folds > 0
        if held_out:  # Then only the forward validation along a date deals folds.
            has_date = any(parent.model.schema.features[each].type == "date" for each in used)
            is_folded = has_date and parent.options.time is None
        study = kept.study(workers, is_folded) if kept else None
        if options.nodes is not None:
            fit = _collapse(parent, options.nodes)
        elif held_out:
            trial = route_held_out(parent.grown, held_out.dataset, np.arange(len(held_out.dataset)))
            evidence = Evidence(held_out.study(workers, holds_rows_out=False), [trial], HELD_OUT)
            fit = _choose(parent, options, evidence)
        else:
            fit = _choose(parent, options, _cross_validate(study, options))
        if study and is_folded:
            fit, notices = with_scores(fit, study), notices + remarks_of(study)
        elif kept:
            fit = replace(fit, training=training_metrics(fit.model, kept.dataset))
        else:
            fit = replace(fit, training=metrics_without_rows(fit.model, parent))
    fit = replace(fit, shaping=parent.fit.shaping, follow_up=parent.fit.follow_up)
    settled = parent.options.changed(**options.model_dump(include={*options.given("description")}))
    is_unchecked = held_out is not None and kept is None
    set_aside = _handed_on(parent.set_aside, options, is_unchecked, notices)
    lineage = parent.number, parent.facts.dataset, set_aside
    return version_of(
        options.model, fit, settled, parent.training, notices, progress.seconds, *lineage
    )


def _choose(parent: LoadedVersion, options: PruneOptions, evidence: Evidence | None) -> Fit:
    metric = evidence and metric_of(parent.options, parent.model.schema, options.metric)
    choice = SubtreeChoice(
        options.alpha, options.max_leaf_nodes, options.rule, options.cost, metric
    )
    grown = replace(parent.model, trees=(parent.grown,))
    return engine.prune(grown, choice, parent.smoothing, evidence)


def _handed_on(
    set_aside: SetAside | None, options: PruneOptions, is_unchecked: bool, notices: list[Notice]
) -> SetAside | None:
    """Mark a holdout that may have chosen the tree. Only a snip builds on the parent's choice."""
    if set_aside is None:
        return None
    if is_unchecked:
        message = (
            "The holdout's rows are not kept, so they may be among those that chose this tree. "
            "metrics.holdout is marked as optimistic."
        )
        notices.append(Notice(code="holdout_used", message=message))
    is_inherited = set_aside.is_optimistic and options.nodes is not None
    return set_aside._replace(is_optimistic=is_unchecked or is_inherited)


def refuse_conflicts(options: PruneOptions, has_table: bool) -> None:
    if not has_table and (unused := options.given("decimal", "date_order")):
        raise Problem("conflicting_options", f"{unused[0]} is for held-out rows. Leave it out.")
    ways = options.given("alpha", "max_leaf_nodes", "nodes") + ["a table"] * has_table
    if len(ways) > 1:
        detail = f"{ways[0]} and {ways[1]} each choose the tree. Give one."
        raise Problem("conflicting_options", detail)
    way = ways[0] if ways else "cross-validation"
    if unused := options.given(*_UNUSED_BY[way]):
        detail = f"{unused[0]} has no effect on pruning by {way}. Leave it out."
        raise Problem("conflicting_options", detail)


def _regrouped(kept: LabelledTable, group: str | None) -> LabelledTable:
    if group is not None and not kept.table.has(group):
        raise Problem(
            "unknown_column",
            f"group: the kept table has only the columns that training used, which are "
            f"{listed(kept.table.names, 10)}. Train again with group, or from a stored dataset.",
        )
    return replace(kept, options=kept.options.changed(group=group))


def _without_known_rows(
    held_out: LabelledTable,
    kept: LabelledTable | None,
    holdout: LabelledTable | None,
    absent: Absent | None,
    notices: list[Notice],
) -> LabelledTable | None:
    """Drop the rows of training and of the holdout. Return None if none is left.

    The former would choose the largest tree, and the latter the one that flatters their scores.
    """
    if (is_trained_on := training_rows_in(held_out, kept, absent, notices)) is None:
        return held_out
    is_set_aside = np.zeros_like(is_trained_on)
    if holdout and (found := training_rows_in(held_out, holdout, absent, notices)) is not None:
        is_set_aside = found & ~is_trained_on
    rows = np.flatnonzero(~(is_trained_on | is_set_aside))
    outcome = "they are left out" if len(rows) else "cross-validation chose the tree instead"
    if count := int(is_trained_on.sum()):
        message = f"The table holds {counted(count, 'training row')}, so {outcome}."
        notices.append(Notice(code="not_held_out", message=message, count=count))
    if count := int(is_set_aside.sum()):
        message = (
            f"The table holds {counted(count, 'row')} of the holdout, which must not choose the "
            f"tree that it scores, so {outcome}."
        )
        notices.append(Notice(code="holdout_left_out", message=message, count=count))
    if len(rows) in (0, len(is_trained_on)):
        return held_out if len(rows) else None
    sent = held_out.labelled
    rest = sent._replace(dataset=sent.dataset.take(rows), rows=sent.rows[rows])
    return replace(held_out, labelled=rest)


def _cross_validate(study: Study | None, options: PruneOptions) -> Evidence | None:
    if study is None:
        wants_folds = options.folds and options.given("metric", *_FOLD_OPTIONS)
        if options.given("alpha", "max_leaf_nodes") and not wants_folds:
            return None
        raise Problem(
            "data_not_kept",
            "Cross-validation needs the training table, which the store does not hold. Send "
            "held-out rows, or give only alpha, max_leaf_nodes or nodes.",
        )
    folds = study.deal(folds_given(options), options.folds, options.seed)
    return folds and Evidence(study, study.trials(folds), folds.method)


def _collapse(version: LoadedVersion, ids: list[int]) -> Fit:
    """Make leaves of these nodes of the version's own tree."""
    tree = version.model.tree
    if unknown := np.setdiff1d(ids, tree.ids[tree.is_split]).tolist():
        raise Problem(
            "unknown_node",
            f"Version {version.number} has no split at node {listed(unknown)}. "
            f"GET /models/{version.name}/versions/{version.number}/tree lists its nodes.",
        )
    collapsed = version.smoothing.of(tree.with_splits(~np.isin(tree.ids[tree.is_split], ids)))
    pruning = {"alpha": None, "cost": None, "chosen_by": "nodes", "nodes": ids}
    model = replace(version.model, trees=(collapsed,))
    return Fit(model, version.grown, version.fit.finish, pruning)
