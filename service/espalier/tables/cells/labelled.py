"""Tables with a target: learning a schema from one, and reading one by a schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Problem, counted, listed, shown
from espalier.tables.cells.cells import GAPS, cell_text, level_key
from espalier.tables.cells.encoding import Encoder
from espalier.tables.cells.features import infer_type, is_identifier, learn_feature, learn_ordered
from espalier.tables.cells.reading import Reading
from espalier.tables.cells.table import Column, Table, check_names
from espalier.tables.cells.targets import learn_target, read_target, read_weights
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Label, Schema, Target, Task
from espalier_engine.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its exact name."""

    targets: Sequence[str]
    weight: str | None = None
    features: Sequence[str] = ()
    named_features: bool = False  # The user chose them, so none is left out.
    categorical: Sequence[str] = ()
    missing_values: Sequence[Label] | dict[str, list[Label]] = field(default_factory=list)
    absent: Absent | None = None
    ordered: dict[str, list[Label]] = field(default_factory=dict)
    several: bool = False

    def read(self, column: Column) -> Reading:
        declared = self.missing_values
        cells = declared.get(column.name, []) if isinstance(declared, dict) else declared
        absent = None if column.name in (*self.targets, self.weight) else self.absent
        return Reading(column, sorted({level_key(cell_text(cell)) for cell in cells}), absent)


class Labelled(NamedTuple):
    dataset: Dataset
    rows: Ints  # Where in the table each row of the dataset came from.
    notices: list[Notice]


def learn_dataset(table: Table, roles: Roles, task: Task | None) -> Labelled:
    check_names(table.names)
    check_cells(len(table), len(roles.features), "Held densely, the table")
    notices = list(table.notices)
    weight = None if roles.weight is None else table.column(roles.weight)
    readings = _target_readings([table.column(name) for name in roles.targets], weight, roles)
    targets = _learn_targets(readings, task, notices)
    rows, labels, weights = _labelled_rows(readings, targets, weight, roles, notices)
    learned = {}
    for name in sorted(roles.features):
        if feature := _learn(roles.read(table.column(name).take(rows)), roles, notices):
            learned[name] = feature
    if not learned:
        reasons = " ".join(notice["message"] for notice in notices[:3])
        raise Problem("no_features", f"The table has no column left to split on. {reasons}".strip())
    schema = Schema(tuple(feature for feature, _ in learned.values()), targets, roles.several)
    values = np.empty((len(learned), len(rows)))
    for line, name in zip(values, list(learned), strict=True):
        line[:] = learned.pop(name)[1]
    return Labelled(Dataset(schema, values, labels, weights), rows, notices)


def read_dataset(
    table: Table, schema: Schema, roles: Roles, wanted: Sequence[int] | None
) -> Labelled:
    """Read a table by a schema: only the `wanted` features, with the rest left as gaps.

    None is for the training table itself, where every name is exact and stands for no other.
    """
    notices, taken = list(table.notices), {feature.name for feature in schema.features}
    if wanted is None:
        wanted, taken = range(len(schema.features)), set(table.names)
    weight = None if roles.weight is None else _require(table, roles.weight, "weight", taken)
    columns = [
        _require(table, name, "target", taken | set(roles.targets)) for name in roles.targets
    ]
    readings = _target_readings(columns, weight, roles)
    rows, labels, weights = _labelled_rows(readings, schema.targets, weight, roles, notices)
    encoded = Encoder(schema, wanted, taken).encode(table, roles.absent, rows=rows)
    values = encoded.values
    if len(wanted) < len(schema.features):
        values = np.full((len(schema.features), len(rows)), np.nan)
        values[list(wanted)] = encoded.values
    return Labelled(Dataset(schema, values, labels, weights), rows, notices + encoded.notices)


def _require(table: Table, name: str, role: str, taken: set[str]) -> Column:
    column = table.find(name, taken)
    if column is None or (column.absent is not None and column.absent.all()):
        raise Problem("unknown_column", f"The rows need the {role} column, {shown(name)}.")
    return column


def _target_readings(columns: list[Column], weight: Column | None, roles: Roles) -> list[Reading]:
    """Read the targets, less the rows of weight 0, which have no say even in a column's type."""
    if weight is not None:
        weighted = np.flatnonzero(roles.read(weight).numbers([]) != 0)
        columns = [column.take(weighted) for column in columns]
    return [roles.read(column) for column in columns]


def _learn_targets(
    readings: list[Reading], task: Task | None, notices: list[Notice]
) -> tuple[Target, ...]:
    targets = tuple(learn_target(reading, task, notices) for reading in readings)
    by_task = {bool(target.classes): shown(target.name) for target in targets}
    if len(by_task) > 1:
        raise Problem(
            "invalid_target",
            f"{by_task[True]} holds classes and {by_task[False]} numbers, but several targets must "
            "be of one task. Set task, or train a model for each.",
        )
    return targets


def _labelled_rows(
    readings: list[Reading],
    targets: Sequence[Target],
    weight: Column | None,
    roles: Roles,
    notices: list[Notice],
) -> tuple[Ints, Floats, Floats]:
    pairs = zip(readings, targets, strict=True)
    labels = np.array([read_target(*pair, notices) for pair in pairs], np.float64)
    labelled = np.flatnonzero(~np.isnan(labels).any(axis=0))
    if not len(labelled):
        wanted = f"a value of {listed(roles.targets)}" + (" and a weight above 0" if weight else "")
        raise Problem("empty_table", f"No row has {wanted}. Send some that do.")
    for reading, gaps in zip(readings, np.isnan(labels), strict=True):
        if gaps.any():
            message = f"Left out {counted(gaps.sum(), 'row')} with no {shown(reading.column.name)}."
            notices.append(reading.column.notice("missing_target", message, gaps))
    rows = readings[0].column.rows[labelled]
    weights = np.ones(len(rows)) if weight is None else read_weights(roles.read(weight.take(rows)))
    return rows, labels.take(labelled, axis=1), weights


def _learn(reading: Reading, roles: Roles, notices: list[Notice]) -> tuple[Feature, Floats] | None:
    column, name, own = reading.column, shown(reading.column.name), list[Notice]()
    if column.name in roles.ordered:
        return learn_ordered(reading, roles.ordered[column.name])
    is_declared = column.name in roles.categorical
    feature_type = "category" if is_declared else infer_type(reading, own)
    if reading.where(*GAPS).all() and (not is_declared or not any(reading.texts[0])):
        if not roles.named_features:
            notices.append(column.notice("empty_column", f"{name} is empty, so it is left out."))
            return None
        feature_type = "number"
    if feature_type == "category" and not roles.named_features and is_identifier(reading):
        message = f"{name} looks like an id, so it is left out. To use it, name it in features."
        notices.append(column.notice("id_column", message))
        return None
    if roles.absent is None and column.absent is not None and column.absent.any():
        message = (
            f"{name} is absent from {counted(column.absent.sum(), 'row')}, where it is read as "
            'missing. Check its spelling, or set absent to "missing" or "zero".'
        )
        own.append(column.notice("absent_keys", message, column.absent))
    notices += own
    return learn_feature(reading, feature_type, notices)
