"""The columns that are not features: the target, the weights, the groups and the times."""

import numpy as np

from espalier.contract.limits import limits, stated
from espalier.contract.problems import Notices, Problem, listed, shown
from espalier.tables.cells.cells import (
    DATES,
    GAPS,
    NULLS,
    NUMBERS,
    Cell,
    Kind,
    cell_text,
    level_key,
    read_cell,
)
from espalier.tables.cells.conventions import require_one_century
from espalier.tables.cells.deciding import infer_type, learn_levels, spelling_notices
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Label, Target, Task, label_text
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_FEW_INTEGERS = 20
_PUNCTUATION = " .,;:!'\"。"
# Within these, no sum of squares, nor of their squares, leaves the range of float64.
_LARGEST_TARGET, _LARGEST_WEIGHT = 1e50, 1e30


def learn_target(parsed: Parsed, task: Task | None, is_declared: bool, notices: Notices) -> Target:
    name = parsed.column.name
    if task in ("regression", "survival"):
        return Target(name)
    column_type = "category" if task else infer_type(parsed, notices)
    if column_type == "date":
        raise Problem(
            "invalid_target",
            f"The target {shown(name)} holds dates. Predict a number of days instead, or set task "
            "to classification.",
        )
    if column_type == "number":
        numbers = _read_numbers(parsed, Notices())
        numbers = np.unique(numbers[~np.isnan(numbers)])
        if len(numbers) > _FEW_INTEGERS or (numbers % 1).any() or parsed.count(Kind.CLOCK):
            return Target(name)
    classes = _learn_classes(parsed, notices)
    if not is_declared:
        _refuse_double_spellings(parsed, classes)
    if column_type == "number" and not any(isinstance(label, str) for label in classes):
        message = (
            f"{shown(name)} holds {len(classes)} different integers, which are taken as classes. "
            "Set task to regression to predict a number, or to classification to confirm this."
        )
        notices.append(parsed.column.notice("integer_classes", message))
    return Target(name, classes)


def _learn_classes(parsed: Parsed, notices: Notices) -> tuple[Label, ...]:
    column = parsed.column
    is_numbers = parsed.count(Kind.NUMBER, Kind.INEXACT, *GAPS) == len(column)
    is_typed = column.table.separator is None
    gaps = parsed.where(*GAPS) if is_numbers else parsed.where(Kind.GAP)
    cells = column.take(np.flatnonzero(~gaps)).distinct[0]
    kinds = {float if type(cell) is int else type(cell): cell for cell in reversed(cells)}
    if len(kinds) > 1:
        raise Problem(
            "invalid_target",
            f"The target {shown(column.name)} mixes kinds of label: {listed(kinds.values())}. "
            "Make them all text, all numbers or all booleans.",
        )
    texts = [text for text in map(cell_text, cells) if text.lower() not in NULLS]
    classes: set[Label] = set(texts)
    if is_numbers and not (is_typed and str in kinds):
        plain = [parsed.respelled.get(cell, cell) for cell in cells]
        numbers = set(map(_number_label, plain))
        # 1.1 and 1.10 are two labels, though 1 and 1.0 are one.
        if len(numbers) == len({level_key(cell_text(cell)) for cell in plain}):
            classes = set(numbers)
    elif not is_numbers:
        levels = learn_levels(parsed, notices)
        if bool in kinds or (not is_typed and set(levels) <= {"true", "false"}):
            classes = {level == "true" for level in levels}
    if len(classes) > limits().max_classes:
        raise Problem(
            "too_many_classes",
            f"The target {shown(column.name)} has {len(classes):,} classes, and "
            f"{stated('max_classes')}. Check that it is the right column, or merge rare classes.",
        )
    return tuple(sorted(classes))


def _refuse_double_spellings(parsed: Parsed, classes: tuple[Label, ...]) -> None:
    labels = (label for label in classes if isinstance(label, str))
    for alike in Names(
        labels, lambda text: level_key(text).strip(_PUNCTUATION) or text
    ).alike.values():
        if len(alike) > 1:
            texts, codes = parsed.texts
            rows = {text: (np.array(texts, object) == text)[codes] for text in alike}
            rare, *_, usual = sorted(alike, key=lambda text: rows[text].sum())
            remedy = "Spell them one way or, if they differ, name the target in categorical."
            complaint = f"looks like the class {shown(usual)}"
            raise parsed.column.problem("invalid_target", rows[rare], complaint, remedy)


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


def read_target(parsed: Parsed, target: Target, notices: Notices) -> Floats:
    """Each row's number, or the position of its class. NaN where it has neither."""
    if not target.classes:
        return _read_numbers(parsed, notices)
    positions, unknown = parsed.levels(Names(map(label_text, target.classes), level_key))
    if unknown.any():
        positions, unknown = _match_by_value(parsed, target, positions, unknown)
    if unknown.any():
        remedy = f"The classes are {listed(target.classes, 10)}."
        raise parsed.column.problem("unknown_class", unknown, "is not a known class", remedy)
    return positions


def _match_by_value(
    parsed: Parsed, target: Target, positions: Floats, unknown: Flags
) -> tuple[Floats, Flags]:
    """Match unknown cells to numeric classes by value, so that "1.50" is 1.5 and NA a gap."""
    by_value = {read_cell(label)[1]: place for place, label in enumerate(target.classes)}
    if len(by_value) < target.width or any(read_cell(c)[0] not in NUMBERS for c in target.classes):
        return positions, unknown
    unknown = unknown & ~parsed.where(*GAPS)
    numbers = np.where(parsed.where(Kind.NUMBER, Kind.FLAG), parsed.values, np.nan)
    values, codes = np.unique(numbers, return_inverse=True)
    found = np.array([by_value.get(value, np.nan) for value in values.tolist()])[codes]
    return np.where(unknown, found, positions), unknown & np.isnan(found)


def _read_numbers(parsed: Parsed, notices: Notices) -> Floats:
    remedy = "Correct it, list it in missing_values, or set task to classification."
    clocks = [Kind.CLOCK] * (parsed.count(Kind.CLOCK) > parsed.count(*NUMBERS))
    numbers = parsed.numbers(notices, remedy, *clocks)
    notices += spelling_notices(parsed)
    size = np.abs(numbers)
    largest = np.nanmax(size, initial=0)
    if largest > _LARGEST_TARGET or 0 < largest < 1 / _LARGEST_TARGET:
        complaint = "is too large or too small to square"
        raise parsed.column.problem(
            "invalid_target", size == largest, complaint, "Change its unit."
        )
    return numbers


def read_weights(parsed: Parsed) -> Floats:
    remedy = f"A weight is 0, or from {1 / _LARGEST_WEIGHT:g} to {_LARGEST_WEIGHT:g}."
    weights = parsed.numbers(Notices(), remedy)
    is_valid = (weights == 0) | ((weights >= 1 / _LARGEST_WEIGHT) & (weights <= _LARGEST_WEIGHT))
    if not is_valid.all():
        raise parsed.column.problem("invalid_weight", ~is_valid, "is not a weight", remedy)
    return weights


def read_groups(parsed: Parsed) -> Ints:
    texts, codes = parsed.texts
    if "" in texts:
        gaps = np.array([not text for text in texts])[codes]
        raise parsed.column.problem("invalid_cell", gaps, "is no group", "Give every row one.")
    position = {text: index for index, text in enumerate(sorted(set(texts)))}
    return np.array([position[text] for text in texts])[codes]


def read_times(parsed: Parsed) -> Floats:
    """Read dates, or numbers such as years, by which rows can be put in order."""
    remedy = "time takes dates, or numbers such as years."
    is_dates = parsed.count(*DATES) > parsed.count(*NUMBERS)
    times = parsed.dates() if is_dates else parsed.numbers(Notices(), remedy, Kind.CLOCK)
    require_one_century(parsed)
    if (gaps := np.isnan(times)).any():
        raise parsed.column.problem("invalid_cell", gaps, "is no time", "Give every row one.")
    return times
