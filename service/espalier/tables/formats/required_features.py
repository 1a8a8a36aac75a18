"""JSON rows scanned straight into a model's features, with no dictionary for each row.

This takes only rows that are all written like the first, and have every feature under its exact
name. Any others are read in full, so what a cell means is still decided in one place.
"""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import msgspec
import numpy as np
import orjson

from espalier.contract.limits import check_recorded
from espalier.tables.cells.cells import Cell
from espalier.tables.cells.table import Column, Table, Wanted
from espalier.tables.formats.json_rows import json_column, plain_values, read_json, read_rows
from espalier_engine.data.numerals import UNREAD
from espalier_engine.data.scanning import IGNORED, Lexicon, RowForm, Scanned
from espalier_engine.runtime.arrays import Floats, Ints

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_FIRST_FLAT_ROW = re.compile(rb'\[\s*+([\[{](?:%b|[^"\[\]{}]++)*+[\]}])' % _STRING).match
_BEFORE_CELLS = re.compile(rb"([\s,\[{]*+(?:%b\s*+:\s*+)?+)(?:%b|[^\s,\]}]++)" % (_STRING, _STRING))
_BARE = re.compile(r"true|false|0|-?[1-9][0-9]{0,14}").fullmatch
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode

Columns = tuple[str, ...] | None


@dataclass(eq=False)
class FeatureRows(Table):
    """Rows of which only the required features were read."""

    values: Floats  # [row, feature]. A cell may be `DOUBTFUL`.
    form: RowForm
    columns: Columns
    _spans: Ints
    _places: dict[str, int]
    _text: bytes

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> Sequence[str]:
        return list(self._places)

    def column(self, name: str) -> Column:
        return json_column(self, name, self.cells(self._places[name]))

    def cells(self, place: int) -> list[Cell]:
        text, spans = self._text, self._spans[:, place].tolist()
        cells: list[Cell] = orjson.loads(b"[%b]" % b",".join([text[a:b] for a, b in spans]))
        return cells

    def plain(self, wanted: Sequence[Wanted]) -> Floats:
        return self.values.copy()

    def records(self) -> list[bytes]:
        return as_objects(self._text, self.columns)

    def to_bytes(self, names: Collection[str]) -> bytes:
        return self._in_full.to_bytes(names)

    def _with_rows(self, rows: Ints) -> Table:
        return replace(self._in_full._with_rows(rows), told=self.told)

    @cached_property
    def _in_full(self) -> Table:
        return read_rows(read_json(self._text), self.columns)


def as_objects(text: bytes, columns: Columns) -> list[bytes]:
    """Each of a list's rows as a JSON object, with its cells as they were written."""
    rows = _split(text)
    if columns is None:
        return list(map(bytes, rows))
    check_recorded(len(rows) * sum(map(len, columns)))
    return [msgspec.json.encode(dict(zip(columns, _split(row), strict=True))) for row in rows]


class _Met(NamedTuple):
    """A form of rows, with the names that were given for their cells and those that apply."""

    given: tuple[Columns, Columns]
    form: RowForm
    columns: Columns


class FeatureDecoder:
    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._wanted, self._places = wanted, {each.name: at for at, each in enumerate(wanted)}
        self._form = lru_cache(maxsize=4)(partial(RowForm.of, Lexicon.of([*map(_words, wanted)])))
        self._last: _Met | None = None

    def decode(
        self,
        rows: bytes | msgspec.Raw,
        columns: Columns,
        by_position: Columns = None,
        most: int | None = None,
    ) -> FeatureRows | None:
        """Read only the required features, or return None if the rows must be read in full.

        `by_position` names arrays that come without `columns`. More than `most` rows give None.
        """
        text, met = bytes(rows), self._last
        scanned = met and met.given == (columns, by_position) and met.form.scan(text, most)
        if not scanned and (met := self._meet(text, columns, by_position)):
            self._last, scanned = met, met.form.scan(text, most)
        if not (met and scanned and _is_valid(text, scanned)):
            return None
        table = FeatureRows(
            scanned.values, met.form, met.columns, scanned.spans, self._places, text
        )
        if scanned.has_unread:
            for place in np.flatnonzero((table.values == UNREAD).any(axis=0)).tolist():
                table.values[:, place] = plain_values(table.cells(place), self._wanted[place])
        return table

    def _meet(self, text: bytes, given: Columns, by_position: Columns) -> _Met | None:
        """Learn the form from the first row, which a JSON parser checks."""
        if (match := _FIRST_FLAT_ROW(text)) is None:
            return None
        with suppress(ValueError):
            is_object = isinstance(first := orjson.loads(row := match[1]), dict)
            if is_object and given is not None:
                return None
            columns = None if is_object else by_position if given is None else given
            names = first if is_object else columns or ()
            features = tuple(self._places.get(name, IGNORED) for name in names)
            around = *_BEFORE_CELLS.findall(row), row[len(row[:-1].rstrip()) :]
            return _Met((given, by_position), self._form(around, features), columns)
        return None


def _words(wanted: Wanted) -> dict[bytes, float] | None:
    """A feature's levels as JSON usually spells them, or None if it takes numbers as they are."""
    if wanted.convert is None:
        return None
    words = {}
    for level in wanted.levels:
        for spelling in orjson.dumps(level), json.dumps(level).encode():
            words[spelling] = wanted.convert(level)
        if _BARE(level):
            words[level.encode()] = wanted.convert(orjson.loads(level))
    return words


def _is_valid(text: bytes, scanned: Scanned) -> bool:
    if not scanned.is_whole or scanned.is_checked:
        return scanned.is_whole
    with suppress(ValueError):
        return bool(_split(str(text, "utf-8")))
    return False
