"""Cells in Arrow arrays: numbers, decimals, booleans, text, timestamps, or a mix."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from espalier.tables.cells.cells import EXACT_INTEGERS, Cell, Kind
from espalier_engine.data.schema import EPOCH, MICROSECOND
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints

# A cell of a mixed column fills one of these fields.
MIXED = pa.struct(
    {"str": "string", "float": "float64", "int": "int64", "large": "uint64", "bool": "bool"}.items()
)
FIRST_MOMENT, LAST_MOMENT = ((each - EPOCH) // MICROSECOND for each in (datetime.min, datetime.max))

Plain = tuple[Bytes, Floats]  # The kinds and the values of cells.

_UNMIXED = {
    frozenset(): pa.null(),
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}
_PLAIN_NUMBER = r"^-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"
_UTC_ZONES = ("UTC", "utc", "Etc/UTC", "Z", "+00:00")


def array_of(cells: Sequence[Cell]) -> pa.Array:
    if (kind := _UNMIXED.get(frozenset(map(type, cells)) - {NoneType})) is not None:
        with suppress(OverflowError, pa.ArrowInvalid):  # An integer is too large for it.
            return pa.array(cells, kind)
    fields = ["large" if type(c) is int and c >= 2**63 else type(c).__name__ for c in cells]
    return pa.array([{field: cell} for field, cell in zip(fields, cells, strict=True)], MIXED)


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    if len({each.type for each in arrays}) > 1:
        return array_of([cell for each in arrays for cell in cells_in(each)])
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def cells_in(array: pa.Array) -> list[Cell]:
    """Return an array's cells. A decimal or a timestamp is its text, and NaN is None."""
    if array.type == MIXED:
        rows = zip(*(field.to_pylist() for field in array.flatten()), strict=True)
        return [next((cell for cell in row if cell is not None), None) for row in rows]
    if pa.types.is_timestamp(array.type):
        texts = array.cast(pa.timestamp("us")).cast(pa.string())
        array = pc.binary_join_element_wise(texts, "Z", "") if array.type.tz else texts
    elif pa.types.is_decimal(array.type):
        array = array.cast(pa.string())
    elif pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    return list(array.to_pylist())


def distinct(array: pa.Array) -> tuple[list[Cell], Ints]:
    """Return the different cells, and which of them each row holds."""
    if array.type in (MIXED, pa.null()):
        seen: dict[tuple[type, Cell], int] = {}  # With the type, since Python has True == 1.
        codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in cells_in(array)]
        return [cell for _, cell in seen], np.array(codes, np.int64)
    encoded = array.dictionary_encode(null_encoding="encode")
    return cells_in(encoded.dictionary), encoded.indices.to_numpy().astype(np.int64)


def may_hold_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), MIXED)


def texts_in(array: pa.Array) -> pa.Array:
    """Return the cells that are text, with null for the rest."""
    if array.type == MIXED:
        return array.field("str")
    return array if array.type == pa.string() else pa.nulls(len(array), pa.string())


def flags_of(array: pa.Array) -> Flags:
    filled = array.fill_null(False) if array.null_count else array
    return np.asarray(filled.to_numpy(zero_copy_only=False))


def matching(array: pa.Array, pattern: str, *clues: bytes) -> Flags:
    """Flag the texts that match. Each holds a clue, which is far quicker to look for."""
    texts = texts_in(array)
    offsets, data = _offsets(texts), texts.buffers()[2]
    letters = data[offsets[0] : offsets[-1]].to_pybytes().lower() if data else b""
    if not any(clue in letters for clue in clues):
        return np.zeros(len(array), np.bool_)
    return flags_of(pc.match_substring_regex(texts, pattern))


def is_filled(array: pa.Array) -> Flags:
    if array.type == MIXED:
        return np.asarray(np.any([*map(is_filled, array.flatten())], axis=0))
    if array.type == pa.string():
        return np.diff(_offsets(array)) > 0
    return flags_of(array.is_valid())


def read_at_once(array: pa.Array) -> Plain:
    """Give the plain numbers, dates and gaps what `read_cell` would. The rest stay `WORD`."""
    kinds, values = np.zeros(len(array), np.uint8), np.full(len(array), np.nan)
    if array.type == MIXED:
        for field in array.flatten():
            rows = np.flatnonzero(is_filled(field))
            kinds[rows], values[rows] = read_at_once(field.take(rows))
    elif array.type == pa.string():
        _read_texts(array, kinds, values)
    elif pa.types.is_timestamp(zoned := array.type):
        values[:] = _floats(array.cast(pa.int64()))
        kind = Kind.IN_UTC if zoned.tz in _UTC_ZONES else Kind.ZONED if zoned.tz else Kind.DATE
        kinds[~np.isnan(values)] = kind
    elif array.null_count < len(array):
        # Arrow rounds a decimal's text correctly, but not the decimal.
        is_decimal = pa.types.is_decimal(array.type)
        values[:] = _floats(array.cast(pa.string()).cast(pa.float64()) if is_decimal else array)
        kinds[~np.isnan(values)] = Kind.FLAG if array.type == pa.bool_() else Kind.NUMBER
        kinds[np.abs(values) >= EXACT_INTEGERS] = Kind.WORD
    return kinds, values


def _floats(array: pa.Array) -> Any:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _offsets(texts: pa.Array) -> np.ndarray:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def _read_texts(texts: pa.Array, kinds: Bytes, values: Floats) -> None:
    offsets, data = _offsets(texts), texts.buffers()[2]
    if offsets[0] == offsets[-1]:
        return
    letters, starts, ends = np.frombuffer(data, np.uint8), offsets[:-1], offsets[1:]
    length = (ends - starts) * (flags_of(texts.is_valid()) if texts.null_count else 1)

    def letter(at: np.ndarray) -> np.ndarray:
        return letters.take(at, mode="clip")

    def is_digit(at: np.ndarray) -> Flags:
        return np.asarray(letter(at) - np.uint8(ord("0")) < 10)

    def cast(where: Flags, kind: pa.DataType) -> Any:
        """Convert the flagged cells, or return None if any of them cannot be."""
        buffers = [pa.py_buffer(np.packbits(where, bitorder="little")), pa.py_buffer(offsets), data]
        chosen = pa.Array.from_buffers(pa.string(), len(texts), buffers)
        with suppress(pa.ArrowInvalid):
            chosen.slice(0, 20).cast(kind)  # Arrow would go on to fail at every row.
            return chosen.cast(kind)

    kinds[length > 0] = Kind.WORD
    first = letter(starts)
    opens = (length > 0) & (first - np.uint8(ord("-")) <= ord("9") - ord("-"))
    if not opens.any():
        return
    is_date = opens & (length >= 10)
    if is_date.any():
        is_date &= (letter(starts + 4) == ord("-")) & (letter(starts + 7) == ord("-"))
    is_padded = (first == ord("0")) & (length > 1) & is_digit(starts + 1)
    if (is_number := opens & is_digit(ends - 1) & ~is_padded & ~is_date).any():
        if (numbers := cast(is_number, pa.float64())) is None:
            is_number &= flags_of(pc.match_substring_regex(texts, _PLAIN_NUMBER))
            numbers = cast(is_number, pa.float64())
        size = np.abs(numbers := _floats(numbers))
        np.copyto(values, numbers, where=(is_exact := size < EXACT_INTEGERS))
        kinds[is_exact] = Kind.NUMBER
        rows = np.flatnonzero((letter(ends - 4) == ord(".")) & (size >= 1) & (size < 1000))
        rows = rows[(length[rows] > 4) & is_digit(ends[rows] - 2) & is_digit(ends[rows] - 3)]
        kinds[rows] = Kind.THREE_PLACES
    for zone in (None, "UTC") if is_date.any() else ():
        if (moments := cast(is_date, pa.timestamp("us", zone))) is not None:
            found = _floats(moments.cast(pa.int64()))
            np.copyto(
                values, found, where=(fits := (found >= FIRST_MOMENT) & (found < LAST_MOMENT))
            )
            kinds[fits] = Kind.ZONED if zone else Kind.DATE
            if zone:
                in_utc = pc.match_substring_regex(texts, "(Z|[-+]00(:?00)?)$")
                kinds[fits & flags_of(in_utc)] = Kind.IN_UTC
            return
