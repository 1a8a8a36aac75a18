"""From a table to a new version."""

from dataclasses import replace

import numpy as np

from espalier.contract.training_options import TrainOptions, VersionOptions
from espalier.contract.version import Version
from espalier.operations.context import Context, require_table
from espalier.operations.scoring.policy import settle_policy
from espalier.operations.training.conflicts import refuse_conflicts
from espalier.operations.training.inheritance import with_inherited_policy
from espalier.operations.training.intake import Intake
from espalier.operations.training.notices import remarks_of, table_notices
from espalier.operations.training.publishing import publish, version_of
from espalier.operations.training.recipe import (
    class_weights,
    with_defaults_for_claims,
    with_defaults_of_kind,
)
from espalier.operations.training.roles import (
    column_roles,
    implied_task,
    resolved_options,
    with_exact_names,
)
from espalier.operations.training.splitting import Split, split_table
from espalier.operations.training.table import LabelledTable
from espalier.store.store import Store
from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.training import train as engine
from espalier_engine.training.recipe import Recipe


def train(options: TrainOptions, source: TableSource, context: Context) -> Version:
    """Grow a tree from a table, and publish it as the model's next version."""
    progress = context.progress
    with progress.stage("read"):
        intake = Intake.of(*_read(context.store, options, source))
        table, recipe = intake.table, intake.table.recipe()
    fit, study = engine.train(table.dataset, recipe, context.threads, progress)
    with progress.stage("validate"):
        training, set_aside = intake.training(study), intake.set_aside(fit)
    dataset, kept = intake.to_keep(source, options.publish, context.store)
    settled = _as_settled(table.options, study.recipe)
    notices, lineage = intake.notices + remarks_of(study), (None, dataset, set_aside)
    version = version_of(options.model, fit, settled, training, notices, progress.seconds, *lineage)
    return publish(version, options, context, kept)


def _read(
    store: Store, options: TrainOptions, source: TableSource
) -> tuple[Table, LabelledTable, Split]:
    """Return the whole table, its training rows, and how it was divided."""
    whole = read_whole(store, options, source)
    refuse_conflicts(with_defaults_of_kind(options, len(whole)))
    roles = column_roles(whole, options := with_exact_names(whole, options))
    table, roles = training_part(whole, split := split_table(whole, options, roles), roles)
    return whole, _learn(store, table, options, roles), split


def read_whole(store: Store, options: VersionOptions, source: TableSource) -> Table:
    named = options.target if isinstance(options.target, list) else [options.target]
    return require_table(source, store, options, [n for n in named if isinstance(n, str)])


def training_part(whole: Table, split: Split, roles: Roles) -> tuple[Table, Roles]:
    """Return the rows that are not held out, and the roles of their columns."""
    if split.is_held_out is None:
        return whole, roles
    table = whole.take(np.flatnonzero(~split.is_held_out))
    if not roles.named_features:  # A key that only held-out rows have is no column of these.
        features = set(roles.features)
        roles = replace(roles, features=[name for name in table.names if name in features])
    return table, roles


def _learn(store: Store, table: Table, options: TrainOptions, roles: Roles) -> LabelledTable:
    """Encode the training rows, and settle every option that depends on them."""
    labelled = learn_dataset(table, roles, implied_task(options, roles))
    dataset, notices = labelled.dataset, labelled.notices
    options = with_defaults_of_kind(with_defaults_for_claims(options, dataset), len(table))
    weights = class_weights(options, dataset)
    options = with_inherited_policy(store, options, dataset.schema, weights, notices)
    decision, policy = settle_policy(options, dataset.schema)
    settled = policy | resolved_options(table, options, roles, dataset.schema)
    notices += table_notices(dataset)
    return LabelledTable(table, labelled, options.changed(**settled), decision)


def _as_settled(options: VersionOptions, recipe: Recipe) -> VersionOptions:
    """Write back what the engine decided for itself."""
    decided = {n: getattr(recipe, n) for n in ("prune", "shrinkage", "scale_targets", "folds")}
    return options.changed(**{name: each for name, each in decided.items() if each is not None})
