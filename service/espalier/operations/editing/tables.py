"""The rows on which a tree is edited: those that it kept, or a table that the caller gives."""

from dataclasses import replace

import numpy as np

from espalier.contract.editing import EditOptions
from espalier.contract.options import OfTable
from espalier.contract.problems import Problem, listed
from espalier.operations.context import Context, require_table
from espalier.operations.training.holdout import NEGLIGIBLE
from espalier.operations.training.roles import column_roles, with_exact_names
from espalier.operations.training.splitting import Split, split_table
from espalier.operations.training.table import (
    LabelledTable,
    kept_table,
    read_as_trained,
    training_rows_in,
)
from espalier.store.history import LATEST
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.data.dataset import Dataset


def require_editable(store: Store, model: str, reference: int | str | None) -> LoadedVersion:
    version = store.with_grown_tree(model, reference or LATEST)
    if library := version.training.library:
        raise Problem(
            "invalid_edit",
            f"This version was imported from {library}, so there are no options by which to refit "
            "it. Train a tree from its table, and edit that.",
        )
    _ = version.model.tree  # Refuses an ensemble.
    return version


def require_rows(store: Store, version: LoadedVersion) -> LabelledTable:
    if kept := kept_table(store, version):
        return kept
    raise Problem(
        "data_not_kept",
        "Editing needs the training table, which the store does not hold. Send it to /edit with "
        "the edits, or train again with keep_data.",
    )


def read_given(
    parent: LoadedVersion, options: EditOptions, source: TableSource, context: Context
) -> tuple[Table, LabelledTable, Split]:
    """Read a table by the version's columns and levels. Return it whole, as fitted, and split."""
    schema, names = parent.model.schema, parent.feature_names
    whole = require_table(source, context.store, options, names)
    if not whole.is_named and not parent.training.positional:
        raise Problem("invalid_body", "The rows have no names. Give columns, or a header.")
    if not whole.has_keys and (lacking := [name for name in names if not whole.has(name)]):
        raise Problem(
            "missing_feature",
            f"The table lacks {listed(lacking)}. It takes the place of the training table, so it "
            "needs every feature that training had, even those that the tree does not use.",
        )
    own = {name: getattr(options, name) for name in OfTable.model_fields}
    own |= options.model_dump(include={"holdout"}, exclude_unset=True)
    settled = with_exact_names(whole, parent.options.changed(**own))
    # Only the holdout needs roles, and it may be that no row has one of the keys.
    present = [name for name in names if whole.has(name)]
    dividing = settled.changed(features=present, ignore=[], categorical=[], ordered={})
    split = split_table(whole, settled, column_roles(whole, dividing))
    table = whole if split.is_held_out is None else whole.take(np.flatnonzero(~split.is_held_out))
    afresh = tuple(replace(each, baseline=None) for each in schema.targets)  # It is of the rows.
    labelled = read_as_trained(table, replace(schema, targets=afresh), settled, is_own=False)
    notices = [each for each in labelled.notices if each["code"] != "outside_training_range"]
    labelled = labelled._replace(dataset=_as_seen(labelled.dataset), notices=notices)
    rows = LabelledTable(table, labelled, settled, parent.model.decision, parent.fit.shaping, False)
    return whole, rows, split


def _as_seen(dataset: Dataset) -> Dataset:
    """Give the features the ranges and the gaps that they have in these rows."""
    features = []
    for index, feature in enumerate(dataset.schema.features):
        column = dataset.values[index]
        present = column[~np.isnan(column)]
        features.append(replace(feature, has_gaps=len(present) < len(column)))
        if feature.type != "category" and len(present):
            features[-1] = replace(
                features[-1], low=float(present.min()), high=float(present.max())
            )
    return replace(dataset, schema=replace(dataset.schema, features=tuple(features)))


def is_new_to(parent: LoadedVersion, rows: LabelledTable, store: Store) -> bool:
    """Whether it is known that the version's tree has seen next to none of these rows."""
    version, compared = parent, set[tuple[str | None, int | None]]()
    while True:
        if (table := (version.facts.dataset, version.facts.rows)) not in compared:
            compared.add(table)
            known = training_rows_in(rows, kept_table(store, version), parent.options.absent, [])
            if known is None or known.mean() >= NEGLIGIBLE:
                return False
        # After a refit, the splits still come from an ancestor's rows.
        if (number := version.facts.parent) is None:
            return True
        if store.history(parent.name).find(number) is None:
            return False
        version = store.version(parent.name, number)
