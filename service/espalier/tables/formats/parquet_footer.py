"""What a Parquet file's footer says of its column chunks, read from Thrift's compact protocol.

pyarrow can tell the same, but it aborts the process if asked about a chunk that is damaged.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY = 6, 7

_Kept = Mapping[int, "_Kept"]  # A struct's fields to keep, by id, and likewise of each.

# Fields by their ids in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _META_DATA, _ENCODINGS, _NUM_VALUES, _UNCOMPRESSED_SIZE = 4, 1, 3, 2, 5, 6
_OF_CHUNKS: _Kept = {
    _ROW_GROUPS: {_COLUMNS: {_META_DATA: {_ENCODINGS: {}, _NUM_VALUES: {}, _UNCOMPRESSED_SIZE: {}}}}
}
_FLAGS, _INTEGERS, _BINARY, _LISTS, _STRUCT = (1, 2), (4, 5, 6), 8, (9, 10), 12
_WIDTHS = {1: 1, 2: 1, 3: 1, 7: 8}  # Of a flag in a list, a byte and a double.
_TAIL = 8  # The footer's length, and the magic.


class Chunk(NamedTuple):
    """One column of one row group."""

    column: int
    values: int
    size: int  # Uncompressed.
    encodings: frozenset[int]


def chunks_of(source: pa.NativeFile) -> list[Chunk]:
    """Return the chunks of a file whose footer pyarrow has accepted, or raise `ValueError`."""
    end = source.size() - _TAIL
    length = int.from_bytes(source.read_at(4, end), "little")
    try:
        footer = _Thrift(source.read_at(length, end - length)).struct(_OF_CHUNKS)
        return [
            Chunk(
                place,
                abs((about := chunk[_META_DATA])[_NUM_VALUES]),
                abs(about[_UNCOMPRESSED_SIZE]),
                frozenset(about[_ENCODINGS]),
            )
            for group in footer[_ROW_GROUPS]
            for place, chunk in enumerate(group[_COLUMNS])
        ]
    except (LookupError, TypeError, RecursionError):
        raise ValueError("its footer is damaged or encrypted") from None


class _Thrift:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def struct(self, kept: _Kept) -> dict[int, Any]:
        fields, field = {}, 0
        while header := self._byte():
            step, kind = divmod(header, 16)
            field = field + step if step else self._value(_INTEGERS[0], {})
            if kind not in _FLAGS:  # A flag's value is in its header.
                value = self._value(kind, kept.get(field, {}))
                if field in kept:
                    fields[field] = value
        return fields

    def _value(self, kind: int, kept: _Kept) -> Any:
        """Read an integer, a struct or a list. Any other value is skipped."""
        if kind in _INTEGERS:
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == _STRUCT:
            return self.struct(kept)
        if kind in _LISTS:
            count, kind = divmod(self._byte(), 16)
            count = self._varint() if count == 15 else count
            if count > len(self._data) - self._at:
                raise IndexError
            return [self._value(kind, kept) for _ in range(count)]
        width = self._varint() if kind == _BINARY else _WIDTHS[kind]
        self._at += width
        return None

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            number |= ((byte := self._byte()) & 127) << shift
            if byte < 128:
                return number
        raise IndexError

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]
