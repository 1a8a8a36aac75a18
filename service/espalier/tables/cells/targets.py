"""The columns that are not features: the target, the weights, the groups and the times."""

import numpy as np

from espalier.contract.limits import limits, stated
from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.tables.cells.cells import GAPS, NUMBERS, Kind, cell_text, level_key, read_cell
from espalier.tables.cells.features import infer_type, learn_levels
from espalier.tables.cells.reading import Reading
from espalier.tables.cells.table import Cell, Names
from espalier_engine.data.schema import Label, Target, Task, label_text
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_FEW_INTEGERS = 20
# Within these, no sum of squares, nor of their squares, leaves the range of float64.
_LARGEST_TARGET, _LARGEST_WEIGHT = 1e50, 1e30


def learn_target(reading: Reading, task: Task | None, notices: list[Notice]) -> Target:
    name = reading.column.name
    if task == "regression":
        return Target(name)
    column_type = "category" if task else infer_type(reading, notices)
    if column_type == "date":
        raise Problem(
            "invalid_target",
            f"The target {shown(name)} holds dates. Predict a number of days instead, or set task "
            "to classification.",
        )
    if column_type == "number":
        numbers = _read_numbers(reading, [])
        numbers = np.unique(numbers[~np.isnan(numbers)])
        if len(numbers) > _FEW_INTEGERS or (numbers % 1).any():
            return Target(name)
    classes = _learn_classes(reading, notices)
    if column_type == "number" and not any(isinstance(label, str) for label in classes):
        message = (
            f"{shown(name)} holds {len(classes)} different integers, which are taken as classes. "
            "Set task to regression to predict a number, or to classification to confirm this."
        )
        notices.append(reading.column.notice("integer_classes", message))
    return Target(name, classes)


def _learn_classes(reading: Reading, notices: list[Notice]) -> tuple[Label, ...]:
    column = reading.column
    is_numbers = reading.where(Kind.NUMBER, Kind.INEXACT, *GAPS).all()
    gaps = reading.where(*GAPS) if is_numbers else reading.where(Kind.GAP)
    cells = column.take(np.flatnonzero(~gaps)).cells.distinct()[0]
    kinds = {float if type(cell) is int else type(cell): cell for cell in reversed(cells)}
    if len(kinds) > 1:
        raise Problem(
            "invalid_target",
            f"The target {shown(column.name)} mixes kinds of label: {listed(kinds.values())}. "
            "Make them all text, all numbers or all booleans.",
        )
    classes: set[Label]
    if is_numbers and not (column.cells.typed and str in kinds):
        classes = {_number_label(reading.respelled.get(cell, cell)) for cell in cells}
    else:
        levels = () if is_numbers else learn_levels(reading, notices)
        is_flag = bool in kinds or (not column.cells.typed and set(levels) <= {"true", "false"})
        classes = {level == "true" for level in levels} if is_flag else set(levels)
        if column.cells.typed and str in kinds:
            classes = set(map(cell_text, cells))
    if len(classes) > limits().max_classes:
        raise Problem(
            "too_many_classes",
            f"The target {shown(column.name)} has {len(classes):,} classes, and "
            f"{stated('max_classes')}. Check that it is the right column, or merge rare classes.",
        )
    return tuple(sorted(classes))


def _number_label(cell: Cell) -> int | float:
    kind, number = read_cell(cell)
    whole = int(cell_text(cell)) if kind == Kind.INEXACT else int(number)
    return whole if number.is_integer() and -(2**63) <= whole < 2**64 else number


def find_class(target: Target, label: Label, option: str) -> int:
    """The position of the class that an option names."""
    names = Names(map(label_text, target.classes), level_key)
    match = names.match(label_text(label))
    if match is None:
        raise Problem(
            "unknown_class",
            f"{option}: {shown(label)} is not a class of {shown(target.name)}. "
            + (
                f"The classes are {listed(target.classes, 10)}."
                if target.classes
                else "It has none."
            ),
        )
    return names.position[match]


def read_target(reading: Reading, target: Target, notices: list[Notice]) -> Floats:
    """Each row's number, or the position of its class. NaN where it has neither."""
    if not target.classes:
        return _read_numbers(reading, notices)
    positions, unknown = reading.levels(Names(map(label_text, target.classes), level_key))
    if unknown.any():
        positions, unknown = _match_by_value(reading, target, positions, unknown)
    if unknown.any():
        remedy = f"The classes are {listed(target.classes, 10)}."
        raise reading.column.problem("unknown_class", unknown, "is not a known class", remedy)
    return positions


def _match_by_value(
    reading: Reading, target: Target, positions: Floats, unknown: Flags
) -> tuple[Floats, Flags]:
    """Match unknown cells to numeric classes by value, so that "1.50" is 1.5 and NA a gap."""
    by_value = dict(zip(map(read_cell, target.classes), range(target.width), strict=True))
    if any(kind not in NUMBERS for kind, _ in by_value):
        return positions, unknown
    texts, codes = reading.texts
    unknown = unknown & ~reading.where(*GAPS)
    plain = {cell_text(cell): text for cell, text in reading.respelled.items()}
    found = np.array([by_value.get(read_cell(plain.get(t, t)), np.nan) for t in texts])[codes]
    return np.where(unknown, found, positions), unknown & np.isnan(found)


def _read_numbers(reading: Reading, notices: list[Notice]) -> Floats:
    remedy = "Correct it, list it in missing_values, or set task to classification."
    numbers = reading.numbers(notices, remedy)
    if reading.respelled:
        reading.learn_spelling(False, notices)
    size = np.abs(numbers)
    largest = np.nanmax(size, initial=0)
    if largest > _LARGEST_TARGET or 0 < largest < 1 / _LARGEST_TARGET:
        complaint = "is too large or too small to square"
        raise reading.column.problem(
            "invalid_target", size == largest, complaint, "Change its unit."
        )
    return numbers


def read_weights(reading: Reading) -> Floats:
    remedy = f"A weight is 0, or from {1 / _LARGEST_WEIGHT:g} to {_LARGEST_WEIGHT:g}."
    weights = reading.numbers([], remedy)
    is_valid = (weights == 0) | ((weights >= 1 / _LARGEST_WEIGHT) & (weights <= _LARGEST_WEIGHT))
    if not is_valid.all():
        raise reading.column.problem("invalid_weight", ~is_valid, "is not a weight", remedy)
    return weights


def read_groups(reading: Reading) -> Ints:
    texts, codes = reading.texts
    if "" in texts:
        gaps = np.array([not text for text in texts])[codes]
        raise reading.column.problem("invalid_cell", gaps, "is no group", "Give every row one.")
    position = {text: index for index, text in enumerate(sorted(set(texts)))}
    return np.array([position[text] for text in texts])[codes]


def read_times(reading: Reading) -> Floats:
    """Read dates, or numbers such as years, by which rows can be put in order."""
    remedy = "time takes dates, or numbers such as years."
    is_dates = reading.where(Kind.DATE).sum() > reading.where(*NUMBERS).sum()
    times = reading.dates() if is_dates else reading.numbers([], remedy)
    if (gaps := np.isnan(times)).any():
        raise reading.column.problem("invalid_cell", gaps, "is no time", "Give every row one.")
    return times
