"""JSON rows decoded straight into a model's features, with no dictionary for each row.

This takes only rows that have every feature, under its exact name and as a fitting type. Any
others are read in full, so what a cell means is still decided in one place.
"""

import struct
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain, starmap
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from espalier.contract.limits import check_recorded
from espalier.tables.cells.cells import EXACT_INTEGERS
from espalier.tables.cells.table import Column, Table, Wanted
from espalier.tables.formats.json_rows import json_column, read_json, read_rows
from espalier_engine.runtime.arrays import Floats, Ints

_INTEGER = Annotated[int, msgspec.Meta(gt=-int(EXACT_INTEGERS), lt=int(EXACT_INTEGERS))]
_NUMBER = _INTEGER | float | None
_ANY_CELL = _INTEGER | float | str | bool | None
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode

Columns = tuple[str, ...] | None


class RowDecoder:
    """How to decode rows that are objects, or else arrays of these columns."""

    def __init__(self, wanted: Sequence[Wanted], columns: Columns) -> None:
        self.names, self.columns = [name for name, _ in wanted], columns
        self.pack = struct.Struct(f"{len(wanted)}d").pack
        self.converters = [(at, each.convert) for at, each in enumerate(wanted) if each.convert]
        kinds = {name: _ANY_CELL if convert else _NUMBER for name, convert in wanted}
        fields = {name: f"f{place}" for place, name in enumerate(columns or self.names)}
        if not kinds or kinds.keys() - fields.keys() or len(fields) < len(columns or ()):
            raise ValueError("the columns must hold each feature once")
        row = msgspec.defstruct(
            "Row",
            [(field, kinds.get(name, msgspec.Raw)) for name, field in fields.items()],
            rename=None if columns else {field: name for name, field in fields.items()},
            array_like=bool(columns),
            forbid_unknown_fields=bool(columns),
            gc=False,
        )
        self.decode = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]
        self.getters = {name: attrgetter(fields[name]) for name in self.names}
        self.cells_of: Callable[[Any], tuple[Any, ...]] = msgspec.structs.astuple
        if list(fields) != self.names:
            get = attrgetter(*(fields[name] for name in self.names))
            self.cells_of = get if len(wanted) > 1 else lambda row: (get(row),)


@dataclass(eq=False)
class FeatureRows(Table):
    """Rows that were decoded into only the required features."""

    _rows: list[Any]
    _decoder: RowDecoder
    _text: msgspec.Raw

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def names(self) -> Sequence[str]:
        return self._decoder.names

    def column(self, name: str) -> Column:
        return json_column(self, name, list(map(self._decoder.getters[name], self._rows)))

    def plain(self, wanted: Sequence[Wanted]) -> Floats:
        decoder, shape = self._decoder, (len(self._rows), len(wanted))
        if not decoder.converters:
            try:
                packed = bytearray().join(starmap(decoder.pack, map(decoder.cells_of, self._rows)))
                return np.ndarray(shape, np.float64, packed)
            except struct.error:  # There is a gap, which NumPy takes and struct does not.
                pass
        cells = list(chain.from_iterable(map(decoder.cells_of, self._rows)))
        for place, convert in decoder.converters:
            cells[place :: len(wanted)] = map(convert, cells[place :: len(wanted)])
        return np.array(cells, np.float64).reshape(shape)

    def records(self) -> list[bytes]:
        if (columns := self._decoder.columns) is None:
            return list(map(bytes, _split(self._text)))
        check_recorded(len(self) * sum(map(len, columns)))
        rows = (zip(columns, _split(row), strict=True) for row in _split(self._text))
        return [msgspec.json.encode(dict(row)) for row in rows]

    def to_bytes(self, names: Collection[str]) -> bytes:
        return self._in_full.to_bytes(names)

    def _with_rows(self, rows: Ints) -> Table:
        return replace(self._in_full._with_rows(rows), told=self.told)

    @cached_property
    def _in_full(self) -> Table:
        return read_rows(read_json(memoryview(self._text)), self._decoder.columns)


class FeatureDecoder:
    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._decoder = lru_cache(maxsize=4)(partial(_decoder, wanted))

    def decode(
        self, text: msgspec.Raw, columns: Columns, by_position: Columns = None
    ) -> FeatureRows | None:
        """Decode only the required features, or return None if the rows must be read in full."""
        if decoder := self._decoder(columns):
            try:
                return FeatureRows(decoder.decode(text), decoder, text)
            except (ValueError, RecursionError):
                pass
        return self.decode(text, by_position) if by_position and columns is None else None


def _decoder(wanted: Sequence[Wanted], columns: Columns) -> RowDecoder | None:
    with suppress(ValueError):  # msgspec also refuses a name that JSON has to escape.
        return None if columns == () else RowDecoder(wanted, columns)
    return None
