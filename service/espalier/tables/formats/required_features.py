"""JSON rows scanned straight into a model's features, with no dictionary for each row.

This takes only rows that have every feature under its exact name. Any others are read in full, so
what a cell means is still decided in one place.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from espalier.contract.limits import check_recorded
from espalier.tables.cells.cells import Cell
from espalier.tables.cells.table import Column, Table, Wanted
from espalier.tables.formats.json_rows import json_column, plain_values, read_json, read_rows
from espalier.tables.formats.source import Need
from espalier_engine.data.numerals import UNREAD
from espalier_engine.data.scanning import IGNORED, Lexicon, RowForm, Scanned
from espalier_engine.runtime.arrays import Floats, Ints

_LONGEST_ROW = 1 << 18  # Whose form is learned, and kept.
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
    sent: bytes
    _scanned: bytes  # The same, or else its features alone.
    _spans: Ints
    _places: dict[str, int]
    keys: Collection[str]  # All that each scanned row has.

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> Sequence[str]:
        return list(self._places)

    def column(self, name: str) -> Column:
        return json_column(self, name, self.cells(self._places[name]))

    def cells(self, place: int) -> list[Cell]:
        text, spans = self._scanned, self._spans[:, place].tolist()
        cells: list[Cell] = orjson.loads(b"[%b]" % b",".join([text[a:b] for a, b in spans]))
        return cells

    def plain(self, wanted: Sequence[Wanted]) -> Floats:
        return self.values.copy()

    def scanned_for(self, decoder: "FeatureDecoder") -> Table | None:
        """The same rows with what another decoder wants, or None if no key may stand for that."""
        table: Table | None = None
        if self.sent is self._scanned:  # Then every row has the keys of the first.
            table = decoder.scan(self.sent, (self.columns, None))
            if table is None and not Need(decoder.names).among(self.keys):
                return None
        table = self._in_full if table is None else table
        table.places, table.told = self.places, self.told
        return table

    def records(self) -> list[bytes]:
        if self.sent is not self._scanned:
            read_json(self.sent)  # Its other cells were only skipped, and a replay must read them.
        return as_objects(self.sent, self.columns)

    def to_bytes(self, names: Collection[str]) -> bytes:
        return self._in_full.to_bytes(names)

    def _with_rows(self, rows: Ints) -> Table:
        return replace(self._in_full._with_rows(rows), told=self.told)

    @cached_property
    def _in_full(self) -> Table:
        return read_rows(read_json(self.sent), self.columns)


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
    keys: tuple[str, ...]


class FeatureDecoder:
    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._wanted, self._places = wanted, {each.name: at for at, each in enumerate(wanted)}
        self._form = lru_cache(maxsize=4)(partial(RowForm.of, Lexicon.of([*map(_words, wanted)])))
        self._last: _Met | None = None

    @property
    def names(self) -> Collection[str]:
        return self._places.keys()

    def decode(
        self, rows: msgspec.Raw, columns: Columns, by_position: Columns = None
    ) -> FeatureRows | None:
        """Read only the required features, or return None if the rows must be read in full.

        `by_position` names arrays that come without `columns`.
        """
        table = self.scan(text := bytes(rows), (columns, by_position))
        if table is None and columns is None:
            # Nested or unlike objects are written again, with only their features.
            with suppress(ValueError, RecursionError):
                alike = msgspec.json.encode(self._features_of(text))
                table = self.scan(alike, (None, None))
                return None if table is None else replace(table, sent=text)
        return table

    def scan(
        self, text: bytes, given: tuple[Columns, Columns], most: int | None = None
    ) -> FeatureRows | None:
        """Likewise, if the rows are flat, all written like the first, and no more than `most`."""
        met = self._last
        scanned = met and met.given == given and met.form.scan(text, most)
        if not scanned and (met := self._meet(text, *given)):
            self._last, scanned = met, met.form.scan(text, most)
        if not (met and scanned and _is_valid(text, scanned)):
            return None
        values, spans = scanned.values, scanned.spans
        table = FeatureRows(
            values, met.form, met.columns, text, text, spans, self._places, met.keys
        )
        if scanned.has_unread:
            for place in np.flatnonzero((values == UNREAD).any(axis=0)).tolist():
                values[:, place] = plain_values(table.cells(place), self._wanted[place])
        return table

    def _meet(self, text: bytes, given: Columns, by_position: Columns) -> _Met | None:
        """Learn the form from the first row, which a JSON parser checks."""
        if (match := _FIRST_FLAT_ROW(text, 0, _LONGEST_ROW)) is None:
            return None
        with suppress(ValueError):
            is_object = isinstance(first := orjson.loads(row := match[1]), dict)
            if is_object and given is not None:
                return None
            columns = None if is_object else by_position if given is None else given
            names = first if is_object else columns or ()
            features = tuple(self._places.get(name, IGNORED) for name in names)
            end = len(row[:-1].rstrip())  # Of the last cell.
            around = *_BEFORE_CELLS.findall(row, 0, end), row[end:]
            return _Met((given, by_position), self._form(around, features), columns, tuple(names))
        return None

    @cached_property
    def _features_of(self) -> Callable[[bytes], list[Any]]:
        """A parser that keeps only the features' cells. It refuses a name that JSON must escape."""
        names = {f"f{place}": name for name, place in self._places.items()}
        row = msgspec.defstruct(
            "Row", [(each, msgspec.Raw) for each in names], rename=names, gc=False
        )
        return msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]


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
