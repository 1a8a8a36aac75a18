"""Recorded rows as one table, in which each is read as it was when it was decided."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from espalier.contract.options import Absent
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import GAPS, Kind, cell_text, folded, read_cell
from espalier.tables.cells.spellings import readings
from espalier.tables.cells.table import Names
from espalier.tables.formats.json_rows import ObjectRows
from espalier_engine.data.schema import Feature

Row = dict[str, Any]


class _Sent(NamedTuple):
    """A column, with the keys under which rows hold it."""

    name: str
    keys: list[str]
    types: set[str]  # By which the versions read it. Empty if it is no feature.
    missing_values: frozenset[str]
    last_year: int | None


def as_recorded(
    rows: list[Row],
    options: Sequence[bytes],
    versions: Sequence[LoadedVersion],
    numbers: Iterable[str | None] = (),
) -> tuple[ObjectRows, Absent | None]:
    """Write into each row what its `options` said of it, since callers differ in theirs.

    That is done for the versions' features, and for `numbers`, which may also be dates. Returns the
    table, and what a key that a row still lacks stands for.
    """
    stated = {each: orjson.loads(each) for each in set(options)}
    absents = {each.get("absent") for each in stated.values()}
    # Zeros are never written out, since such rows may have thousands.
    shared: Absent | None = "zero" if "zero" in absents else None
    shared = "missing" if absents == {"missing"} else shared
    features = [each for version in versions for each in version.model.schema.features]
    columns = _columns(ObjectRows(rows).names, features, filter(None, numbers))
    plain = lru_cache(maxsize=1 << 16)(_plain)
    changes = {text: _Changes(each, shared, columns, plain) for text, each in stated.items()}
    for row, text in zip(rows, options, strict=True):
        changes[text].apply(row)
    return ObjectRows(rows), shared


def _columns(keys: Sequence[str], features: list[Feature], others: Iterable[str]) -> list[_Sent]:
    alike, named = Names(keys).alike, {each: list[Feature]() for each in others}
    for feature in features:
        named.setdefault(feature.name, []).append(feature)
    return [
        _Sent(
            name,
            [key for key in alike.get(folded(name), ()) if key == name or key not in named],
            {each.type for each in theirs},
            frozenset(text for each in theirs for text in each.missing_values),
            next((each.last_year for each in theirs), None),
        )
        for name, theirs in named.items()
    ]


class _Changes:
    """Rewrites rows that were sent with the options `stated`, to read alike without them."""

    def __init__(
        self, stated: Row, shared: Absent | None, columns: list[_Sent], plain: Callable[..., str]
    ) -> None:
        absent, emptied = stated.get("absent"), stated.get("emptied", ())
        self._zeros = [key for each in columns if each.name in emptied for key in each.keys]
        self._zeros = self._zeros if absent == "zero" else []
        self._gaps = [c for c in columns if c.types and absent != shared and (c.keys or shared)]
        self._last_year, settled = stated.get("last_year"), stated.get("spellings", {})
        self._plain = plain
        told = stated.get("decimal"), stated.get("date_order")
        self._spelled = [
            (each, conventions)
            for each in columns
            if "category" not in each.types  # Its "1.200" is a name.
            and (any(conventions := (settled.get(each.name), *told)) or self._last_year)
        ]

    def apply(self, row: Row) -> None:
        for key in self._zeros:
            row.pop(key, None)
        for column in self._gaps:
            if row.keys().isdisjoint(column.keys):
                row[column.name] = None
        for column, conventions in self._spelled:
            for key in column.keys:
                if isinstance(cell := row.get(key), str):
                    last_year = self._last_year or column.last_year
                    row[key] = self._plain(cell, conventions, last_year, column.missing_values)


def _plain(
    cell: str,
    conventions: tuple[str | None, ...],
    last_year: int | None,
    missing_values: frozenset[str],
) -> str:
    """Spell a number or a date so that it has one reading, if these conventions give it one."""
    if read_cell(cell, missing_values)[0] in GAPS:
        return cell
    found = readings(cell_text(cell), last_year)
    plain = next((found[each] for each in conventions if each in found), None)
    if plain is None:
        usual = {text for name, text in found.items() if name != "ymd"}
        return usual.pop() if last_year and len(usual) == 1 else cell
    return f"{plain}0" if read_cell(plain)[0] == Kind.THREE_PLACES else plain
