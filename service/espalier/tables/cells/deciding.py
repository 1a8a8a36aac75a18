"""Deciding, from a training column, what feature it makes. Only training does."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.tables.cells.cells import (
    DATES,
    GAPS,
    MARKERS,
    NULLS,
    NUMBERS,
    Kind,
    cell_text,
    level_key,
)
from espalier.tables.cells.conventions import require_one_century
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.spellings import DATE_ORDERS, MARKS, is_date_reading
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, FeatureType, Label, number_text
from espalier_engine.runtime.arrays import Floats

_MOSTLY = 0.9
_FEW_VALUES = 10  # More distinct numbers than this are measurements, and no codes.
_VALUES_TO_A_STRAY = 4
_ID_ROWS, _ID_SHARE = 50, 0.95
_WITH_A_UNIT = re.compile(r"([^\W\d]{3} )?-?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)*( ?[^\d\s]{1,12})?")


class Asked(NamedTuple):
    """What a request says of one column."""

    is_wanted: bool = False  # It is named in `features`, so it is never left out.
    is_category: bool = False
    order: Sequence[Label] | None = None


def decide(
    parsed: Parsed, conventions: set[str], asked: Asked
) -> tuple[Feature | None, list[Notice]]:
    """Return a settled column's feature, or None to leave it out, and what was assumed."""
    column, name, notices = parsed.column, shown(parsed.column.name), list[Notice]()
    feature = Feature(column.name, missing_values=tuple(parsed.missing_values))
    if asked.order is not None:
        return replace(feature, type="category", levels=_in_order(parsed, asked), ordered=True), []
    if not asked.is_wanted and column.name in column.table.index and len(column.table.names) > 2:
        return None, [_left_out(parsed, "labels the rows")]
    if parsed.count(*GAPS) == len(column) and not (asked.is_category and any(parsed.texts[0])):
        if asked.is_wanted:
            return feature, []
        return None, [column.notice("empty_column", f"{name} is empty, so it is left out.")]
    kind = "category" if asked.is_category else infer_type(parsed, notices)
    if kind == "category":
        if not asked.is_wanted and is_identifier(parsed):
            return None, [_left_out(parsed, "looks like an id")]
        return replace(feature, type=kind, levels=learn_levels(parsed, notices)), notices
    notices += spelling_notices(parsed)
    chosen = min(conventions & (DATE_ORDERS if kind == "date" else MARKS), default=None)
    spelling = chosen if parsed.respelled or chosen == "," else None
    feature = replace(feature, type=kind, spelling=spelling)
    if kind == "date":
        require_one_century(parsed)
        return replace(feature, offset=_offset_in(parsed), last_year=parsed.told.last_year), notices
    if parsed.count(Kind.CLOCK) > parsed.count(*NUMBERS):
        _refuse_minutes_among_hours(parsed)
        return replace(feature, is_clock=True), notices
    if _is_sequence(parsed.values):
        message = (
            f"{name} holds consecutive integers, each once. If it numbers the rows, name it in "
            "ignore."
        )
        notices.append(column.notice("sequence_column", message))
    return feature, notices


def infer_type(parsed: Parsed, notices: list[Notice]) -> FeatureType:
    column, filled = parsed.column, len(parsed.column) - parsed.count(*GAPS)
    numbers = max(parsed.count(*NUMBERS), parsed.count(Kind.CLOCK))
    dates, errors = parsed.count(*DATES), parsed.count(Kind.ERROR)
    if parsed.count(Kind.PADDED):
        if numbers > _MOSTLY * filled:
            padded = parsed.where(Kind.PADDED)
            message = (
                f"{shown(column.name)} holds {shown(column.first(padded))}, with a leading zero, "
                "so it is read as a category. If it is a number, drop such zeros."
            )
            notices.append(column.notice("leading_zeros", message, padded))
        return "category"
    if numbers + dates + errors + parsed.count(Kind.AMBIGUOUS) > _MOSTLY * filled:
        parsed.require_unambiguous()
    if max(numbers, dates) + errors > _MOSTLY * filled or not filled or _has_strays(parsed):
        return "date" if dates > numbers else "number"
    if errors:
        where = parsed.where(Kind.ERROR)
        raise column.problem("invalid_cell", where, "is no value", stray_remedy(parsed, Kind.WORD))
    _refuse_units(parsed)
    if numbers + dates >= (1 - _MOSTLY) * filled:
        message = (
            f"{shown(column.name)} mixes numbers or dates with other text, so it is read as a "
            "category. If the text means a gap, name it in missing_values."
        )
        notices.append(column.notice("mixed_column", message))
    return "category"


def _has_strays(parsed: Parsed) -> bool:
    """Whether many different numbers or dates stand beside a few words, however often repeated."""
    is_value = parsed.where(*NUMBERS, *DATES, Kind.CLOCK, Kind.AMBIGUOUS)
    if is_value.sum() <= _FEW_VALUES:
        return False
    codes = parsed.column.distinct[1]
    values, strays = (len(np.unique(codes[each])) for each in (is_value, parsed.where(Kind.WORD)))
    return values > max(_FEW_VALUES, _VALUES_TO_A_STRAY * strays)


def _refuse_units(parsed: Parsed) -> None:
    """Refuse measurements that each have a unit, which as levels would lose their order."""
    texts = [text for text in parsed.texts[0] if text and text.lower() not in MARKERS]
    units = {found and found.groups() for found in map(_WITH_A_UNIT.fullmatch, texts[:1000])}
    if len(texts) > _FEW_VALUES and len(units) == 1 and None not in units:
        remedy = "Move the unit to the column's name, or name the column in categorical."
        where = parsed.where(Kind.WORD)
        if where.any():
            raise parsed.column.problem("invalid_cell", where, "is not a number", remedy)


def _refuse_minutes_among_hours(parsed: Parsed) -> None:
    """Refuse 59:59 beside 1:02:03, where it is likely to be minutes and seconds."""
    colons = {cell: cell_text(cell).count(":") for cell in parsed.column.distinct[0]}
    where = parsed.column.where(lambda cell: colons[cell] == 1) & (parsed.values > 24 * 3600)
    if where.any() and 2 in colons.values():
        complaint, remedy = "could be hours or minutes", "Write every duration as h:mm:ss."
        raise parsed.column.problem("ambiguous_spelling", where, complaint, remedy)


def stray_remedy(parsed: Parsed, *expected: Kind) -> str:
    """Word the remedy for the few cells that keep a column from being what it mostly is."""
    if parsed.count(*expected, *GAPS) == len(parsed.column):
        return ""
    strays = parsed.column.take(np.flatnonzero(~parsed.where(*expected, *GAPS))).distinct[0]
    return (
        f"Correct {listed(strays)}, list them in missing_values, or name the column in categorical."
    )


def spelling_notices(parsed: Parsed) -> list[Notice]:
    if parsed.count(Kind.CLOCK):
        where = parsed.where(Kind.CLOCK)
        cell, value = parsed.column.first(where), f"{number_text(parsed.values[where][0].item())} s"
    elif parsed.respelled:
        cell, value = next(iter(parsed.respelled.items()))
        value = value if is_date_reading(value) else number_text(float(value))
    else:
        return []
    message = f"In {shown(parsed.column.name)}, {shown(cell)} is read as {value}, and so on."
    return [parsed.column.notice("local_spelling", message)]


def learn_levels(parsed: Parsed, notices: list[Notice]) -> tuple[str, ...]:
    column = parsed.column
    levels = sorted(text for text in set(parsed.texts[0]) if text and text.lower() not in NULLS)
    if (lowered := {level.lower() for level in levels}) <= {"true", "false"}:
        return tuple(sorted(lowered))
    if markers := [each for each in levels if each.lower() in MARKERS and each.lower() != "none"]:
        message = (
            f"In {shown(column.name)}, {listed(markers)} is kept as a level. If it means a gap, "
            "name it in missing_values."
        )
        notices.append(column.notice("na_as_level", message, parsed.where(Kind.MARKER)))
    if alike := [names for names in Names(levels, level_key).alike.values() if len(names) > 1]:
        message = (
            f"In {shown(column.name)}, {listed(alike[0])} look alike but are kept apart. "
            "If they are one level, spell them one way."
        )
        notices.append(column.notice("similar_levels", message))
    return tuple(levels)


def is_identifier(parsed: Parsed) -> bool:
    texts, codes = parsed.texts
    filled = np.count_nonzero(np.array([bool(text) for text in texts])[codes])
    return bool(filled >= _ID_ROWS and len(set(texts) - {""}) >= _ID_SHARE * filled)


def _in_order(parsed: Parsed, asked: Asked) -> tuple[str, ...]:
    column, levels = parsed.column, tuple(map(cell_text, asked.order or ()))
    if "" in levels or len(set(levels)) < len(levels):
        raise Problem("invalid_option", f"ordered: list each level of {shown(column.name)} once.")
    if (unknown := parsed.levels(Names(levels, level_key))[1]).any():
        remedy = "Add it to the levels in ordered, or to missing_values."
        raise column.problem("invalid_cell", unknown, "has no place in the order", remedy)
    return levels


def _offset_in(parsed: Parsed) -> str | None:
    if not parsed.count(Kind.ZONED):
        return None
    if pa.types.is_timestamp(kind := parsed.column.cells.type):
        return str(kind.tz)
    cell = parsed.column.first(parsed.where(Kind.ZONED))
    return re.sub(r".*(?=[-+])", "", parsed.respelled.get(cell, cell_text(cell)))


def _left_out(parsed: Parsed, why: str) -> Notice:
    name = shown(parsed.column.name)
    message = f"{name} {why}, so it is left out. To use it, name it in features."
    return parsed.column.notice("id_column", message)


def _is_sequence(values: Floats) -> bool:
    if len(values) < 3 or values.max() != values.min() + (len(values) - 1):
        return False
    return bool(float(values[0]).is_integer() and (np.diff(np.sort(values)) == 1).all())
