"""Tables with a target: learning a schema from one, and reading one by a schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Notices, Problem, counted, listed, shown
from espalier.tables.cells.cells import DATES, GAPS, NUMBERS, Kind, cell_text, level_key
from espalier.tables.cells.conventions import in_training, needs_of, settled
from espalier.tables.cells.deciding import Asked, decide, stray_remedy
from espalier.tables.cells.encoding import Encoder, as_held, encode, takes_zeros
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.risks import (
    Outcomes,
    learn_event,
    require_counts,
    with_events,
    with_exposure,
)
from espalier.tables.cells.table import Column, Table, check_columns_of, check_held
from espalier.tables.cells.targets import learn_target, read_target, read_weights
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Label, Schema, Target, Task
from espalier_engine.data.sparse import Held, Values, ValuesBuilder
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
    are_counts: bool = False  # The targets are.
    exposure: str | None = None
    event: str | None = None
    event_levels: Sequence[Label] | None = None
    # If this is given, a feature that cannot be read is left out, and its problem is put here.
    refused: dict[str, Problem] | None = None

    def parse(self, column: Column) -> Parsed:
        declared = self.missing_values
        cells = declared.get(column.name, []) if isinstance(declared, dict) else declared
        return Parsed(column, sorted({level_key(cell_text(cell)) for cell in cells}))

    def asked(self, name: str) -> Asked:
        return Asked(self.named_features, name in self.categorical, self.ordered.get(name))


class Labelled(NamedTuple):
    dataset: Dataset
    rows: Ints  # Where in the table each row of the dataset came from.
    notices: list[Notice]
    needs: set[str]  # The conventions of spelling that its columns need.


def learn_dataset(table: Table, roles: Roles, task: Task | None) -> Labelled:
    """Learn a schema from a training table, and encode the rows that have an outcome."""
    check_columns_of(table, roles.absent == "zero")
    notices = Notices(table.notices)
    weight = None if roles.weight is None else roles.parse(table.column(roles.weight))
    outcomes = [roles.parse(table.column(name)) for name in roles.targets]
    zeroed = {name: each for name in roles.features if (each := _with_zeros(table, name, roles))}
    sparse = set(filter(table.is_sparse, zeroed))
    check_held(table, roles.features, sparse, "Held densely, the table")
    name = roles.event if roles.exposure is None else roles.exposure
    further = None if name is None else roles.parse(table.column(name))
    needs = needs_of([*outcomes, *filter(None, [weight, further]), *zeroed.values()])
    held = dict[str, Parsed]()
    for name in (name for name in roles.features if name not in zeroed):
        needs |= needs_of([parsed := roles.parse(table.column(name))])
        if parsed.column.plain is None or parsed.respelled:  # Any other is quick to parse again.
            held[name] = parsed
    outcomes, weight = _weighted(outcomes, weight, needs)
    targets = _learn_targets(outcomes, task, roles, notices)
    known = _labelled_rows(outcomes, targets, weight, notices)
    if further is not None:
        event = None if roles.event is None else learn_event(further, roles.event_levels)
        targets = (replace(targets[0], exposure=roles.exposure, event=event),)
        targets, known = _at_risk(known, targets[0], outcomes[0], settled(further, needs), notices)
    if roles.are_counts:
        _require_counts(known, outcomes, targets)
        targets = tuple(replace(each, is_count=True) for each in targets)
    rows = known.rows
    features, values = list[Feature](), ValuesBuilder(len(rows), len(roles.features) - len(sparse))
    for name in sorted(roles.features):
        if name not in zeroed:
            parsed = held.pop(name) if name in held else roles.parse(table.column(name))
            parsed = parsed.take(rows)
        elif len(rows) == len(table):
            parsed = zeroed.pop(name)
        else:  # The rows that stood for the zeros may have been left out.
            parsed = _with_zeros(table, name, roles, rows) or zeroed[name]
        if found := _learn(parsed, needs, roles, notices):
            features.append(found[0])
            values.add(as_held(found[1], parsed.column, rows), name in sparse)
    if not features:
        reasons = " ".join(notice["message"] for notice in notices[:3])
        raise Problem("no_features", f"The table has no column left to split on. {reasons}".strip())
    schema = Schema(tuple(features), targets, roles.several)
    dataset = Dataset(schema, values.built(), *known[1:])
    return Labelled(dataset, rows, list(notices), needs)


def learn_features(table: Table, roles: Roles) -> tuple[Sequence[Feature], list[Notice]]:
    """Learn the features from all the rows, as for a table whose target is not yet known."""
    check_columns_of(table, may_be_sparse=False)
    check_held(table, roles.features, ())
    notices = Notices(table.notices)
    columns = [roles.parse(table.column(name)) for name in roles.features]
    needs = needs_of(columns)
    learned = (_learn(each, needs, roles, notices) for each in columns)
    return [found[0] for found in learned if found], list(notices)


def read_dataset(
    table: Table, schema: Schema, roles: Roles, wanted: Sequence[int] | None
) -> Labelled:
    """Read a table by a schema: only the `wanted` features, with the rest left blank.

    None is for the training table itself, where every name is exact and stands for no other.
    """
    notices, taken = Notices(table.notices), {feature.name for feature in schema.features}
    if wanted is None:
        wanted, taken = range(len(schema.features)), set(table.names)
    weight = None
    if roles.weight is not None:
        weight = roles.parse(_require(table, roles.weight, "weight", taken))
    outcomes = [
        roles.parse(_require(table, name, "target", taken | set(roles.targets)))
        for name in roles.targets
    ]
    further, role = None, "event" if schema.task == "survival" else "exposure"
    for name in schema.targets[0].columns[1:]:
        further = roles.parse(_require(table, name, role, taken | set(roles.targets)))
    needs = {feature.spelling for feature in schema.features if feature.spelling}
    if any(each.is_doubtful for each in [*outcomes, *filter(None, [weight, further])]):
        spelled = (each.name for each in schema.features if each.type != "category")
        needs = needs_of(Parsed(table.column(n)) for n in spelled if n in table.names) or needs
    outcomes, weight = _weighted(outcomes, weight, needs)
    known = _labelled_rows(outcomes, schema.targets, weight, notices)
    if further is not None:
        targets, known = _at_risk(
            known, schema.target, outcomes[0], settled(further, needs), notices
        )
        schema = schema if targets == schema.targets else replace(schema, targets=targets)
    values = _read_features(table, schema, set(wanted), taken, roles.absent, known.rows, notices)
    return Labelled(Dataset(schema, values, *known[1:]), known.rows, list(notices), needs)


def _at_risk(
    known: Outcomes, target: Target, own: Parsed, further: Parsed, notices: Notices
) -> tuple[tuple[Target, ...], Outcomes]:
    """Join the outcomes to their column of exposure, or of events."""
    column, further = _in_rows(own, known), further.take(known.rows)
    if target.event is None:
        return (target,), with_exposure(known, column, further, notices)
    target, known = with_events(known, target, column, further, notices)
    return (target,), known


def _require_counts(known: Outcomes, outcomes: list[Parsed], targets: Sequence[Target]) -> None:
    for parsed, counts in zip(outcomes, known.targets, strict=True):
        require_counts(_in_rows(parsed, known), counts)
    if targets[0].is_rate and not known.targets.any():
        detail = f"{shown(targets[0].name)} is 0 in every row, so there is no rate to learn."
        raise Problem("invalid_target", f"{detail} Check the target, and any filter.")


def _in_rows(parsed: Parsed, known: Outcomes) -> Column:
    return parsed.column.take(parsed.column.rows.searchsorted(known.rows))


def _with_zeros(table: Table, name: str, roles: Roles, rows: Ints | None = None) -> Parsed | None:
    """Parse a column of numbers that leaves out its zeros, condensed. Return None for any other.

    Its type and its warnings depend on whether 0 is repeated, and not on how often.
    """
    asked = roles.asked(name)
    if roles.absent != "zero" or asked.is_category or asked.order is not None:
        return None
    if (column := table.condensed(name, rows, filler=0)) is None:
        return None
    parsed = roles.parse(column)
    return (
        parsed if parsed.count(*NUMBERS, *GAPS) - parsed.count(Kind.PADDED) == len(column) else None
    )


def _read_features(
    table: Table,
    schema: Schema,
    wanted: set[int],
    taken: set[str],
    absent: Absent | None,
    rows: Ints,
    notices: Notices,
) -> Values:
    """Encode the wanted features. Any other is 0 if it is a number, and else all gaps."""
    features, encoder = schema.features, Encoder(schema, sorted(wanted), taken)
    sparse = {
        each.name for at, each in enumerate(features) if at not in wanted and each.type == "number"
    }
    sparse |= {
        f.name for f in encoder.features if takes_zeros(f, absent) and table.is_sparse(f.name)
    }
    check_cells(len(rows), len(features) - len(sparse), "Held densely, the table")
    values, places = ValuesBuilder(len(rows), len(features) - len(sparse)), count()
    for index, feature in enumerate(features):
        if index in wanted:
            held, _ = encoder.encode_one(table, next(places), absent, rows, notices)
        elif feature.name in sparse:
            held = Held(np.empty(0), len(rows), rows[:0])
        else:
            held = Held(np.full(len(rows), np.nan))
        values.add(held, feature.name in sparse)
    return values.built()


def _require(table: Table, name: str, role: str, taken: set[str]) -> Column:
    column = table.find(name, taken)
    if column is None or not column.is_sent:
        raise Problem("unknown_column", f"The rows need the {role} column, {shown(name)}.")
    return column


def _weighted(
    outcomes: list[Parsed], weight: Parsed | None, needs: set[str]
) -> tuple[list[Parsed], Parsed | None]:
    """Settle the targets and the weights. A row of weight 0 has no say even in a target's type."""
    if weight is not None:
        weight = settled(weight, needs)
        outcomes = [each.take(np.flatnonzero(weight.numbers(Notices()) != 0)) for each in outcomes]
    return [settled(each, needs) for each in outcomes], weight


def _learn_targets(
    outcomes: list[Parsed], task: Task | None, roles: Roles, notices: Notices
) -> tuple[Target, ...]:
    targets = tuple(
        learn_target(each, task, each.column.name in roles.categorical, notices)
        for each in outcomes
    )
    by_task = {bool(target.classes): shown(target.name) for target in targets}
    if len(by_task) > 1:
        raise Problem(
            "invalid_target",
            f"{by_task[True]} holds classes and {by_task[False]} numbers, but several targets must "
            "be of one task. Set task, or train a model for each.",
        )
    return targets


def _labelled_rows(
    outcomes: list[Parsed], targets: Sequence[Target], weight: Parsed | None, notices: Notices
) -> Outcomes:
    pairs = zip(outcomes, targets, strict=True)
    labels = np.array([read_target(*pair, notices) for pair in pairs], np.float64)
    labelled = np.flatnonzero(~np.isnan(labels).any(axis=0))
    if not len(labelled):
        wanted = f"a value of {listed(each.name for each in targets)}"
        wanted += " and a weight above 0" if weight else ""
        raise Problem("empty_table", f"No row has {wanted}. Send some that do.")
    for parsed, gaps in zip(outcomes, np.isnan(labels), strict=True):
        if gaps.any():
            message = f"Left out {counted(gaps.sum(), 'row')} with no {shown(parsed.column.name)}."
            notices.append(parsed.column.notice("missing_target", message, gaps))
    rows = outcomes[0].column.rows[labelled]
    weights = np.ones(len(rows)) if weight is None else read_weights(weight.take(rows))
    return Outcomes(rows, labels.take(labelled, axis=1), weights)


def _learn(
    parsed: Parsed, needs: set[str], roles: Roles, notices: Notices
) -> tuple[Feature, Floats] | None:
    try:
        return _learn_or_refuse(parsed, needs, roles, notices)
    except Problem as problem:
        if roles.refused is None:
            raise
        roles.refused.setdefault(parsed.column.name, problem)
        return None


def _learn_or_refuse(
    parsed: Parsed, needs: set[str], roles: Roles, notices: Notices
) -> tuple[Feature, Floats] | None:
    column, conventions = parsed.column, in_training(parsed, needs)
    parsed = parsed.settled(conventions)
    feature, assumed = decide(parsed, conventions, roles.asked(column.name))
    notices += assumed
    if feature is None:
        return None
    if roles.absent is None and column.absent is not None and column.absent.any():
        message = (
            f"{shown(column.name)} is absent from {counted(column.absent.sum(), 'row')}, where it "
            'is read as missing. Check its spelling, or set absent to "missing" or "zero".'
        )
        notices.append(column.notice("absent_keys", message, column.absent))
    expected = DATES if feature.type == "date" else (*NUMBERS, *[Kind.CLOCK] * feature.is_clock)
    remedy = "" if feature.type == "category" else stray_remedy(parsed, *expected)
    values, _ = encode(parsed, feature, roles.absent, notices, remedy)
    gaps, low, high = np.count_nonzero(np.isnan(values)), None, None
    if feature.type != "category" and gaps < len(values):
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return replace(feature, low=low, high=high, has_gaps=bool(gaps)), values
