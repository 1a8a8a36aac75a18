"""A table with its target: one that trains a version, was kept by it, or is held out from it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Notices, Problem
from espalier.contract.training_options import VersionOptions
from espalier.operations.training.recipe import recipe_of
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.encoding import Encoder, takes_zeros
from espalier.tables.cells.labelled import Labelled, Roles, read_dataset
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import Table
from espalier.tables.cells.targets import read_groups, read_times
from espalier.tables.submission import with_spelling
from espalier_engine.data.copies import rows_of_training
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.data.sparse import Held, Values, ValuesBuilder
from espalier_engine.model.decision import Decision
from espalier_engine.runtime.arrays import Flags, Ints
from espalier_engine.runtime.threads import Progress, Threads
from espalier_engine.training.folds import Dependence, Folds
from espalier_engine.training.recipe import VALIDATION_FOLDS, Recipe
from espalier_engine.training.shaping import Shaping
from espalier_engine.training.study import Study, with_copies_found


class Workers(Protocol):
    """The part of a `Context` that fitting needs."""

    @property
    def threads(self) -> Threads: ...

    @property
    def progress(self) -> Progress: ...


@dataclass(frozen=True)
class LabelledTable:
    table: Table
    labelled: Labelled
    options: VersionOptions
    decision: Decision
    shaping: Shaping | None = None
    is_own: bool = True  # It is the table that the schema was learned from.
    splits: int | None = None  # Of the version that kept it. A scorecard's folds have as many.

    @property
    def dataset(self) -> Dataset:
        return self.labelled.dataset

    @property
    def places(self) -> Ints:
        """The number of each row of the dataset in the table that was sent."""
        return np.asarray(self.table.numbers[self.labelled.rows])

    def recipe(self, holds_rows_out: bool | None = None) -> Recipe:
        """Return the recipe. Group and time are read only if rows are to be held out."""
        recipe = replace(recipe_of(self.options, self.dataset, self.decision), shaping=self.shaping)
        if recipe.ensemble:
            recipe = replace(recipe, ensemble=replace(recipe.ensemble, chosen_splits=self.splits))
        if not (recipe.holds_rows_out if holds_rows_out is None else holds_rows_out):
            return recipe
        groups, time = self.groups(), self.options.time
        times = None if time is None else read_times(self._parsed(time, "time"))
        return replace(recipe, dependence=Dependence(groups, times))

    def groups(self) -> Ints | None:
        group = self.options.group
        return None if group is None else read_groups(self._parsed(group, "group"))

    def study(self, workers: Workers, holds_rows_out: bool = True) -> Study:
        recipe = self.recipe(holds_rows_out)
        recipe = with_copies_found(self.dataset, recipe) if holds_rows_out else recipe
        return Study(self.dataset, recipe, workers.threads, workers.progress)

    def _parsed(self, name: str, option: str) -> Parsed:
        column = self.table.column(self.table.resolve(name, option))
        if column.name in (target.name for target in self.dataset.schema.targets):
            raise Problem("conflicting_options", f"{option} is the target. Name another column.")
        return settled(Parsed(column.take(self.labelled.rows)), self.labelled.needs)


def labelled_as(
    version: LoadedVersion,
    table: Table,
    absent: Absent | None,
    wanted: list[int] | None = None,
    is_weighted: bool = True,
) -> LabelledTable:
    """Read the targets, and the `wanted` features or all, as the version's training did."""
    options, schema = version.options, version.model.schema
    roles = Roles(
        [target.name for target in schema.targets],
        options.weight if is_weighted else None,
        missing_values=options.missing_values,
        absent=absent,
    )
    labelled = read_dataset(table, schema, roles, wanted)
    return LabelledTable(table, labelled, options, version.model.decision)


def read_as_trained(
    table: Table, schema: Schema, options: VersionOptions, is_own: bool = True
) -> Labelled:
    """Read rows with every feature. In training's own table, columns have their exact names."""
    targets, absent = [target.name for target in schema.targets], options.absent or "missing"
    roles = Roles(targets, options.weight, missing_values=options.missing_values, absent=absent)
    return read_dataset(table, schema, roles, None if is_own else range(len(schema.features)))


def all_kept_cells(store: Store, version: LoadedVersion) -> Table | None:
    """Return the table that the version kept, with any held-out rows. None if there is none."""
    if (dataset := version.facts.dataset) is None or not store.has_table(dataset):
        return None
    return as_kept(store.table(dataset), version)


def as_kept(table: Table, version: LoadedVersion) -> Table:
    """Mark a version's own table, so that it is read again as it was in training."""
    table.settled = {}
    return with_spelling(table, version.options)


def kept_cells(store: Store, version: LoadedVersion) -> Table | None:
    """Return the version's training rows as they were sent, or None if the store lacks them."""
    return _part(all_kept_cells(store, version), version, is_held_out=False)


def held_out_cells(store: Store, version: LoadedVersion) -> Table | None:
    """Return the version's held-out rows as they were sent, or None if the store has none."""
    if version.set_aside is None:
        return None
    return _part(all_kept_cells(store, version), version, is_held_out=True)


def kept_table(store: Store, version: LoadedVersion) -> LabelledTable | None:
    """Return the version's training rows, encoded, or None if the store lacks them."""
    return _encoded(kept_cells(store, version), version)


def held_out_table(store: Store, version: LoadedVersion) -> LabelledTable | None:
    """Return the version's held-out rows, encoded, or None if the store has none."""
    return _encoded(held_out_cells(store, version), version)


def encoded_part(
    whole: Table | None, version: LoadedVersion, is_held_out: bool
) -> LabelledTable | None:
    """Return the held-out rows, or the training rows, of a version's own table."""
    return _encoded(_part(whole, version, is_held_out), version)


def _part(whole: Table | None, version: LoadedVersion, is_held_out: bool) -> Table | None:
    if whole is None or version.set_aside is None:
        return None if is_held_out else whole
    return whole.take(np.flatnonzero(version.set_aside.flags(len(whole)) == is_held_out))


def _encoded(table: Table | None, version: LoadedVersion) -> LabelledTable | None:
    if table is None:
        return None
    model, shaping = version.model, version.fit.shaping  # An edit may have brought another table.
    labelled = read_as_trained(table, model.schema, version.options, is_own=shaping is None)
    return LabelledTable(
        table, labelled, version.options, model.decision, shaping, splits=model.n_splits
    )


def require_kept_table(store: Store, version: LoadedVersion) -> LabelledTable:
    if kept := kept_table(store, version):
        return kept
    if version.training.library:
        detail = "This needs the training table, and an imported model has none. Use /evaluate."
        raise Problem("data_not_kept", detail)
    raise Problem(
        "data_not_kept",
        "This needs the training table, which the store does not hold. Train again with "
        "keep_data, or send held-out rows to /evaluate.",
    )


def require_folds(study: Study, given: int | None, seed: int | None = None) -> Folds:
    if (folds := study.deal(given, VALIDATION_FOLDS, seed)) is None:
        raise Problem("too_few_rows", "This takes at least two rows, or groups, to hold one out.")
    return folds


def training_rows_in(
    sent: LabelledTable, kept: LabelledTable | None, absent: Absent | None, notices: list[Notice]
) -> Flags | None:
    """Flag each row that the kept table has too. None without a kept table.

    Rows are compared by the target, and by every feature that the table has or leaves at 0.
    """
    if kept is None:
        message = "The training table is not kept, so check yourself that these rows are not in it."
        if not sent.dataset.schema.features[0].is_imported:  # An import never had one.
            notices.append(Notice(code="data_not_kept", message=message))
        return None
    schema, table, columns = kept.dataset.schema, sent.table, kept.dataset.columns
    encoder, whole = Encoder(schema, range(len(columns))), 0
    how = "zero" if absent == "zero" else kept.options.absent or "missing"
    trained, others = [*map(Held, kept.dataset.outcomes)], [*map(Held, sent.dataset.outcomes)]
    for index, feature in enumerate(schema.features):
        if table.has(feature.name) or (table.has_keys and takes_zeros(feature, absent)):
            with suppress(Problem):  # A feature that is not required may hold anything.
                held, _ = encoder.encode_one(table, index, how, sent.labelled.rows, Notices())
                trained.append(columns.held(index))
                others.append(held)
                whole += not held.zeros
            check_cells(len(sent.dataset), whole, "Held densely, the table")
    known, found = _gathered(trained), _gathered(others)
    flags = rows_of_training(known, found)
    if kept.options.holdout is not None:  # In the whole table again, even common rows are known.
        places = np.flatnonzero(np.isin(sent.places, kept.places))
        if len(places) == len(kept.dataset) < len(sent.dataset):
            flags[places] |= rows_of_training(known, found.take(places, axis=1)).all()
    return flags


def _gathered(columns: list[Held]) -> Values:
    values = ValuesBuilder(columns[0].size, sum(not each.zeros for each in columns))
    for each in columns:
        values.add(each, is_sparse=each.zeros > 0)
    return values.built()
