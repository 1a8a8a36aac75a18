"""Parting a table's rows by a column: by its values, or by bands of a number or a date."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from espalier.contract.options import MAX_GROUPS, Bands
from espalier.contract.problems import Notices, Problem, shown
from espalier.tables.cells.cells import DATES, NUMBERS, read_cell
from espalier.tables.cells.parsing import Parsed
from espalier_engine.data.schema import date_text, number_text
from espalier_engine.runtime.arrays import Floats, Ints

_REMEDY = "bands cuts numbers or dates. Leave it out for a group of each value."


class Parts(NamedTuple):
    names: list[str]  # In order. That of the gaps is empty.
    groups: Ints  # Each row's place among them.


def by_value(parsed: Parsed) -> Parts:
    texts, codes = parsed.texts
    if len(names := sorted(set(texts), key=_in_order)) > MAX_GROUPS:
        raise Problem(
            "too_many_groups",
            f"by: {shown(parsed.column.name)} has {len(names):,} values, and the limit is "
            f"{MAX_GROUPS}. Cut a number or a date with bands, or name a coarser column.",
        )
    return Parts(names, np.array([names.index(text) for text in texts])[codes])


def _in_order(text: str) -> tuple[bool, bool, float, str]:
    """Gaps come first, then numbers by their size, then words."""
    kind, value = read_cell(text)
    return bool(text), kind not in NUMBERS, value if kind in NUMBERS else 0.0, text


def by_band(parsed: Parsed, bands: Bands) -> Parts:
    """Cut at the given points, or into so many bands of equal rows. A cut begins its band."""
    is_dates = parsed.count(*DATES) > parsed.count(*NUMBERS)
    values = parsed.dates(_REMEDY) if is_dates else parsed.numbers(Notices(), _REMEDY)
    is_gap = np.isnan(values)
    if isinstance(bands, int):
        cuts = _equal_cuts(np.sort(values[~is_gap]), bands)
    else:
        cuts = np.unique([_cut(each, is_dates, parsed.column.name) for each in bands])
    groups = np.where(is_gap, 0, 1 + np.searchsorted(cuts, values, side="right"))
    return Parts(["", *_names(cuts, is_dates)], groups)


def _equal_cuts(rising: Floats, count: int) -> Floats:
    """Equal values stay together, so there may be fewer bands."""
    if not len(rising):
        return rising
    cuts = rising[np.arange(1, count) * len(rising) // count]
    if cuts[0] == rising[0] < rising[-1]:  # A least value that fills a band gets its own.
        cuts = np.append(cuts, rising[rising.searchsorted(rising[0], side="right")])
    return np.unique(cuts[cuts > rising[0]])


def _cut(point: float | str, is_date: bool, column: str) -> float:
    kind, value = read_cell(point)
    if kind not in (DATES if is_date else NUMBERS) or not np.isfinite(value):
        wanted = "dates, such as 2025-04-03" if is_date else "numbers"
        detail = f"bands: {shown(point)} cannot cut {shown(column)}. Give {wanted}."
        raise Problem("invalid_option", detail)
    return value


def _names(cuts: Floats, is_dates: bool) -> list[str]:
    if not (texts := list(map(date_text if is_dates else number_text, cuts.tolist()))):
        return ["all"]
    under, over = ("before", "and later") if is_dates else ("under", "and over")
    between = [f"{low} to {under} {high}" for low, high in pairwise(texts)]
    return [f"{under} {texts[0]}", *between, f"{texts[-1]} {over}"]
