"""From a table to a new version."""

from espalier.contract.problems import Problem
from espalier.contract.training_options import TrainOptions, VersionOptions
from espalier.contract.version import Version
from espalier.operations.context import Context, require_table
from espalier.operations.scoring.policy import settle_policy
from espalier.operations.training.conflicts import refuse_conflicts
from espalier.operations.training.inheritance import with_inherited_policy
from espalier.operations.training.notices import remarks_of, table_notices
from espalier.operations.training.publishing import publish, version_of
from espalier.operations.training.recipe import class_weights, with_defaults_of_kind
from espalier.operations.training.roles import column_roles, implied_task, resolved_options
from espalier.operations.training.table import LabelledTable
from espalier.store.files import checksum
from espalier.store.store import Store
from espalier.store.version import Training
from espalier.tables.cells.labelled import learn_dataset
from espalier.tables.submission import TableSource
from espalier_engine.data.profile import find_one_hot, profiles_of
from espalier_engine.training import train as engine
from espalier_engine.training.recipe import Recipe


def train(options: TrainOptions, source: TableSource, context: Context) -> Version:
    """Grow a tree from a table, and publish it as the model's next version."""
    progress = context.progress
    with progress.stage("read"):
        table = _read(context.store, options, source)
        dataset, recipe = table.dataset, table.recipe()
    fit, study = engine.train(dataset, recipe, context.threads, progress)
    with progress.stage("validate"):
        training = Training(
            positional=not table.table.is_named,
            class_weights=class_weights(table.options, dataset).tolist(),
            one_row=study.weighted.one_row,
            profiles=profiles_of(dataset),
            rows=len(dataset),
            one_hot=find_one_hot(dataset),
        )
    settled, dataset_id, kept = _as_settled(table.options, study.recipe), None, None
    if options.keep_data and isinstance(source, str) and context.store.datasets.is_posted(source):
        dataset_id = source
    elif options.keep_data and options.publish:
        dataset_id = checksum(kept := _used_columns(table))
    notices = table.labelled.notices + remarks_of(study)
    version = version_of(
        options.model, fit, settled, training, notices, progress.seconds, dataset=dataset_id
    )
    return publish(version, options, context, kept)


def _read(store: Store, options: TrainOptions, source: TableSource) -> LabelledTable:
    """Encode the table, and settle every option that depends on it."""
    named = options.target if isinstance(options.target, list) else [options.target]
    table = require_table(source, store, options, [n for n in named if isinstance(n, str)])
    refuse_conflicts(options := with_defaults_of_kind(options, len(table)))
    roles = column_roles(table, options)
    labelled = learn_dataset(table, roles, implied_task(options, roles))
    dataset, notices = labelled.dataset, labelled.notices
    if options.criterion == "poisson" and (dataset.targets < 0).any():
        detail = "poisson is for counts and rates: no target may be negative."
        raise Problem("invalid_target", detail)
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


def _used_columns(trained: LabelledTable) -> bytes:
    options, targets = trained.options, [each.name for each in trained.dataset.schema.targets]
    others = filter(None, [options.weight, options.group, options.time])
    return trained.table.to_bytes({*(options.features or ()), *targets, *others})
