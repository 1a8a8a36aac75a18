"""A tree with edits, or refitted to another table, as a new version."""

from dataclasses import replace
from typing import cast

import numpy as np

from espalier.contract.editing import EditOptions
from espalier.contract.examples import example_of
from espalier.contract.options import OfTable
from espalier.contract.problems import Notice, Problem
from espalier.contract.version import Edit, Version
from espalier.operations.context import Context
from espalier.operations.editing.rounds import carry_out, settle
from espalier.operations.editing.tables import (
    is_new_to,
    read_given,
    require_editable,
    require_rows,
)
from espalier.operations.training.intake import Intake
from espalier.operations.training.notices import constant_targets, remarks_of
from espalier.operations.training.publishing import now, publish, require_trainer, version_of
from espalier.operations.training.recipe import folds_given
from espalier.operations.training.table import held_out_table
from espalier.store.store import Store
from espalier.store.version import LoadedVersion, SetAside
from espalier.tables.submission import TableSource
from espalier_engine.editing.editor import Editor
from espalier_engine.training.holdout import Holdout
from espalier_engine.training.train import Fit


def edit(options: EditOptions, source: TableSource, context: Context) -> Version:
    """Set, grow or snip a tree's nodes by hand. With a table and no edits, refit its leaves."""
    _refuse_conflicts(options, source is not None)
    store, progress, intake, notices = context.store, context.progress, None, list[Notice]()
    with progress.stage("read"):
        parent = require_editable(store, options.model, options.version)
        if options.rounds and not context.author.may_audit:  # A refusal tells what a node holds.
            require_trainer(
                store.history(parent.name).publish_event(parent.number), context.author.caller
            )
        if source is not None:
            intake = Intake.of(*read_given(parent, options, source, context))
            notices += [*intake.notices, *constant_targets(intake.table.dataset)]
        table = intake.table if intake else require_rows(store, parent)
        study = table.study(context)
    with progress.stage("fit"):
        editor = Editor(parent.model.tree, parent.grown, study)
        if intake and is_new_to(parent, table, store):
            editor.fix_all()
        made, of_edits = carry_out(options.rounds, editor, None if intake else parent)
        settle(editor, notices := notices + of_edits)
    with progress.stage("validate"):
        folds = study.deal(folds_given(options), parent.options.folds)
        fit, study = editor.finished(parent.facts.shrinkage, folds)
    if intake:
        training, set_aside = intake.training(study), intake.set_aside(fit)
        set_aside = set_aside and set_aside._replace(is_optimistic=_was_seen(intake, parent, store))
        dataset, kept = intake.to_keep(source, options.publish, store)
    else:
        training, set_aside = parent.training, _routed_again(parent, fit, store)
        dataset, kept = parent.facts.dataset, None
    signed = {"caller": context.author.caller, "time": now(), "version": parent.number}
    edits = [*parent.training.edits, *(cast(Edit, each | signed) for each in made)]
    settled = table.options.changed(**options.model_dump(include={*options.given("description")}))
    notices, lineage = notices + remarks_of(study), (parent.number, dataset, set_aside)
    training = replace(training, edits=edits)
    version = version_of(options.model, fit, settled, training, notices, progress.seconds, *lineage)
    return publish(version, options, context, kept)


def _refuse_conflicts(options: EditOptions, has_table: bool) -> None:
    if has_table:
        return
    if not options.rounds:
        detail = f"Give some edits, or a table to refit the leaves on. {example_of(EditOptions)}"
        raise Problem("invalid_body", detail)
    if unused := sorted(options.model_fields_set & {"holdout", *OfTable.model_fields}):
        raise Problem(
            "conflicting_options", f"{unused[0]} is for a table that you give. Leave it out."
        )


def _routed_again(parent: LoadedVersion, fit: Fit, store: Store) -> SetAside | None:
    if (set_aside := parent.set_aside) is None:
        return None
    held_out = held_out_table(store, parent)
    assert held_out
    assert set_aside.rows
    rows = Holdout.of(fit.model, fit.grown, held_out.dataset, set_aside.rows.clusters)
    return set_aside._replace(rows=rows)


def _was_seen(intake: Intake, parent: LoadedVersion, store: Store) -> bool:
    """Whether the tree's splits may have been chosen on the new table's held-out rows."""
    assert intake.held_out
    rows, old = intake.held_out.sent, parent.set_aside
    if old and old.rows and np.array_equal(old.rows.targets, rows.dataset.targets):
        return old.is_optimistic  # It is training's table again, divided as it was.
    return not is_new_to(parent, rows, store)
