"""Tables whose columns come typed, as Arrow arrays."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import orjson
import pyarrow as pa

from espalier.contract.problems import Problem, shown
from espalier.tables.cells.table import (
    DOUBTFUL,
    EXACT_INTEGERS,
    Cell,
    Column,
    Table,
    Wanted,
    check_names,
)
from espalier_engine.runtime.arrays import Floats, Ints

_NUMBERS = {
    pa.type_for_alias(name).id
    for name in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
}
_TEXTS = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view())}


class ArrowCells:
    typed: ClassVar[bool] = True

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def take(self, rows: Ints) -> Self:
        return type(self)(self._array.take(rows))

    def plain_numbers(self) -> Floats:
        if self._array.type.id not in _NUMBERS:
            return np.full(len(self), np.nan)
        numbers = self._array.to_numpy(zero_copy_only=False).astype(np.float64)
        return np.where(np.abs(numbers) < EXACT_INTEGERS, numbers, np.nan)

    def distinct(self) -> tuple[list[Cell], Ints]:
        encoded = self._array.dictionary_encode()
        entries = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy() + 1
        used, codes = np.unique(entries, return_inverse=True)
        cells = encoded.dictionary.take(pa.array(used - 1, mask=used == 0)).to_pylist()
        # A dictionary may repeat an entry, and NaN is a gap as null is.
        seen: dict[Cell, int] = {}
        merged = [seen.setdefault(cell if cell == cell else None, len(seen)) for cell in cells]
        return list(seen), np.array(merged, np.int64)[codes]


class ArrowTable(Table):
    def __init__(
        self, names: Sequence[str], length: int, unpack: Callable[[], pa.Table], packed_bytes: int
    ) -> None:
        """Hold `unpack`, which may be slow, until a column is wanted."""
        check_names(names)
        self._header, self._length, self._unpack = names, length, unpack
        self.packed_bytes = packed_bytes

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        return cls(table.column_names, table.num_rows, lambda: table, 0)

    @classmethod
    def of_columns(cls, names: Sequence[str], columns: Sequence[Any]) -> Self:
        try:
            return cls.of(pa.Table.from_arrays(columns, names))
        except OverflowError:
            raise Problem("invalid_cell", "An integer is too large. Send it as text.") from None

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls.of(pa.ipc.open_stream(stored).read_all())

    def __len__(self) -> int:
        return self._length

    @property
    def names(self) -> Sequence[str]:
        return self._header

    @cached_property
    def _table(self) -> pa.Table:
        return self._unpack()

    def column(self, name: str) -> Column:
        chunks = self._table.column(self._names.position[name])
        parts = [_readable(name, chunk) for chunk in chunks.chunks or [pa.nulls(0, chunks.type)]]
        return Column(name, ArrowCells(pa.concat_arrays(parts)), np.arange(len(self)), self)

    def plain(self, wanted: Sequence[Wanted]) -> Floats:
        table, position = self._table, self._names.position
        places = [None if convert else position.get(name) for name, convert in wanted]
        if places and None not in places:
            with suppress(pa.ArrowTypeError, pa.ArrowNotImplementedError):  # Not all are numbers.
                parts = table.select(places).to_batches()
                blocks = [part.to_tensor(null_to_nan=True).to_numpy() for part in parts]
                return np.concatenate(blocks, dtype=np.float64)
        lines, columns = np.empty((len(wanted), len(self))), table.columns
        for line, place in enumerate(places):
            is_plain = place is not None and columns[place].type.id in _NUMBERS
            lines[line] = columns[place].to_numpy() if is_plain else DOUBTFUL
        return np.ascontiguousarray(lines.T)

    def _cells_of(self, name: str) -> list[Any]:
        try:
            return super()._cells_of(name)
        except Problem:  # No model reads such a column, but it was sent.
            return list(self._table.column(self._names.position[name]).to_pylist())

    def select(self, names: Sequence[str]) -> Table:
        return self.of(self._table.select([self._names.position[name] for name in names]))

    def to_bytes(self) -> bytes:
        return _ipc_bytes(self._table.replace_schema_metadata(), compression="zstd")


def columns_ipc(
    columns: list[tuple[str, np.ndarray]], about: dict[str, Any], as_file: bool
) -> bytes:
    """Write columns as an Arrow stream or file, with `about` as JSON in the schema's metadata."""
    arrays = [pa.array(each, pa.string() if each.dtype == object else None) for _, each in columns]
    names, metadata = [name for name, _ in columns], {"espalier": orjson.dumps(about)}
    return _ipc_bytes(pa.RecordBatch.from_arrays(arrays, names, metadata=metadata), as_file)


def _ipc_bytes(
    table: pa.Table | pa.RecordBatch, as_file: bool = False, compression: str | None = None
) -> bytes:
    sink, begin = pa.BufferOutputStream(), pa.ipc.new_file if as_file else pa.ipc.new_stream
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with begin(sink, table.schema, options=options) as writer:
        writer.write(table)
    return bytes(sink.getvalue().to_pybytes())


def _readable(name: str, array: pa.Array) -> pa.Array:
    """Cast an array to numbers, booleans or text, which is all that the rules for cells know."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        entries = _readable(name, array.dictionary)
        if entries.type.id in _NUMBERS:
            return entries.take(array.indices)
        return pa.DictionaryArray.from_arrays(array.indices.cast(pa.int64()), entries)
    if pa.types.is_float16(kind):
        return array.cast(pa.float64())
    if kind.id in _NUMBERS or pa.types.is_boolean(kind):
        return array
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        try:
            array = array.cast(pa.timestamp("us"), safe=getattr(kind, "unit", "") != "ns")
        except pa.ArrowInvalid:
            detail = f"{shown(name)} holds a time that is out of range. Check its unit."
            raise Problem("invalid_cell", detail) from None
    elif not (kind.id in _TEXTS or pa.types.is_decimal(kind) or pa.types.is_null(kind)):
        raise Problem(
            "invalid_cell",
            f"{shown(name)} has the Arrow type {shown(str(kind))}. A column must hold numbers, "
            "text, booleans or dates: convert it, or leave it out.",
        )
    return array.cast(pa.large_string())
