"""Choosing the decimal mark and the order of dates by which a column's doubtful cells are read."""

from collections.abc import Iterable

import numpy as np

from espalier.tables.cells.cells import DATES, GAPS, NUMBERS, Cell, Kind, cell_text
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.spellings import DATE_ORDERS, LAST_YEAR, MARKS, is_date_reading
from espalier_engine.data.schema import Feature, date_text

WHOLE_NUMBERS = "whole numbers"  # A column can show these, beside the conventions that it needs.


def evidence_in(parsed: Parsed) -> set[str]:
    """Return what a column shows of its spelling."""
    has_wholes = (parsed.values[parsed.where(Kind.NUMBER)] % 1 == 0).any()
    return parsed.needs | ({WHOLE_NUMBERS} if has_wholes else set())


def needs_of(columns: Iterable[Parsed]) -> set[str]:
    """Return the conventions that the columns of numbers and dates need."""
    spelled = (*NUMBERS, *DATES, Kind.AMBIGUOUS)
    return set().union(
        *(
            each.needs
            for each in columns
            if 2 * each.count(*spelled) > len(each.column) - each.count(*GAPS)
        )
    )


def in_training(parsed: Parsed, others: set[str]) -> set[str]:
    """Choose by the column, or else by what the `others` that the training uses need."""
    own = evidence_in(parsed) if parsed.is_doubtful else parsed.needs
    separator = parsed.column.table.separator
    return _choose(parsed, own, others, None, separator == ";" or WHOLE_NUMBERS in own)


def settled(parsed: Parsed, others: set[str]) -> Parsed:
    """Read the doubtful cells of a column that is no feature, as training would."""
    return parsed.settled(in_training(parsed, others)) if parsed.is_doubtful else parsed


def in_scoring(parsed: Parsed, own: set[str], feature: Feature) -> set[str]:
    """Choose by the whole column's evidence, which must not contradict the training."""
    is_odd = WHOLE_NUMBERS in own
    if feature.low is not None and parsed.count(Kind.THREE_PLACES):
        is_odd |= parsed.values[parsed.where(Kind.THREE_PLACES)].min() < feature.low
    has_thousands = max(abs(feature.low or 0), abs(feature.high or 0)) >= 1000
    return _choose(parsed, own, set(), feature.spelling, is_odd and has_thousands)


def _choose(
    parsed: Parsed, own: set[str], others: set[str], trained: str | None, suggests_thousands: bool
) -> set[str]:
    table, chosen = parsed.column.table, set[str]()
    if table.separator == ",":  # With a decimal comma, programs choose another.
        others = others | {"."}
    is_suspect = suggests_thousands and table.settled is None
    for family, told in ((MARKS, parsed.told.decimal), (DATE_ORDERS, parsed.told.date_order)):
        found = {told} if told else (own & family or others & family) | ({trained or ""} & family)
        if family is MARKS and not (found or is_suspect):  # Unaided, 1.234 is read, and not 1,234.
            found = set() if any("," in cell_text(each) for each in parsed.doubts) else {"."}
        chosen |= found if len(found) == 1 else set()
    return chosen


def require_one_century(parsed: Parsed, feature: Feature | None = None) -> None:
    """Refuse a year of two digits that another century suits better.

    In scoring that is one nearer to the training's dates. In training it is one that would bring
    the column's years closer together.
    """
    years = {
        cell: int(plain[:4])
        for cell, plain in parsed.respelled.items()
        if is_date_reading(plain) and plain[:4] not in cell_text(cell)
    }
    if not years or parsed.told.last_year:
        return
    if feature is None or feature.low is None or feature.high is None:
        met = np.unique(list(years.values()))
        gaps = np.diff(met, append=met[0] + 100)
        others = {
            int(y): int(y) + 100 for y in met[: gaps.argmax() + 1] if gaps.argmax() < len(met) - 1
        }
    else:
        middle = sum(int(date_text(end)[:4]) for end in (feature.low, feature.high)) / 2
        others = {y: y + 100 * round((middle - y) / 100) for y in years.values()}

    def is_doubtful(cell: Cell) -> bool:
        return cell in years and others.get(years[cell], years[cell]) != years[cell]

    if (where := parsed.column.where(is_doubtful)).any():
        year = years[parsed.column.first(where)]
        remedy = (
            f"Set last_year to the latest year that two digits can mean: {LAST_YEAR} gives {year}, "
            f"and {others[year] + 20 * (others[year] > year)} gives {others[year]}."
        )
        complaint = f"could be in {year} or in {others[year]}"
        raise parsed.column.problem("ambiguous_spelling", where, complaint, remedy)
