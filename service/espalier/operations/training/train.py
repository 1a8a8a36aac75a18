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
from espalier.operations.training.table import LabelledTable, Workers
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.training import train as engine
from espalier_engine.training.recipe import Recipe


def train(options: TrainOptions, source: TableSource, context: Context) -> Version:
    """Train on a table, and publish the result as the model's next version."""
    with context.progress.stage("read"):
        intake = take_in(read_whole(context.store, options, source), options, context.store)
    version = trained(options.model, intake, context)
    dataset, kept = intake.to_keep(source, options.publish, context.store)
    return publish(version.with_facts(dataset=dataset), options, context, kept)


def take_in(whole: Table, options: TrainOptions, store: Store | None = None) -> Intake:
    """Divide a table, and encode it. With a store, policy is inherited from the model there."""
    refuse_conflicts(with_defaults_of_kind(options, len(whole)))
    roles = column_roles(whole, options := with_exact_names(whole, options))
    table, roles = training_part(whole, split := split_table(whole, options, roles), roles)
    return Intake.of(whole, _learn(store, table, options, roles), split)


def trained(name: str, intake: Intake, workers: Workers) -> LoadedVersion:
    """Fit and validate a model, and describe it as a version that is not yet published."""
    table, progress = intake.table, workers.progress
    fit, study = engine.train(table.dataset, table.recipe(), workers.threads, progress)
    with progress.stage("validate"):
        training, set_aside = intake.training(study), intake.set_aside(fit)
    settled, notices = _as_settled(table.options, study.recipe), intake.notices + remarks_of(study)
    return version_of(name, fit, settled, training, notices, progress.seconds, set_aside=set_aside)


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


def _learn(store: Store | None, table: Table, options: TrainOptions, roles: Roles) -> LabelledTable:
    """Encode the training rows, and settle every option that depends on them."""
    labelled = learn_dataset(table, roles, implied_task(options, roles))
    dataset, notices = labelled.dataset, labelled.notices
    options = with_defaults_of_kind(with_defaults_for_claims(options, dataset), len(table))
    weights = class_weights(options, dataset)
    if store is not None:
        options = with_inherited_policy(store, options, dataset.schema, weights, notices)
    decision, policy = settle_policy(options, dataset.schema)
    settled = policy | resolved_options(table, options, roles, dataset.schema)
    notices += table_notices(dataset)
    return LabelledTable(table, labelled, options.changed(**settled), decision)


def _as_settled(options: VersionOptions, recipe: Recipe) -> VersionOptions:
    """Write back what the engine decided for itself."""
    decided = {n: getattr(recipe, n) for n in ("prune", "shrinkage", "scale_targets", "folds")}
    return options.changed(**{name: each for name, each in decided.items() if each is not None})
