"""The cells that an export must take for a level or for a gap, to score as the server does."""

from collections.abc import Iterable
from unicodedata import normalize

from espalier.tables.cells.cells import DATES, Kind, cell_text, level_key, read_cell
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature

_AS_DIGITS = {"true": "1", "false": "0"}  # As SQLite and MySQL hold booleans.


def spellings(feature: Feature, levels: Iterable[str]) -> dict[str, str]:
    """The usual ways to write these levels, each with its level: in any case, 3.0, 1 for true."""
    known, found = Names(feature.levels, level_key), dict[str, str]()
    is_boolean = set(feature.levels) <= _AS_DIGITS.keys()
    for level in levels:
        usual = [level, level.lower(), level.upper(), level.title(), level.capitalize()]
        usual += [normalize(form, each) for form in ("NFD", "NFKC") for each in usual]
        usual += [f"{level}.0"] * level.removeprefix("-").isdecimal()
        found |= {each: level for each in usual if known.match(cell_text(each)) == level}
        found |= {_AS_DIGITS[level]: level} if is_boolean else {}
    return found


def declared_gaps(feature: Feature) -> list[float]:
    """The numbers or dates that `missing_values` makes gaps."""
    wanted = DATES if feature.type == "date" else (Kind.NUMBER, Kind.THREE_PLACES)
    return [value for kind, value in map(read_cell, feature.missing_values) if kind in wanted]
